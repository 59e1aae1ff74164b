"""A column reaches only where it should."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tests.projects import SETTINGS

# The card schemes' own test numbers.
CARDS = np.array(["4111111111111111", "5555555555554444", "378282246310005", "6011111111111117"])


def test_a_rule_reads_an_excluded_column_and_makes_it_no_feature(project, payments):
    rows = payments.assign(vendor=(100 * payments.risk).round())
    project.save(rows)
    rules = {"kind": "rules", "params": {"conditions": {"high": "vendor > 150"}}}
    project.configure(columns=SETTINGS["columns"] | {"exclude": ["vendor"]}, models={"m": rules})
    project.job("train")
    project.job("score", "--date", "2024-02-05")
    scores = project.table("scores")
    assert list(scores.alert) == list(rows.vendor[scores.id.astype(int)] > 150)
    assert scores.alert.any()
    schema = json.loads(next(project.out.glob("models/*/model.json")).read_text())["layout"]
    assert (schema["numbers"], schema["rule_columns"]) == (["risk", "amount", "card"], ["vendor"])


def test_no_output_holds_a_card_number_and_sex_is_no_reason(project, payments):
    cards, sex = CARDS[payments.card // 10 % 4], np.where(payments.channel == "web", "F", "M")
    rows = payments.assign(card=cards, ref=cards, number=cards.astype(int), sex=sex)
    rows.loc[7, "at"] = None
    project.save(rows.drop(columns="channel"))
    columns = SETTINGS["columns"] | {"entities": ["card"]}
    project.configure(columns=columns, segments=["sex"], history={"windows": ["1d"]})
    texts = [project.job("run")]
    for file in filter(Path.is_file, project.out.rglob("*")):
        if file.suffix == ".parquet":
            texts.append(str(pq.read_table(file).to_pydict()))
        else:
            texts.append(file.read_text(errors="ignore"))
    assert not [card for card in CARDS for text in texts if card in text]
    reasons = " ".join(project.table("scores").reasons.dropna().map(" ".join))
    assert "risk" in reasons
    assert "sex" not in reasons
    assert "sex=F" in set(project.table("metrics").segment)
