"""The public payment tables."""

from fraud_spark.config.input import ColumnsConfig
from fraud_spark.inference.bundle.dataset_profile import DatasetProfile

ULB = DatasetProfile(
    name="ulb",
    signature=("time", "amount", *(f"v{number}" for number in range(1, 29))),
    columns=ColumnsConfig(label="Class", time="Time", time_unit="second", amount="Amount"),
)

BANKSIM = DatasetProfile(
    name="banksim",
    signature=("step", "customer", "zipcodeori", "merchant", "zipmerchant", "category", "amount"),
    columns=ColumnsConfig(
        label="fraud",
        time="step",
        time_unit="day",
        amount="amount",
        entities=["customer", "merchant"],
    ),
    label_delay="7d",
    kinds={"age": "category"},
    excluded=dict.fromkeys(["zipcodeori", "zipmerchant"], "the same in every row"),
)

PAYSIM = DatasetProfile(
    name="paysim",
    signature=("step", "type", "amount", "nameorig", "namedest"),
    columns=ColumnsConfig(
        label="isFraud", time="step", time_unit="hour", amount="amount", entities=["nameDest"]
    ),
    excluded={
        **dict.fromkeys(
            ["oldbalanceorg", "newbalanceorig", "oldbalancedest", "newbalancedest"],
            "the simulator cancels frauds, which shows in the balances",
        ),
        "isflaggedfraud": "the verdict of another detector",
        "nameorig": "nearly every payer appears once",
    },
    aliases={"oldbalanceorig": "oldbalanceorg"},
)

HANDBOOK = DatasetProfile(
    name="handbook",
    signature=("transaction_id", "tx_datetime", "customer_id", "terminal_id", "tx_amount"),
    columns=ColumnsConfig(
        id="TRANSACTION_ID",
        label="TX_FRAUD",
        time="TX_DATETIME",
        amount="TX_AMOUNT",
        entities=["CUSTOMER_ID", "TERMINAL_ID"],
    ),
    label_delay="7d",
    excluded={
        "tx_fraud_scenario": "it gives the label away",
        **dict.fromkeys(["tx_time_seconds", "tx_time_days"], "the time again"),
    },
)
