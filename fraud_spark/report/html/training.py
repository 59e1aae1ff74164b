"""How the models were made: what their steps found, how they learned, and what was searched."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from statistics import stdev

from fraud_spark.evaluation.metrics.ranking import as_loss
from fraud_spark.inference.predictors.anomaly import AutoencoderErrorModel, PcaErrorModel
from fraud_spark.inference.predictors.mlp import MlpModel
from fraud_spark.inference.predictors.rules import RulesModel
from fraud_spark.inference.transforms.base import ResamplingNote
from fraud_spark.inference.transforms.reduction import EncoderModel, PcaModel, SelectorModel
from fraud_spark.models.training.leaderboard import LeaderboardEntry
from fraud_spark.models.tuning.search import best_of
from fraud_spark.report.html import charts
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import METRICS, join_names
from fraud_spark.report.html.page import Block, BulletList, Chart, Table

_TRIALS_SHOWN = 10
_QUESTIONS = {
    "features": "Features",
    "capacity": "Capacity",
    "half_life": "Recency",
    "model": "Another model",
}


def training_section(report: ReportData) -> list[Block]:
    """A step that several models share is shown once."""
    parts, users = {}, defaultdict(list)
    for entry in report.entries:
        for part in (*entry.pipeline.steps, entry.pipeline.predictor):
            parts[id(part)] = part
            users[id(part)].append(f'"{entry.name}"')
    blocks = [
        b for key, part in parts.items() for b in _shown(report, part, join_names(users[key], 2))
    ]
    changes = [
        f"{part.done}, for {join_names(users[key], 2)}."
        for key, part in parts.items()
        if isinstance(part, ResamplingNote)
    ]
    if changes:
        changes.append("Validation, test and scored rows are never added to, dropped or reweighed.")
        blocks.insert(0, BulletList("Training rows", changes))
    blocks[:0] = [_race(report)] if report.race else []
    return blocks + [b for entry in report.entries if entry.trials for b in _search(report, entry)]


def _race(report: ReportData) -> Table:
    rows = [
        [
            _QUESTIONS[outcome.question],
            outcome.title,
            "yes" if outcome.chosen else "no",
            f"{outcome.gain:+.2%} ± {outcome.error:.2%}",
        ]
        for outcome in report.race
    ]
    caption = (
        "Quick fits on a sample. Each is compared with what was chosen before it, by its log loss "
        "on validation rows, and ± is one standard error. The default stays unless it is beaten by "
        "more than chance. These choices make the validation metrics a little optimistic; test "
        "rows played no part."
    )
    header = ["Question", "Tried", "Kept", "Log loss saved"]
    return Table("What the race tried", header, rows, caption, text_columns=3)


def _shown(report: ReportData, part: object, subject: str) -> Iterator[Block]:
    match part:
        case SelectorModel():
            yield _selection(report, part, subject)
        case PcaModel():
            yield _variance(part, subject)
        case PcaErrorModel():
            yield _variance(part.components, subject)
        case EncoderModel() | AutoencoderErrorModel():
            yield _learning(
                part.network.losses, f"the autoencoder of {subject}", "Epoch", "Mean squared error"
            )
        case MlpModel():
            yield _learning(part.losses, subject, "Iteration", "Log loss")
        case RulesModel():
            yield _rules(report, part, subject)


def _selection(report: ReportData, selector: SelectorModel, subject: str) -> Table:
    decisions = dict.fromkeys(selector.confirmed, "confirmed")
    decisions |= dict.fromkeys(selector.tentative, "tentative, and kept")
    for name, other in selector.rejected.items():
        decisions[name] = f"rejected: repeats {report.title(other)}" if other else "rejected"
    rows = [[report.title(name), decision] for name, decision in decisions.items()]
    rejected = len(selector.rejected)
    title = f"{selector.method} rejects {rejected} of {len(rows)} columns, for {subject}"
    return Table(title, ["Column", "Decision"], rows, text_columns=2, folded=len(rows) > 20)


def _variance(pca: PcaModel, subject: str) -> Chart:
    shares, kept = [*accumulate(pca.explained_variance)], len(pca.loadings[0])
    x, y = charts.axis("Components", "d"), charts.axis("Variance explained", ".0%")
    line = charts.lines({"all": (range(1, len(shares) + 1), shares)}, x, y, dots=len(shares) < 70)
    caption = f"The {kept} components that are kept explain {shares[kept - 1]:.1%}."
    return charts.chart(
        f"Principal components of {subject}", caption, line, charts.vline(kept, x), height=230
    )


def _learning(losses: Sequence[float], subject: str, step: str, loss: str) -> Chart:
    x, y = charts.axis(step, "d"), charts.axis(loss, ".3~g")
    caption = (
        f"On training rows it falls from {losses[0]:.3g} to {losses[-1]:.3g}. A curve that is "
        "still steep at its end was stopped early."
    )
    line = charts.lines({loss: (range(1, len(losses) + 1), losses)}, x, y)
    return charts.chart(f"Learning curve of {subject}", caption, line, height=230)


def _rules(report: ReportData, model: RulesModel, subject: str) -> Table:
    sql = {name: c.sql for e in report.entries for name, c in e.pipeline.conditions.items()}
    rows = []
    for name, tests in model.rules.items():
        terms = (
            sql.get(t.column)
            or f"{report.title(t.column)} {'>' if t.above else '<'} {t.threshold:.6g}"
            for t in tests
        )
        rows.append([name, " and ".join(terms)])
    caption = "A row is an alert if any rule holds, and ranks by how many do."
    return Table(f"The rules of {subject}", ["Rule", "Holds when"], rows, caption, text_columns=2)


def _search(report: ReportData, entry: LeaderboardEntry) -> Iterator[Block]:
    metric, trials = report.config.choose_by, entry.trials
    label, best = METRICS[metric][0], best_of(trials, metric)
    so_far = [t.value for t in accumulate(trials, lambda *pair: best_of(pair, metric))]
    x, y = charts.axis("Trial", "d"), charts.axis(label, ".4~g", zero=False)
    caption = (
        f"The best so far, as the mean of {len(best.values)} folds. Trial 0 is the model as "
        f"configured, at {trials[0].value:.4g}; the best reaches {best.value:.4g}, and having been "
        "picked for it, is optimistic."
    )
    line = charts.lines({label: (range(len(trials)), so_far)}, x, y, dots=len(trials) < 70)
    yield charts.chart(f'The search for "{entry.name}"', caption, line, height=230)
    ranked = sorted(enumerate(trials), key=lambda pair: as_loss(metric, pair[1].value))
    header, rows = ["Trial", "Parameters", label], []
    for number, t in ranked[:_TRIALS_SHOWN]:
        params = (
            f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in t.params.items()
        )
        outcome = f"failed: {t.failure}" if t.failure else f"{t.value:.5g} ± {stdev(t.values):.2g}"
        rows.append([str(number), ", ".join(params) or "as configured", outcome])
    yield Table(f'The best trials of "{entry.name}"', header, rows, text_columns=2, folded=True)
