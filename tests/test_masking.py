import pytest

from fraud_spark.cli.execution import print_error
from fraud_spark.errors import BadInput
from fraud_spark.masking import masked


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss@host/db", "postgresql://me:***@host/db"),
        ("postgresql://me:p@s/s#?[é@host:5432/db", "postgresql://me:***@host:5432/db"),
        ("mysql+pymysql://me:12/34@host", "mysql+pymysql://me:***@host"),
        ("postgresql://me:two words@host", "postgresql://me:***@host"),
        ("postgresql://me:a;b=c@host", "postgresql://me:***@host"),
        ("s3a://KEY:se/cret@bucket/a@b", "s3a://KEY:***@bucket/a@b"),
        ("s3a://KEY:/secret@bucket/x", "s3a://KEY:***@bucket/x"),
        ("https://TOKEN@host/x", "https://***@host/x"),
        ("https://TOKEN:x-oauth-basic@host", "https://***@host"),
        ("no http://a:b@one or ftp://c:d@two.", "no http://***@one or ftp://c:***@two."),
        ("s3a://a:b@one/x,s3a://c:d@two/y", "s3a://a:***@one/x,s3a://c:***@two/y"),
        ("postgresql://h/d?sslpassword=a;b/c&x=1", "postgresql://h/d?sslpassword=***&x=1"),
        ("https://h/p?sv=1&sig=a/b%3D&accessToken=c", "https://h/p?sv=1&sig=***&accessToken=***"),
        (
            "jdbc:sqlserver://h:1433;user=me@corp;password={a;b};x=1",
            "jdbc:sqlserver://h:1433;user=me@corp;password=***;x=1",
        ),
        ("jdbc:oracle:thin:me/tiger@host", "jdbc:oracle:thin:me/***@host"),
        ("AccountName=a;AccountKey=b/c+d==;Suffix=e", "AccountName=a;AccountKey=***;Suffix=e"),
        (
            "https://h/k?X-Amz-Credential=a/b&X-Amz-Security-Token=c&X-Amz-Signature=d",
            "https://h/k?X-Amz-Credential=***&X-Amz-Security-Token=***&X-Amz-Signature=***",
        ),
        ("host=h password='a b' user=me", "host=h password=*** user=me"),
        ("--conf spark.hadoop.fs.s3a.secret.key=a/b", "--conf spark.hadoop.fs.s3a.secret.key=***"),
        ("Authorization: Bearer abc", "Authorization: Bearer ***"),
    ],
)
def test_a_secret_is_masked(text, shown):
    assert masked(text) == shown
    assert masked(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        "abfss://container@account.dfs.core.windows.net/a",
        "wasbs://container@account.blob.core.windows.net/a:b@c",
        "hdfs://node:8020/a@b",
        "s3a://bucket/to:me@corp/x",
        "file:///data/card_token=7/sig=1/rows.csv",
        "http://host:5000 refused me@corp",
        "postgresql://me@host:5432/db?application_name=a@b",
        "design = 'a' AND password_resets = 0 AND bypass = 1",
    ],
)
def test_what_holds_no_secret_is_kept(text):
    assert masked(text) == text


def test_settings_are_masked_by_their_names_at_any_depth():
    given = {"a": [{"clientSecret": "x", "key": "id", "n": 1}, "ftp://a:b@c"]}
    assert masked(given) == {"a": [{"clientSecret": "***", "key": "id", "n": 1}, "ftp://a:***@c"]}


@pytest.mark.parametrize("kind", [BadInput, OSError])
def test_an_error_reaches_the_terminal_masked(kind, capsys, monkeypatch):
    monkeypatch.setenv("FRAUD_SPARK_LOG", "warn")
    print_error(kind(f"{'x' * 470} s3a://KEY:hunter2hunter2hunter2hunter2@bucket is gone"))
    shown = capsys.readouterr().err
    assert "s3a://KEY:***@bucket" in shown
    assert "hunter" not in shown
