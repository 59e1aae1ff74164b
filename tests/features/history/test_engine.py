import math
import random
import re
import tracemalloc
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fraud_spark import names
from fraud_spark.config.history import HistoryConfig
from fraud_spark.features.history import cells, scopes
from fraud_spark.features.history.census import Census
from fraud_spark.features.history.defaults import plan_history
from fraud_spark.features.history.engine import ROW_HASH, Engine
from fraud_spark.features.history.wanted import WantedRows
from fraud_spark.inference.bundle.history_plan import HistoryFeature
from tests.features.history.obvious import CONDITIONS, DAY, SECOND, Row, expected


def plan_for(windows, wait_days=2, entities=("card", "shop")):
    return plan_history(
        HistoryConfig(windows=windows),
        entities=list(entities),
        has_amount=True,
        label_wait_seconds=wait_days * 86_400,
    )


def declared(statistic, entities=("card",), window="3d", **more):
    alias = re.sub(r"\W+", "_", f"{statistic} {entities} {window} {more}")
    return HistoryFeature(
        entities=entities, statistic=statistic, window=window, alias=alias, **more
    )


def with_features(plan, *features):
    return plan.model_copy(update={"entity_features": (*plan.entity_features, *features)})


WEB = "channel = 'web'"
PLAN = with_features(
    plan_for(["1d", "3d"]),
    *(declared(statistic, of="amount") for statistic in ("min", "std", "last")),
    declared("last", of="amount", n=3),
    declared("last", of="amount", n=2, condition=WEB),
    declared("distinct", of="shop"),
    declared("distinct", ("shop",), "1d", of="card", condition=WEB),
    declared("sum", ("card", "shop"), of="amount", condition=WEB),
    declared("days_since_last", condition=WEB),
    declared("max", ("shop",), of="amount", matches=("card",)),
    declared("fraud_count", matches=("shop",)),
)
LOOKBACK = 5 * DAY


def hashed(value):
    digest = blake2b(repr(value).encode(), digest_size=8).digest()
    return 0 if value is None else int.from_bytes(digest, signed=True)


def projected(rows, plan):
    """What `projection.py` makes of the rows in Spark."""
    columns = {
        scopes.ROW: [hashed(row.id) for row in rows],
        scopes.TIME: [row.time for row in rows],
        scopes.FRAUD_AT: [scopes.NEVER if r.fraud_at is None else r.fraud_at for r in rows],
        scopes.GOOD_AT: [scopes.NEVER if r.good_at is None else r.good_at for r in rows],
        scopes.WANTED: [bool(row.wanted) for row in rows],
        scopes.condition_column(WEB): [CONDITIONS[WEB](row) for row in rows],
    }
    for name in ("card", "shop"):
        columns[scopes.hash_column(name)] = [hashed(getattr(row, name)) for row in rows]
    for name in ("amount", names.AMOUNT):
        columns[scopes.value_column(name)] = np.array([row.amount for row in rows], float)
    for feature in (it for it in plan.entity_features if it.statistic == "distinct"):
        scope = scopes.Scope(scopes.Source.of(feature), "distinct", 0, feature.of)
        following, waits = {}, {}
        for row in sorted(rows, key=lambda row: -row.time):
            alike = row.card, row.shop
            if getattr(row, feature.of) is not None and CONDITIONS[feature.condition](row):
                waits[row.id] = following.get(alike, scopes.NEVER) - row.time
                following[alike] = row.time
        columns[scopes.recurrence_column(scope)] = [waits.get(row.id, 0) for row in rows]
    return pa.table(columns)


def shuffled(tables, batch_rows):
    table = pa.concat_tables(tables, promote_options="default")
    return table.sort_by([(cells.GROUP, "ascending"), (cells.STREAM, "ascending")]).to_batches(
        batch_rows
    )


def computed(rows, plan=PLAN, slice_rows=2**15, page_bytes=2**22, batch_rows=7, census=None):
    """The features of each wanted row, by id and then by name."""
    wanted, table = [row for row in rows if row.wanted], projected(rows, plan)
    if not wanted:
        return {}
    chosen = table.filter(table[scopes.WANTED])
    sample = {name: chosen[name].to_numpy() for name in chosen.column_names}
    extent = sample[scopes.TIME].min(), sample[scopes.TIME].max()
    engine = Engine(
        plan, WantedRows(sample, len(wanted), extent, slice_rows), batch_rows, page_bytes
    )

    def tables(batches):
        return [pa.Table.from_batches([batch]) for batch in batches]

    scattered = tables(engine.scatter(None, table.to_batches(batch_rows), census))
    features = tables(engine.gather(shuffled(scattered, batch_rows) if scattered else [], census))
    own = {
        names.ID: [row.id for row in wanted],
        names.TIME: chosen[scopes.TIME],
        ROW_HASH: chosen[scopes.ROW],
        **{name: chosen[name] for name in map(scopes.hash_column, ("card", "shop"))},
        cells.GROUP: cells.bucket_of(sample[scopes.ROW], engine.buckets).astype(np.int32),
        cells.STREAM: pa.nulls(len(wanted), pa.int32()),
        cells.CELL: pa.nulls(len(wanted), pa.binary()),
    }
    batches = engine.attach([names.ID], shuffled([pa.table(own), *features], batch_rows))
    found = pa.Table.from_batches(batches).to_pylist()
    return {row.pop(names.ID): {name: np.float32(it) for name, it in row.items()} for row in found}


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
SLICES = st.sampled_from([2**15, 5, 3, 1])
PAGES = st.sampled_from([2**22, 2**22, 600])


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
                channel=draw(st.sampled_from(["web", "web", "shop", None])),
            )
        )
    return rows


ANY_TABLES = tables(amounts=ODD_AMOUNTS | st.floats() | st.floats(0, 100))


@settings(max_examples=50, phases=[Phase.generate])
@given(tables(), SLICES, PAGES, st.integers(6, 30))
def test_features_equal_their_definitions_however_rows_are_cut(rows, slice_rows, page, batch):
    assert_as_defined(rows, slice_rows=slice_rows, page_bytes=page, batch_rows=batch)


@pytest.mark.parametrize("step", [SECOND, DAY], ids=["distinct times", "whole days"])
def test_an_entity_of_many_slices_among_small_ones_equals_the_definitions(step):
    draw = random.Random(0)
    rows = []
    for number in range(150):
        time = draw.randrange(12 * DAY // step) * step
        report = time + draw.randrange(6 * DAY) if draw.random() < 0.2 else None
        shop = draw.choice(["m", "m", "n", str(number % 20), f"z{number % 9}"])
        amount = round(draw.lognormvariate(3, 2), 2)
        rows.append(Row(str(number), time, "c", shop, amount, report, time + 2 * DAY))
    assert_as_defined(rows, slice_rows=8, page_bytes=2_000, batch_rows=90)


@settings(max_examples=25, phases=[Phase.generate])
@given(ANY_TABLES, st.randoms(), SLICES, PAGES)
def test_order_slices_and_pages_change_no_bit(rows, draw, slice_rows, page_bytes):
    mixed = draw.sample(rows, len(rows))
    assert bits(computed(mixed, PLAN, slice_rows, page_bytes)) == bits(computed(rows))


@settings(max_examples=25, phases=[Phase.generate])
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


def test_long_windows_over_many_entities_do_not_overflow():
    rows = [
        Row(f"{card} {year}", year * 365 * DAY, card=str(card))
        for card in range(300)
        for year in (-1_900, 0, 50)
    ]
    found = computed(rows, plan_for(["99y"], entities=["card"]), batch_rows=10_000)
    assert [found[row.id]["card__count_99y"] for row in rows] == [1, 1, 2] * 300


def test_a_constant_has_no_standard_deviation():
    rows = [Row(str(number), number, amount=0.1) for number in range(7)]
    assert computed(rows)["6"][declared("std", of="amount").name] == 0


def test_the_census_counts_rows_labels_and_repeated_ids():
    census = Census()
    rows = [
        Row("a", 0, fraud_at=DAY, wanted=False),
        Row("a", 1, good_at=DAY, wanted=False),
        Row("b", 2 * DAY),
    ]
    computed(rows, census=census)
    assert census.arrivals == {
        ("rows", 0): 2,
        ("rows", 192): 1,
        ("wanted", 192): 1,
        ("labels", 96): 2,
        ("frauds", 96): 1,
    }
    assert [*map(census.newest_micros, ("report", "labelled"))] == [DAY, 1]
    assert census.repeated_hashes == 1


def one_shop(rows, wanted):
    time, ones = np.arange(rows) * (4 * DAY // rows), np.ones(rows, np.int64)
    columns = {
        scopes.ROW: np.random.default_rng(0).integers(2**62, size=rows),
        scopes.TIME: time,
        scopes.WANTED: np.arange(rows) >= rows - wanted,
        scopes.FRAUD_AT: ones * scopes.NEVER,
        scopes.GOOD_AT: time + 2 * DAY,
        scopes.hash_column("shop"): ones,
        scopes.value_column(names.AMOUNT): ones * 1.0,
    }
    sample = {name: values[-wanted:] for name, values in columns.items()}
    chosen = WantedRows(sample, wanted, (time[-wanted], time[-1]), slice_rows=1_000)
    engine = Engine(plan_for(["1d", "3d"], entities=["shop"]), chosen, page_bytes=2**16)
    scattered = engine.scatter(None, pa.table(columns).to_batches())
    return engine, shuffled([pa.Table.from_batches(scattered)], 50)


def test_memory_does_not_grow_with_the_events_of_an_entity():
    def peak(rows):
        engine, batches = one_shop(rows, wanted=100)
        tracemalloc.start()
        try:
            list(engine.gather(batches))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400_000) < 1.25 * peak(40_000)


def test_a_large_entity_is_shared_among_groups():
    table = pa.Table.from_batches(one_shop(40_000, wanted=40_000)[1])
    sizes = table.append_column("size", pa.compute.binary_length(table[cells.CELL]))
    by_group = sizes.group_by(cells.GROUP).aggregate([("size", "sum")])["size_sum"].to_numpy()
    assert by_group.max() < 0.15 * by_group.sum()
