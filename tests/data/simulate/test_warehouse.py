from types import SimpleNamespace

import pandas as pd
import pytest

from tests.projects import Project

END = pd.Timestamp("2024-04-30")


@pytest.fixture(scope="module")
def bank(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    Project(folder).command("simulate", folder, "--kind", "warehouse", "--rows", 60_000)
    tables = {table.name: pd.read_parquet(table) for table in folder.iterdir()}
    payments = tables["payments"].sort_values("booked_at")
    paid = payments.merge(tables["chargebacks"], how="left").merge(tables["reviews"], how="left")
    paid["fraud"] = paid.reported_at.notna()
    return SimpleNamespace(folder=folder, paid=paid, old=paid[paid.booked_at < "2024-04"], **tables)


def test_chargebacks_come_late_and_none_after_the_last_day(bank):
    waits = (bank.paid.reported_at - bank.paid.booked_at).dt.days.dropna()
    assert len(bank.paid) == 60_000
    assert 0.02 < bank.old.fraud.mean() < 0.03
    assert waits.min() >= 2
    assert 0.01 < (waits >= 14).mean() < 0.05
    assert bank.chargebacks.reported_at.max() < END


def test_many_cards_on_a_device_are_a_ring_and_two_are_a_household(bank):
    cards = bank.old.groupby("device_id").card_id.transform("nunique")
    assert bank.old.fraud[cards > 2].mean() > 0.75
    assert bank.old.fraud[cards == 2].mean() < 0.05


def test_only_the_customer_in_force_shows_a_takeover(bank):
    versions, online = bank.customers.sort_values("valid_from"), bank.old.query("channel=='online'")
    then = pd.merge_asof(online, versions, left_on="booked_at", right_on="valid_from", by="card_id")
    assert not versions.duplicated(["card_id", "valid_from"]).any()
    assert then.contact_verified.notna().all()
    rates = then.groupby("contact_verified").fraud.mean()
    assert rates[False] > 3 * rates[True]


def test_analysts_review_a_few_risky_payments_within_a_day(bank):
    reviewed = bank.old[bank.old.verdict.notna()]
    assert len(reviewed) < 0.1 * len(bank.old)
    assert reviewed.fraud.mean() > 5 * bank.old.fraud.mean()
    assert 0.9 < ((reviewed.verdict == "fraud") == reviewed.fraud).mean() < 1
    assert (reviewed.decided_at - reviewed.booked_at).dt.days.eq(0).all()


def test_a_table_of_the_users_is_not_replaced(spark, tmp_path):
    (tmp_path / "reviews").mkdir()
    (tmp_path / "reviews" / "part-0.parquet").write_text("mine")
    output = Project(tmp_path).command("simulate", tmp_path, "--kind", "warehouse", expect=2)
    assert "reviews already holds other files" in output
    assert not (tmp_path / "payments").exists()
