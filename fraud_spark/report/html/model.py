"""The model report: what a validator needs to sign a model off."""

import yaml

from fraud_spark.report.html import alerting, fitting, inputs, ranking, standings, verdict
from fraud_spark.report.html.facts import ReportData
from fraud_spark.report.html.page import Block, Listing, Section, Table, render
from fraud_spark.report.html.words import number


def model_page(facts: ReportData) -> str:
    about = {
        "Model": facts.champion.name,
        "Version": facts.version,
        "Trained": f"{facts.record['started_at'][:16].replace('T', ' ')} UTC",
    }
    drivers = Section("Drivers", inputs.drivers(facts))
    fitted = Section("Steps, learning and search", fitting.fitting(facts))
    columns = Section("Inputs", inputs.distributions(facts))
    if facts.audit is None:
        sections = [Section("Summary", verdict.unmeasured(facts)), drivers, fitted, columns]
    else:
        sections = [
            Section("Summary", verdict.summary(facts, facts.audit)),
            Section("Models", standings.leaderboard(facts)),
            Section("Ranking", ranking.ranking(facts)),
            Section("Calibration", ranking.calibration(facts)),
            Section("Alerts and money", alerting.alerting(facts)),
            drivers,
            Section("Periods and segments", standings.slices(facts)),
            fitted,
            columns,
            Section("Leak audit", inputs.leak_audit(facts, facts.audit)),
        ]
    sections.append(Section("Data and settings", _provenance(facts)))
    return render("Model report", facts.config.name, about, sections)


def _provenance(facts: ReportData) -> list[Block]:
    record = facts.record
    given = record["config"].get("input", {})
    data = {
        "Input": given.get("path") or given.get("table") or "a DataFrame",
        "Input version": record["input_version"],
        "Profile": given.get("profile"),
        "Filter": given.get("where"),
        **facts.roles,
    }
    counts = [
        (name.removeprefix("training_").replace("_", " ").capitalize(), number(n))
        for name, n in record["counts"].items()
    ]
    blocks: list[Block] = [
        Table("Data", [], [row for row in data.items() if row[1]], text_columns=2, wide=False),
        Table("Row counts", [], counts, wide=False),
    ]
    if facts.left_out:
        header, rows = ["Column", "Why"], list(facts.left_out.items())
        blocks.append(Table("Columns left out", header, rows, text_columns=2, folded=True))
    return [
        *blocks,
        Listing("Config", yaml.safe_dump(record["config"], sort_keys=False, allow_unicode=True)),
        Listing("Versions", yaml.safe_dump(facts.libraries, sort_keys=False)),
    ]
