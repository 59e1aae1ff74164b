"""The summary: which model, how good, how sure, and what to watch."""

from collections.abc import Iterator, Mapping

from fraud_spark.errors import CAUTION
from fraud_spark.evaluation.comparison.paired import SIGNIFICANCE
from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.metrics.ranking import Metric, as_loss
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.thresholds.policy import describe_target
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import (
    METRICS,
    as_text,
    clearly_below,
    join_names,
    number,
    share,
    tiles,
    value,
)
from fraud_spark.report.html.page import Block, BulletList

FEW_EVENTS = 200
_RARE = 0.05
_MISCALIBRATED = 0.15
_OVERFIT = 0.15
_HELD_OUT = {
    "test": "which played no part in any choice",
    "validation": "each scored by a fit that did not learn from it",
}
_ALL_CLEAR = (
    "Nothing stands out in the sample size, overfitting, calibration, the periods "
    "and segments, or the leak audit."
)


def summary(report: ReportData, audit: LeakAudit) -> list[Block]:
    metrics = report.shown.metrics
    rare = value(metrics, "events") < _RARE * value(metrics, "rows")
    lead = ["roc_auc", "average_precision", "capture_top_1pct" if rare else "ks"]
    lead += ["precision", "recall"]
    notes = report.record["notes"]
    watch = [note.removeprefix(CAUTION) for note in notes if note.startswith(CAUTION)]
    watch += [*_warnings(report), *report.champion.notes, *audit.findings(report.titles)]
    noted = [note for note in notes if note.removeprefix(CAUTION) not in watch]
    return [
        f"{_choice(report)} {_evidence(report)}",
        *([_refit(report.refit_rows)] if report.refit_rows else []),
        tiles(metrics, lead),
        _alerts(report),
        BulletList("What to watch", watch or [_ALL_CLEAR]),
        *([BulletList("The split, and what else training noted", noted)] if noted else []),
    ]


def unlabelled_summary(report: ReportData) -> list[Block]:
    """For a model that had no labels."""
    best = report.champion
    return [
        f'"{best.name}" ranks rows by how unusual they are, and alerts start at a score of '
        f"{best.threshold:.6g}. An unusual row need not be a bad one. Once labels arrive, set "
        "columns.label and run evaluate to see how it ranks later rows.",
        BulletList("What training noted", report.record["notes"]),
    ]


def miscalibration(metrics: Mapping[str, Metric]) -> str | None:
    """Said only when the difference is both large and over three standard errors."""
    observed = value(metrics, "events")
    expected = value(metrics, "mean_score") * value(metrics, "rows")
    if not abs(observed - expected) > max(_MISCALIBRATED * expected, 3 * expected**0.5, 3):
        return None
    return (
        f"the scores expect {expected:,.0f} bad rows and there are {observed:,.0f}, so as "
        f"probabilities they are too {'low' if observed > expected else 'high'}"
    )


def _choice(report: ReportData) -> str:
    name, count = report.champion.name, len(report.entries)
    if count == 1:
        return f'"{name}" is the only model that was fitted.'
    metric = METRICS[report.config.choose_by][0].replace("Log", "log").replace("Av", "av")
    return f'"{name}" is the best of {count} models, by {metric} on validation rows.'


def _evidence(report: ReportData) -> str:
    shown = report.shown
    role = _HELD_OUT[report.part]
    return (
        f"The metrics below are for {shown.rows:,} {report.part} rows, {role}. Of these, "
        f"{shown.events:,} ({share(shown.curve.events[-1] / shown.curve.rows[-1])}) are bad. "
        "Each range is a 95% confidence interval."
    )


def _refit(rows: int) -> str:
    return (
        "Every metric and curve on this page is for the fit that was tested. The saved model is "
        f"that one refitted on {rows:,} rows, and only later rows can measure it. Its scores are "
        "scaled so that the calibration, threshold and bands hold for it too. Feature importance "
        "and the inputs describe the saved model."
    )


def _alerts(report: ReportData) -> str:
    metrics = report.shown.metrics
    origin = f"chosen on validation rows for {describe_target(report.config.alerts)}"
    if report.champion.pipeline.predictor.decision is not None:
        origin = "where the model's own rules or majority call a row bad"
    text = (
        f"Alerts start at a score of {report.champion.threshold:.4g}, {origin}. "
        f"That gives {as_text(metrics, 'alerts')} alerts on these rows, "
        f"which catch {number(metrics['true_positives'].value)} of the "
        f"{report.shown.events:,} bad ones"
    )
    caught, missed = value(metrics, "amount_caught"), value(metrics, "amount_missed")
    if caught + missed > 0:
        text += (
            f" and {share(caught / (caught + missed))} of their amount: {number(caught)} caught, "
            f"{number(missed)} missed"
        )
    if (spent := metrics["review_spend"].value) is not None:
        text += f", for {number(spent)} spent on reviews"
    return f"{text}."


def _warnings(report: ReportData) -> Iterator[str]:
    parts, metrics = report.champion.evaluations, report.shown.metrics
    auc, events = metrics["roc_auc"], report.shown.events
    if auc.low is None:
        yield f"The {report.part} rows hold one class only, so they cannot show how well it ranks."
    elif auc.low <= 0.5:
        yield f"The model may rank no better than chance: ROC AUC is {as_text(metrics, 'roc_auc')}."
    elif events < FEW_EVENTS:
        yield (
            f"Only {events:,} {report.part} rows are bad, so little is known: average precision "
            f"is {as_text(metrics, 'average_precision')}. Quote the intervals too."
        )
    if report.part != "test":
        yield (
            "There are no test rows. The validation rows also chose the model, its calibration "
            "and its threshold, so their metrics are optimistic."
        )
    elif clearly_below(auc, parts["validation"].metrics["roc_auc"]):
        yield (
            f"ROC AUC falls from {as_text(parts['validation'].metrics, 'roc_auc')} on validation "
            f"rows to {as_text(metrics, 'roc_auc')} on test rows. The population may be changing."
        )
    if off := miscalibration(metrics):
        yield f"On {report.part} rows {off}."
    fitted, held = (parts[part].metrics for part in ("train", "validation"))
    if value(fitted, "average_precision") - value(held, "average_precision") > _OVERFIT:
        yield (
            f"Average precision is {value(fitted, 'average_precision'):.3f} on training rows and "
            f"{value(held, 'average_precision'):.3f} on validation rows. The model has partly "
            "memorised its training rows, whose metrics say nothing of new ones."
        )
    yield from _compare_with_others(report)
    weak = [
        piece.key["period"] if piece.key["segment"] == ALL else piece.key["segment"]
        for piece in report.champion.slices
        if clearly_below(piece.metrics["roc_auc"], auc)
    ]
    if weak:
        yield f"ROC AUC is clearly lower than overall within {join_names(weak)}."


def _compare_with_others(report: ReportData) -> Iterator[str]:
    metric, tied, better = report.config.choose_by, [], []
    for entry in report.entries[1:]:
        metrics = entry.evaluations[report.part].metrics
        if value(metrics, f"{metric}_vs_champion_p") >= SIGNIFICANCE:
            tied.append(f'"{entry.name}"')
        elif as_loss(metric, value(metrics, f"{metric}_vs_champion")) < 0:
            better.append(f'"{entry.name}"')
    by = f"{METRICS[metric][0]} on {report.part} rows"
    if better:
        yield f"{by} is better for {join_names(better)} than for the chosen model, beyond chance."
    if tied:
        yield f"{by} cannot tell the chosen model from {join_names(tied)}."
