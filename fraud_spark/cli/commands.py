"""The commands. Each imports its work when it runs, so `--help` is quick."""

from datetime import date
from importlib.metadata import version
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fraud_spark.cli.execution import data_source, run_job
from fraud_spark.cli.options import (
    AllowEmpty,
    ByPeriod,
    Catalog,
    Conf,
    Data,
    Day,
    From,
    InputSet,
    Json,
    Model,
    Other,
    Replace,
    Set,
    SourceName,
    Until,
    day_option,
)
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
    """Simulate payments, then train, score and evaluate on them."""
    from fraud_spark.report.terminal import Terminal
    from fraud_spark.workflows.commands.run import run
    from fraud_spark.workflows.commands.simulate import demo_config
    from fraud_spark.workflows.job import Job
    from fraud_spark.workflows.stages.selection import Selection

    terminal = Terminal()
    job = Job.of("run", demo_config(terminal, output, rows), terminal)
    with job.recorded():
        run(job, Selection(), allow_empty=False)


@app.command()
def simulate(
    folder: Annotated[str, Argument(metavar="DIR", help="Where the Parquet files go.")],
    rows: Annotated[int, Option(min=1_000, help="How many rows.")] = 100_000,
    kind: Annotated[Literal["payments", "loans"], Option(help="What to simulate.")] = "payments",
    seed: Annotated[int, Option(min=0, help="The same seed gives the same rows.")] = 0,
) -> None:
    """Generate payments or loans on Spark."""
    from fraud_spark.report.terminal import Terminal
    from fraud_spark.workflows.commands.simulate import simulate

    simulate(Terminal(), folder, kind, rows, seed)


@app.command()
def init(
    data: Data,
    label: Annotated[str | None, Option(metavar="COL", help="The label column.")] = None,
    table: Catalog = False,
    overrides: InputSet = None,
) -> None:
    """Inspect a table and print a commented config for it."""
    from fraud_spark.workflows.commands.init import init

    print(init(data_source(data, table, overrides), label), end="")


@app.command()
def ingest(conf: Conf, overrides: Set = None, as_json: Json = False) -> None:
    """Land the input as the typed `clean` table, with its `rejects`."""
    from fraud_spark.workflows.commands.ingest import ingest

    with run_job("ingest", conf, overrides, as_json) as job:
        ingest(job)


@app.command()
def train(conf: Conf, overrides: Set = None, as_json: Json = False) -> None:
    """Fit the models, compare them, and save the best, calibrated."""
    from fraud_spark.workflows.commands.train import train

    with run_job("train", conf, overrides, as_json) as job:
        train(job)


@app.command()
def score(
    conf: Conf,
    other: Other = None,
    source: SourceName = None,
    day: Day = None,
    start: From = None,
    until: Until = None,
    model: Model = None,
    new: Annotated[bool, Option("--new", help="Only rows that have arrived or changed.")] = False,
    follow: Annotated[bool, Option("--follow", help="Keep doing --new on a Delta input.")] = False,
    replace: Replace = False,
    allow_empty: AllowEmpty = False,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Score rows into the `scores` table."""
    from fraud_spark.workflows.commands.score import score
    from fraud_spark.workflows.stages.scoring.follow import follow as follow_input
    from fraud_spark.workflows.stages.scoring.incremental import score_new
    from fraud_spark.workflows.stages.scoring.write import PinnedModel
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(other, source, day, start, until, model)
    if follow and (day or start or until or replace):
        raise BadInput("--follow takes no --date, --from, --until or --replace.")
    with run_job("score", conf, overrides, as_json, other) as job:
        pinned = PinnedModel.of(job, model)
        if follow:
            follow_input(job, selection, pinned)
        elif new:
            score_new(job, selection, pinned, replace)
        else:
            score(job, selection, pinned, allow_empty, replace)


@app.command()
def evaluate(
    conf: Conf,
    other: Other = None,
    source: SourceName = None,
    day: Day = None,
    start: From = None,
    until: Until = None,
    model: Model = None,
    period: ByPeriod = None,
    as_of: Annotated[
        date | None, day_option("--as-of", "Use only labels known before this day.")
    ] = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Measure stored scores against the labels that have arrived."""
    from fraud_spark.workflows.commands.evaluate import evaluate
    from fraud_spark.workflows.stages.reports import write_tracking_page
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(other, source, day, start, until, model)
    overrides = [*(overrides or []), *([f"labels_as_of={as_of}"] if as_of else [])]
    with run_job("evaluate", conf, overrides, as_json, other) as job:
        for bundle in evaluate(job, selection, period):
            write_tracking_page(job, bundle)


@app.command()
def monitor(
    conf: Conf,
    other: Other = None,
    source: SourceName = None,
    day: Day = None,
    start: From = None,
    until: Until = None,
    model: Model = None,
    period: ByPeriod = None,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Measure how far columns and scores have drifted."""
    from fraud_spark.workflows.commands.monitor import monitor
    from fraud_spark.workflows.stages.reports import write_tracking_page
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(other, source, day, start, until, model)
    with run_job("monitor", conf, overrides, as_json, other) as job:
        write_tracking_page(job, monitor(job, selection, period))


@app.command()
def alerts(
    conf: Conf,
    day: Annotated[date, day_option("--date", "The day of the scores.")],
    top: Annotated[int, Option(min=1, max=100_000, help="The most rows to export.")] = 1_000,
    per: Annotated[
        str | None, Option(metavar="ENTITY", help="One row for each value of this column.")
    ] = None,
    output: Annotated[str | None, Option(metavar="FILE", help="Write to this file.")] = None,
    other: Other = None,
    source: SourceName = None,
    overrides: Set = None,
) -> None:
    """Print a day's alerts as CSV, riskiest first, with their reasons."""
    from fraud_spark.runtime.storage import StoragePath
    from fraud_spark.workflows.commands.alerts import alerts
    from fraud_spark.workflows.stages.selection import Selection

    with run_job("alerts", conf, overrides, as_json=False, prints_data=True) as job:
        if output and StoragePath(job.spark, output).is_folder():
            raise BadInput(f"--output: {output} is a folder. Give the name of a file.")
        queue = alerts(job, Selection(other, source, day), day, top, per)
        if output:
            StoragePath(job.spark, output).replace(queue.encode("utf-8-sig"))
        else:
            print(queue, end="")


@app.command()
def maintain(
    conf: Conf,
    keep_days: Annotated[int, Option(min=7, help="Keep the files of versions this recent.")] = 30,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Compact and vacuum the output tables."""
    from fraud_spark.workflows.commands.maintain import maintain

    with run_job("maintain", conf, overrides, as_json) as job:
        maintain(job, keep_days)


@app.command()
def run(
    conf: Conf,
    other: Other = None,
    source: SourceName = None,
    day: Day = None,
    start: From = None,
    until: Until = None,
    replace: Replace = False,
    allow_empty: AllowEmpty = False,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """Train, then score and evaluate with that model.

    Training reads the configured input. --input and the dates choose only the rows to score.
    """
    from fraud_spark.workflows.commands.run import run
    from fraud_spark.workflows.stages.selection import Selection

    selection = Selection(other, source, day, start, until)
    with run_job("run", conf, overrides, as_json, other) as job:
        run(job, selection, allow_empty, replace)


@app.command()
def models(
    conf: Conf,
    leaving: Annotated[
        str | None,
        Argument(metavar="[VERSION]", help="With --rollback: the champion to leave, for retries."),
    ] = None,
    promote: Annotated[str | None, Option(metavar="VERSION", help="Make it the champion.")] = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the champion before.")] = False,
    overrides: Set = None,
    as_json: Json = False,
) -> None:
    """List the model versions, promote one, or roll back."""
    from fraud_spark.workflows.commands.models import models

    with run_job("models", conf, overrides, as_json) as job:
        models(job, promote, rollback, leaving)


@app.command()
def lift(
    data: Data,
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
    table: Catalog = False,
    overrides: InputSet = None,
) -> None:
    """Write lift and metrics for anyone's scores."""
    from fraud_spark.report.terminal import Terminal
    from fraud_spark.workflows.commands.lift import lift

    source = data_source(data, table, overrides)
    lift(
        Terminal(),
        source,
        output,
        label,
        score,
        amount=amount,
        positive=[*positive] if positive else None,
        negative=[*negative] if negative else None,
        higher_is=higher_is,
        quantiles=quantiles,
    )
