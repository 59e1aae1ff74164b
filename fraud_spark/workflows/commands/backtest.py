"""`backtest`: how the config would have done over past periods, with retraining and without."""

import re
from dataclasses import replace

from fraud_spark.data.sources.scan import reading
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.backtest.evaluate import MODELS, evaluate_backtest, metrics_by_age
from fraud_spark.evaluation.backtest.schedule import Schedule
from fraud_spark.models.training.resources import check_cluster
from fraud_spark.models.training.specs import model_specs
from fraud_spark.report.backtest import BacktestResult
from fraud_spark.runtime.threads import run_both
from fraud_spark.store.metrics import write_metrics
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.backtest.fits import fit_periods, score_periods
from fraud_spark.workflows.stages.backtest.plan import plan_periods
from fraud_spark.workflows.stages.training.features import build_features


def backtest(job: Job, schedule: Schedule) -> None:
    config, specs = job.config, model_specs(job.config)
    job.run.source, job.run.period = config.name, f"{schedule.start}/{schedule.until}"
    specs.check_extras()
    check_cluster(job.spark, specs.specs, config.workers)
    with job.step("Reading"):
        features = build_features(job, specs)
        if not features.schema.time:
            raise BadInput("A backtest needs columns.time, the time of each event.")
        if not features.has_labels:
            raise BadInput("A backtest needs labels to judge by: give columns.label or `labels`.")
        plans = plan_periods(job, features, schedule)
    with job.step("Building features"), reading(features.table.name):
        first = min(plan.split.span[0] or 0 for plan in plans)
        cached = features.cache((first, plans[-1].span[1])).cached
        assert cached is not None
    models = fit_periods(job, specs, plans, cached)
    with job.step("Scoring and measuring"):
        rows = score_periods(plans, models, cached)
        thresholds = {m.period.name: (m.threshold, models[0].threshold) for m in models}
        evaluations, by_age = run_both(
            lambda: evaluate_backtest(rows, thresholds, config),
            lambda: metrics_by_age(rows, config.seed),
        )
    result = BacktestResult(schedule, models, evaluations, by_age, config.choose_by)
    with job.step("Saving"):
        _save(job, result)
    job.terminal.backtest({model: result.metrics(model) for model in MODELS})
    job.note(*result.answer())


def _save(job: Job, result: BacktestResult) -> None:
    """In the place of this config's last backtest, whose periods would not add up to these."""
    from fraud_spark.report.html.backtest import backtest_page  # Altair is slow to load.

    name, warehouse = job.config.name, job.warehouse
    key = {"model_version": "backtest", "source": name, "split": "backtest"}
    keyed = [replace(evaluation, key=evaluation.key | key) for evaluation in result.evaluations]
    html, _ = run_both(
        lambda: backtest_page(name, result, job.run.notes),
        lambda: write_metrics(warehouse, keyed, replaces=key),
    )
    page = warehouse.root / "reports" / "backtest-{}.html".format(re.sub(r"[^\w.-]", "_", name))
    page.replace(html.encode())
    job.run.report = page.path
