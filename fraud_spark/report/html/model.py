"""The model report: what a validator needs to sign a model off."""

import yaml

from fraud_spark.report.html import alerts, comparison, inputs, ranking, summary, training
from fraud_spark.report.html.data import ReportData
from fraud_spark.report.html.formatting import number
from fraud_spark.report.html.page import Block, Listing, Section, Table, render


def model_page(report: ReportData) -> str:
    about = {
        "Model": report.champion.name,
        "Version": report.version,
        "Trained": f"{report.record['started_at'][:16].replace('T', ' ')} UTC",
    }
    importance = Section("Feature importance", inputs.importance(report))
    fitted = Section("Steps, learning and search", training.training_section(report))
    columns = Section("Inputs", inputs.distributions(report))
    if report.audit is None:
        opening = Section("Summary", summary.unlabelled_summary(report))
        sections = [opening, importance, fitted, columns]
    else:
        sections = [
            Section("Summary", summary.summary(report, report.audit)),
            Section("Models", comparison.leaderboard(report)),
            Section("Ranking", ranking.ranking(report)),
            Section("Calibration", ranking.calibration(report)),
            Section("Alerts and money", alerts.alerts_section(report)),
            importance,
            Section("Periods and segments", comparison.slices(report)),
            fitted,
            columns,
            Section("Leak audit", inputs.leak_audit(report, report.audit)),
        ]
    sections.append(Section("Data and settings", _provenance(report)))
    return render("Model report", report.config.name, about, sections)


def _provenance(report: ReportData) -> list[Block]:
    record = report.record
    given = record["config"].get("input", {})
    data = {
        "Input": given.get("path") or given.get("table") or "a DataFrame",
        "Input version": record["input_version"],
        "Profile": given.get("profile"),
        "Filter": given.get("where"),
        **report.roles,
    }
    counts = [
        (name.removeprefix("training_").replace("_", " ").capitalize(), number(n))
        for name, n in record["counts"].items()
    ]
    blocks: list[Block] = [
        Table("Data", [], [row for row in data.items() if row[1]], text_columns=2, wide=False),
        Table("Row counts", [], counts, wide=False),
    ]
    if report.left_out:
        header, rows = ["Column", "Why"], list(report.left_out.items())
        blocks.append(Table("Columns left out", header, rows, text_columns=2, folded=True))
    return [
        *blocks,
        Listing("Config", yaml.safe_dump(record["config"], sort_keys=False, allow_unicode=True)),
        Listing("Versions", yaml.safe_dump(report.libraries, sort_keys=False)),
    ]
