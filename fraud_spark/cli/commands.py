"""The commands. Each imports its work when it runs, so `--help` is quick."""

from datetime import date
from importlib.metadata import version
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fraud_spark.cli import options
from fraud_spark.cli.execution import data_source, run_job
from fraud_spark.errors import BadInput

app = typer.Typer(
    help="Batch fraud and loan-default scoring on Apache Spark.",
    epilog="Exit codes: 0 done, 2 bad config or input, 3 stopped by a gate, 1 anything else.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"fraud-spark {version('fraud-spark')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    output: Annotated[str, Option(metavar="DIR", help="Where data and results go.")] = "out/demo",
    rows: Annotated[int, Option(min=10_000, help="How many payments.")] = 100_000,
) -> None:
    """Simulate a bank's tables, then train, score and evaluate on them."""
    from fraud_spark.workflows.commands.demo import demo

    demo(output, rows)


@app.command()
def simulate(
    folder: Annotated[str, Argument(metavar="DIR", help="Where the Parquet files go.")],
    rows: Annotated[int, Option(min=1_000, help="How many rows.")] = 100_000,
    kind: Annotated[
        Literal["payments", "loans", "warehouse"],
        Option(help="A warehouse is payments, customers, chargebacks and reviews."),
    ] = "payments",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same rows.")] = 0,
) -> None:
    """Generate payments, loans or a bank's several tables on Spark."""
    from fraud_spark.workflows.commands.simulate import simulate

    simulate(folder, kind, rows, seed)


@app.command()
def init(
    data: options.Data,
    label: Annotated[str | None, Option(metavar="COL", help="The label column.")] = None,
    table: options.Catalog = False,
    overrides: options.InputSet = None,
) -> None:
    """Inspect a table and print a commented config for it."""
    from fraud_spark.workflows.commands.init import init

    print(init(data_source(data, table, overrides), label), end="")


@app.command()
def ingest(
    conf: options.Conf, overrides: options.Set = None, as_json: options.Json = False
) -> None:
    """Land the input as the typed `clean` table, with its `rejects`."""
    from fraud_spark.workflows.commands.ingest import ingest

    with run_job("ingest", conf, overrides, as_json) as job:
        ingest(job)


@app.command()
def features(
    conf: options.Conf,
    input_path: options.Input = None,
    source: options.SourceName = None,
    day: options.Day = None,
    start: options.From = None,
    until: options.Until = None,
    model: Annotated[
        str | None, Option(metavar="VERSION", help="A version other than the one in force.")
    ] = None,
    no_model: Annotated[
        bool, Option("--no-model", help="What `train` would build now, even if there is a model.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the whole table, and not only these days.")
    ] = False,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Write each row's id and model inputs to the `features` table."""
    from fraud_spark.workflows.commands.features import features
    from fraud_spark.workflows.stages.selection import Selection

    if model and no_model:
        raise BadInput("Give --model or --no-model, not both.")
    selection = Selection(input_path, source, day, start, until, model)
    with run_job("features", conf, overrides, as_json, input_path) as job:
        features(job, selection, no_model, overwrite)


@app.command()
def train(conf: options.Conf, overrides: options.Set = None, as_json: options.Json = False) -> None:
    """Fit the models, compare them, and save the best, calibrated."""
    from fraud_spark.workflows.commands.train import train

    with run_job("train", conf, overrides, as_json) as job:
        train(job)


@app.command()
def backtest(
    conf: options.Conf,
    start: Annotated[date, options.day_option("--from", "The first day of the first period.")],
    until: Annotated[date, options.day_option("--until", "The day after the last.")],
    every: Annotated[
        str, Option(metavar="LENGTH", help="How often to retrain, such as 7d, 2w or 1m.")
    ] = "1m",
    train_window: Annotated[
        str | None,
        Option(metavar="LENGTH", help="Train on only this much of the latest labelled rows."),
    ] = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Replay past periods with retraining, beside a model that is never retrained."""
    from fraud_spark.evaluation.backtest.schedule import Schedule
    from fraud_spark.workflows.commands.backtest import backtest

    schedule = Schedule(start, until, every, train_window)
    with run_job("backtest", conf, overrides, as_json) as job:
        backtest(job, schedule)


@app.command()
def score(
    conf: options.Conf,
    input_path: options.Input = None,
    source: options.SourceName = None,
    day: options.Day = None,
    start: options.From = None,
    until: options.Until = None,
    model: options.Model = None,
    new: Annotated[bool, Option("--new", help="Only rows that have arrived or changed.")] = False,
    follow: Annotated[bool, Option("--follow", help="Keep doing --new on a Delta input.")] = False,
    replace: options.Replace = False,
    allow_empty: options.AllowEmpty = False,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Score rows into the `scores` table."""
    from fraud_spark.workflows.commands.score import score
    from fraud_spark.workflows.stages.scoring.follow import follow as follow_input
    from fraud_spark.workflows.stages.scoring.incremental import score_new
    from fraud_spark.workflows.stages.scoring.write import PinnedModel
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(input_path, source, day, start, until, model, replace)
    if follow and (day or start or until or replace):
        raise BadInput("--follow takes no --date, --from, --until or --replace.")
    with run_job("score", conf, overrides, as_json, input_path, is_one_day=bool(day)) as job:
        pinned = PinnedModel.of(job, model)
        if follow:
            follow_input(job, selection, pinned)
        elif new:
            score_new(job, selection, pinned)
        else:
            score(job, selection, pinned, allow_empty)


@app.command()
def evaluate(
    conf: options.Conf,
    input_path: options.Input = None,
    source: options.SourceName = None,
    day: options.Day = None,
    start: options.From = None,
    until: options.Until = None,
    model: options.Model = None,
    period: options.ByPeriod = None,
    as_of: Annotated[
        date | None, options.day_option("--as-of", "Use only labels known before this day.")
    ] = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Measure stored scores against the labels that have arrived."""
    from fraud_spark.workflows.commands.evaluate import evaluate
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(input_path, source, day, start, until, model)
    overrides = [*(overrides or []), *([f"labels_as_of={as_of}"] if as_of else [])]
    with run_job("evaluate", conf, overrides, as_json, input_path) as job:
        evaluate(job, selection, period)


@app.command()
def monitor(
    conf: options.Conf,
    input_path: options.Input = None,
    source: options.SourceName = None,
    day: options.Day = None,
    start: options.From = None,
    until: options.Until = None,
    model: options.Model = None,
    period: options.ByPeriod = None,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Measure how far columns and scores have drifted."""
    from fraud_spark.workflows.commands.monitor import monitor
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(input_path, source, day, start, until, model)
    with run_job("monitor", conf, overrides, as_json, input_path) as job:
        monitor(job, selection, period)


@app.command()
def alerts(
    conf: options.Conf,
    day: Annotated[date, options.day_option("--date", "The day of the scores.")],
    top: Annotated[
        int, Option(min=1, max=100_000, help="The most rows, or cases, to export.")
    ] = 1_000,
    per: Annotated[
        str | None, Option(metavar="ENTITY", help="One row for each value of this column.")
    ] = None,
    cases: Annotated[
        str | None,
        Option(metavar="COL,COL", help="Group the alerts that share a value of any of these."),
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE", help="Write to this file.")] = None,
    input_path: options.Input = None,
    source: options.SourceName = None,
    overrides: options.Set = None,
) -> None:
    """Print a day's alerts as CSV, riskiest first, with their reasons."""
    from fraud_spark.workflows.commands.alerts import QueueLayout, alerts
    from fraud_spark.workflows.stages.selection import Selection

    layout = QueueLayout(top, per, [] if cases is None else cases.split(","))
    with run_job("alerts", conf, overrides, as_json=False, prints_data=True) as job:
        alerts(job, Selection(input_path, source, day), day, layout, output)


@app.command()
def maintain(
    conf: options.Conf,
    keep_days: Annotated[int, Option(min=7, help="Keep the files of versions this recent.")] = 30,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Compact and vacuum the output tables."""
    from fraud_spark.workflows.commands.maintain import maintain

    with run_job("maintain", conf, overrides, as_json) as job:
        maintain(job, keep_days)


@app.command()
def run(
    conf: options.Conf,
    input_path: options.Input = None,
    source: options.SourceName = None,
    day: options.Day = None,
    start: options.From = None,
    until: options.Until = None,
    replace: options.Replace = False,
    allow_empty: options.AllowEmpty = False,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Train, then score and evaluate with that model.

    Training reads the configured input. --input and the dates choose only the rows to score.
    """
    from fraud_spark.workflows.commands.run import run
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(input_path, source, day, start, until, replace=replace)
    with run_job("run", conf, overrides, as_json, input_path) as job:
        run(job, selection, allow_empty)


@app.command()
def models(
    conf: options.Conf,
    leaving: Annotated[
        str | None,
        Argument(metavar="[VERSION]", help="With --rollback: the champion to leave, for retries."),
    ] = None,
    promote: Annotated[str | None, Option(metavar="VERSION", help="Make it the champion.")] = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the champion before.")] = False,
    overrides: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """List the model versions, promote one, or roll back."""
    from fraud_spark.workflows.commands.models import models

    with run_job("models", conf, overrides, as_json) as job:
        models(job, promote, rollback, leaving)


@app.command()
def lift(
    data: options.Data,
    label: Annotated[str, Option(metavar="COL", help="The label column.")],
    score: Annotated[str, Option(metavar="COL", help="The score column.")],
    output: Annotated[str, Option(metavar="DIR", help="Where `lift` and `metrics` go.")],
    amount: Annotated[
        str | None, Option(metavar="COL", help="Also give lift by this amount.")
    ] = None,
    positive: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A label value that means bad. Repeatable.")
    ] = None,
    negative: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="One that means good, so that the rest are left out."),
    ] = None,
    higher_is: Annotated[
        Literal["riskier", "safer"] | None,
        Option(help="What a higher score means. Without it, one that ranks backwards stops."),
    ] = None,
    quantiles: Annotated[int, Option(min=2, max=1000, help="Rows of the lift table.")] = 20,
    table: options.Catalog = False,
    overrides: options.InputSet = None,
) -> None:
    """Write lift and metrics for anyone's scores."""
    from fraud_spark.workflows.commands.lift import lift
    from fraud_spark.workflows.stages.external_scores import ScoreColumns

    bad: list | None = positive or None
    good: list | None = negative or None
    columns = ScoreColumns(label, score, amount, bad, good, higher_is)
    lift(data_source(data, table, overrides), columns, quantiles, output)
