"""All of training but the writing: audit, fit, calibrate, compare and refit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.data.splitting.split import Split
from fraud_spark.errors import CAUTION
from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.training_profile import TrainingProfile
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.voting import BlendModel
from fraud_spark.models.training.fit import FittedModel, Trainer
from fraud_spark.models.training.leaderboard import LeaderboardEntry, leaderboard
from fraud_spark.models.training.preprocess import kept_share
from fraud_spark.models.training.refit import RecombinedRows, calibrate_refit, parts_of
from fraud_spark.models.training.resources import check_cluster
from fraud_spark.models.training.specs import ModelSpecs, model_specs
from fraud_spark.models.training.unlabelled import choose_unlabelled
from fraud_spark.names import PART
from fraud_spark.runtime.threads import run_both
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.scoring.rows import assumptions
from fraud_spark.workflows.stages.training.features import FeatureTable, build_features
from fraud_spark.workflows.stages.training.journal import open_journal
from fraud_spark.workflows.stages.training.leak_gates import audit_columns, stop_if_too_good
from fraud_spark.workflows.stages.training.race import RaceResult, run_race
from fraud_spark.workflows.stages.training.result import TrainingResult
from fraud_spark.workflows.stages.training.rows import TrainingRows, split_features, training_rows
from fraud_spark.workflows.stages.training.sample import InputSample


def train_model(job: Job, origin: DataFrame | None = None) -> TrainingResult:
    job.run.source = job.config.name
    models = model_specs(job.config)
    models.check_extras()
    check_cluster(job.spark, models.specs, job.config.workers)
    with job.step("Reading"):
        features = build_features(job, models, origin)
        split = split_features(features, job.config)
    return fit(job, models, features, split)


def fit(
    job: Job,
    models: ModelSpecs,
    features: FeatureTable,
    split: Split,
    audited: LeakAudit | None = None,
) -> TrainingResult:
    """The models on one split. The same features can be fitted on again, with the same audit."""
    config, data = job.config, training_rows(job, features, split)
    with job.step("Auditing for leaks" if split.has_labels else "Sampling"):
        audit, sample = run_both(
            lambda: audited or (audit_columns(job, data) if split.has_labels else None),
            lambda: InputSample.of(data, config.seed),
        )
    race = RaceResult()
    if config.raced_models:
        with job.step("Racing on a sample"):
            models, data, race = run_race(job, models, data)
        features, sample = data.features, sample.without(race.unused)
    with job.step("Fitting"):
        fitted = _trainer(job, data).fit(models.specs)
    if split.out_of_fold and (tuned := [model.name for model in fitted if model.trials]):
        job.note(
            f'{CAUTION}The parameters of "{tuned[0]}" were chosen on the rows that also validate '
            "it, so its validation metrics are optimistic. Test rows played no part."
        )
    # Before the models are measured, so that a test row is scored as a later one will be.
    fitted = [model.map(sample.with_fill_values) for model in fitted]
    entries = _rank(job, data, models, fitted, audit)
    best = entries[0]
    pipeline = best.pipeline
    if data.refit:
        with job.step("Refitting"):
            pipeline, sample = refit(job, data.refit, fitted, entries)
        _describe_refit(job, best.name, split, data.refit.split)
    bundle = Bundle(
        version=job.run.run_id,
        model=best.name,
        input_schema=features.schema,
        history=features.history,
        pipeline=pipeline,
        alert_threshold=best.threshold,
        profile=TrainingProfile.of(
            sample.rows, pipeline.numbers, pipeline.categories, score_bands(best.curve)
        ),
        assumes=assumptions(config, bool(features.history and features.history.uses_labels)),
        limits=sample.limits,
        feeds=features.feeds,
        event_feeds=features.event_feeds,
        matches=features.matches,
        warm_up_until=split.warm_up_until,
    )
    key = {"model_version": bundle.version, "source": config.name}
    evaluations = [
        replace(evaluation, key=key | {"model": entry.name, "split": part})
        for entry in entries
        for part, evaluation in entry.evaluations.items()
    ]
    evaluations += [replace(s, key=s.key | key | {"model": best.name}) for s in best.slices]
    return TrainingResult(bundle, entries, evaluations, data, audit, sample.rows, fitted, race)


def refit(
    job: Job, data: TrainingRows, fitted: Sequence[FittedModel], entries: Sequence[LeaderboardEntry]
) -> tuple[PipelineModel, InputSample]:
    """The winner, fitted on all the training rows of `data`, with its scores' meaning kept."""
    tested, seed = entries[0].pipeline, job.config.seed
    rows, trainer = data.rows.where(F.col(PART) == "train"), _trainer(job, data)

    def draw() -> tuple[InputSample, RecombinedRows]:
        return InputSample.of(data, seed), RecombinedRows.draw(rows, data.split.train, tested, seed)

    refitted, drawn = run_both(lambda: trainer.refit(parts_of(tested, fitted)), draw)
    sample, recombined = drawn
    return sample.with_fill_values(calibrate_refit(entries, refitted, recombined)), sample


def _describe_refit(job: Job, model: str, split: Split, whole: Split) -> None:
    job.run.counts["refit"] = whole.train.rows
    seen = "validation and test" if split.refits_on_test else "validation"
    job.note(
        f'The metrics are for "{model}" as fitted on {split.fitted.rows:,} rows. The saved model '
        f"is that one refitted on {whole.train}, the {seen} rows among them. Set `refit: false` to "
        "save the fit that was measured."
    )


def _trainer(job: Job, data: TrainingRows) -> Trainer:
    size, limit = data.split.train, data.most_rows
    if (share := kept_share(size, limit)) < 1:
        is_set = job.config.max_fit_rows
        cause = "max_fit_rows is" if is_set else "The executors' memory holds about"
        kept = f"{share:.1%} of the rows"
        if data.split.has_labels:
            rare, other = ("bad", "good") if size.minority == size.bad else ("good", "bad")
            kept = f"every {rare} row and {share:.1%} of the {other} ones"
            kept += ", weighted to stand for all"
        job.note(f"{cause} {limit:,} rows, so the models are fitted on {kept}.")
    return Trainer(
        data.rows,
        data.split,
        job.config,
        amount=data.features.schema.amount,
        conditions=data.features.conditions,
        most_rows=limit,
        journal=partial(open_journal, job, data),
        progress=job.set_detail,
        codes=data.codes,
    )


def _describe_blend(entries: Sequence[LeaderboardEntry]) -> str:
    names = {id(entry.pipeline.predictor): entry.name for entry in entries}
    for entry in entries:
        if isinstance(blend := entry.pipeline.predictor, BlendModel):
            members = zip(blend.weights, entry.pipeline.members, strict=True)
            terms = " + ".join(f"{w:.2f} x {names[id(member.predictor)]}" for w, member in members)
            return f'"{entry.name}" adds up calibrated log-odds: {terms}.'
    return "No blend of the models is clearly better on validation rows than the best one alone."


def _rank(
    job: Job,
    data: TrainingRows,
    models: ModelSpecs,
    fitted: list[FittedModel],
    audit: LeakAudit | None,
) -> list[LeaderboardEntry]:
    with job.step("Calibrating and measuring"):
        if audit is None:
            entries = [choose_unlabelled(data.rows, fitted, models, job.config)]
        else:
            traffic = data.features.table.rows
            entries = leaderboard(data.rows, fitted, models, data.split, job.config, traffic)
            stop_if_too_good(job, data, entries, audit)
    best = entries[0]
    job.note(*best.notes)
    if audit is None:
        return entries
    if models.blend and len(fitted) > 1:
        job.note(_describe_blend(entries))
    job.terminal.leaderboard(entries, job.config.choose_by)
    shown = "test" if "test" in best.evaluations else "validation"
    evaluation = best.evaluations[shown]
    job.terminal.lift(f"Lift of {best.name} on {shown} rows", evaluation)
    job.terminal.say(
        f"Alerts start at a score of {best.threshold:.4g}, which "
        f"{(evaluation.metrics['alerts'].value or 0) / evaluation.rows:.2%} of these rows reach. "
        "See `alerts` in the config."
    )
    return entries
