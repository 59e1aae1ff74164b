"""Consumer loans, all resolved, with only what was known on the day each was issued.

Every borrower has a hidden strain that the credit file and the lender's grade see in part.
"""

from pyspark.sql import DataFrame, SparkSession

from fraud_spark.data.simulate.random_sql import DAY, RandomSql, numbered

_START = 1_514_764_800  # 2018-01-01 UTC
_DAYS = 1096
_PURPOSES = {
    "debt_consolidation": 9,
    "credit_card": 4,
    "home_improvement": 2,
    "car": 2,
    "small_business": 1,
    "medical": 1,
    "other": 1,
}


def loans(spark: SparkSession, rows: int, seed: int = 0) -> DataFrame:
    """Three years of loans in order of issue, of which about 15% defaulted."""
    draw = RandomSql(seed)
    return numbered(
        spark, rows, _borrower(draw), _application(draw), _grade(draw), _table(draw, rows)
    )


def _borrower(draw: RandomSql) -> dict[str, str]:
    return {
        "strain": draw.normal("strain"),
        "wealth": draw.normal("wealth"),
        "appetite": draw.normal("appetite"),
        "purpose": draw.choice("purpose", _PURPOSES),
        "employer_unknown": draw.chance("employer unknown", 0.06),
    }


def _application(draw: RandomSql) -> dict[str, str]:
    score = f"700 - 25 * strain + 30 * {draw.normal('credit score')}"
    return {
        "credit_score": f"int(least(850, {score}))",
        "debt_ratio": f"greatest(0D, 18 + 3 * strain + 7 * {draw.normal('debt')})",
        "term": f"if(appetite + {draw.normal('term')} > 0.9D, 60, 36)",
    }


def _grade(draw: RandomSql) -> dict[str, str]:
    view = f"0.8D * strain + (700 - credit_score) / 100 + 0.8D * {draw.normal('underwriter')}"
    return {"notch": f"int(greatest(0D, least(6D, 2.4D + {view} + if(term = 60, 0.7D, 0D))))"}


def _defaulted(draw: RandomSql) -> str:
    log_odds = """-2.27D + 0.9D * strain - 0.25D * wealth + 0.15D * appetite
        + if(term = 60, 0.4D, 0D) + if(purpose = 'small_business', 0.7D, 0D)
        + if(employer_unknown, 0.45D, 0D) + if(debt_ratio > 28 AND wealth < 0, 0.6D, 0D)"""
    return f"int({draw.chance('default', f'1 / (1 + exp(-({log_odds})))')})"


def _table(draw: RandomSql, rows: int) -> dict[str, str]:
    amount = "least(40000, 500 * ceil(exp(3 + 0.3D * wealth + 0.55D * appetite)))"
    used = f"100 / (1 + exp(-0.5D * strain - {draw.normal('utilisation')}))"
    late = f"int(-ln({draw.uniform('late')}) * exp(0.4D * strain - 0.6D))"
    return {
        "loan_id": "id + 1",
        "issued_at": f"timestamp_seconds({_START} + {DAY} * floor(id / {rows} * {_DAYS}))",
        "amount": f"double({amount})",
        "term": "term",
        "rate": f"round(6 + 3 * (notch + {draw.uniform('rate')}), 2)",
        "grade": "substring('ABCDEFG', notch + 1, 1)",
        "purpose": "purpose",
        "home_ownership": draw.choice("home", {"rent": 4, "mortgage": 5, "own": 1}),
        "income": draw.with_missing("income", 0.04, "round(exp(11 + 0.5D * wealth), -2)"),
        "employment_years": f"if(employer_unknown, NULL, int({draw.below('employment', 11)}))",
        "debt_to_income": draw.with_missing("debt", 0.02, "round(debt_ratio, 1)"),
        "credit_score": draw.with_missing("credit score", 0.03, "credit_score"),
        "utilisation": draw.with_missing("utilisation", 0.02, f"round({used}, 1)"),
        "delinquencies": late,
        "defaulted": _defaulted(draw),
    }
