from datetime import date

import pytest

from fraud_spark.config.loading import load_config, parse_config
from fraud_spark.config.periods import seconds
from fraud_spark.errors import BadInput
from fraud_spark.runtime.clock import to_micros

TEXT = "columns: {label: größe}\nmodels:\n  m: {kind: xgboost, steps: [{kind: pca}]}\n"
LAUGHS = "a: &a [x, x]\n" + "".join(
    f"{'a' * (n + 1)}: &{'a' * (n + 1)} [*{'a' * n}, *{'a' * n}]\n" for n in range(1, 40)
)


def test_set_reaches_nested_keys_and_list_items_with_yaml_values():
    overrides = [
        "models.m.steps.0.params.components=3",
        "split.test={from: 2024-01-31}",
        "input.where=a = 'b'",
    ]
    config = parse_config(TEXT.encode(), "conf/cards.yaml", overrides)
    assert config.name == "cards"
    assert config.models["m"].steps[0].params == {"components": 3}
    assert config.split.test.start == date(2024, 1, 31)
    assert config.input.where == "a = 'b'"


def test_set_cannot_reach_past_the_end_of_a_list():
    with pytest.raises(BadInput, match="item 1 of a list of 1"):
        parse_config(TEXT.encode(), "c.yaml", ["models.m.steps.1.kind=pca"])


def test_set_can_change_one_of_the_default_models():
    models = parse_config(b"seed: 1", "c.yaml", ["models.xgboost.params.max_depth=3"]).models
    assert (len(models), models["xgboost"].params) == (3, {"max_depth": 3})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(encoding):
    saved = TEXT.replace("\n", "\r\n").encode(encoding)
    assert parse_config(saved, "c.yaml") == parse_config(TEXT.encode(), "c.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("columns: {lable: x}", 'c.yaml: columns: unknown key "lable". Did you mean "label"?'),
        ("label: x", 'unknown key "label". It goes under `columns`, as columns.label.'),
        ("models: {m: {kind: xgboost, gamma: 1}}", "Parameters go under `params`."),
        ("models: [xgboost]", "c.yaml: models: expected keys and values"),
        ("seed: 1\nseed: 2", 'c.yaml, line 2: not valid YAML: "seed" is given twice.'),
        ("label_delay: 7", 'c.yaml: label_delay: "7" is not a duration.'),
        ("split: {test: 20}", "c.yaml: split.test: give a share"),
        ("split: {test: {form: 2024-01-01}}", 'Did you mean "from"?'),
        ("split: {train: {from: 2024-02-30}}", "not valid YAML"),
        ("timezone: Europe/Londn", 'Did you mean "Europe/London"?'),
        ("models: {m: {}}", "c.yaml: models.m.kind is required."),
        ("a,b\n1,2", "c.yaml is not a config"),
        pytest.param("#" * 1_000_001, "too large", id="large"),
        pytest.param(LAUGHS, "too many", id="aliases"),
    ],
)
def test_a_wrong_config_is_one_message(text, message):
    with pytest.raises(BadInput) as raised:
        parse_config(text.encode(), "c.yaml")
    assert message in str(raised.value)


def test_a_missing_config_is_named(tmp_path):
    with pytest.raises(BadInput, match=r"none\.yaml: No such file"):
        load_config(str(tmp_path / "none.yaml"))


def test_days_begin_in_the_configured_zone(spark):
    assert to_micros(date(1970, 1, 2), "Asia/Tokyo") == 15 * 3600 * 10**6


def test_durations_have_their_lengths():
    assert (seconds("2w"), seconds("90min"), seconds("12m")) == (14 * 86_400, 5400, 31_557_600)
