from fraud_spark.runtime.frames import checkpoint, releasing_checkpoints
from fraud_spark.runtime.threads import run_parallel


def test_only_the_checkpoints_made_meanwhile_are_released(spark):
    def stored():
        return set(spark.sparkContext._jsc.getPersistentRDDs().keys())

    shared, before = checkpoint(spark.range(5)), stored()
    with releasing_checkpoints():
        (own,) = run_parallel([lambda: checkpoint(shared.where("id > 1"))])
        assert (own.count(), len(stored() - before)) == (3, 1)
    assert stored() <= before
    assert shared.count() == 5
