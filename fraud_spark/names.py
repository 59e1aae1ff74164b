"""The columns that the product adds to a table.

A cleaned input name never starts with an underscore, so these cannot collide with a user's.
"""

ID = "_id"
"""Text, never null, and unique within a source."""

ID_KEY = "_id_key"
"""A number that stands for the id within one table, and is cheaper to come by than its text."""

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

VERDICT = "_verdict"
"""An analyst's last word: 1 for fraud, 0 for good, null for a row that none has reviewed."""

SCORE = "_score"
"""Higher is riskier."""

ALERT = "_alert"
"""True where the score reaches the model's threshold."""

REASONS = "_reasons"
"""For an alert, the columns that raised its score most, in words."""

WARNINGS = "_warnings"
"""How the row is unlike any in training, in words."""

WEIGHT = "_weight"
"""How many rows this one counts for."""

FIT_WEIGHT = "_fit_weight"
"""How many rows this one counts for in a fit. Absent where each counts once."""

GIVEN_TEST = "_given_test"
"""True for a row that the table itself marks as a test row."""

GROUP = "_group"
"""The entity whose rows must stay in one fold."""

PART = "_part"
"""Which side of the split a row is on: `train` or `test`."""

FOLD = "_fold"
"""The validation fold of a training row, or -1 for a row that every fit sees."""

FITTING = "_fitting"
"""True for the rows that a fit may learn from. The others are for early stopping."""

SAMPLED = "_sampled"
"""True for the bounded sample of those rows that imputers, encoders and scalers learn from."""

VECTOR = "_vector"
"""The features that a step has packed into one Spark ML vector."""

INPUT_HASH = "_input_hash"
"""A fingerprint of the id, time and feature values that a row was read with."""

EVENTS_HASH = "_events_hash"
"""A fingerprint of the row's aggregates of events tables. Absent where it has none."""

CARD = "_card"
"""The first entity, by which a day's alerts are counted. Absent when there are no entities."""

RULE = "_rule_"
"""With a hash of its SQL after it, 1 where a user's rule holds and otherwise 0."""

SEGMENT = "_segment_"
"""With a cleaned name after it, the text of a column that metrics are broken down by."""

MATCHED = "_matched_"
"""With a side table's name after it, true where the row has a match in it, and otherwise null."""

KEPT = "_kept_"
"""With a cleaned name after it, an input column that is passed through to the scores."""

DAYS = "_days"
"""The time of a training row in days since 1970, for weights by recency."""

SLICE = "_slice"
"""For target encoding: the period in which a training row's label became known, or its fold."""

SLICES_KNOWN = "_slices_known"
"""How many of those periods had ended by the row's time. Absent where the slices are folds."""
