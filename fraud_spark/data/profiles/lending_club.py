"""Lending Club's loan files, in the forms in which they are passed around."""

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.inference.bundle.dataset_profile import (
    ColumnExpression,
    DatasetProfile,
    StatusMapping,
    years,
)

_APPLICATION = """
    loan_amnt term emp_length home_ownership annual_inc purpose dti application_type
    annual_inc_joint dti_joint
"""
_CREDIT_REPORT = """
    credit_age_months fico_range_low fico_range_high delinq_2yrs inq_last_6mths open_acc pub_rec
    mths_since_last_delinq mths_since_last_record mths_since_last_major_derog revol_bal revol_util
    total_acc collections_12_mths_ex_med acc_now_delinq tot_coll_amt tot_cur_bal open_acc_6m
    open_act_il open_il_6m open_il_12m open_il_24m mths_since_rcnt_il total_bal_il il_util
    open_rv_12m open_rv_24m max_bal_bc all_util total_rev_hi_lim inq_fi total_cu_tl inq_last_12m
    acc_open_past_24mths avg_cur_bal bc_open_to_buy bc_util chargeoff_within_12_mths delinq_amnt
    mo_sin_old_il_acct mo_sin_old_rev_tl_op mo_sin_rcnt_rev_tl_op mo_sin_rcnt_tl mort_acc
    mths_since_recent_bc mths_since_recent_bc_dlq mths_since_recent_inq
    mths_since_recent_revol_delinq num_accts_ever_120_pd num_actv_bc_tl num_actv_rev_tl num_bc_sats
    num_bc_tl num_il_tl num_op_rev_tl num_rev_accts num_rev_tl_bal_gt_0 num_sats num_tl_120dpd_2m
    num_tl_30dpd num_tl_90g_dpd_24m num_tl_op_past_12m pct_tl_nvr_dlq percent_bc_gt_75
    pub_rec_bankruptcies tax_liens tot_hi_cred_lim total_bal_ex_mort total_bc_limit
    total_il_high_credit_limit revol_bal_joint sec_app_fico_range_low sec_app_fico_range_high
    sec_app_inq_last_6mths sec_app_mort_acc sec_app_open_acc sec_app_revol_util sec_app_open_act_il
    sec_app_num_rev_accts sec_app_chargeoff_within_12_mths sec_app_collections_12_mths_ex_med
    sec_app_mths_since_last_major_derog
"""
_UNDERWRITING = """
    grade sub_grade int_rate installment funded_amnt verification_status verification_status_joint
    initial_list_status disbursement_method
"""
_ADDRESS = "zip_code addr_state"
_RATES = ("int_rate", "revol_util")

_BAD = "{status} RLIKE '(^|status: ?)(charged off|default)$'"
_PAID = "{status} RLIKE '(^|status: ?)fully paid$'"
_BEHIND = "{status} RLIKE '(^|status: ?)(late|in grace period)'"
_ON_TIME = "{status} RLIKE '(^|status: ?)(current|issued)$'"

_LETTER = "nullif(instr('ABCDEFG', upper(left({0}, 1))), 0)"
_AGE = "months_between(trunc(issue_d, 'month'), trunc(earliest_cr_line, 'month'))"


LENDING_CLUB = DatasetProfile(
    name="lending_club",
    signature=("loan_amnt", "term", "int_rate", "grade", "issue_d"),
    columns=ColumnsConfig(
        id="id",
        label="loan_status",
        time="issue_d",
        amount="loan_amnt",
        outcome_time="last_pymnt_d",
    ),
    statuses=StatusMapping(
        label=f"CASE WHEN {_BAD} THEN 1 WHEN {_PAID} THEN 0 END",
        running=f"{_BEHIND} OR {_ON_TIME}",
        outcome_time=f"CASE WHEN {_BAD} OR {_BEHIND} THEN coalesce({{outcome_time}}, {{time}}) "
        f"WHEN {_PAID} THEN {{outcome_time}} END",
    ),
    aliases={"is_inc_v": "verification_status"},
    kinds={
        **dict.fromkeys(["term", "emp_length", "grade", "sub_grade", "zip_code"], "category"),
        **dict.fromkeys(["issue_d", "earliest_cr_line", "last_pymnt_d"], "time"),
        **dict.fromkeys(_RATES, "number"),
    },
    expressions={
        "term": ColumnExpression(r"try_cast(regexp_extract(term, r'\d+', 0) AS DOUBLE)", ("term",)),
        # No loan costs under 1%, so the rate speaks for itself where files of both forms meet.
        "int_rate": ColumnExpression(
            "IF(int_rate < 1, round(int_rate * 100D, 6), int_rate)", ("int_rate",)
        ),
        "emp_length": years("emp_length"),
        "grade": ColumnExpression(
            f"coalesce({_LETTER.format('grade')}, try_cast(grade AS DOUBLE))", ("grade",)
        ),
        "sub_grade": ColumnExpression(
            f"coalesce({_LETTER.format('sub_grade')} * 5 - 5 "
            "+ try_cast(substr(sub_grade, 2) AS INT), try_cast(sub_grade AS DOUBLE))",
            ("sub_grade",),
        ),
        # A credit line that seems to open years after the loan has a two-digit year.
        "credit_age_months": ColumnExpression(
            f"{_AGE} + IF({_AGE} < -60, 1200, 0)", ("issue_d", "earliest_cr_line")
        ),
    },
    remarks={"grade": "Grades count from 1 for A, and sub-grades from 1 for A1."},
    codes={
        "grade": list("ABCDEFG"),
        "sub_grade": [f"{g}{n}" for g in "ABCDEFG" for n in range(1, 6)],
    },
    percentages={"revol_util": "int_rate"},
    allowed=f"{_APPLICATION} {_CREDIT_REPORT} {_UNDERWRITING} {_ADDRESS}".split(),
)

LENDING_CLUB_APPLICATION = LENDING_CLUB.model_copy(
    update={
        "name": "lending_club_application",
        "signature": ("loan_amnt", "term", "emp_length", "annual_inc", "dti", "earliest_cr_line"),
        "allowed": f"{_APPLICATION} {_CREDIT_REPORT}".split(),
        "scores_undated": True,
    }
)
