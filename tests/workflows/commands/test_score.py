import json
import shutil

import pandas as pd
import pytest

from fraud_spark.report.terminal import Terminal
from fraud_spark.runtime.threads import run_parallel
from fraud_spark.workflows.commands.score import score
from fraud_spark.workflows.job import Job, read_config
from fraud_spark.workflows.stages.scoring.write import PinnedModel
from fraud_spark.workflows.stages.selection import Selection
from tests.projects import made_payments, on, scores

DAY = "--date", "2024-02-02"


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


def test_another_time_zone_than_the_models_is_refused(trained_with_history):
    output = trained_with_history.job("score", "--set", "timezone=UTC", expect=2)
    assert "was trained with timezone: America/New_York" in output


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


def test_a_later_model_shadows_until_promoted_and_replaced_scores_are_kept(trained):
    trained.job("score", *DAY)
    acted_on = scores(trained)
    assert "The champion is still" in trained.job("run", *DAY, "--set", "columns.exclude=[channel]")
    _, second = trained.versions()
    pd.testing.assert_frame_equal(scores(trained), acted_on)
    assert set(trained.table("shadow_scores").model_version) == {second}

    trained.job("models", "--promote", second)
    trained.job("score", *DAY)
    shadow = scores(trained, "shadow_scores")
    assert set(scores(trained).model_version) == {second}
    pd.testing.assert_frame_equal(
        shadow[shadow.was_in_force].drop(columns="was_in_force"), acted_on
    )


@pytest.fixture(scope="module")
def odd_day(copy_trained):
    """A project that has scored one day with odd values, those rows, and their scores."""
    project, rows = copy_trained(), on(made_payments(), DAY[1]).reset_index(drop=True)
    rows.loc[:2, "risk"] = [float("inf"), -float("inf"), float("nan")]
    rows.loc[3:4, "channel"] = ["unseen", None]
    project.save(rows)
    project.job("score")
    return project, rows, scores(project)


def test_infinite_missing_and_unseen_values_get_a_probability(odd_day):
    _, rows, stored = odd_day
    assert len(stored) == len(rows)
    assert stored.score.between(0, 1).all()


@pytest.mark.parametrize(
    ("change", "options", "code", "message"),
    [
        (None, ["--date", "2024-02-03"], 3, "2024-02-03 has 0 rows"),
        (lambda rows: rows.assign(amount=rows.amount * 100), [], 3, "as if its unit had changed"),
        (lambda rows: rows.assign(risk=float("nan")), [], 3, '"risk" is empty in every row'),
        (
            lambda rows: rows.assign(at=rows["at"].where(rows.index > 9)),
            [],
            3,
            "holds no time (10)",
        ),
        (lambda rows: rows.drop(columns="risk"), [], 2, 'lacks "risk"'),
        (lambda rows: rows[:-100], DAY, 3, "lacks 100 of the"),
        (lambda rows: pd.concat([rows, rows[:1]]), [], 2, "occurs 2 times"),
        (None, ["--date", "2024-02-03", "--allow-empty"], 0, "no rows to score"),
    ],
)
def test_broken_input_leaves_the_stored_scores(odd_day, change, options, code, message):
    project, rows, before = odd_day
    project.save(change(rows) if change else rows)
    assert message in project.job("score", *options, expect=code)
    pd.testing.assert_frame_equal(scores(project), before)


def test_a_failed_job_prints_its_record_as_json(trained):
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
