"""What a job shows in the terminal. Results go to standard output, progress to standard error."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from itertools import groupby
from statistics import fmean
from threading import Event, Thread

from rich import box
from rich.console import Console
from rich.table import Table

from fraud_spark.evaluation.metrics.evaluate import Evaluation
from fraud_spark.evaluation.metrics.ranking import Metric
from fraud_spark.evaluation.monitoring.bands import BandRate
from fraud_spark.evaluation.monitoring.drift import Drift
from fraud_spark.masking import masked
from fraud_spark.models.training.leaderboard import LeaderboardEntry

_HEARTBEAT_SECONDS = 30
_DRIFT_ROWS = 12
_REVIEW_ROWS = 8
_METRICS = {
    "roc_auc": "ROC AUC",
    "average_precision": "Avg precision",
    "ks": "KS",
    "log_loss": "Log loss",
}


class Terminal:
    def __init__(self, quiet: bool = False, results_to_stderr: bool = False) -> None:
        self._out, self._err = (
            Console(stderr=stderr, quiet=quiet, markup=False, highlight=False, emoji=False)
            for stderr in (results_to_stderr, True)
        )
        if not self._out.is_terminal:
            self._out.width = 160

    def say(self, text: str) -> None:
        self._out.print(masked(text), soft_wrap=True)

    @contextmanager
    def progress(self, label: str, detail: Callable[[], str]) -> Iterator[None]:
        """A spinner on a terminal. In a log, a line now and then while the step is long."""
        started, done, live = time.monotonic(), Event(), self._err.is_terminal
        spinner = self._err.status(label)

        def report() -> None:
            while not done.wait(0.5 if live else _HEARTBEAT_SECONDS):
                line = f"{label} ... {time.monotonic() - started:.0f} s {detail()}".rstrip()
                if live:
                    spinner.update(self._err.render_str(line))
                else:
                    self._err.print(line, soft_wrap=True)

        Thread(target=report, daemon=True).start()
        try:
            with spinner:
                yield
        finally:
            done.set()
        self._err.print(f"{label}: {time.monotonic() - started:.1f} s", style="dim", soft_wrap=True)

    def table(
        self,
        title: str,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        text_columns: int = 0,
    ) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for number, name in enumerate(header):
            table.add_column(
                name, justify="left" if number < text_columns else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*row)
        self._out.print(f"\n{title}", style="bold", soft_wrap=True)
        self._out.print(table, "")

    def leaderboard(self, entries: Sequence[LeaderboardEntry], choose_by: str) -> None:
        rows = [
            [
                entry.name,
                part,
                *(_with_interval(entry.evaluations[part].metrics[m]) for m in _METRICS),
            ]
            for entry in entries
            for part in ("validation", "test")
            if part in entry.evaluations
        ]
        title = f"Models, best first by validation {choose_by}, with 95% intervals"
        self.table(title, ["Model", "Rows", *_METRICS.values()], rows, text_columns=2)

    def backtest(self, by_model: Mapping[str, Mapping[str, Mapping[str, Metric]]]) -> None:
        """Each model's metrics by period."""
        rows = [
            [period, model, *(_with_interval(periods[period][m]) for m in _METRICS)]
            for period in next(iter(by_model.values()))
            for model, periods in by_model.items()
        ]
        header = ["Period", "Model", *_METRICS.values()]
        self.table("Backtest, with 95% intervals", header, rows, text_columns=2)

    def lift(self, title: str, evaluation: Evaluation) -> None:
        header = ["Quantile", "Rows", "Events", "Min score"]
        header += ["Rate", "Lift", "Cum. lift", "Captured"]
        rows = [
            [
                str(row.quantile),
                f"{row.rows:,.0f}",
                f"{row.events:,.1f}",
                f"{row.min_score:.4g}",
                f"{row.response_rate:.2%}",
                _number(row.lift, ".2f"),
                _number(row.cumulative_lift, ".2f"),
                _number(row.cumulative_capture, ".1%"),
            ]
            for row in evaluation.lift
        ]
        self.table(f"{title}: {evaluation.rows:,} rows, {evaluation.events:,} bad", header, rows)
        self.say(
            ", ".join(
                f"{label} {_with_interval(evaluation.metrics[m])}" for m, label in _METRICS.items()
            )
        )

    def bands(self, rates: Sequence[BandRate]) -> None:
        """Over all the periods together."""
        rows = []
        for band, group in groupby(sorted(rates, key=lambda r: r.band), key=lambda r: r.band):
            parts = list(group)
            known = [part.rows - part.unknown for part in parts]
            observed = _mean_rate([part.observed_rate for part in parts], known)
            expected = _mean_rate([part.expected_rate for part in parts], known)
            counts = (f"{sum(known):,}", f"{sum(part.unknown for part in parts):,}")
            shares = (_number(r, ".2%") for r in (observed, expected, parts[0].validation_rate))
            rows.append([str(band), f"{parts[0].min_score:.4g}", *counts, *shares])
        header = ["Band", "Min score", "Labelled", "Unknown"]
        header += ["Observed", "Expected", "In validation"]
        self.table("Bad rate in the model's frozen score bands", header, rows)

    def hit_rates(self, by_period: Mapping[str, Mapping[str, Metric]]) -> None:
        """The last days, then the whole selection."""
        rows = [
            [
                period,
                *(_number(metrics[name].value, ",.0f") for name in ("alerts", "reviewed", "hits")),
                _with_interval(metrics["hit_rate"]),
            ]
            for period, metrics in list(by_period.items())[-_REVIEW_ROWS:]
        ]
        if len(rows) > 1:
            rows[-1][0] = "All days"
        title = "Hit rate among reviewed alerts, by analysts' verdicts, which no other figure uses"
        header = ["Day", "Alerts", "Reviewed", "Fraud", "Hit rate (95% interval)"]
        self.table(title, header, rows, text_columns=1)

    def drift(self, period: str, columns: Sequence[Drift], titles: Mapping[str, str]) -> None:
        ranked = sorted(columns, key=lambda column: (column.kind != "score", -column.psi))
        rows = [
            [
                titles.get(column.column, column.column),
                f"{column.psi:.3f}",
                *(_number(rate, ".1%") for rate in astuple(column)[-4:]),
            ]
            for column in ranked[:_DRIFT_ROWS]
        ]
        header = ["Column", "PSI", "Missing", "in training", "Unseen", "in training"]
        self.table(
            f"Largest drift ({period}, {columns[0].rows:,} rows)", header, rows, text_columns=1
        )


def _mean_rate(rates: Sequence[float | None], rows: Sequence[int]) -> float | None:
    defined = any(rate is not None for rate in rates) and any(rows)
    return fmean([rate or 0 for rate in rates], rows) if defined else None


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _with_interval(metric: Metric) -> str:
    if metric.low is None or metric.high is None:
        return _number(metric.value, ".4f")
    return f"{metric.value:.3f} ({metric.low:.3f}-{metric.high:.3f})"
