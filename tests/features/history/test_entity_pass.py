import math
import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fraud_spark import names
from fraud_spark.config.history import HistoryConfig
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.entity_pass import PAGE_ROWS, WANTED, EntityPass, entity_passes
from tests.features.history.obvious import DAY, SECOND, Row, expected


def plan_for(windows, wait_days=2, entities=("card", "shop")):
    return plan_history(
        HistoryConfig(windows=windows),
        entities=list(entities),
        has_amount=True,
        label_wait_seconds=wait_days * 86_400,
    )


PLAN = plan_for(["1d", "3d"])
LOOKBACK = 5 * DAY
SCHEMA = pa.schema(
    {
        names.ID: pa.string(),
        names.TIME: pa.timestamp("us", "UTC"),
        "card": pa.string(),
        "shop": pa.string(),
        names.AMOUNT: pa.float64(),
        names.FRAUD_AT: pa.timestamp("us", "UTC"),
        names.GOOD_AT: pa.timestamp("us", "UTC"),
        WANTED: pa.bool_(),
    }
)


def computed(rows, plan=PLAN, page_rows=PAGE_ROWS, batch_rows=7):
    """The features of each wanted row, by id and then by name."""
    table = pa.Table.from_pylist([dict(zip(SCHEMA.names, it, strict=True)) for it in rows], SCHEMA)
    found = {row.id: {} for row in rows if row.wanted}
    for entity_pass in entity_passes(plan, page_rows):
        ordered = table.sort_by([(key, "ascending") for key in (*entity_pass.entities, names.TIME)])
        features = [feature.name for feature in entity_pass.features]
        for page, values in entity_pass.run(ordered.to_batches(batch_rows)):
            for id, own in zip(page.filter(page[WANTED])[names.ID], values.T, strict=True):
                found[id.as_py()].update(zip(features, own, strict=True))
    return found


def bits(found):
    return {id: {name: it.tobytes() for name, it in own.items()} for id, own in found.items()}


def assert_as_defined(rows, plan=PLAN, **paging):
    found = computed(rows, plan, **paging)
    for id, values in expected(rows, plan).items():
        wanted = {it.name: value for it, value in zip(plan.entity_features, values, strict=True)}
        assert found[id] == pytest.approx(wanted, rel=1e-6, abs=0, nan_ok=True), id


def instants(first_day, last_day):
    """Whole days and their neighbouring microseconds, where ties and window edges fall."""
    days, slips = st.integers(first_day, last_day), st.sampled_from([0, 0, 0, -1, 1, DAY // 3])
    return st.builds(lambda day, slip: day * DAY + slip, days, slips)


ODD_AMOUNTS = st.sampled_from([None, math.nan, math.inf, -math.inf, 0.0, -0.0])
EIGHTHS = st.integers(-800, 10**6).map(lambda count: count / 8)
PAGE_SIZES = st.sampled_from([PAGE_ROWS, 8, 5, 3, 1])


@st.composite
def tables(draw, amounts=ODD_AMOUNTS | EIGHTHS, times=None, prefix=""):
    rows = []
    for number in range(draw(st.integers(1, 24))):
        time = draw(instants(-2, 8) if times is None else times)
        fraud_after = draw(st.none() | instants(0, 6))
        good_after = draw(st.sampled_from([None, 0, 2 * DAY, 2 * DAY]))
        rows.append(
            Row(
                id=f"{prefix}{number}",
                time=time,
                card=draw(st.sampled_from(["a", "a", "b", "", None])),
                shop=draw(st.sampled_from(["a", "a", "a", "b", None])),
                amount=draw(amounts),
                fraud_at=None if fraud_after is None else time + max(fraud_after, 0),
                good_at=None if good_after is None else time + good_after,
                wanted=draw(st.sampled_from([True, True, False])),
            )
        )
    return rows


ANY_TABLES = tables(amounts=ODD_AMOUNTS | st.floats() | st.floats(0, 100))


@settings(max_examples=60)
@given(tables(), PAGE_SIZES, st.integers(1, 30))
def test_features_equal_their_definitions_however_rows_are_paged(rows, page_rows, batch_rows):
    assert_as_defined(rows, page_rows=page_rows, batch_rows=batch_rows)


@pytest.mark.parametrize("step", [SECOND, DAY], ids=["distinct times", "whole days"])
def test_an_entity_of_many_pages_among_small_ones_equals_the_definitions(step):
    draw = random.Random(0)
    rows = []
    for number in range(250):
        time = draw.randrange(12 * DAY // step) * step
        report = time + draw.randrange(6 * DAY) if draw.random() < 0.2 else None
        shop = draw.choice(["m", "m", "n", str(number % 20), f"z{number % 9}"])
        amount = round(draw.lognormvariate(3, 2), 2)
        rows.append(Row(str(number), time, "c", shop, amount, report, time + 2 * DAY))
    assert_as_defined(rows, plan_for(["1d", "3d"], entities=["shop"]), page_rows=16)


@settings(max_examples=30)
@given(ANY_TABLES, st.randoms(), PAGE_SIZES)
def test_order_and_paging_change_no_bit(rows, draw, page_rows):
    shuffled = draw.sample(rows, len(rows))
    assert bits(computed(shuffled, page_rows=page_rows)) == bits(computed(rows))


@settings(max_examples=30)
@given(ANY_TABLES, st.data())
def test_later_rows_young_labels_and_rows_beyond_the_lookback_change_no_bit(rows, data):
    now = data.draw(st.sampled_from(rows)).time
    rows = [row._replace(wanted=row.time == now) for row in rows]
    not_yet = st.none() | st.integers(now + 1, now + 9 * DAY)

    def label(row, known_at):
        if row.time == now:
            return data.draw(st.just(now) | not_yet)
        return known_at if known_at is not None and known_at <= now else data.draw(not_yet)

    changed = [
        row._replace(fraud_at=label(row, row.fraud_at), good_at=label(row, row.good_at))
        for row in rows
        if now - LOOKBACK < row.time <= now
    ]
    outside = st.integers(now + 1, now + DAY) | st.integers(now - 9 * DAY, now - LOOKBACK)
    others = data.draw(tables(st.floats(), outside, prefix="other"))
    changed += [row._replace(wanted=False) for row in others]
    assert bits(computed(changed)) == bits(computed(rows))


def test_a_card_by_hand():
    rows = [
        Row("good", 0, amount=10.0, good_at=2 * DAY),
        Row("fraud", 1 * DAY, amount=50.0, fraud_at=3 * DAY),
        Row("unknown", 2 * DAY, amount=30.0),
        Row("twin", 4 * DAY, amount=5.0),
        Row("this", 4 * DAY, amount=60.0),
    ]
    by_hand = {
        "card__count_1d": 2,
        "card__count_3d": 3,
        "card__sum_3d": 95,
        "card__mean_1d": 32.5,
        "card__max_3d": 60,
        "card__amount_to_mean_3d": 2,
        "card__amount_to_good_mean": 6,
        "card__days_since_last": 2,
        "card__days_since_first": 4,
        "card__fraud_count_1d": 0,
        "card__fraud_count_3d": 1,
        "card__fraud_rate_3d": 0.5,
        "card__days_since_last_fraud": 3,
        "card__days_since_last_good": 4,
        "card__shop__meetings": 3,
    }
    found = computed(rows)["this"]
    assert {name: found[name] for name in by_hand} == by_hand


def test_a_late_report_turns_a_good_event_into_a_fraud():
    late = Row("late", 0, good_at=2 * DAY, fraud_at=4 * DAY)
    found = computed([late, Row("young", DAY), Row("before", 3 * DAY), Row("after", 4 * DAY)])
    rates = [found[id]["card__fraud_rate_3d"] for id in ("young", "before", "after")]
    np.testing.assert_array_equal(rates, [math.nan, 0, 1])
    assert math.isnan(found["after"]["card__days_since_last_good"])


def test_a_huge_amount_is_capped_and_leaves_no_trace_on_a_tiny_one():
    found = computed([Row("huge", 0, amount=1e300), Row("tiny", DAY, amount=1e-6)])
    assert found["huge"]["card__sum_1d"] == 2.0**56
    assert found["tiny"]["card__sum_1d"] == pytest.approx(1e-6, rel=1e-6)


def test_long_windows_over_thousands_of_entities_do_not_overflow():
    rows = [
        Row(f"{card} {year}", year * 365 * DAY, card=str(card))
        for card in range(3_500)
        for year in (-1_900, 0, 50)
    ]
    found = computed(rows, plan_for(["99y"], entities=["card"]), batch_rows=10_000)
    assert [found[row.id]["card__count_99y"] for row in rows] == [1, 1, 2] * 3_500


def peak_bytes_for_one_entity(pages, page_rows=4_096):
    def batches():
        for page in range(pages):
            time = np.arange(page_rows) + page * page_rows
            same, ones = ["a"] * page_rows, np.ones(page_rows)
            columns = [same, time, same, same, ones, [None] * page_rows, time + 9, ones > 0]
            yield pa.record_batch(columns, schema=SCHEMA)

    entity_pass = EntityPass(
        plan_for(["1d"], entities=["shop"]).entity_features, LOOKBACK, page_rows
    )
    tracemalloc.start()
    try:
        arrow = max(pa.total_allocated_bytes() for _ in entity_pass.run(batches()))
        return arrow + tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_rows_of_an_entity():
    assert peak_bytes_for_one_entity(pages=40) < 1.25 * peak_bytes_for_one_entity(pages=4)
