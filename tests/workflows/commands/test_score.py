import csv
import json
import shutil

import pandas as pd
from deltalake import DeltaTable

from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.workflows.commands.score import score
from fraud_spark.workflows.job import Job, read_config
from fraud_spark.workflows.stages.scoring.write import PinnedModel
from fraud_spark.workflows.stages.selection import Selection
from tests.projects import on, scores


def test_a_day_alone_gets_the_scores_of_a_backfill(trained_with_history, payments):
    project = trained_with_history
    project.job("score", "--from", "2024-02-01", "--until", "2024-02-06")
    backfill = scores(project)
    local = payments["at"].dt.tz_convert("America/New_York")
    days = local.dt.strftime("%F")
    assert (
        backfill.score_date.astype(str).to_dict()
        == days[days.between("2024-02-01", "2024-02-05")].to_dict()
    )

    # The table as it stood at the end of that day.
    then = payments.assign(fraud=payments.fraud.where(days < "2024-02-02"))[days <= "2024-02-03"]
    project.save(then.sample(frac=1, random_state=0))
    project.job("score", "--date", "2024-02-03")
    again = scores(project)
    pd.testing.assert_series_equal(again.score, backfill.score, check_exact=True)
    assert (
        again.index[again.run_id != backfill.run_id].tolist()
        == days.index[days == "2024-02-03"].tolist()
    )

    assert "timezone: America/New_York" in project.job("score", "--set", "timezone=UTC", expect=2)


def test_another_file_takes_its_history_from_the_configured_input(trained_with_history, payments):
    project, days = trained_with_history, payments["at"].dt.tz_convert("America/New_York").dt.date
    project.job("score", "--date", "2024-02-03")
    expected = scores(project).score
    shutil.rmtree(project.out / "scores")
    # The configured input has these rows too, and they must count once in their own history.
    file = payments[days.astype(str) == "2024-02-03"].drop(columns="fraud")
    file.to_csv(project.folder / "late.csv", index=False)
    project.job("score", "--input", project.folder / "late.csv", "--source", "it's late")
    assert set(scores(project).source) == {"it's late"}
    pd.testing.assert_series_equal(scores(project).score, expected, check_exact=True)


def test_a_later_model_shadows_until_promoted_and_replaced_scores_are_kept(trained, payments):
    day = ("--date", "2024-02-02")
    trained.job("score", *day)
    acted_on = scores(trained)
    assert "The champion is still" in trained.job("run", *day, "--set", "columns.exclude=[channel]")
    first, second = trained.versions()
    pd.testing.assert_frame_equal(scores(trained), acted_on)
    assert set(trained.table("shadow_scores").model_version) == {second}

    trained.job("models", "--promote", second)
    trained.job("score", *day)
    shadow = scores(trained, "shadow_scores")
    assert set(scores(trained).model_version) == {second}
    pd.testing.assert_frame_equal(
        shadow[shadow.was_in_force].drop(columns="was_in_force"), acted_on
    )
    assert f"{first} is now the champion" in trained.job("models", "--rollback")
    assert "no earlier champion" in trained.job("models", "--rollback", expect=2)


def test_broken_input_stops_the_job_and_leaves_the_stored_scores(trained, payments):
    odd = on(payments, "2024-02-02").reset_index(drop=True)
    odd.loc[:2, "risk"] = [float("inf"), -float("inf"), float("nan")]
    odd.loc[3:4, "channel"] = ["unseen", None]
    trained.save(odd)
    trained.job("score")
    before = scores(trained)
    assert len(before) == len(odd)
    assert before.score.between(0, 1).all()

    for rows, options, code, message in [
        (odd, ["--date", "2024-02-03"], 3, "2024-02-03 has 0 rows"),
        (odd.assign(amount=odd.amount * 100), [], 3, "as if its unit had changed"),
        (odd.assign(risk=float("nan")), [], 3, '"risk" is empty in every row'),
        (odd.assign(at=odd["at"].where(odd.index > 9)), [], 3, "at holds no time (10)"),
        (odd.drop(columns="risk"), [], 2, 'lacks "risk"'),
        (odd[:20], ["--date", "2024-02-02"], 3, f"lacks {len(odd) - 20} of the {len(odd)} rows"),
        (pd.concat([odd, odd[:1]]), [], 2, "occurs 2 times"),
        (odd, ["--date", "2024-02-03", "--allow-empty"], 0, "no rows to score"),
    ]:
        trained.save(rows)
        assert message in trained.job("score", *options, expect=code)
    pd.testing.assert_frame_equal(scores(trained), before)
    trained.job("score", "--json", "--set", "output.database=nowhere", expect=2)
    assert json.loads(trained.stdout)["outcome"] == "bad_input"


def test_jobs_at_once_all_land_and_one_day_keeps_one_copy(spark, trained, payments):
    def scoring(day):
        job = Job.of("score", read_config(str(trained.config), []), Terminal(quiet=True))
        return lambda: score(
            job, Selection(day=pd.Timestamp(day).date()), PinnedModel.of(job, None)
        )

    run_parallel([scoring(day) for day in ("2024-02-01", "2024-02-02", "2024-02-02")])
    expected = pd.concat([on(payments, "2024-02-01"), on(payments, "2024-02-02")])
    assert scores(trained).index.tolist() == expected.id.tolist()


def test_alerts_are_ranked_explained_and_inert_in_a_spreadsheet(spark, trained, payments):
    spark.sql("CREATE DATABASE IF NOT EXISTS risk")
    trained.configure(
        keep=["channel", "Amount"], output={"path": str(trained.out), "database": "risk"}
    )
    trained.job("score", "--date", "2024-02-02")
    stored = scores(trained)
    assert spark.table("risk.scores").count() == len(stored)
    assert stored.amount.tolist() == on(payments, "2024-02-02").amount.tolist()
    assert (stored.reasons.notna() == stored.alert).all()

    trained.job("alerts", "--date", "2024-02-02", "--per", "card", "--top", "20")
    queue = list(csv.DictReader(trained.stdout.splitlines()))
    alerts = (
        stored[stored.alert].join(payments[["card", "risk"]]).sort_values("score", ascending=False)
    )
    expected = alerts.drop_duplicates("card")[:20]
    assert [int(row["id"]) for row in queue] == expected.index.tolist()
    assert [int(row["alerts"]) for row in queue] == alerts.card.value_counts()[
        expected.card
    ].tolist()
    assert f"risk is {round(expected.risk.iloc[0], 2):g}" in queue[0]["reasons"]
    assert {row["channel"] for row in queue} <= {"web", "'=shop"}

    to_folder = "--date", "2024-02-02", "--output", trained.out
    assert "is a folder" in trained.job("alerts", *to_folder, expect=2)

    trained.job("maintain")
    assert len(DeltaTable(trained.out / "runs").file_uris()) == 2
    pd.testing.assert_frame_equal(scores(trained), stored)
    spark.sql("DROP DATABASE risk CASCADE")
