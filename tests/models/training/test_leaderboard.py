"""Hand-built linear models, so that nothing is fitted and every figure can be redone in pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from sklearn import metrics as sk

from fraud_spark import names
from fraud_spark.config.job import Config
from fraud_spark.data.splitting.buckets import ClassCounts
from fraud_spark.data.splitting.folds import Folds
from fraud_spark.data.splitting.split import Split
from fraud_spark.evaluation.monitoring.production import evaluate_production
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.models.training.fit import FittedModel
from fraud_spark.models.training.leaderboard import leaderboard
from fraud_spark.models.training.specs import ModelSpecs
from fraud_spark.runtime.frames import checkpoint

ROWS, DAYS, K = 6000, 12, 8
CONFIG = Config.checked({"alerts": {"per_day": 25, "review_cost": 2, "k": K}})
GRADE, SHOP = f"{names.SEGMENT}grade", f"{names.SEGMENT}shop"


@pytest.fixture(scope="module")
def table():
    """Two folds of four days each, then four days of test rows."""
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, ROWS)).astype("float32")
    day = np.arange(ROWS) * DAYS // ROWS
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "day": day,
            names.ID: np.arange(ROWS).astype(str),
            names.LABEL: (random.logistic(size=ROWS) < 2 * x + y - 4).astype("int32"),
            names.AMOUNT: random.exponential(50, ROWS),
            names.WEIGHT: random.choice([0.5, 1, 2], ROWS),
            names.PART: np.where(day < 8, "train", "test"),
            names.CARD: random.integers(60, size=ROWS).astype(str),
            GRADE: random.choice(["A", "B's", None], ROWS),
            SHOP: random.integers(200, size=ROWS).astype(str),
        }
    )


def on_spark(spark, table):
    day = F.col("day")
    time = F.timestamp_seconds(1_709_251_200 + day * 86_400)
    fold = F.when(day < 8, F.floor(day / 4).cast("int"))
    added = {names.TIME: time, "_day": F.to_date(time), names.FOLD: fold}
    return checkpoint(spark.createDataFrame(table).withColumns(added).coalesce(2))


def model(name, *coefficients):
    predictor = LinearModel(intercept=0, coefficients=coefficients)
    pipeline = PipelineModel(numbers=["x", "y"], categories=[], steps=[], predictor=predictor)
    return FittedModel(name, [pipeline, pipeline], pipeline)


@pytest.fixture(scope="module")
def entries(spark, table):
    size, unused = ClassCounts(2000, 200), F.lit(None)
    split = Split(Folds(unused, [size, size], size), size, unused, unused, span=(0, 1))
    models = [model("weak", 0, 1), model("strong", 2, 1)]
    all_specs = ModelSpecs(["weak", "strong"], [], [])
    return leaderboard(on_spark(spark, table).drop("_day"), models, all_specs, split, CONFIG)


def scored(table, entry, part):
    own = table[table[names.PART] == ("test" if part == "test" else "train")]
    return own.assign(**{names.SCORE: entry.pipeline.load()(pa.RecordBatch.from_pandas(own))})


def expected(rows, threshold):
    label, score, weight = rows[names.LABEL], rows[names.SCORE], rows[names.WEIGHT]
    alert = score >= threshold
    return {
        "roc_auc": sk.roc_auc_score(label, score, sample_weight=weight),
        "recall": sk.recall_score(label, alert, sample_weight=weight),
        "review_spend": 2 * weight[alert].sum(),
        "amount_missed": (rows[names.AMOUNT] * weight * label)[~alert].sum(),
    }


def agrees(found, rows, threshold):
    wanted = expected(rows, threshold)
    return {name: found.metrics[name].value for name in wanted} == pytest.approx(wanted)


def card_precision_by_day(rows):
    caught, shares = set(), []
    for _, own in rows.groupby("day"):
        cards = own[~own[names.CARD].isin(caught)].groupby(names.CARD)
        top = cards[[names.SCORE, names.LABEL]].max().nlargest(K, names.SCORE)
        caught |= set(top.index[top[names.LABEL] == 1])
        shares += [top[names.LABEL].mean()] if len(top) else []
    return shares


def test_every_model_is_measured_at_its_own_threshold_on_every_part(entries, table):
    assert [entry.name for entry in entries] == ["strong", "weak"]
    for entry in entries:
        assert entry.evaluations.keys() == {"train", "validation", "test"}
        for part, found in entry.evaluations.items():
            assert agrees(found, scored(table, entry, part), entry.threshold)


@pytest.fixture(scope="module")
def blended(spark, table):
    """Of two models that see a column each, with the good rows beyond a class's sample."""
    train, unused = table[table[names.PART] == "train"], F.lit(None)
    size = ClassCounts(len(train), int(train[names.LABEL].sum()))
    split = Split(Folds(unused, [size, size], size), size, unused, unused, span=(0, 1))
    models, all_specs = [model("x", 1, 0), model("y", 0, 1)], ModelSpecs([*"xy"], [], [], True)
    rows = on_spark(spark, table).drop("_day", names.WEIGHT, GRADE, SHOP, names.CARD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fraud_spark.models.training.leaderboard.SAMPLED_PER_CLASS", 1500)
        return leaderboard(rows, models, all_specs, split, CONFIG)


def test_a_blend_of_models_that_see_different_columns_ranks_as_the_true_risk(blended, table):
    rows = scored(table, blended[0], "test")
    assert [entry.name for entry in blended] == ["blend", "x", "y"]
    assert blended[0].evaluations["test"].metrics["roc_auc"].value == pytest.approx(
        sk.roc_auc_score(rows[names.LABEL], 2 * rows.x + rows.y), abs=0.005
    )


def test_a_sample_of_the_training_rows_stands_for_them_all(blended, table):
    found, rows = blended[0].evaluations["train"], scored(table, blended[0], "train")
    assert (found.rows, found.events) == (len(rows), rows[names.LABEL].sum())
    auc = found.metrics["roc_auc"]
    assert auc.low < sk.roc_auc_score(rows[names.LABEL], rows[names.SCORE]) < auc.high


def test_calibration_follows_the_weights(entries):
    found = {
        name: metric.value for name, metric in entries[0].evaluations["validation"].metrics.items()
    }
    assert found["mean_score"] == pytest.approx(found["events"] / found["rows"], rel=0.005)


def test_a_daily_budget_is_spent_on_validation_days(entries):
    assert entries[0].validation("alerts") / 8 == pytest.approx(25, rel=0.03)


def test_folds_give_a_mean_and_a_spread(entries, table):
    rows = scored(table, entries[0], "validation")
    aucs = [expected(own, 0)["roc_auc"] for _, own in rows.groupby(rows["day"] // 4)]
    assert entries[0].validation("roc_auc_fold_mean") == pytest.approx(np.mean(aucs))
    assert entries[0].validation("roc_auc_fold_sd") == pytest.approx(np.std(aucs, ddof=1))


def test_a_challenger_is_tested_against_the_champion(entries):
    champion, weak = (entry.evaluations["test"].metrics for entry in entries)
    gap = weak["roc_auc_vs_champion"]
    assert gap.value == pytest.approx(weak["roc_auc"].value - champion["roc_auc"].value)
    assert gap.low < gap.value < gap.high < 0
    assert weak["log_loss_vs_champion_p"].value < 0.001
    assert "roc_auc_vs_champion" not in champion


def test_caught_cards_leave_the_later_days(entries, table):
    for entry in entries:
        for part in ("validation", "test"):
            found = entry.evaluations[part].metrics["card_precision_at_k"].value
            assert found == pytest.approx(
                np.mean(card_precision_by_day(scored(table, entry, part)))
            )


def precision_by_day(rows):
    """A row of weight w is 2w half-rows."""
    halves = rows.loc[rows.index.repeat((2 * rows[names.WEIGHT]).astype(int))]
    days = halves.groupby("day")
    return [own.nlargest(2 * K, names.SCORE)[names.LABEL].mean() for _, own in days]


def test_precision_at_k_is_a_mean_over_days(entries, table):
    for entry in entries:
        for part in ("validation", "test"):
            found = entry.evaluations[part].metrics["precision_at_k"]
            days = precision_by_day(scored(table, entry, part))
            assert found.value == pytest.approx(np.mean(days))
            assert found.note == f"k = {K} a day, the mean over {len(days)} days"
    sliced = [one.metrics["precision_at_k"].value for one in entries[0].slices]
    days = precision_by_day(scored(table, entries[0], "test"))
    assert [value for value in sliced if value is not None] == pytest.approx(days)
    assert entries[0].evaluations["train"].metrics["precision_at_k"].value is None


def test_a_days_top_k_shares_ties_and_a_short_day_uses_what_it_has(spark):
    """One day has 2 frauds on top and 6 of a tie that is a quarter bad. The next has 2 rows."""
    cells = [(0, 0.9, 1)] * 2 + [(0, 0.5, 1), *[(0, 0.5, 0)] * 3] * 5 + [(1, 0.1, 1), (1, 0.2, 0)]
    rows = on_spark(spark, pd.DataFrame(cells, columns=["day", names.SCORE, names.LABEL]))
    whole, month = evaluate_production(rows.repartition(3), CONFIG, 0.3, "month")
    assert whole.metrics["precision_at_k"].value == pytest.approx((3.5 / 8 + 1 / 2) / 2)
    assert month.metrics["precision_at_k"] == whole.metrics["precision_at_k"]


def test_the_champion_is_sliced_by_day_and_by_a_bounded_number_of_levels(entries, table):
    champion, rows = entries[0], scored(table, entries[0], "test")
    found = {(one.key["period"], one.key["segment"]): one for one in champion.slices}
    shops = [one for (_, segment), one in found.items() if segment.startswith("shop=")]
    for key, own in {
        ("2024-03-10", "all"): rows["day"] == 9,
        ("all", "grade=B's"): rows[GRADE] == "B's",
        ("all", "grade=(missing)"): rows[GRADE].isna(),
    }.items():
        assert agrees(found[key], rows[own], champion.threshold)
    assert len(shops) == 21
    assert sum(one.metrics["rows"].value for one in shops) == rows[names.WEIGHT].sum()
    assert entries[1].slices == []


def test_stored_scores_are_judged_whole_and_by_period_and_segment(spark, entries, table):
    rows = scored(table, entries[0], "test").drop(columns=SHOP)
    whole, *parts = evaluate_production(on_spark(spark, rows), CONFIG, 0.3, "day")
    days = [one for one in parts if one.key["segment"] == "all"]
    assert whole.key == {"period": "all", "segment": "all"}
    assert agrees(whole, rows, 0.3)
    assert [one.key["period"] for one in days] == [f"2024-03-{day:02}" for day in (9, 10, 11, 12)]
    assert agrees(days[0], rows[rows["day"] == 8], 0.3)
    by_day = [one.metrics["card_precision_at_k"].value for one in days]
    assert by_day == pytest.approx(card_precision_by_day(rows))
    assert len(parts) - len(days) == 3
