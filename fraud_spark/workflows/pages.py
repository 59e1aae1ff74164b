"""Where the HTML pages go."""

from hashlib import sha256

from fraud_spark.store.bundle import Bundle
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.reporting import tracking_report


def write_tracking_page(job: Job, bundle: Bundle) -> None:
    source = str(job.run.source)
    other = "" if source == job.config.name else f"-{sha256(source.encode()).hexdigest()[:8]}"
    page = job.warehouse.root / "reports" / f"{bundle.version}-tracking{other}.html"
    with job.step("Writing the report"):
        page.replace(tracking_report(job, bundle, source).encode())
    job.run.report = page.path
