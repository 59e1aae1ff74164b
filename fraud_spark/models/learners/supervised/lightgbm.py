"""LightGBM: its own package on one machine, and SynapseML on a cluster."""

from collections.abc import Iterator
from threading import Lock
from typing import Any, ClassVar

from pydantic import Field
from pydantic.alias_generators import to_camel

from fraud_spark.config.search import Range, Space
from fraud_spark.errors import FraudSparkError
from fraud_spark.features.blocks import Block
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.learners.base import Learner, Share, TrainingSet
from fraud_spark.models.trees.distributed import in_one_partition
from fraud_spark.models.trees.xgboost_format import Branch, Leaf, Node, as_booster, just_above
from fraud_spark.runtime import synapseml
from fraud_spark.runtime.cluster import is_local, task_threads

_ONE_FIT = Lock()
"""The fits of one executor would share their state and their ports."""
_DEFAULT_LEFT, _MISSING_TYPE_NAN = 2, 8


class LightGBM(Learner):
    uses_barrier: ClassVar[bool] = True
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

    def needs_synapseml(self, local: bool) -> bool:
        return not local

    def fit(self, training: TrainingSet) -> TreeModel:
        params = {
            "num_iterations": self.n_estimators,
            "learning_rate": float(self.learning_rate),
            "num_leaves": self.num_leaves,
            "max_depth": self.max_depth or -1,
            "min_data_in_leaf": self.min_child_samples,
            "min_sum_hessian_in_leaf": float(self.min_child_weight),
            "lambda_l1": float(self.reg_alpha),
            "lambda_l2": float(self.reg_lambda),
            "bagging_fraction": float(self.subsample),
            "bagging_freq": 1,
            "feature_fraction": float(self.colsample_bytree),
            "max_delta_step": float(self.max_delta_step),
            "max_bin": self.max_bin,
            "seed": training.seed,
            "deterministic": True,
            "verbosity": -1,
        }
        train = _in_one_task if is_local(training.rows.sparkSession) else _on_workers
        trees = read_trees(train(training, params))
        # SynapseML turns a native error into a warning, and returns what there is.
        if len(trees) < self.n_estimators:
            raise FraudSparkError(
                f"LightGBM stopped after {len(trees)} of {self.n_estimators} trees. Either a task "
                "failed (FRAUD_SPARK_LOG=warn shows it), or no split was left: then lower "
                "n_estimators or min_child_samples."
            )
        return TreeModel.of(as_booster(trees, training.width), "log_odds")


def _in_one_task(training: TrainingSet, params: dict[str, Any]) -> str:
    blocks, width = in_one_partition(training.blocks.only(fitting=True), training), training.width
    threads = training.workers * task_threads(training.rows.sparkSession)
    params = params | {"objective": "binary", "force_col_wise": True, "num_threads": threads}

    def train(partition: Iterator[Block]) -> str:
        import lightgbm

        rows = Block.joined(list(partition), width)
        dataset = lightgbm.Dataset(rows.matrix, rows.label, weight=rows.weight)
        return lightgbm.train(params, dataset).model_to_string()

    return blocks.each_task(train)[0]


def _on_workers(training: TrainingSet, params: dict[str, Any]) -> str:
    settings = {to_camel(name): value for name, value in params.items()} | {
        **training.columns,
        "passThroughArgs": "force_col_wise=true",
        "numTasks": training.workers,
        "useBarrierExecutionMode": training.workers > 1,
        # Streaming can crash the executor, and a sparse matrix would take a zero for missing.
        "dataTransferMode": "bulk",
        "matrixType": "dense",
    }
    rows = training.vectors
    with _ONE_FIT:
        return str(synapseml.fitted("lightgbm.LightGBMClassifier", rows, settings).getNativeModel())


def read_trees(model: str) -> list[Node]:
    """From LightGBM's text format."""
    parts = model.partition("end of trees")[0].split("\nTree=")[1:]
    fields = ([line.split("=") for line in part.splitlines() if "=" in line] for part in parts)
    trees = [{name: [*map(float, values.split())] for name, values in pairs} for pairs in fields]
    return [_node(tree, 0 if tree["split_feature"] else ~0) for tree in trees]


def _node(tree: dict[str, list[float]], number: int) -> Node:
    if number < 0:
        return Leaf(tree["leaf_value"][~number], (tree["leaf_count"] or [1])[~number] or 0.5)
    threshold, flags = tree["threshold"][number], int(tree["decision_type"][number])
    left, right = (_node(tree, int(tree[f"{side}_child"][number])) for side in ("left", "right"))
    # Where training had no missing values, LightGBM reads one as 0.
    default_left = bool(flags & _DEFAULT_LEFT) if flags & _MISSING_TYPE_NAN else threshold >= 0
    feature = int(tree["split_feature"][number])
    return Branch(feature, just_above(threshold), left, right, default_left)
