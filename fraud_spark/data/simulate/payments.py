"""Card payments with three kinds of fraud.

A stolen card makes a burst of payments that are unusual for it. A compromised terminal turns most
of its ordinary payments into fraud for four weeks. A few online payments are disputed with no
sign at all. Honest holders also travel, splurge and go on sprees, so no one sign settles a case.
"""

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.data.simulate.random_sql import DAY, RandomSql, numbered

START = 1_704_067_200  # 2024-01-01 UTC
DAYS = 120
_PAYMENTS_PER_CARD = 80
_PAYMENTS_PER_MERCHANT = 300
_USUAL_MERCHANTS = 8
_STOLEN_SHARE, _PAYMENTS_PER_THEFT = 0.009, 6
_SPREE_SHARE, _PAYMENTS_PER_SPREE = 0.03, 3
_COMPROMISED_ONE_IN, _COMPROMISED_DAYS = 100, 28
_HOMES = {"GB": 5, "DE": 2, "FR": 2, "ES": 1}
_DESTINATIONS = {"US": 3, "ES": 2, "FR": 1, "IT": 1, "NL": 1, "TR": 1, "TH": 1}
_CATEGORIES = {
    "groceries": 5,
    "restaurants": 4,
    "fuel": 2,
    "clothing": 2,
    "health": 2,
    "entertainment": 2,
    "electronics": 2,
    "travel": 1,
}


def payments(spark: SparkSession, rows: int, seed: int = 0) -> DataFrame:
    """120 days of payments in order of time, of which about 1.7% are fraud."""
    draw = RandomSql(seed)
    return numbered(spark, rows, *payment_steps(draw, rows), payment_columns(draw))


def payment_steps(draw: RandomSql, rows: int) -> list[dict[str, str]]:
    """The hidden facts of each payment, from which its columns are made."""
    return [*_when(draw, rows), *_who(draw, rows), *_where(draw, rows)]


def card_count(rows: int) -> int:
    return max(20, rows // _PAYMENTS_PER_CARD)


def _when(draw: RandomSql, rows: int) -> list[dict[str, str]]:
    """Time runs evenly with the row number, then bends so that nights are quiet."""
    return [
        {"even": f"(id + {draw.uniform('moment')}) / {rows} * {DAYS}"},
        {"days": "even + 0.14D * (sin(2 * pi() * (even - 0.125D)) + sin(pi() / 4))"},
        {"night": "days % 1 < 0.25D", "week": "floor(days / 7)"},
    ]


def _who(draw: RandomSql, rows: int) -> list[dict[str, str]]:
    """Rows of one spell, a few hours long, that fall in the same burst share their card."""
    cards = card_count(rows)
    spell = max(round(_PAYMENTS_PER_THEFT / _STOLEN_SHARE), rows // (4 * DAYS))
    thefts = round(spell * _STOLEN_SHARE / _PAYMENTS_PER_THEFT)
    sprees = round(spell * _SPREE_SHARE / _PAYMENTS_PER_SPREE)
    burst = f"""CASE WHEN stolen THEN xxhash64(id div {spell}, {draw.below("theft", thefts)}, 1)
        WHEN {draw.chance("spree", _SPREE_SHARE)}
        THEN xxhash64(id div {spell}, {draw.below("which spree", sprees)}, 2) ELSE id END"""
    return [
        {"stolen": draw.chance("stolen", f"{_STOLEN_SHARE}D * if(night, 2, 0.9D)")},
        {"burst": burst},
        {"card": f"floor({cards} * pow({draw.uniform('card', 'burst')}, 1.2D))"},
    ]


def _where(draw: RandomSql, rows: int) -> list[dict[str, str]]:
    merchants = max(_COMPROMISED_ONE_IN, rows // _PAYMENTS_PER_MERCHANT)
    usual = f"card, floor({_USUAL_MERCHANTS} * pow({draw.uniform('favourite')}, 1.5D))"
    away = f"""if(stolen, {draw.chance("thief abroad", 0.35, "burst")},
        {draw.chance("trip", 0.05, "card, week")})"""
    online = f"""if(stolen, {draw.chance("thief online", 0.7, "burst")},
        {draw.chance("online", f"0.6D * {draw.uniform('online habit', 'card')}")})"""
    return [
        {"away": away, "online": online},
        {"elsewhere": f"stolen OR away OR {draw.chance('new shop', 0.15)}"},
        {
            "merchant": f"""if(elsewhere, {draw.below("any merchant", merchants)},
                {draw.below("usual merchant", merchants, usual)})"""
        },
        {"category": draw.choice("category", _CATEGORIES, "merchant")},
    ]


def _amount(draw: RandomSql) -> str:
    """The card's habit, times the shop's prices, times what sets this payment apart."""
    habit = f"3.3D + 0.7D * {draw.normal('habit', 'card')}"
    prices = """CASE category WHEN 'travel' THEN 1D WHEN 'electronics' THEN 0.7D
        WHEN 'restaurants' THEN -0.3D ELSE 0D END"""
    unusual = f"""CASE WHEN NOT stolen THEN if({draw.chance("splurge", 0.02)}, 1.5D, 0D)
        WHEN {draw.chance("card test", 0.12)} THEN -2.5D
        ELSE 0.7D + 1.5D * {draw.uniform("greed", "burst")} END"""
    return (
        f"ceil(100 * exp({habit} + {prices} + {unusual} + 0.45D * {draw.normal('amount')})) / 100"
    )


def _is_fraud(draw: RandomSql) -> str:
    offset = draw.below("offset", _COMPROMISED_DAYS, "merchant")
    period = f"floor((days + {offset}) / {_COMPROMISED_DAYS})"
    # Taking every n-th merchant, not each by chance, keeps the fraud rate steady in a small table.
    turn = draw.below("turn", _COMPROMISED_ONE_IN, period)
    compromised = f"merchant % {_COMPROMISED_ONE_IN} = {turn} AND {draw.chance('skimmed', 0.75)}"
    return f"int(stolen OR ({compromised}) OR (online AND {draw.chance('disputed', 0.002)}))"


def payment_columns(draw: RandomSql) -> dict[str, str]:
    in_person = draw.choice("entry", {"contactless": 6, "chip": 3, "swipe": 1})
    abroad = draw.choice("destination", _DESTINATIONS, "card, week")
    distance = f"exp(if(away, 7, if(elsewhere, 2.5D, 1.3D)) + 0.8D * {draw.normal('distance')})"
    return {
        "payment_id": "id + 1",
        "booked_at": f"timestamp_seconds({START} + floor(days * {DAY}))",
        "card_id": "concat('C', card)",
        "merchant_id": "concat('M', merchant)",
        "amount": _amount(draw),
        "channel": f"if(online, 'online', {in_person})",
        "category": draw.with_missing("category", 0.02, "category"),
        "country": draw.with_missing(
            "country", 0.01, f"if(away, {abroad}, {draw.choice('home', _HOMES, 'card')})"
        ),
        "card_type": draw.choice("type", {"debit": 6, "credit": 3, "prepaid": 1}, "card"),
        "account_age_days": draw.with_missing(
            "age", 0.03, f"int({draw.below('age', 3000, 'card')} + days)"
        ),
        "distance_km": draw.with_missing(
            "distance", 0.05, f"if(online, NULL, round({distance}, 1))"
        ),
        "is_fraud": _is_fraud(draw),
    }
