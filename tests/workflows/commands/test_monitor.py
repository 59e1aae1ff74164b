import pandas as pd
import pytest


def test_monitor_finds_the_columns_that_moved(trained, payments):
    moved = payments.assign(
        risk=payments.risk + 1, amount=payments.amount.mask(payments.id % 2 == 0)
    )
    moved.loc[::4, "channel"] = "phone"
    trained.save(
        pd.concat([payments[payments["at"] < "2024-02-01"], moved[moved["at"] >= "2024-02-01"]])
    )
    trained.job("monitor", "--period", "month")

    drift = trained.table("drift").set_index(["period", "column"])
    january, february = drift.loc["2024-01"], drift.loc["2024-02"]
    assert january.psi.max() < 0.05
    assert february.psi.risk == pytest.approx(0.95, abs=0.15)  # About the squared shift.
    assert february.psi["(score)"] > 0.1
    assert february.psi.card < 0.05
    assert february.missing_rate.amount == pytest.approx(0.5, abs=0.001)
    assert february.unseen_rate.channel == pytest.approx(0.25, abs=0.001)
