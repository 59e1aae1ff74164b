"""The simulated payments as a bank would hold them: in four tables, with no label column.

Two more kinds of fraud show only across rows or tables. A ring uses many cards from one device. A
thief who takes over an account changes its contact details, as many honest customers do too.
"""

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.data.simulate.payments import (
    DAYS,
    START,
    card_count,
    payment_columns,
    payment_steps,
)
from fraud_spark.data.simulate.random_sql import DAY, RandomSql, numbered
from fraud_spark.runtime.frames import checkpoint

TABLES = ("payments", "customers", "chargebacks", "reviews")
_END = f"timestamp_seconds({START + DAYS * DAY})"
_RING_SHARE_OF_ONLINE, _PAYMENTS_PER_RING, _ONLINE_SHARE = 0.03, 15, 0.3
_UNVERIFIED_DAYS = 7


def warehouse(spark: SparkSession, rows: int, seed: int = 0) -> dict[str, DataFrame]:
    """Each of TABLES, as it stands at the end of the last day."""
    draw = RandomSql(seed)
    columns = payment_columns(draw)
    card_type = columns.pop("card_type")
    del columns["account_age_days"]
    # Some of a ring's payments are never disputed.
    attacked = f"takeover OR (ring AND {draw.chance('noticed', 0.85)})"
    columns |= {
        "device_id": _device(draw, rows),
        "is_fraud": f"{columns['is_fraud']} = 1 OR {attacked}",
        "unusual": "online AND (away OR new_device)",
    }
    steps = [*payment_steps(draw, rows), _change(draw), *_attacks(draw), columns]
    paid = checkpoint(numbered(spark, rows, *steps))
    payments, customers = paid.drop("is_fraud", "unusual"), _customers(spark, draw, rows, card_type)
    tables = payments, customers, _chargebacks(paid, draw), _reviews(paid, draw)
    return dict(zip(TABLES, tables, strict=True))


def _change(draw: RandomSql) -> dict[str, str]:
    """The day on which a customer's contact details change, for those whose do."""
    day = draw.below("day of change", DAYS, "card")
    return {"changed": f"if({draw.chance('change', 0.4, 'card')}, {day}, NULL)"}


def _attacks(draw: RandomSql) -> list[dict[str, str]]:
    unverified = f"coalesce(days >= changed AND days < changed + {_UNVERIFIED_DAYS}, false)"
    taken = f"{draw.chance('taken over', 0.3, 'card')} AND {draw.chance('by the thief', 0.8)}"
    return [
        {
            "ring": f"online AND NOT stolen AND {draw.chance('ring', _RING_SHARE_OF_ONLINE)}",
            "takeover": f"online AND {unverified} AND {taken}",
        },
        {"new_device": f"ring OR takeover OR stolen OR {draw.chance('new device', 0.04)}"},
    ]


def _device(draw: RandomSql, rows: int) -> str:
    """Of an online payment. Some households share one, so two cards on a device prove nothing."""
    share = _RING_SHARE_OF_ONLINE * _ONLINE_SHARE
    spell = max(round(_PAYMENTS_PER_RING / share), 4 * rows // DAYS)
    rings = round(spell * share / _PAYMENTS_PER_RING)
    owner = f"""CASE WHEN ring THEN xxhash64(1, id div {spell}, {draw.below("which ring", rings)})
        WHEN takeover THEN xxhash64(2, card) WHEN new_device THEN xxhash64(3, burst)
        WHEN {draw.chance("household", 0.2, "card div 2")} THEN xxhash64(4, card div 2)
        ELSE xxhash64(5, card) END"""
    return (
        f"if(online, concat('D', lpad(hex({draw.below('device', 2**40, owner)}), 10, '0')), NULL)"
    )


def _customers(spark: SparkSession, draw: RandomSql, rows: int, card_type: str) -> DataFrame:
    """A version from the day of opening, one from a change, and one from its verification."""
    opened = f"-1 - {draw.below('age', 3000, 'card')}"
    versions = f"posexplode(array({opened}, changed, changed + {_UNVERIFIED_DAYS}))"
    table = {
        "card_id": "concat('C', card)",
        "valid_from": f"timestamp_seconds({START} + day * {DAY})",
        "card_type": card_type,
        "contact_verified": "version != 1",
    }
    steps = {"card": "id"}, _change(draw), {"(version, day)": versions}, table
    return numbered(spark, card_count(rows), *steps).where(f"valid_from < {_END}")


def _chargebacks(paid: DataFrame, draw: RandomSql) -> DataFrame:
    """Half come within five days and nearly all within two weeks, but some take six."""
    wait = draw.uniform("wait", "payment_id")
    late = draw.chance("late", 0.03, "payment_id")
    days = f"if({late}, 14 + 28 * {wait}, 2 + 12 * pow({wait}, 2))"
    reports = paid.where("is_fraud").selectExpr("payment_id", f"{_later(days)} AS reported_at")
    return reports.where(f"reported_at < {_END}")


def _reviews(paid: DataFrame, draw: RandomSql) -> DataFrame:
    """Analysts decide within a day on what a simple rule flags, and are sometimes wrong."""
    days = f"0.1D + 0.6D * {draw.uniform('queue', 'payment_id')}"
    accused = draw.chance("accused", "if(is_fraud, 0.9D, 0.01D)", "payment_id")
    verdicts = paid.where("unusual OR amount >= 250").selectExpr(
        "payment_id",
        f"{_later(days)} AS decided_at",
        f"if({accused}, 'fraud', 'genuine') AS verdict",
    )
    return verdicts.where(f"decided_at < {_END}")


def _later(days: str) -> str:
    return f"timestamp_seconds(unix_seconds(booked_at) + floor(({days}) * {DAY}))"
