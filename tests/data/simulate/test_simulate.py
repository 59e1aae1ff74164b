import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from threadpoolctl import threadpool_limits

from fraud_spark.data.simulate import random_sql
from fraud_spark.data.simulate.loans import loans as simulate_loans
from fraud_spark.data.simulate.payments import payments as simulate_payments
from fraud_spark.errors import BadInput

DAY = 86_400
NEW_YEAR = pd.Timestamp("2024-01-01", tz="UTC").timestamp()


def fetched(table, time, folder):
    table.withColumn(time, F.unix_seconds(time)).write.parquet(str(folder / "rows"))
    return pd.read_parquet(folder / "rows")


@pytest.fixture(scope="module")
def payments(spark, tmp_path_factory):
    return fetched(simulate_payments(spark, 100_001), "booked_at", tmp_path_factory.mktemp("paid"))


def precision_on_later_rows(features, label):
    cut = len(label) * 2 // 3
    model = HistGradientBoostingClassifier(max_iter=60, max_depth=4, l2_regularization=10)
    with threadpool_limits(1):
        model.set_params(early_stopping=False).fit(features[:cut], label[:cut])
        return average_precision_score(label[cut:], model.predict_proba(features[cut:])[:, 1])


def test_payments_fill_120_days_in_order_with_rare_fraud_and_missing_values(payments):
    assert payments.payment_id.tolist() == list(range(1, 100_002))
    assert payments.booked_at.is_monotonic_increasing
    assert set((payments.booked_at - NEW_YEAR) // DAY) == set(range(120))
    assert 0.014 < payments.is_fraud.mean() < 0.021
    assert payments.amount.min() > 0
    with_missing = set(payments.columns[payments.isna().any()])
    assert with_missing == {"category", "country", "account_age_days", "distance_km"}


def test_history_clearly_helps_and_nothing_is_near_perfect(payments):
    texts = payments[["channel", "category", "country", "card_type"]]
    alone = pd.get_dummies(texts).join(payments[["amount", "distance_km"]])
    alone["hour"] = payments.booked_at % DAY
    card, day = payments.groupby("card_id"), payments.booked_at // DAY
    daily = payments.groupby([day, "merchant_id"]).is_fraud.sum().unstack(fill_value=0)
    known = daily.rolling(7, min_periods=1).sum().shift(8).stack(future_stack=True)
    with_history = alone.assign(
        against_habit=payments.amount / (card.amount.cumsum() / (card.cumcount() + 1)),
        since_last=card.booked_at.diff(),
        since_third_last=card.booked_at.diff(3),
        merchant_frauds=known.reindex(zip(day, payments.merchant_id, strict=True)).to_numpy(),
    )
    without, full = (precision_on_later_rows(x, payments.is_fraud) for x in (alone, with_history))
    assert 0.05 < without < full - 0.2 < 0.65


def test_loans_default_about_as_often_and_as_predictably_as_real_ones(spark, tmp_path):
    loans = fetched(simulate_loans(spark, 30_000), "issued_at", tmp_path)
    features = pd.get_dummies(loans.drop(columns=["loan_id", "defaulted"]), dtype=float)
    features = ((features - features.mean()) / features.std()).fillna(0)
    score = LogisticRegression().fit(features, loans.defaulted).decision_function(features)
    assert loans.loan_id.nunique() == 30_000
    assert loans.defaulted.mean() == pytest.approx(0.15, abs=0.015)
    assert roc_auc_score(loans.defaulted, score) == pytest.approx(0.72, abs=0.02)
    assert np.all(np.diff(loans.groupby("grade").defaulted.mean()[:5]) > 0)
    assert loans.income.isna().any()


@pytest.mark.parametrize("generate", [simulate_payments, simulate_loans])
def test_rows_depend_on_the_seed_and_not_on_the_partitions(spark, generate, monkeypatch):
    def fingerprint(table):
        return [row[0] for row in table.select(F.xxhash64(*table.columns)).collect()]

    first = fingerprint(generate(spark, 1000))
    monkeypatch.setattr(random_sql, "PARTITION_ROWS", 140)
    assert fingerprint(generate(spark, 1000)) == first
    assert not set(first) & set(fingerprint(generate(spark, 1000, seed=1)))


def test_entities_grow_with_billions_of_rows(spark):
    first = simulate_payments(spark, 5 * 10**9).select("card_id", "merchant_id").take(1000)
    assert len({row.card_id for row in first}) > 990
    assert len({row.merchant_id for row in first}) > 990


def test_no_rows_is_refused(spark):
    with pytest.raises(BadInput, match="Cannot simulate 0 rows"):
        simulate_loans(spark, 0)
