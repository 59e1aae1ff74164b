"""Trains XGBoost on the executors, through its own collective.

xgboost.spark does the same through pandas, waits about three seconds at its barriers in every fit,
and takes no objective of our own.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from threading import Thread
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from fraud_spark.features.blocks import Block, Blocks
from fraud_spark.models.learners.base import TrainingSet
from fraud_spark.models.trees.missing_values import Sentinels
from fraud_spark.runtime.cluster import is_local, task_threads, this_task

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix


Objective = Callable[[np.ndarray, "DMatrix"], tuple[np.ndarray, np.ndarray]]
LARGE_ROWS = 400_000
BIN_ROWS = 40_000
"""On a large table the edges of the bins come from so many rows of each class, or a few more.
Finding them in every row would take as long as twenty rounds."""
_CELLS_PER_THREAD = 500_000
_DEEPEST_FILLED = 12
"""Deeper trees can have too many nodes to rewrite."""


@dataclass(frozen=True)
class BoosterTrainer:
    params: Mapping[str, Any]
    rounds: int
    patience: int | None = None
    """Rounds without a gain on the held-out rows, which are otherwise not read."""
    objective: Objective | None = None

    def fit(self, training: TrainingSet) -> "Booster":
        from xgboost import Booster

        blocks = training.blocks if self.patience else training.blocks.only(fitting=True)
        workers, spark = training.workers, blocks.frame.sparkSession
        threads = task_threads(spark)
        if self._is_linear:  # Its workers would not share their weights.
            blocks, workers = in_one_partition(blocks, training), 1
        elif is_local(spark):
            spare = min(training.threads, training.size * training.width // _CELLS_PER_THREAD)
            threads *= max(workers, spare)
            blocks, workers = in_one_partition(blocks, training), 1
        fixed = {"seed": training.seed, "nthread": threads, "verbosity": 0}
        classes = (training.size - training.bad, training.bad) if is_large(training) else None
        width = blocks.width
        with _tracker(spark, workers) if workers > 1 else nullcontext() as tracker_args:
            first, *_ = blocks.each_task(
                lambda partition: self._in_task(partition, width, classes, fixed, tracker_args),
                barrier=workers > 1,
            )
        return Booster({"nthread": 1}, model_file=first)

    @property
    def _is_linear(self) -> bool:
        return self.params.get("booster") == "gblinear"

    def _in_task(
        self,
        blocks: Iterator[Block],
        width: int,
        classes: tuple[int, int] | None,
        fixed: dict[str, Any],
        tracker_args: dict[str, Any] | None,
    ) -> bytearray | None:
        import xgboost

        (rank, gpu), params = this_task(), {**self.params, **fixed}
        if on_gpu := params.get("device") == "cuda":
            if not xgboost.build_info()["USE_CUDA"]:
                raise RuntimeError("this XGBoost has no CUDA. Install xgboost, not xgboost-cpu.")
            params["device"] = f"cuda:{gpu}"
        parts = list(blocks)
        sides = [Block.joined([b for b in parts if b.fitting == s], width) for s in (True, False)]
        del parts
        rabit = tracker_args and tracker_args | {"dmlc_task_id": f"{rank:06}"}
        with (
            xgboost.config_context(verbosity=0),
            xgboost.collective.CommunicatorContext(**rabit) if rabit else nullcontext(),
        ):
            sides = sides[: 2 if self.patience else 1]
            sentinels = self._sentinels(sides[0].matrix) if classes else None
            if sentinels:
                sides = [replace(side, matrix=sentinels.filled(side.matrix)) for side in sides]
            fitting, *validation = self._matrices(sides, classes, params)
            del sides
            booster = xgboost.train(
                params,
                fitting,
                self.rounds,
                evals=[(matrix, "held_out") for matrix in validation],
                obj=self.objective,
                early_stopping_rounds=self.patience,
                verbose_eval=False,
            )
        # With no GPU in sight, XGBoost goes on without one and only warns.
        if (
            on_gpu
            and json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu"
        ):
            raise RuntimeError("device is cuda, but this task can see no GPU.")
        if self.patience and not self._is_linear:
            booster = booster[: booster.best_iteration + 1]
        if rank:
            return None
        return (sentinels.with_missing(booster) if sentinels else booster).save_raw("ubj")

    def _sentinels(self, matrix: np.ndarray) -> Sentinels | None:
        """Of the columns with a missing value on any worker, if they are at most half of all."""
        from xgboost.collective import Op, allreduce

        if self._is_linear or self.params["max_depth"] > _DEEPEST_FILLED:
            return None
        has_missing = allreduce(np.isnan(matrix).any(axis=0).astype(np.int32), Op.MAX)
        columns, width = np.flatnonzero(has_missing).tolist(), matrix.shape[1]
        return Sentinels(width, columns) if 0 < len(columns) <= width / 2 else None

    def _matrices(
        self, sides: list[Block], classes: tuple[int, int] | None, params: dict[str, Any]
    ) -> list["DMatrix"]:
        from xgboost import DMatrix, QuantileDMatrix

        def arguments(block: Block) -> dict[str, Any]:
            weight = block.weight if (block.weight != 1).any() else None
            return {"label": block.label, "weight": weight, "nthread": params["nthread"]}

        if self._is_linear:
            return [DMatrix(block.matrix, **arguments(block)) for block in sides]

        def binned(block: Block, ref: "DMatrix | None" = None) -> "DMatrix":
            table = _as_arrow(block.matrix)
            return QuantileDMatrix(table, ref=ref, max_bin=params["max_bin"], **arguments(block))

        fitting = binned(sides[0], binned(_balanced(sides[0], classes)) if classes else None)
        return [fitting, *(binned(block, fitting) for block in sides[1:])]


def is_large(training: TrainingSet) -> bool:
    return training.size >= LARGE_ROWS


def bins_for(training: TrainingSet, balanced: bool = True) -> int:
    """In a column or two, only finer bins can part a rare class from the rest. The
    `balanced` edges of a large table do so with fewer."""
    if training.width <= 2:
        return 2048
    return 64 if balanced and is_large(training) else 256


def _balanced(block: Block, classes: tuple[int, int]) -> Block:
    """A sample in which the classes weigh the same, given their sizes over all the workers.

    Half the edges then fall among the rare rows. Even edges put a whole tail into one bin.
    """
    strides = np.maximum(1, np.array(classes) // BIN_ROWS)
    picked = np.concatenate(
        [np.flatnonzero(block.label == label)[::stride] for label, stride in enumerate(strides)]
    )
    label, weights = block.label[picked], BIN_ROWS * strides / np.maximum(1, classes)
    return Block(block.matrix[picked], label, weights[label.astype(int)])


def _as_arrow(matrix: np.ndarray) -> pa.Table | np.ndarray:
    """XGBoost reads Arrow columns a third faster than a matrix, unless there are no rows."""
    columns = {f"f{n}": column for n, column in enumerate(matrix.T)}
    return pa.table(columns) if len(matrix) else matrix


@contextmanager
def _tracker(spark: SparkSession, workers: int) -> Iterator[dict[str, Any]]:
    """Where the workers learn each other's addresses."""
    from xgboost.core import XGBoostError
    from xgboost.tracker import RabitTracker

    tracker = RabitTracker(workers, spark.conf.get("spark.driver.host"), sortby="task")
    tracker.start()

    def serve() -> None:
        with suppress(XGBoostError):  # The failed task has the better message.
            tracker.wait_for()

    Thread(target=serve, daemon=True).start()
    yield tracker.worker_args()


def in_one_partition(blocks: Blocks, training: TrainingSet) -> Blocks:
    """For one task with a thread for each worker. Workers would meet through
    sockets that listen on every interface. They still prepare their own rows in parallel."""
    if training.workers > 1:
        blocks = blocks.packed()
    return Blocks(blocks.frame.coalesce(1), blocks.width, blocks.read)
