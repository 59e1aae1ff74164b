"""Point-in-time features from the past of each card, merchant or other entity."""

from fraud_spark.features.history.frame import add_history
from fraud_spark.features.history.plan import HistoryPlan, plan_history

__all__ = ["HistoryPlan", "add_history", "plan_history"]
