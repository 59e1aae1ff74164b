"""Config, input, bundles and tables on s3a://, against SeaweedFS on loopback."""

import json
import socket

import pyarrow as pa
import yaml
from deltalake import DeltaTable
from pyarrow.fs import S3FileSystem

from fraud_spark.runtime import jars

KEY, SECRET = "tester", "not-a-real-secret"


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_runs_with_everything_in_a_bucket(
    project, payments, start, submit, free_port, program, monkeypatch
):
    weed = program("weed")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    identity = {
        "name": "t",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (project.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    server = start(
        *(weed, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={project.folder}", "-s3"),
        *(
            "-s3.config=s3.json",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-s3.port.iceberg=0",
        ),
        *(f"-{name}={port}" for name, port in ports.items()),
    )
    server.until(lambda: listening(ports["s3.port"]))
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    bucket = S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        endpoint_override=endpoint,
        region="us-east-1",
        allow_bucket_creation=True,
    )
    bucket.create_dir("risk")
    paths = {"input": {"path": "s3a://risk/rows.parquet"}, "output": {"path": "s3a://risk/out"}}
    # With XGBoost, whose barrier stage must not keep spark-submit from ending.
    project.configure(models={"trees": {"kind": "xgboost", "params": {"n_estimators": 5}}})
    config = yaml.safe_dump(yaml.safe_load(project.config.read_text()) | paths).encode()
    for name, content in {
        "job.yaml": config,
        "rows.parquet": (project.folder / "rows.parquet").read_bytes(),
    }.items():
        with bucket.open_output_stream(f"risk/{name}") as file:
            file.write(content)

    settings = {
        "access.key": KEY,
        "secret.key": SECRET,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "endpoint": endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
    }
    options = [
        word
        for key, value in settings.items()
        for word in ("--conf", f"spark.hadoop.fs.s3a.{key}={value}")
    ]
    connector = ",".join(map(str, jars.fetched("org.apache.hadoop", "hadoop-aws", "3.3.4")))
    submit(
        "--jars", connector, *options, "run", "s3a://risk/job.yaml", "--date", "2024-02-01"
    ).finish()

    access = {
        "access_key_id": KEY,
        "secret_access_key": SECRET,
        "endpoint": endpoint,
        "region": "us-east-1",
        "allow_http": "true",
    }
    stored = DeltaTable("s3://risk/out/scores", storage_options=access)
    rows = sum(pa.table(stored.get_add_actions())["num_records"].to_pylist())
    assert rows == (payments["at"].dt.strftime("%F") == "2024-02-01").sum()
