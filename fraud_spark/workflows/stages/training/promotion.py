"""Decides whether a new model becomes champion without a person saying so."""

from contextlib import suppress
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from fraud_spark.config.job import Config
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import MIN_ROWS_PER_CLASS
from fraud_spark.data.table import read_table
from fraud_spark.errors import BadInput
from fraud_spark.evaluation.comparison import paired
from fraud_spark.evaluation.metrics.evaluate import evaluate_scores
from fraud_spark.evaluation.metrics.ranking import as_loss
from fraud_spark.features.sample import sort_by_hash
from fraud_spark.inference.bundle.contents import Bundle
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.models.scoring import score_rows
from fraud_spark.names import ID, LABEL, PART, SCORE, TIME, WEIGHT
from fraud_spark.runtime.frames import checkpoint, partition_count
from fraud_spark.store.bundles import read_training_keys
from fraud_spark.store.registry import ChampionChanged
from fraud_spark.workflows.job import Job
from fraud_spark.workflows.stages.events import Events
from fraud_spark.workflows.stages.row_hashes import drop_training_rows, with_input_hash
from fraud_spark.workflows.stages.scoring.rows import (
    TO_SCORE,
    apply_model,
    check_assumptions,
    with_look_back,
)
from fraud_spark.workflows.stages.training.fit import refit
from fraud_spark.workflows.stages.training.result import TrainingResult

_TOO_FEW = "Too few test rows are new to both models to compare them."


def promote_if_due(job: Job, trained: TrainingResult) -> None:
    registry, version = job.warehouse.registry, trained.bundle.version
    champion = registry.champion()
    if champion is None:
        with suppress(ChampionChanged):  # Another first model has won, so this is a challenger.
            registry.promote(version, "first model", replaces=None)
            return
        champion = str(registry.champion())
    if job.config.promote == "if_better":
        with job.step("Comparing with the champion"):
            better, evidence = _compare(job, trained, champion)
        job.note(evidence)
        if better:
            registry.promote(version, evidence, replaces=champion)
            job.note(f"{version} is now the champion.")
            return
    job.note(
        f"The champion is still {champion}. This model scores into shadow_scores until you run: "
        f"fraud-spark models CONF --promote {version}"
    )


def _compare(job: Job, trained: TrainingResult, champion: str) -> tuple[bool, str]:
    """On the new model's test rows, less those that the champion was trained on."""
    if not trained.data.split.has_labels:
        return False, "Without labels there is no comparison with the champion."
    test = trained.data.rows.where(F.col(PART) == "test")
    try:
        keys = read_training_keys(job.warehouse.registry.folder(champion))
        old = _champion_scores(job, champion, keys, test, trained.bundle.input_schema)
    except BadInput as error:
        return False, f"The champion cannot score these rows, so there is no comparison: {error}"
    if (old := checkpoint(old)).isEmpty():
        return False, _TOO_FEW
    kept = [ID, LABEL, *({WEIGHT} & set(test.columns))]
    new = score_rows(test, _challenger(job, trained, keys), kept).select(*kept, SCORE)
    both = new.withColumnRenamed(SCORE, "new").join(old.withColumnRenamed(SCORE, "old"), ID)
    return beats_champion(checkpoint(both), job.config, champion)


def _challenger(job: Job, trained: TrainingResult, champion_keys: DataFrame) -> Bundle:
    """A fit of the new model that has seen no test row which is new to the champion.

    The tested fit would do, but against a refitted champion it would lose for lack of the latest
    rows. So this one learns from the training part and from the champion's later rows.
    """
    split, data, schema = trained.data.split, trained.data.refit, trained.bundle.input_schema
    if not (data and split.refits_on_test):
        return trained.bundle
    later = data.rows.where(~split.in_train).select(ID, TIME)
    unseen = drop_training_rows(later, champion_keys, schema, same_input=True).select(ID)
    rows = data.rows.join(unseen, ID, "left_anti")
    rows = checkpoint(sort_by_hash(rows, partition_count(data.rows)))
    size = ClassCounts(*rows.agg(F.count("*"), F.count_if(F.col(LABEL) == 1)).collect()[0])
    whole = replace(data.split, folds=replace(data.split.folds, whole=size))
    pipeline, _ = refit(job, replace(data, rows=rows, split=whole), trained.fitted, trained.entries)
    return trained.bundle.model_copy(update={"pipeline": pipeline})


def beats_champion(both: DataFrame, config: Config, champion: str) -> tuple[bool, str]:
    """Whether the scores in `new` beat those in `old` by more than chance, and the evidence."""
    stacked = both.unpivot(
        [c for c in both.columns if c.startswith("_")], ["new", "old"], "model", SCORE
    )
    evaluations = evaluate_scores(stacked, ["model"], seed=config.seed)
    rows, bad = (evaluations[0].rows, evaluations[0].events) if evaluations else (0, 0)
    if min(bad, rows - bad) < MIN_ROWS_PER_CLASS:
        return False, _TOO_FEW
    metric, (new, old) = config.choose_by, evaluations
    edges = {"old": paired.bin_edges(old.curve), "new": paired.bin_edges(new.curve)}
    cells = paired.joint_counts(both.withColumn(PART, F.lit("test")), edges)
    differences = paired.compare_with_champion(cells, new.metrics, old.metrics, config.seed)
    new_value, old_value = (float(model.metrics[metric].value or 0) for model in (new, old))
    p = differences[f"{metric}_vs_champion_p"].value
    significant = p is not None and p < paired.SIGNIFICANCE
    return (
        significant and as_loss(metric, new_value) < as_loss(metric, old_value),
        f"On {new.rows:,} rows that neither was trained on, {metric} is {new_value:.4f} against "
        f"{old_value:.4f} for {champion}, which is {'beyond' if significant else 'within'} "
        f"chance by the paired test (p = {1 if p is None else p:.2g}).",
    )


def _champion_scores(
    job: Job, champion: str, keys: DataFrame, test: DataFrame, schema: InputSchema
) -> DataFrame:
    """The champion may read other columns than the new model, so it reads the input itself."""
    bundle = job.warehouse.registry.load(champion)
    check_assumptions(job.config, bundle)
    if not schema.id and schema.identity != bundle.input_schema.identity:
        raise BadInput("the table has no ids, and the two models make theirs from other columns.")
    table = read_table(job.spark, job.config, schema=bundle.input_schema)
    rows = checkpoint(table.rows) if table.costly else table.rows
    if bundle.history and bundle.history.tables:
        counts = table.count(classes=False)
        rows = Events.read(job, bundle.input_schema, bundle.history, counts).add_to(rows)
    rows = with_input_hash(rows, bundle.input_schema)
    unseen = drop_training_rows(test.select(ID, TIME), keys, bundle.input_schema, same_input=True)
    marks = checkpoint(unseen.select(ID, F.lit(True).alias(TO_SCORE)))
    marked = rows.join(marks, ID, "left").fillna({TO_SCORE: False})
    return apply_model(bundle, with_look_back(job.config, bundle, marked)).select(ID, SCORE)
