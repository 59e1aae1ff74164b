"""Reports made without Spark, and a browser to open them in."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
import xgboost
from playwright.sync_api import sync_playwright

from fraud_spark.config.job import Config
from fraud_spark.evaluation.comparison.paired import bin_edges, compare_with_champion, tally_pairs
from fraud_spark.evaluation.leakage.findings import LeakAudit, UnivariateScore
from fraud_spark.evaluation.metrics.counts import count_by_score
from fraud_spark.evaluation.metrics.curve import OperatingPoints
from fraud_spark.evaluation.metrics.evaluate import evaluate_at_threshold
from fraud_spark.evaluation.metrics.summary import summarise_all
from fraud_spark.evaluation.monitoring.bands import score_bands
from fraud_spark.evaluation.thresholds.policy import ThresholdPolicy
from fraud_spark.inference.bundle.training_profile import TrainingProfile
from fraud_spark.inference.calibration import CalibrationModel
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.trees import TreeModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.names import LABEL, PART
from fraud_spark.report.html.data import FeatureEffects, ReportData
from fraud_spark.store.runs import Run

NUMBERS = ["amount", "distance", "visits", "night", "age"]
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def _payments(size, offset, seed):
    random = np.random.default_rng(seed)
    columns = {
        "amount": random.lognormal(3.5, 1, size),
        "distance": random.normal(size=size),
        "visits": random.poisson(6, size),
        "night": random.random(size) < 0.2,
        "age": np.where(random.random(size) < 0.15, np.nan, random.uniform(18, 80, size)),
    }
    risk = columns["amount"] ** 0.5 / 3 + columns["distance"] ** 2 + columns["night"] + offset
    rows = {name: values.astype("float32") for name, values in columns.items()}
    return pa.record_batch(rows), (random.logistic(size=size) < risk).astype(int)


def _scorers(rows, label):
    matrix = xgboost.DMatrix(np.column_stack(rows.columns), label, nthread=1)
    booster = xgboost.train(
        {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}, matrix, 25
    )
    rest = {"categories": [], "steps": [], "calibration": CalibrationModel()}
    line = LinearModel(intercept=-4.5, coefficients=[0.008, 0, 0, 0.7])
    return {
        "xgboost": PipelineModel(
            numbers=NUMBERS, predictor=TreeModel.of(booster, "log_odds"), **rest
        ),
        "logistic_regression": PipelineModel(numbers=NUMBERS[:4], predictor=line, **rest),
    }


def _entry(name, pipeline, parts, config, amounts, segment):
    policy, score = ThresholdPolicy(config.alerts), pipeline.load()

    def summary(rows, label, points):
        amount = rows["amount"].to_numpy().astype(float) if amounts else None
        return summarise_all(count_by_score(score(rows), label, amount), config.quantiles, points)

    threshold, notes = policy.fit(
        summary(*parts["validation"], OperatingPoints(merit=policy.merit)).points
    )

    def measured(rows, label, **key):
        points = OperatingPoints(100, (threshold,))
        return evaluate_at_threshold(key, summary(rows, label, points), threshold, config)

    rows, label = [*parts.values()][-1]
    keys = [{"period": f"2024-03-{day:02}", "segment": "all"} for day in range(1, 13)]
    keys += [{"period": "all", "segment": name} for name in ("channel=web", segment)]
    picks = np.array_split(np.arange(len(label)), len(keys))
    slices = [
        measured(rows.take(at), label[at], **key) for key, at in zip(keys, picks, strict=True)
    ]
    evaluations = {part: measured(*pair) for part, pair in parts.items()}
    return LeaderboardEntry(
        name, pipeline, threshold, evaluations["validation"].curve, notes, evaluations, slices
    )


def _pair(entries, parts):
    edges = {entry.name: bin_edges(entry.evaluations["validation"].curve) for entry in entries}
    for part, (rows, label) in [*parts.items()][1:]:
        scores = {entry.name: entry.pipeline.load()(rows) for entry in entries}
        cells = tally_pairs(
            pa.record_batch({PART: [part] * len(label), LABEL: label, **scores}), edges
        )
        champion, other = (entry.evaluations[part].metrics for entry in entries)
        other |= compare_with_champion(cells, other, champion, 0)


def _facts(size=20_000, test_offset=-9, amounts=True, text="merchant", **settings):
    """`text` goes wherever a user's text can. With no `test_offset` there are no test rows."""
    config = Config.checked(
        {"name": text, "input": {"path": f"s3a://me:hunter2@data/{text}"}, **settings}
    )
    offsets = {"train": -9, "validation": -9} | ({"test": test_offset} if test_offset else {})
    parts = {part: _payments(size, offset, n) for n, (part, offset) in enumerate(offsets.items())}
    rows, label = parts["train"]
    entries = [
        _entry(name, pipeline, parts, config, amounts, f"channel={text}")
        for name, pipeline in _scorers(rows, label).items()
    ]
    _pair(entries, parts)
    sample = rows[:5000].append_column("shop", pa.array([text, "other", None, text] * 1250)[:size])
    profile = TrainingProfile.of(
        sample, NUMBERS, ["shop"], score_bands(entries[0].evaluations["validation"].curve)
    )
    effects = FeatureEffects.of(entries[0].pipeline, profile.typical(), sample)
    shops = sample["shop"][: effects.rows.num_rows]
    run = Run("v1", "train", text, config.model_dump(mode="json", exclude_none=True), notes=[text])
    run.counts = {"rows_in": 3 * size, "train": size}
    strengths = [UnivariateScore(name="distance", precision=0.31, missing_precision=0.02)]
    bad = int(label.sum())
    return ReportData(
        version="20240315-120000-abcd",
        config=config,
        record=run.record(),
        entries=entries,
        profile=profile,
        sample=sample,
        audit=LeakAudit(
            bad=bad,
            good=size - bad,
            sampled=size,
            columns=strengths,
            pure_regions=[],
            row_numbers=[],
        ),
        effects=replace(
            effects,
            rows=effects.rows.append_column("shop", shops),
            terms=np.column_stack([effects.terms, effects.terms[:, 0] / 3]),
        ),
        titles={"distance": f"distance to {text}"},
        roles={"Label": "is_fraud", "Entities": text},
        left_out={text: "free text"},
        folds=1,
        libraries={"fraud-spark": "0.1.0"},
    )


@pytest.fixture(scope="session")
def facts_of():
    return _facts


@dataclass
class Opened:
    page: object
    complaints: list[str]
    requests: list[str]

    @property
    def text(self):
        return self.page.inner_text("main")

    def marks_by_chart(self):
        count = "charts => charts.map(chart => chart.querySelectorAll('.role-mark > *').length)"
        return self.page.eval_on_selector_all(".chart", count)


@pytest.fixture(scope="module")
def opened(tmp_path_factory, program):
    """Opens a page from a file, and waits until its charts are drawn."""
    chromium = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)

        def open_page(html):
            file = tmp_path_factory.mktemp("report") / "page.html"
            file.write_text(html, "utf-8")
            page = browser.new_page(offline=True, viewport={"width": 1100, "height": 900})
            seen = Opened(page, [], [])
            page.on("console", lambda message: seen.complaints.append(message.text))
            page.on("pageerror", lambda error: seen.complaints.append(str(error)))
            page.on("request", lambda request: seen.requests.append(request.url))
            page.goto(file.as_uri())
            page.wait_for_selector("body.drawn")
            seen.requests.remove(file.as_uri())
            return seen

        yield open_page
        browser.close()
