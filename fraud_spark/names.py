"""The columns that the product adds to a table.

A cleaned input name never starts with an underscore, so these cannot collide with a user's.
"""

ID = "_id"
"""Text, never null, and unique within a source."""

TIME = "_time"
"""The instant of the event. Null throughout when the table has no time column."""

LABEL = "_label"
"""1 for bad, 0 for good, null while not known."""

AMOUNT = "_amount"
"""The money at stake. Null throughout when the table has no amount column."""

OUTCOME_TIME = "_outcome_time"
"""When a loan ended or, for one that is behind, the date from which its default would count."""

RUNNING = "_running"
"""True for a loan that is known to be still open, as opposed to one whose status is missing."""

FRAUD_AT = "_fraud_at"
"""When the row became known as fraud, if it did."""

GOOD_AT = "_good_at"
"""When the row was first taken as good, if it was. A late report gives a row both times."""

SCORE = "_score"
"""Higher is riskier."""

WEIGHT = "_weight"
"""How many rows this one counts for."""
