"""The profiles as they were when bundles stored only a profile's name. Never edit these.

They hold what reading by a schema needs, and not what only serves to infer one.
"""

from typing import Any

_BAD = "{status} RLIKE '(^|status: ?)(charged off|default)$'"
_PAID = "{status} RLIKE '(^|status: ?)fully paid$'"
_BEHIND = "{status} RLIKE '(^|status: ?)(late|in grace period)'"
_ON_TIME = "{status} RLIKE '(^|status: ?)(current|issued)$'"
_DIGITS = r"try_cast(regexp_extract({0}, r'\d+', 0) AS DOUBLE)"
_YEARS = f"IF(startswith({{0}}, '<'), 0, {_DIGITS})"
_LETTER = "nullif(instr('ABCDEFG', upper(left({0}, 1))), 0)"
_AGE = "months_between(trunc(issue_d, 'month'), trunc(earliest_cr_line, 'month'))"


def _in_place(kind: str, **sqls: str) -> dict[str, Any]:
    return {n: {"sql": sql.format(n), "reads": [n], "kind": kind} for n, sql in sqls.items()}


_LENDING_CLUB = {
    "columns": {"id": "id", "label": "loan_status", "time": "issue_d"},
    "statuses": {
        "label": f"CASE WHEN {_BAD} THEN 1 WHEN {_PAID} THEN 0 END",
        "running": f"{_BEHIND} OR {_ON_TIME}",
        "outcome_time": f"CASE WHEN {_BAD} OR {_BEHIND} THEN coalesce({{outcome_time}}, {{time}}) "
        f"WHEN {_PAID} THEN {{outcome_time}} END",
    },
    "aliases": {"is_inc_v": "verification_status"},
    "recipes": {
        **_in_place(
            "number",
            term=_DIGITS,
            int_rate="IF(int_rate < 1, round(int_rate * 100D, 6), int_rate)",
            emp_length=_YEARS,
            grade=f"coalesce({_LETTER}, try_cast(grade AS DOUBLE))",
            sub_grade=f"coalesce({_LETTER} * 5 - 5 + try_cast(substr(sub_grade, 2) AS INT), "
            "try_cast(sub_grade AS DOUBLE))",
        ),
        "credit_age_months": {
            "sql": f"{_AGE} + IF({_AGE} < -60, 1200, 0)",
            "reads": ["issue_d", "earliest_cr_line"],
        },
    },
    "percentages": {"revol_util": "int_rate"},
    "codes": {
        "grade": list("ABCDEFG"),
        "sub_grade": [f"{grade}{step}" for grade in "ABCDEFG" for step in range(1, 6)],
    },
}

PROFILES: dict[str, dict[str, Any]] = {
    "lending_club": _LENDING_CLUB,
    "lending_club_application": _LENDING_CLUB | {"scores_undated": True},
    "ulb": {"columns": {"label": "Class", "time": "Time"}},
    "banksim": {"columns": {"label": "fraud", "time": "step"}},
    "paysim": {
        "columns": {"label": "isFraud", "time": "step"},
        "aliases": {"oldbalanceorig": "oldbalanceorg"},
    },
    "handbook": {"columns": {"id": "TRANSACTION_ID", "label": "TX_FRAUD", "time": "TX_DATETIME"}},
    "bank_loan": {
        "columns": {"label": "Credit Default"},
        "label_words": {
            "bad": ["1", "true", "yes", "y", "t", "charged off"],
            "good": ["0", "false", "no", "n", "f", "fully paid"],
        },
        "aliases": {"loan_status": "credit_default"},
        "recipes": {
            **_in_place(
                "number",
                credit_score="IF(credit_score > 850, credit_score / 10, credit_score)",
                current_loan_amount="nullif(current_loan_amount, 99999999)",
                years_in_current_job=_YEARS,
            ),
            **_in_place(
                "category",
                home_ownership="replace(lower(home_ownership), 'havemortgage', 'home mortgage')",
                purpose="replace(lower(purpose), '_', ' ')",
            ),
        },
    },
}
