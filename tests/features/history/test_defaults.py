import pytest

from fraud_spark.config.history import HistoryConfig
from fraud_spark.errors import BadInput
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.inference.bundle.history_plan import HistoryPlan

DAY = 86_400
SAVED = """{
    "lookback_micros": 172800000000,
    "entity_features": [
        {"entities": ["card"], "statistic": "max", "window": "36h"},
        {"entities": ["card", "shop"], "statistic": "meetings", "window": null}
    ],
    "calendar_features": ["time__hour"]
}"""


def planned(entities=("card", "shop"), has_amount=True, wait=7 * DAY, **settings):
    return plan_history(
        HistoryConfig(**settings),
        entities=list(entities),
        has_amount=has_amount,
        label_wait_seconds=wait,
    )


def test_the_lookback_is_the_longest_window_plus_the_wait_for_labels():
    assert planned().lookback_micros == 37 * DAY * 10**6
    assert planned(wait=None, windows=["2w", "1h"]).lookback_micros == 14 * DAY * 10**6


def test_labels_are_used_only_when_their_wait_is_known():
    assert planned(wait=0).uses_labels
    assert not planned(wait=None).uses_labels
    assert not [name for name in planned(wait=None).features if "fraud" in name or "good" in name]


def test_without_an_amount_only_counts_and_times_remain():
    assert planned(["card"], has_amount=False, wait=None, windows=["1d"]).features == [
        "card__count_1d",
        "card__days_since_last",
        "card__days_since_first",
        "time__hour",
        "time__weekday",
    ]


def test_without_entities_there_is_no_plan():
    assert planned([]) is None


def test_the_calendar_can_be_left_out():
    assert "time__hour" not in planned(calendar=False).features


def test_the_calendar_alone_needs_no_lookback():
    alone = planned([], calendar=True)
    assert (alone.features, alone.lookback_micros) == (["time__hour", "time__weekday"], 0)


@pytest.mark.parametrize(
    ("pairs", "met"), [("first", ["a__b", "a__c"]), ("all", ["a__b", "a__c", "b__c"]), ("none", [])]
)
def test_pairs_are_chosen_by_the_config(pairs, met):
    features = planned("abc", pairs=pairs).features
    assert [name.removesuffix("__meetings") for name in features if "meetings" in name] == met


def test_a_plan_survives_json():
    assert HistoryPlan.model_validate_json(planned().model_dump_json()) == planned()


def test_a_saved_plan_builds_its_own_features_and_not_the_defaults():
    plan = HistoryPlan.model_validate_json(SAVED)
    assert plan.features == ["card__max_36h", "card__shop__meetings", "time__hour"]
    assert plan.describe("card__max_36h") == "this card's 36-hour largest amount"


def test_a_plan_from_a_later_release_is_refused_by_name():
    with pytest.raises(BadInput, match=r"card__median_36h.*Upgrade"):
        HistoryPlan.model_validate_json(SAVED.replace('"max"', '"median"'))


def test_every_feature_has_its_own_name_and_description():
    plan = planned(["card", "shop", "card"])
    assert len({plan.describe(name) for name in plan.features}) == len(plan.features)
    assert plan.describe("card__amount_to_mean_30d") == "amount against this card's 30-day mean"


@pytest.mark.parametrize(
    ("windows", "message"),
    [(["0d"], "holds nothing"), (["7d", "1w"], "7d and 1w are equally long")],
)
def test_useless_windows_are_refused(windows, message):
    with pytest.raises(BadInput, match=f"history.windows: .*{message}"):
        HistoryConfig.checked({"windows": windows}, "history")


def test_a_lookback_of_centuries_is_refused():
    with pytest.raises(BadInput, match=r"history\.windows: 200y"):
        planned(windows=["200y"])
