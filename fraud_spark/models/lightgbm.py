"""Distributed LightGBM, through SynapseML."""

from collections.abc import Sequence
from threading import Lock
from typing import ClassVar

from pydantic import Field

from fraud_spark.config.search import Range, Space
from fraud_spark.errors import FraudSparkError
from fraud_spark.features.steps import FOR_TREES
from fraud_spark.features.steps.base import Step
from fraud_spark.models import synapse
from fraud_spark.models.base import Learner, Share, Training
from fraud_spark.models.tree_format import Fork, Leaf, Node, as_booster, just_above
from fraud_spark.models.trees import Trees

_ONE_FIT = Lock()
"""The fits of one executor would share their state and their ports."""
_GAPS_LEFT, _SAW_GAPS = 2, 8


class LightGBM(Learner):
    space: ClassVar[Space] = {
        "n_estimators": Range(low=50, high=600, log=True),
        "learning_rate": Range(low=0.02, high=0.3, log=True),
        "num_leaves": Range(low=4, high=128, log=True),
        "min_child_samples": Range(low=5, high=300, log=True),
        "reg_lambda": Range(low=0.1, high=50, log=True),
        "colsample_bytree": Range(low=0.2, high=1),
    }

    n_estimators: int = Field(200, ge=1)
    learning_rate: Share = 0.05
    num_leaves: int = Field(15, ge=2, le=512)
    max_depth: int | None = Field(None, ge=1)
    min_child_samples: int = Field(50, ge=1)
    min_child_weight: float = Field(1e-3, ge=0)
    reg_alpha: float = Field(0, ge=0)
    reg_lambda: float = Field(5, ge=0)
    subsample: Share = 0.8
    colsample_bytree: Share = 0.5
    max_delta_step: float = Field(1, ge=0)
    max_bin: int = Field(255, ge=2)

    @property
    def uses_barrier(self) -> bool:
        return True

    def default_steps(self) -> Sequence[Step]:
        return FOR_TREES

    def fit(self, training: Training) -> Trees:
        settings = training.columns | {
            "numIterations": self.n_estimators,
            "learningRate": float(self.learning_rate),
            "numLeaves": self.num_leaves,
            "maxDepth": self.max_depth or -1,
            "minDataInLeaf": self.min_child_samples,
            "minSumHessianInLeaf": float(self.min_child_weight),
            "lambdaL1": float(self.reg_alpha),
            "lambdaL2": float(self.reg_lambda),
            "baggingFraction": float(self.subsample),
            "baggingFreq": 1,
            "featureFraction": float(self.colsample_bytree),
            "maxDeltaStep": float(self.max_delta_step),
            "maxBin": self.max_bin,
            "seed": training.seed,
            "deterministic": True,
            "passThroughArgs": "force_col_wise=true",
            "numTasks": training.workers,
            "useBarrierExecutionMode": training.workers > 1,
            # Streaming can crash the executor, and a sparse matrix would take a zero for a gap.
            "dataTransferMode": "bulk",
            "matrixType": "dense",
            "verbosity": -1,
        }
        rows = training.vectors
        with _ONE_FIT:
            text = synapse.fitted("lightgbm.LightGBMClassifier", rows, settings).getNativeModel()
        trees = read_trees(text)
        # SynapseML turns a native error into a warning, and returns what there is.
        if len(trees) < self.n_estimators:
            raise FraudSparkError(
                f"LightGBM stopped after {len(trees)} of {self.n_estimators} trees. Either a task "
                "failed (FRAUD_SPARK_LOG=warn shows it), or no split was left: then lower "
                "n_estimators or min_child_samples."
            )
        return Trees.of(as_booster(trees, training.width), "log_odds")


def read_trees(model: str) -> list[Node]:
    """From LightGBM's text format."""
    parts = model.partition("end of trees")[0].split("\nTree=")[1:]
    fields = ([line.split("=") for line in part.splitlines() if "=" in line] for part in parts)
    trees = [{name: [*map(float, values.split())] for name, values in own} for own in fields]
    return [_node(tree, 0 if tree["split_feature"] else ~0) for tree in trees]


def _node(tree: dict[str, list[float]], number: int) -> Node:
    if number < 0:
        return Leaf(tree["leaf_value"][~number], (tree["leaf_count"] or [1])[~number] or 0.5)
    threshold, flags = tree["threshold"][number], int(tree["decision_type"][number])
    left, right = (_node(tree, int(tree[f"{side}_child"][number])) for side in ("left", "right"))
    # Where training had no gaps, LightGBM reads one as 0.
    gaps_left = bool(flags & _GAPS_LEFT) if flags & _SAW_GAPS else threshold >= 0
    return Fork(int(tree["split_feature"][number]), just_above(threshold), left, right, gaps_left)
