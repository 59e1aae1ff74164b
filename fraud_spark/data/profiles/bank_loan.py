"""Kaggle's bank loans, in which two artefacts of the export give the label away."""

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.data.labels.values import YES_NO
from fraud_spark.inference.bundle.dataset_profile import (
    ColumnExpression,
    DatasetProfile,
    LabelMapping,
    years,
)

BANK_LOAN = DatasetProfile(
    name="bank_loan",
    signature=("current_loan_amount", "credit_score", "years_in_current_job", "monthly_debt"),
    columns=ColumnsConfig(label="Credit Default"),
    label_mapping=LabelMapping(bad=[*YES_NO.bad, "charged off"], good=[*YES_NO.good, "fully paid"]),
    aliases={"loan_status": "credit_default"},
    kinds={
        **dict.fromkeys(["credit_score", "current_loan_amount"], "number"),
        **dict.fromkeys(["years_in_current_job", "home_ownership", "purpose"], "category"),
    },
    expressions={
        # Only defaults have a score that is ten times too large.
        "credit_score": ColumnExpression(
            "IF(credit_score > 850, credit_score / 10, credit_score)", ("credit_score",)
        ),
        "current_loan_amount": ColumnExpression(
            "nullif(current_loan_amount, 99999999)", ("current_loan_amount",)
        ),
        "years_in_current_job": years("years_in_current_job"),
        "home_ownership": ColumnExpression(
            "replace(lower(home_ownership), 'havemortgage', 'home mortgage')",
            ("home_ownership",),
            "category",
        ),
        "purpose": ColumnExpression("replace(lower(purpose), '_', ' ')", ("purpose",), "category"),
    },
    remarks={
        "credit_score": "Credit scores above 850 are divided by ten, as only defaults have one."
    },
    excluded={
        # A missing value, or any one value put in its place, would mark the same rows.
        "current_loan_amount": "its placeholder 99999999 marks repaid loans only",
        "loan_id": "an id",
        "customer_id": "an id",
    },
)
