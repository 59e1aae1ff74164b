import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from sklearn.metrics import average_precision_score

from fraud_spark import names
from fraud_spark.errors import BadInput, GateFailed
from fraud_spark.evaluation.leakage.audit import audit, audit_sample
from fraud_spark.evaluation.leakage.duplicates import count_shared_rows
from fraud_spark.evaluation.leakage.findings import LeakAudit, is_leak, skill
from fraud_spark.evaluation.leakage.sample import quotas

ROWS = 6000
BAD = np.random.default_rng(0).random(ROWS) < 0.1
NOISE, CHANCE = np.random.default_rng(1).normal(size=ROWS), np.random.default_rng(2).random(ROWS)


def audited(label=BAD, ids=None, good_weight=1, **columns):
    """Audit these columns as a sample in which each good row stands for `good_weight`."""
    ids = [f"row {n}" for n in range(len(label))] if ids is None else ids.astype(str)
    sample = pa.table({names.ID: ids, names.LABEL: label.astype(int), **columns})
    categories = [name for name in columns if sample[name].type == pa.string()]
    numbers = [name for name in columns if name not in categories]
    bad, good = int(label.sum()), int((~label).sum()) * good_weight
    return audit_sample(sample, numbers, categories, bad=bad, good=good, seed=0)


def pure_regions(found):
    return {(pocket.column, pocket.where, pocket.bad, pocket.rows) for pocket in found.pure_regions}


LEAKS = {
    "rising": BAD * (1 + CHANCE),
    "falling": NOISE - 20 * BAD,
    "middle band": np.where(BAD, CHANCE, np.sign(NOISE) * (1 + np.abs(NOISE))),
    "sentinel among the values": np.where(BAD, 0.25, NOISE),
    "scattered codes": (CHANCE * 20).round() * 2 + BAD,
    "missing when bad": np.where(BAD, np.nan, NOISE),
    "level": np.where(BAD, "disputed", "settled"),
    "reference for bad rows only": [f"case {n}" if bad else None for n, bad in enumerate(BAD)],
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_gives_the_label_away_stops_training(kind):
    found = audited(noise=NOISE, leak=LEAKS[kind])
    assert found.columns[0].precision > 0.97
    with pytest.raises(GateFailed, match='Column "leak" gives the label away'):
        found.stop_on_leak(0.9, [], {})


@pytest.mark.parametrize("label", [BAD, ~BAD, np.random.default_rng(3).random(ROWS) < 0.97])
def test_ids_noise_and_empty_columns_have_no_skill_at_any_base_rate(label):
    found = audited(
        label,
        ids=np.arange(ROWS),
        noise=NOISE,
        number=np.arange(ROWS, dtype=float),
        text_id=np.arange(ROWS).astype(str),
        pairs=(np.arange(ROWS) // 2).astype(str),
        constant=np.ones(ROWS),
        endless=np.where(CHANCE < 0.5, np.inf, -np.inf),
        no_numbers=pa.nulls(ROWS, pa.float32()),
        no_texts=pa.nulls(ROWS, pa.string()),
    )
    assert [column.precision for column in found.columns] == pytest.approx(
        [label.mean()] * 8, abs=0.02
    )
    assert found.findings() == []
    found.stop_on_leak(0.9, [], {})


@pytest.mark.parametrize("good_weight", [1, 10])
def test_a_strong_honest_column_gets_its_precision_at_the_true_base_rate(good_weight):
    honest = NOISE + 2.5 * BAD
    found = audited(good_weight=good_weight, honest=honest)
    expected = average_precision_score(BAD, honest, sample_weight=np.where(BAD, 1, good_weight))
    assert found.columns[0].precision == pytest.approx(expected, abs=1e-9)
    assert found.findings() == []
    found.stop_on_leak(0.9, [], {})


def test_the_pattern_of_missing_values_is_judged_too():
    gap = np.where(BAD, 0.8, 0.1) > CHANCE
    (column,) = audited(income=np.where(gap, np.nan, NOISE)).columns
    assert column.missing_precision == pytest.approx(average_precision_score(BAD, gap))


def test_the_message_names_the_column_the_suspects_and_the_ways_on():
    found = audited(fee_b=LEAKS["missing when bad"], paid=NOISE + 2.5 * BAD, noise=NOISE)
    with pytest.raises(GateFailed) as stopped:
        found.stop_on_leak(0.9, [], {"fee_b": "Fee B", "paid": "Paid"})
    message = str(stopped.value)
    for part in ('"Fee B"', "1.000 just by where it is missing", 'suspects: "Paid" (0.8'):
        assert part in message
    assert "`columns.exclude`" in message
    assert "`columns.allow`" in message
    assert "noise" not in message


def test_an_allowed_column_passes_and_hides_no_other():
    found = audited(first=LEAKS["rising"], second=LEAKS["level"])
    found.stop_on_leak(0.9, ["first", "second"], {})
    found.stop_on_leak(1, [], {})
    with pytest.raises(GateFailed, match='Column "second"'):
        found.stop_on_leak(0.9, ["first"], {})


def test_a_handful_of_frauds_gives_a_finding_and_a_few_more_a_stop():
    def with_frauds(count):
        label = np.arange(ROWS) < count
        return audited(label, top=NOISE + 20 * label)

    with_frauds(6).stop_on_leak(0.9, [], {})
    assert '"top" reaches an average precision of 1.000' in with_frauds(6).findings()[0]
    with pytest.raises(GateFailed):
        with_frauds(15).stop_on_leak(0.9, [], {})


def test_skill_runs_from_guessing_to_perfect():
    assert [skill(value, 0.2) for value in (0.1, 0.2, 0.6, 1)] == pytest.approx([0, 0, 0.5, 1])
    assert not is_leak(0.96, bad=9500, good=500, limit=0.9)
    assert is_leak(0.96, bad=500, good=9500, limit=0.9)


def test_pure_regions_of_each_kind_are_found():
    some_bad, some_good = BAD & (CHANCE < 0.2), ~BAD & (CHANCE < 0.2)
    score = 700 + (NOISE * 30).clip(-50, 50).round()
    found = audited(
        score=np.where(some_bad, score * 10, score),
        amount=np.where(some_good, 99_999, NOISE),
        desk=np.where(some_bad, "recovery", "front"),
        income=np.where(some_good, np.nan, NOISE),
        settled=np.where(some_bad, NOISE, np.nan),
    )
    assert pure_regions(found) == {
        ("score", "is above 750", True, some_bad.sum()),
        ("amount", "is 99999", False, some_good.sum()),
        ("desk", "is 'recovery'", True, some_bad.sum()),
        ("income", "is missing", False, some_good.sum()),
        ("settled", "is not missing", True, some_bad.sum()),
    }
    assert found.findings({"score": "Credit Score"})[0] == (
        f'Where "Credit Score" is above 750, every row is bad ({some_bad.sum()} training rows).'
    )
    assert len(found.findings()) == 3
    assert LeakAudit.model_validate_json(found.model_dump_json()) == found


def test_smooth_signals_and_many_levels_raise_no_false_pure_regions():
    random = np.random.default_rng(4)
    smooth = {f"x{n}": random.normal(size=ROWS) + BAD * n / 10 for n in range(35)}
    levels = {f"c{n}": random.integers(2**n, size=ROWS).astype(str) for n in range(12)}
    assert audited(**smooth, **levels).pure_regions == []


def test_a_small_bad_pure_region_is_not_claimed_when_good_rows_were_thinned():
    desk = np.where(BAD & (CHANCE < 0.2), "recovery", "front")
    assert audited(good_weight=100, desk=desk).pure_regions == []


def test_a_row_number_that_tracks_the_label_is_reported_and_an_id_never_stops():
    by_label, numbers = np.sort(BAD), np.arange(ROWS)
    found = audited(by_label, ids=numbers, line=numbers * 1.0, honest=NOISE + by_label)
    assert {column.name for column in found.row_numbers} == {"line", names.ID}
    assert any(sentence.startswith("The id looks like a row") for sentence in found.findings())
    found.stop_on_leak(0.9, ["line"], {})


@pytest.mark.parametrize(
    ("bad", "good", "columns", "expected"),
    [
        (10, 90, 35, (10, 90)),
        (500, 10**9, 30, (500, 99_500)),
        (10**7, 10**9, 500, (3000, 9000)),
        (10**9, 10**7, 500, (9000, 3000)),
        (10**6, 10**6, 10, (50_000, 50_000)),
    ],
)
def test_the_sample_is_bounded_in_rows_and_cells(bad, good, columns, expected):
    assert quotas(bad, good, columns) == expected


def test_the_audit_samples_by_class_whatever_the_partitions(spark):
    bad = F.col("id") % 100 == 0
    rows = spark.range(200_000).select(
        F.col("id").cast("string").alias(names.ID),
        bad.cast("int").alias(names.LABEL),
        (F.col("id") % 20).cast("float").alias("slot"),
        F.when(bad, "late").alias("note"),
    )
    found, again = (
        audit(table, ["slot"], ["note"], bad=2000, good=198_000, seed=0)
        for table in (rows, rows.repartition(3))
    )
    assert found == again
    assert found.sampled == pytest.approx(100_000, rel=0.02)
    assert found.base_rate == 0.01
    precisions = {column.name: column.precision for column in found.columns}
    assert precisions == pytest.approx({"note": 1, "slot": 0.2}, abs=0.01)
    with pytest.raises(BadInput, match="0 bad and 5 good"):
        audit(rows, ["slot"], [], bad=0, good=5, seed=0)


def test_shared_rows_counts_test_rows_with_a_twin_in_training(spark):
    train = spark.sql("VALUES (1, 2), (1, 2), (NULL, 3), (4, NULL)").toDF("a", "b")
    test = spark.sql("VALUES (1, 2), (1, 2), (1, 2), (NULL, 3), (NULL, 4), (2, 1), (2, 1)")
    assert count_shared_rows(train, test.toDF("a", "b"), ["a", "b"]) == 4
    assert count_shared_rows(train, train.limit(0), ["a"]) == 0
