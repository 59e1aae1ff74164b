import numpy as np

from fraud_spark.runtime.frames import local_frame
from fraud_spark.workflows.stages.cases import with_cases

TYPES = {"id": "string", "score": "double", "a": "string", "b": "string"}


def cases(spark, rows, same_entities=()):
    """Each case's ids, in the order of the cases."""
    found = with_cases(local_frame(spark, rows, TYPES), ["a", "b"], same_entities).collect()
    groups = [{row.id for row in found if row.case == n} for n in sorted({r.case for r in found})]
    assert all(row.case_alerts == len(groups[row.case - 1]) for row in found)
    return groups


def test_cases_equal_those_found_by_merging_one_alert_at_a_time(spark):
    random = np.random.default_rng(0)
    values = random.integers(250, size=(300, 2)).astype(str).tolist()
    rows = [(f"{n}", random.random(), *pair) for n, pair in enumerate(values)]
    groups: list[list] = []
    for row in rows:
        met = [g for g in groups if any(row[2] == it[2] or row[3] == it[3] for it in g)]
        groups = [*(g for g in groups if g not in met), [row, *(it for g in met for it in g)]]
    groups.sort(key=lambda group: -max(row[1] for row in group))
    assert len(groups) > 20
    assert max(map(len, groups)) > 20
    assert cases(spark, rows) == [{row[0] for row in group} for group in groups]


def test_missing_values_and_placeholders_link_nothing(spark):
    values = [None, "", " ", "UNKNOWN", "(null)", "n/a"] * 2
    rows = [(f"{n:02}", 0.5, value, value) for n, value in enumerate(values)]
    assert cases(spark, rows) == [{row[0]} for row in rows]


def test_money_passed_on_links_the_receiver_to_the_next_sender(spark):
    rows = [("in", 0.2, "ann", "mule"), ("other", 0.5, "bob", "cy"), ("out", 0.9, "mule", "di")]
    assert cases(spark, rows, [["a", "b"]]) == [{"in", "out"}, {"other"}]


def test_no_alerts_make_no_cases(spark):
    assert cases(spark, []) == []
