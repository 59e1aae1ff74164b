"""Checks the SQL of users' rules against the columns that are known when a row is scored."""

from collections.abc import Sequence

from fraud_spark.data import expressions
from fraud_spark.data.layout import Layout
from fraud_spark.errors import BadInput
from fraud_spark.features.history import HistoryPlan
from fraud_spark.models.recipes import Recipe
from fraud_spark.models.rules import Condition, Rules, condition_column


def conditions_of(
    recipes: Sequence[Recipe], layout: Layout, history: HistoryPlan | None
) -> dict[str, Condition]:
    readable = {*layout.numbers, *layout.categories, *layout.entities, *layout.rule_columns}
    readable |= {*(history.features if history else ())}
    found = {}
    for recipe in recipes:
        own = recipe.learner.conditions if isinstance(recipe.learner, Rules) else {}
        for name, given in own.items():
            setting = f"models.{recipe.name}.params.conditions.{name}"
            expressions.check_repeatable(given, setting)
            expressions.check_own_columns(given, setting)
            sql, reads = expressions.resolved(given, {*readable, *layout.spelt})
            if outcome := next((read for read in reads if read not in readable), None):
                raise BadInput(
                    f'{setting} reads "{layout.spelt[outcome]}", which tells the outcome, and is '
                    "not known at scoring time."
                )
            found[condition_column(given)] = Condition(name=name, sql=sql)
    return found
