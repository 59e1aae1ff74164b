from types import SimpleNamespace

import pytest
from sklearn.metrics import roc_auc_score

from tests.projects import made_payments, scores


@pytest.fixture(scope="module")
def evaluated(copy_trained):
    """Scores of the last training days and of new ones, evaluated before all labels are in."""
    project, rows = copy_trained(), made_payments()
    rows = rows.assign(fraud=rows.fraud.mask(rows.id % 10 == 0), w=1.0 + rows.id % 3)
    project.save(rows)
    project.job("score", "--from", "2024-01-30", "--until", "2024-02-05")
    settings = "--set", "label_delay=1d", "--set", "columns.weight=w"
    output = project.job("evaluate", "--period", "day", "--as-of", "2024-02-04", *settings)
    rows["score"] = scores(project).score
    unseen = rows[rows.score.notna() & (rows["at"] >= "2024-02-01")]
    known = unseen[unseen.fraud.notna() & (unseen["at"] < "2024-02-03")].astype({"fraud": int})
    tables = {name: project.table(name) for name in ("metrics", "bands")}
    return SimpleNamespace(project=project, output=output, unseen=unseen, known=known, **tables)


def test_there_must_be_scores_to_evaluate(trained):
    assert "no stored scores" in trained.job("evaluate", expect=2)


def test_only_unseen_rows_with_arrived_labels_are_evaluated(evaluated):
    known = evaluated.known
    metrics = evaluated.metrics.query("split == 'production' and metric == 'roc_auc'")
    expected = {
        period: roc_auc_score(part.fraud, part.score, sample_weight=part.w)
        for period, part in [("all", known), *known.groupby(known["at"].dt.strftime("%F"))]
    }
    assert metrics.set_index("period").value.to_dict() == pytest.approx(expected)


def test_labels_that_have_not_arrived_are_counted(evaluated):
    unknown = len(evaluated.unseen) - len(evaluated.known)
    assert f" {unknown} have labels that are still unknown" in evaluated.output


def test_the_bands_hold_every_unseen_row(evaluated):
    assert evaluated.bands.rows.sum() == len(evaluated.unseen)
    assert evaluated.bands.events.sum() == evaluated.known.fraud.sum()


def test_the_tracking_page_is_written(evaluated):
    (page,) = evaluated.project.out.glob("reports/*-tracking.html")
    assert "The metrics below are for 2024-02-02" in page.read_text()


def test_a_day_that_is_evaluated_again_replaces_its_lift(evaluated):
    evaluated.project.job("evaluate", "--date", "2024-02-01", "--period", "day")
    lift = evaluated.project.table("lift")
    assert len(lift.query("split == 'production' and period == '2024-02-01'")) == 20
