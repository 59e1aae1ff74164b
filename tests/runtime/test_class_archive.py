import shlex
import subprocess

from fraud_spark.runtime import jars
from fraud_spark.runtime.class_archive import ClassArchive

IVY = next((jars.spark_home() / "jars").glob("ivy-*.jar"))


def run_ivy(*options):
    command = [jars.java(), *shlex.split(" ".join(options)), "-cp", IVY, "org.apache.ivy.Main"]
    return subprocess.run([*command, "-version"], capture_output=True, text=True, check=True).stdout


def test_a_later_job_loads_the_classes_of_the_first_from_the_archive(tmp_path):
    archive = ClassArchive.of(jars.java(), [IVY], tmp_path / "a folder")
    assert archive.java_options() == []
    run_ivy(*archive.start_listing())
    archive.build(str(IVY))
    loaded = run_ivy(*archive.java_options(), "-Xlog:class+load")
    assert "org.apache.ivy.Main source: shared objects file" in loaded
    assert archive.start_listing() == []


def test_only_one_job_at_a_time_lists_its_classes(tmp_path):
    archive = ClassArchive.of(jars.java(), [IVY], tmp_path)
    assert archive.start_listing()
    assert not archive.start_listing()


def test_java_starts_without_an_archive_that_is_damaged(tmp_path):
    archive = ClassArchive.of(jars.java(), [IVY], tmp_path)
    archive.path.write_bytes(b"not an archive" * 1_000)
    assert run_ivy(*archive.java_options()).startswith("Apache Ivy")
