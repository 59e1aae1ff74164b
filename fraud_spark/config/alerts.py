"""How scores become alerts."""

from fraud_spark.config.base import Settings


class Alerts(Settings):
    pass
