"""`train`: audit, fit, compare, calibrate and save."""

from dataclasses import replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark import session
from fraud_spark.config.job import Config
from fraud_spark.evaluation.assess import best_f1_threshold
from fraud_spark.evaluation.profile import Profile
from fraud_spark.features.sample import collected, drawn
from fraud_spark.models.fitting import fit_all
from fraud_spark.models.kinds import recipes
from fraud_spark.models.leaderboard import leaderboard
from fraud_spark.models.scorer import Scorer
from fraud_spark.names import PART
from fraud_spark.store.bundle import Bundle, publish
from fraud_spark.store.figures import write_figures
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.leak_gates import audit_columns, stop_if_too_good
from fraud_spark.workflows.reading import store_rejects
from fraud_spark.workflows.trained import Trained
from fraud_spark.workflows.training_rows import TrainingRows, training_rows

PROFILE_ROWS = 20_000
PROFILE_CELLS = 2_000_000


def train(job: Job) -> Bundle:
    registry = job.warehouse.registry
    trained = fit(job)
    name = job.run.model_version = trained.bundle.version
    folder = registry.folder(name)
    with job.step("Saving"):
        manifest, *_ = session.side_by_side(
            [
                lambda: trained.write_contents(folder),
                lambda: write_figures(job.warehouse, trained.figures, {"model_version": name}),
                lambda: store_rejects(
                    job, trained.data.table, trained.data.counts, job.config.name
                ),
            ]
        )
        assert manifest is not None
        publish(folder, manifest)
    job.terminal.say(f'Saved "{trained.bundle.model}" as {folder}.')
    if champion := registry.champion():
        job.note(
            f"The champion is still {champion}. This model scores into shadow_scores until you "
            f"run: fraud-spark models CONF --promote {name}"
        )
    else:
        registry.promote(name, "first model")
    return trained.bundle


def fit(job: Job, origin: DataFrame | None = None) -> Trained:
    """All of training but the writing."""
    config = job.config
    job.run.source = config.name
    data = training_rows(job, origin)
    with job.step("Auditing for leaks"):
        audit = audit_columns(job, data)
    with job.step("Fitting"):
        fitted = fit_all(data.rows, recipes(config.models), data.split, config.seed, job.tell)
    with job.step("Calibrating and measuring"):
        entries = leaderboard(
            data.rows, fitted, data.split, config.choose_by, config.quantiles, config.seed
        )
        stop_if_too_good(job, data, entries, audit)
    best = entries[0]
    job.terminal.leaderboard(entries, config.choose_by)
    shown = "test" if "test" in best.figures else "validation"
    job.terminal.lift(f"Lift of {best.name} on {shown} rows", best.figures[shown])
    sample = _sample(data, best.scorer, config.seed)
    bundle = Bundle(
        version=job.run.run_id,
        model=best.name,
        layout=data.layout,
        history=data.history,
        scorer=best.scorer,
        alert_threshold=best_f1_threshold(best.figures["validation"].curve),
        profile=Profile.of(
            sample, best.scorer.numbers, best.scorer.categories, best.figures["validation"].curve
        ),
        assumes=assumptions(config, data.history is not None and data.history.uses_labels),
    )
    key = {"model_version": bundle.version, "source": config.name}
    figures = [
        replace(found, key=key | {"model": entry.name, "split": part})
        for entry in entries
        for part, found in entry.figures.items()
    ]
    return Trained(bundle, entries, figures, data, audit, sample)


def assumptions(config: Config, uses_labels: bool = True) -> dict[str, str | None]:
    """The settings that change what a feature means."""
    timing = {
        "label_delay": config.label_delay,
        "label_horizon": config.label_horizon,
        "labels.mature_after": config.labels.mature_after if config.labels else None,
    }
    return {"timezone": config.timezone} | (timing if uses_labels else {})


def _sample(data: TrainingRows, scorer: Scorer, seed: int) -> pa.RecordBatch:
    share = min(PROFILE_ROWS, PROFILE_CELLS // len(scorer.columns)) / data.split.train.rows
    rows = data.rows.where((F.col(PART) == "train") & drawn(share, seed))
    return collected(rows, scorer.numbers, scorer.categories)
