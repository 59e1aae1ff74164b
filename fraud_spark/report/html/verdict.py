"""The summary: which model, how good, how sure, and what to watch."""

from collections.abc import Iterator, Mapping

from fraud_spark.errors import CAUTION
from fraud_spark.evaluation.comparison.paired import SIGNIFICANCE
from fraud_spark.evaluation.leakage.findings import LeakAudit
from fraud_spark.evaluation.metrics.ranking import Metric, as_loss
from fraud_spark.evaluation.metrics.slices import ALL
from fraud_spark.evaluation.thresholds.policy import aim
from fraud_spark.report.html.facts import ReportData
from fraud_spark.report.html.page import Block, Points, Tiles
from fraud_spark.report.html.words import (
    MEASURES,
    clearly_below,
    figures,
    labels,
    listed,
    number,
    said,
    share,
    value,
)

FEW_EVENTS = 200
_RARE = 0.05
_MISCALIBRATED = 0.15
_OVERFIT = 0.15
_HELD_OUT = {
    "test": "which played no part in any choice",
    "validation": "each scored by a fit that did not learn from it",
}
_ALL_CLEAR = (
    "Nothing stands out in the sample size, the gap to training rows, calibration, the periods "
    "and segments, or the leak audit."
)


def summary(facts: ReportData, audit: LeakAudit) -> list[Block]:
    metrics = facts.shown.metrics
    rare = value(metrics, "events") < _RARE * value(metrics, "rows")
    lead = ["roc_auc", "average_precision", "capture_top_1pct" if rare else "ks"]
    lead += ["precision", "recall"]
    notes = facts.record["notes"]
    watch = [note.removeprefix(CAUTION) for note in notes if note.startswith(CAUTION)]
    watch += [*_doubts(facts), *facts.champion.notes, *audit.findings(facts.titles)]
    noted = [note for note in notes if note.removeprefix(CAUTION) not in watch]
    return [
        f"{_choice(facts)} {_evidence(facts)}",
        Tiles(dict(zip(labels(lead), figures(metrics, lead), strict=True))),
        _alerts(facts),
        Points("What to watch", watch or [_ALL_CLEAR]),
        *([Points("The split, and what else training noted", noted)] if noted else []),
    ]


def unmeasured(facts: ReportData) -> list[Block]:
    """For a model that had no labels."""
    best = facts.champion
    return [
        f'"{best.name}" ranks rows by how unusual they are, and alerts start at a score of '
        f"{best.threshold:.6g}. An unusual row need not be a bad one. Once labels arrive, set "
        "columns.label and run evaluate to see how it ranks later rows.",
        Points("What training noted", facts.record["notes"]),
    ]


def miscalibration(metrics: Mapping[str, Metric]) -> str | None:
    """Said only when the gap is both large and over three standard errors."""
    observed = value(metrics, "events")
    expected = value(metrics, "mean_score") * value(metrics, "rows")
    if not abs(observed - expected) > max(_MISCALIBRATED * expected, 3 * expected**0.5, 3):
        return None
    return (
        f"the scores expect {expected:,.0f} bad rows and there are {observed:,.0f}, so as "
        f"probabilities they are too {'low' if observed > expected else 'high'}"
    )


def _choice(facts: ReportData) -> str:
    name, count = facts.champion.name, len(facts.entries)
    if count == 1:
        return f'"{name}" is the only model that was fitted.'
    measure = MEASURES[facts.config.choose_by][0].replace("Log", "log").replace("Av", "av")
    return f'"{name}" is the best of {count} models, by {measure} on validation rows.'


def _evidence(facts: ReportData) -> str:
    shown = facts.shown
    role = _HELD_OUT[facts.part]
    return (
        f"The figures below are for {shown.rows:,} {facts.part} rows, {role}. Of these, "
        f"{shown.events:,} ({share(shown.curve.events[-1] / shown.curve.rows[-1])}) are bad. "
        "Each range is a 95% interval."
    )


def _alerts(facts: ReportData) -> str:
    metrics = facts.shown.metrics
    origin = f"chosen on validation rows for {aim(facts.config.alerts)}"
    if facts.champion.pipeline.predictor.decision is not None:
        origin = "where the model's own rules or majority call a row bad"
    text = (
        f"Alerts start at a score of {facts.champion.threshold:.4g}, {origin}. "
        f"That gives {said(metrics, 'alerts')} alerts on these rows, "
        f"which catch {number(metrics['true_positives'].value)} of the "
        f"{facts.shown.events:,} bad ones"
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


def _doubts(facts: ReportData) -> Iterator[str]:
    parts, metrics = facts.champion.evaluations, facts.shown.metrics
    auc, events = metrics["roc_auc"], facts.shown.events
    if auc.low is None:
        yield f"The {facts.part} rows hold one class only, so they cannot show how well it ranks."
    elif auc.low <= 0.5:
        yield f"The model may rank no better than chance: ROC AUC is {said(metrics, 'roc_auc')}."
    elif events < FEW_EVENTS:
        yield (
            f"Only {events:,} {facts.part} rows are bad, so little is known: average precision "
            f"is {said(metrics, 'average_precision')}. Quote the ranges, not the single figures."
        )
    if facts.part != "test":
        yield (
            "There are no test rows. The validation rows also chose the model, its calibration "
            "and its threshold, so their figures lean high."
        )
    elif clearly_below(auc, parts["validation"].metrics["roc_auc"]):
        yield (
            f"ROC AUC falls from {said(parts['validation'].metrics, 'roc_auc')} on validation rows "
            f"to {said(metrics, 'roc_auc')} on test rows. The population may be changing."
        )
    if off := miscalibration(metrics):
        yield f"On {facts.part} rows {off}."
    fitted, held = (parts[part].metrics for part in ("train", "validation"))
    if value(fitted, "average_precision") - value(held, "average_precision") > _OVERFIT:
        yield (
            f"Average precision is {value(fitted, 'average_precision'):.3f} on training rows and "
            f"{value(held, 'average_precision'):.3f} on validation rows. The model has partly "
            "memorised its training rows, whose figures say nothing of new ones."
        )
    yield from _rivals(facts)
    weak = [
        one.key["period"] if one.key["segment"] == ALL else one.key["segment"]
        for one in facts.champion.slices
        if clearly_below(one.metrics["roc_auc"], auc)
    ]
    if weak:
        yield f"ROC AUC is clearly lower than overall within {listed(weak)}."


def _rivals(facts: ReportData) -> Iterator[str]:
    measure, level, better = facts.config.choose_by, [], []
    for entry in facts.entries[1:]:
        metrics = entry.evaluations[facts.part].metrics
        if value(metrics, f"{measure}_vs_champion_p") >= SIGNIFICANCE:
            level.append(f'"{entry.name}"')
        elif as_loss(measure, value(metrics, f"{measure}_vs_champion")) < 0:
            better.append(f'"{entry.name}"')
    by = f"{MEASURES[measure][0]} on {facts.part} rows"
    if better:
        yield f"{by} is better for {listed(better)} than for the chosen model, beyond chance."
    if level:
        yield f"{by} cannot tell the chosen model from {listed(level)}."
