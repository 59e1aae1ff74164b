"""Checks the SQL of users' rules against the columns that are known when a row is scored."""

from collections.abc import Sequence

from fraud_spark.data.parsing import expressions
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.history_plan import HistoryPlan
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.predictors.rules import Condition
from fraud_spark.models.learners.base import condition_column
from fraud_spark.models.training.specs import ModelSpec


def conditions_of(
    specs: Sequence[ModelSpec], schema: InputSchema, history: HistoryPlan | None
) -> dict[str, Condition]:
    readable = {*schema.inputs, *(history.features if history else ())}
    known = {name: name for name in readable} | schema.original_names
    conditions = {}
    for spec in specs:
        for name, written in spec.learner.sql_conditions.items():
            setting = f"models.{spec.name}.params.conditions.{name}"
            expressions.check_deterministic(written, known, setting)
            expressions.check_no_internal_columns(written, known, setting)
            sql, reads = expressions.resolve_names(written, known)
            if outcome := next((read for read in reads if read not in readable), None):
                raise BadInput(
                    f'{setting} reads "{schema.original_names[outcome]}", which tells the outcome, '
                    "and is not known at scoring time."
                )
            conditions[condition_column(written)] = Condition(name=name, sql=sql)
    return conditions
