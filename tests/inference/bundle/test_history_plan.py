from types import SimpleNamespace

from fraud_spark.inference.bundle.history_plan import HistoryFeature, HistoryPlan, RowFeature
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.wording import row_inputs

PLAN = HistoryPlan(
    lookback_micros=1,
    entity_features=(
        HistoryFeature(entities=("card",), statistic="count", window="1d"),
        HistoryFeature(entities=("card",), statistic="count", table="logins", alias="logins"),
        HistoryFeature(entities=("device",), statistic="distinct", of="card", alias="cards"),
    ),
    calendar_features=("time__hour",),
    row_features=(RowFeature(column="amount", statistic="cents"),),
)


def test_each_feature_is_built_by_one_part_of_the_plan():
    assert PLAN.of_events.features == ["logins"]
    assert PLAN.of_input.features == ["card__count_1d", "cards", "time__hour", "amount__cents"]


def test_a_missing_key_of_an_aggregate_is_a_fault_of_the_row_and_not_short_history():
    titles = row_inputs(SimpleNamespace(input_schema=InputSchema(), history=PLAN))
    assert (titles["card__count_1d"], titles["cards"]) == ("card", "device")
    assert "logins" not in titles
