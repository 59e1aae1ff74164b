from datetime import date
from pathlib import Path

import pytest

from fraud_spark.config.job import Config
from fraud_spark.config.loading import load_config
from fraud_spark.data.profiles import PROFILES, with_profile
from fraud_spark.errors import BadInput
from fraud_spark.inference.bundle.dataset_profile import ColumnExpression
from fraud_spark.inference.bundle.input_schema import InputSchema
from fraud_spark.inference.bundle.migrations import _schema_from_format_1
from fraud_spark.runtime.clock import to_micros

HEADER = "id,loan_amnt,term,int_rate,revol_util,grade,sub_grade,emp_length,addr_state,issue_d,"
OFF_POLICY = "Does not meet the credit policy. Status:"
LOANS = f"""{HEADER}earliest_cr_line,loan_status,last_pymnt_d,recoveries,a_new_hardship_column
1,5000, 36 months,10.65%,83.7%,B,B2,10+ years,AZ,Mar-19,Jan-85,Fully Paid,Jun-19,0,1
2,2500, 60 months,15.27%,0.5%,C,C4,< 1 year,GA,19-Mar,1-Mar,Charged Off,,99,2
3,1000, 36 months,6%,,A,A1,n/a,GA,Mar-19,Mar-39,{OFF_POLICY}Charged Off,May-19,0,3
4,1000, 36 months,6%,9%,A,A1,1 year,GA,Mar-19,Mar-18,Late (31-120 days),Apr-19,0,4
5,1000, 36 months,6%,9%,A,A1,1 year,GA,Mar-19,Mar-18,Current,Jun-19,0,5
6,1000, 36 months,6%,9%,A,A1,1 year,GA,Mar-19,Mar-18,,,0,6
"""
LENDING_CLUB = {"profile": "lending_club"}


def banksim(**settings):
    return with_profile(Config.checked({"input": {"profile": "banksim"}} | settings))


def test_a_profile_fills_in_what_is_not_set():
    config = banksim(columns={"entities": ["customer"]})
    assert (config.columns.label, config.columns.time_unit) == ("fraud", "day")
    assert config.label_delay == "7d"


def test_the_users_settings_win_over_the_profiles():
    config = banksim(columns={"entities": ["customer"]}, label_delay=None)
    assert (config.columns.entities, config.label_delay) == (["customer"], None)


def test_applying_a_profile_twice_changes_nothing():
    config = banksim(label_delay=None)
    assert with_profile(config) == config


@pytest.mark.parametrize("name", PROFILES)
def test_each_profile_has_a_config(name):
    config = load_config(str(Path(__file__).parents[3] / "conf" / f"{name}.yaml"))
    assert config.input.profile == name
    assert with_profile(config).columns.label


def test_lending_club_uses_only_what_was_known_at_issue(read, values):
    table = read(LOANS, input=LENDING_CLUB)
    assert table.schema.categories == ["addr_state"]
    assert values(table, *table.schema.numbers)[:3] == [
        (5000, 36, 10.65, 83.7, 2, 7, 10, 410),
        (2500, 60, 15.27, 0.5, 3, 14, 0, 216),
        (1000, 36, 6, None, 1, 1, None, 960),
    ]


def test_lending_club_statuses_give_the_label_and_its_date(read, values):
    assert values(read(LOANS, input=LENDING_CLUB), "_label", "_running", "_outcome_time") == [
        (0, False, "2019-06-01 00:00:00"),
        (1, False, "2019-03-01 00:00:00"),
        (1, False, "2019-05-01 00:00:00"),
        (None, True, "2019-04-01 00:00:00"),
        (None, True, None),
        (None, False, None),
    ]


def test_lending_club_segments_and_kept_columns_have_their_letters(read, values):
    config = {"segments": ["grade", "sub_grade"], "keep": ["grade"]}
    table = read(LOANS, input=LENDING_CLUB, config=config)
    assert values(table, "_segment_grade", "_segment_sub_grade", "_kept_grade")[0] == (
        "B",
        "B2",
        "B",
    )


def test_rates_saved_as_fractions_come_back_in_percent(read, values):
    text = f"{HEADER}loan_status\n1,5000,36,0.1065,0.837,B,B2,2 years,AZ,2011-12-01,Default\n"
    assert values(read(text, input=LENDING_CLUB), "int_rate", "revol_util") == [(10.65, 83.7)]


def test_a_loan_without_an_id_keeps_its_hash_as_it_is_repaid(read, values):
    header = "id,loan_amnt,issue_d,loan_status,total_pymnt,last_pymnt_d\n"
    issued = read(f"{header},5000,Mar-19,Issued,0,\n", input=LENDING_CLUB)
    repaid = read(f"{header},5000,Mar-19,Fully Paid,5600,Jun-19\n", input=LENDING_CLUB)
    assert issued.schema.id is None
    assert values(issued, "_id") == values(repaid, "_id") != []


def test_applicants_are_scored_as_of_the_day(read, values):
    profile = {"profile": "lending_club_application"}
    schema = read(LOANS, input=profile).schema
    assert not {"grade", "int_rate", "addr_state"} & {*schema.numbers, *schema.categories}
    applicant = "loan_amnt,term,revol_util,emp_length,earliest_cr_line\n900,36,40,2 years,Jan-20\n"
    day = to_micros(date(2021, 1, 15), "UTC"), to_micros(date(2021, 1, 16), "UTC")
    table = read(applicant, input=profile, schema=schema, span=day)
    assert values(table, "_time", "credit_age_months") == [("2021-01-15 00:00:00", 12)]


def test_neither_artefact_of_the_bank_loans_reaches_the_model(read):
    text = (
        "Loan ID,Loan Status,Current Loan Amount,Credit Score,Years in current job\n"
        "a,Fully Paid,99999999,741,< 1 year\na,Charged Off,1200,7410,10+ years\n"
    )
    table = read(text, input={"profile": "bank_loan"})
    assert table.schema.numbers == ["credit_score", "years_in_current_job"]
    rows = table.rows.select("_label", *table.schema.numbers).collect()
    assert sorted(map(tuple, rows)) == [(0, 741, 0), (1, 741, 10)]
    assert read(text, input={"profile": "bank_loan"}, every=True).count().rejected == 0


def test_paysim_balances_are_features_only_on_request(read):
    text = (
        "step,type,amount,nameOrig,oldbalanceOrg,newbalanceOrig,nameDest,isFraud,isFlaggedFraud\n"
        "1,CASH_OUT,9.5,C1,9.5,0,C2,1,0\n"
    )
    profile = {"profile": "paysim"}
    assert read(text, input=profile).schema.numbers == ["amount"]
    opted = read(text, input=profile, allow=["oldbalanceOrg"])
    assert opted.schema.numbers == ["amount", "oldbalanceorg"]


APPLICANTS = "id,loan_amnt,term,emp_length,earliest_cr_line,revol_util\n"


def applicants(*rates):
    return APPLICANTS + "".join(f"{n},900,36,2,Jan-20,{rate}\n" for n, rate in enumerate(rates))


def test_the_unit_of_a_lone_small_rate_is_asked_for(read, values):
    profile = {"profile": "lending_club_application"}
    schema = read(LOANS, input=profile).schema

    def first(*rates, **answer):
        table = read(applicants(*rates), input=profile | answer, schema=schema)
        return values(table, "revol_util")[0]

    with pytest.raises(BadInput, match=r'"revol_util".*1\.5% or 150%.*input\.percentages'):
        first(1.5)
    assert first(1.5, percentages="percent") == first(1.5, 40) == first("1.5%") == 1.5
    assert first(1.5, percentages="fraction") == first(1.5, *(n / 20 for n in range(12))) == 150


def test_a_model_reads_by_the_profile_that_it_was_trained_with(read, values, monkeypatch):
    saved = read(LOANS, input=LENDING_CLUB).schema.model_dump_json()
    edited = {"expressions": {"term": ColumnExpression("0", ("term",))}, "statuses": None}
    monkeypatch.setitem(
        PROFILES, "lending_club", PROFILES["lending_club"].model_copy(update=edited)
    )
    table = read(LOANS, input=LENDING_CLUB, schema=InputSchema.model_validate_json(saved))
    assert values(table, "term", "grade", "_label")[:2] == [(36, 2, 0), (60, 3, 1)]


def test_a_schema_of_format_1_gains_its_profile(read, values):
    stored = read(LOANS, input=LENDING_CLUB).schema.model_dump(exclude={"saved_profile"})
    schema = InputSchema.model_validate(_schema_from_format_1(stored))
    table = read(LOANS, input=LENDING_CLUB, schema=schema)
    assert values(table, *schema.numbers, "_label")[1] == (2500, 60, 15.27, 0.5, 3, 14, 0, 216, 1)
