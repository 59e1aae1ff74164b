import pytest

from fraud_spark.config.job import Config
from fraud_spark.errors import BadInput
from fraud_spark.workflows.stages.scoring.rows import assumptions

TABLE = {"path": "cb.csv", "key": "id", "time": "at"}
REVIEWS = TABLE | {"label": "verdict"}


def several(**sources):
    return {"mature_after": "30d", "sources": sources}


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"path": "cb.csv", "time": "at", "mature_after": "1d"}, r"^labels.key is required"),
        (several(a=TABLE, b={"path": "b", "key": "id"}), r"^labels.sources.b.time is required"),
        (several(a=TABLE | {"labell": "x"}), r'^labels.sources.a: unknown key.*mean "label"'),
        (several(a={"key": "id", "time": "at"}), r"give `path` or `table`"),
        (several(a=TABLE | {"positive": "fraud"}), r"`positive` needs `label`"),
        (several(a=REVIEWS), r"verdicts cannot tell.*alerts_only: false"),
        (REVIEWS | {"mature_after": "1d"}, r"verdicts cannot tell"),
        (several(a=TABLE | {"closed": True}, b=REVIEWS), r"not `closed`"),
        ([TABLE, REVIEWS], r"^labels: name each table under `sources`"),
    ],
)
def test_a_mistake_is_named_by_its_place(labels, message):
    with pytest.raises(BadInput, match=message):
        Config.checked({"labels": labels})


@pytest.mark.parametrize("labels", [TABLE | {"mature_after": "30d"}, several(a=TABLE, b=REVIEWS)])
def test_either_form_is_recorded_whole_and_assumes_only_its_wait(labels):
    config = Config.checked({"labels": labels})
    assert Config.checked(config.model_dump(by_alias=True)).labels == config.labels
    timing = {"label_delay": None, "label_horizon": None, "labels.mature_after": "30d"}
    assert assumptions(config) == {"timezone": "UTC"} | timing
