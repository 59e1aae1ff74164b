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
from fraud_spark.report.html.facts import ReportData
from fraud_spark.report.html.page import Block, Chart, Points, Table
from fraud_spark.report.html.words import MEASURES, listed

_TRIALS_SHOWN = 10


def fitting(facts: ReportData) -> list[Block]:
    """A step that several models share is shown once."""
    parts, users = {}, defaultdict(list)
    for entry in facts.entries:
        for part in (*entry.pipeline.steps, entry.pipeline.predictor):
            parts[id(part)] = part
            users[id(part)].append(f'"{entry.name}"')
    blocks = [b for key, part in parts.items() for b in _shown(facts, part, listed(users[key], 2))]
    changes = [
        f"{part.done}, for {listed(users[key], 2)}."
        for key, part in parts.items()
        if isinstance(part, ResamplingNote)
    ]
    if changes:
        changes.append("Validation, test and scored rows are never added to, dropped or reweighed.")
        blocks.insert(0, Points("Training rows", changes))
    return blocks + [b for entry in facts.entries if entry.trials for b in _search(facts, entry)]


def _shown(facts: ReportData, part: object, whose: str) -> Iterator[Block]:
    match part:
        case SelectorModel():
            yield _selection(facts, part, whose)
        case PcaModel():
            yield _variance(part, whose)
        case PcaErrorModel():
            yield _variance(part.components, whose)
        case EncoderModel() | AutoencoderErrorModel():
            yield _learning(
                part.network.losses, f"the autoencoder of {whose}", "Epoch", "Mean squared error"
            )
        case MlpModel():
            yield _learning(part.losses, whose, "Iteration", "Log loss")
        case RulesModel():
            yield _rules(facts, part, whose)


def _selection(facts: ReportData, found: SelectorModel, whose: str) -> Table:
    rows = [
        *([facts.title(name), "confirmed"] for name in found.confirmed),
        *([facts.title(name), "tentative, and kept"] for name in found.tentative),
        *(
            [facts.title(name), f"rejected: repeats {facts.title(other)}" if other else "rejected"]
            for name, other in found.rejected.items()
        ),
    ]
    title = f"{found.method} rejects {len(found.rejected)} of {len(rows)} columns, for {whose}"
    return Table(title, ["Column", "Verdict"], rows, text_columns=2, folded=len(rows) > 20)


def _variance(found: PcaModel, whose: str) -> Chart:
    shares, kept = [*accumulate(found.explained_variance)], len(found.loadings[0])
    x, y = charts.axis("Components", "d"), charts.axis("Variance explained", ".0%")
    line = charts.lines({"all": (range(1, len(shares) + 1), shares)}, x, y, dots=len(shares) < 70)
    reading = f"The {kept} components that are kept explain {shares[kept - 1]:.1%}."
    return charts.chart(
        f"Principal components of {whose}", reading, line, charts.upright(kept, x), height=230
    )


def _learning(losses: Sequence[float], whose: str, step: str, loss: str) -> Chart:
    x, y = charts.axis(step, "d"), charts.axis(loss, ".3~g")
    reading = (
        f"On training rows it falls from {losses[0]:.3g} to {losses[-1]:.3g}. A curve that is "
        "still steep at its end was stopped early."
    )
    line = charts.lines({loss: (range(1, len(losses) + 1), losses)}, x, y)
    return charts.chart(f"Learning curve of {whose}", reading, line, height=230)


def _rules(facts: ReportData, book: RulesModel, whose: str) -> Table:
    sql = {c: own.sql for e in facts.entries for c, own in e.pipeline.conditions.items()}
    rows = [
        [
            name,
            " and ".join(
                sql.get(t.column)
                or f"{facts.title(t.column)} {'>' if t.above else '<'} {t.threshold:.6g}"
                for t in tests
            ),
        ]
        for name, tests in book.rules.items()
    ]
    reading = "A row is an alert if any rule holds, and ranks by how many do."
    return Table(f"The rules of {whose}", ["Rule", "Holds when"], rows, reading, text_columns=2)


def _search(facts: ReportData, entry: LeaderboardEntry) -> Iterator[Block]:
    measure, trials = facts.config.choose_by, entry.trials
    label, best = MEASURES[measure][0], best_of(trials, measure)
    so_far = [t.value for t in accumulate(trials, lambda *pair: best_of(pair, measure))]
    x, y = charts.axis("Trial", "d"), charts.axis(label, ".4~g", zero=False)
    reading = (
        f"The best so far, as the mean of {len(best.values)} folds. Trial 0 is the model as "
        f"configured, at {trials[0].value:.4g}; the best reaches {best.value:.4g}, and having been "
        "picked for it, leans high."
    )
    line = charts.lines({label: (range(len(trials)), so_far)}, x, y, dots=len(trials) < 70)
    yield charts.chart(f'The search for "{entry.name}"', reading, line, height=230)
    ranked = sorted(enumerate(trials), key=lambda pair: as_loss(measure, pair[1].value))
    rows = [
        [
            str(number),
            ", ".join(
                f"{k} {format(v, '.4g' if isinstance(v, float) else '')}"
                for k, v in t.params.items()
            )
            or "as configured",
            f"failed: {t.failure}" if t.failure else f"{t.value:.5g} ± {stdev(t.values):.2g}",
        ]
        for number, t in ranked[:_TRIALS_SHOWN]
    ]
    yield Table(
        f'The best trials of "{entry.name}"',
        ["Trial", "Parameters", label],
        rows,
        text_columns=2,
        folded=True,
    )
