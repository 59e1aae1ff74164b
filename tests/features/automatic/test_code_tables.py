import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fraud_spark.features.automatic.code_candidates import code_candidates, is_code
from fraud_spark.features.automatic.code_tables import COUNTED, CodeEncoder, CodePlan
from fraud_spark.inference.calibration import CalibrationModel
from fraud_spark.inference.contributions import contributions
from fraud_spark.inference.pipeline import PipelineModel
from fraud_spark.inference.predictors.linear import LinearModel
from fraud_spark.inference.predictors.voting import BlendModel
from fraud_spark.inference.transforms.batch import FeatureBatch
from fraud_spark.inference.transforms.codes import CodeFeature, CodeFeaturesModel
from fraud_spark.inference.transforms.encoding import TargetEncoderModel

SHOP = CodeFeature(statistic="frequency", codes=("shop",))
PAIR = CodeFeature(statistic="frequency", codes=("shop", "bin"))
RATE = CodeFeature(statistic="rate", codes=("bin",))
USUAL = CodeFeature(statistic="to_usual", codes=("shop",), of="amount")


def as_batch(frame):
    types = {n: pa.string() if n == "shop" else pa.float32() for n in frame}
    return pa.RecordBatch.from_pandas(frame, pa.schema(types), preserve_index=False)


@pytest.fixture
def known():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"bin": random.integers(50, size=3000), "amount": random.random(3000)})
    frame["shop"] = random.choice(np.array(["a", "b", "c", None]), 3000, p=[0.6, 0.2, 0.1, 0.1])
    frame["_label"] = (random.random(3000) < 0.2) * 1.0
    frame["_slice"] = frame["_slices_known"] = frame.index // 300
    frame.loc[0, "shop"] = "Jane Doe"
    return frame.assign(_fitting=1.0, **{COUNTED: 1.0})


def learned(known, *features):
    return CodeEncoder.learn(CodePlan(features), as_batch(known))


def scored(encoder, **columns):
    saved = CodeFeaturesModel.model_validate_json(encoder.model.model_dump_json())
    rows = as_batch(pd.DataFrame(columns))
    return saved.values(FeatureBatch.of(rows, [n for n in columns if n != "shop"], ["shop"]))


def test_a_later_row_gets_its_codes_share_of_the_training_rows(known):
    found = scored(learned(known, SHOP, PAIR), shop=["A", None, "new", "b"], bin=[7, 7, 7, 99])
    shops = [(known.shop == "a").mean(), known.shop.isna().mean(), 0, (known.shop == "b").mean()]
    pairs = [(rows & (known.bin == 7)).mean() for rows in (known.shop == "a", known.shop.isna())]
    assert found[SHOP.name] == pytest.approx(shops)
    assert found[PAIR.name] == pytest.approx([*pairs, 0, 0])


def test_a_training_row_does_not_count_itself(known):
    found = learned(known, SHOP).values(as_batch(known))[SHOP.name]
    others = known.groupby("shop", dropna=False).bin.transform("size") - 1
    np.testing.assert_allclose(found, others / 3000, rtol=1e-6)


def test_a_value_met_once_stays_out_of_the_model(known):
    assert "jane" not in learned(known, SHOP, PAIR, USUAL).model.model_dump_json().lower()


def test_a_training_rows_rate_is_of_earlier_periods_alone(known):
    found = learned(known, RATE).values(as_batch(known))[RATE.name]
    earlier = known[:1500][known.bin[:1500] == known.bin[1600]]._label
    assert found[1600] == pytest.approx(
        (earlier.sum() + 2) / (len(earlier) + 2 / known._label.mean())
    )


def test_an_amount_is_set_against_its_categorys_mean_or_else_the_overall_one(known):
    found = scored(learned(known, USUAL), shop=["b", "new"], amount=[2, 2])[USUAL.name]
    means = known.amount[known.shop == "b"].mean(), known.amount.mean()
    assert found == pytest.approx(2 / np.array(means))


def test_the_term_of_a_code_feature_is_shared_among_its_sources(known):
    pipeline = PipelineModel(
        numbers=["amount", "bin"],
        categories=["shop"],
        codes=learned(known, PAIR).model.model_copy(update={"hidden": ["bin"]}),
        steps=[TargetEncoderModel(prior=0.2, rates={"shop": {}})],
        predictor=LinearModel(intercept=0, coefficients=[3, 100, 0]),
    )
    rows = as_batch(pd.DataFrame({"amount": [1.0], "bin": [7], "shop": ["a"]}))
    terms = contributions(pipeline, {"amount": 0.0, "bin": -1.0, "shop": "a"})(rows)
    pair = 100 * ((known.shop == "a") & (known.bin == 7)).mean()
    assert terms[0] == pytest.approx([3, pair / 2, pair / 2])
    assert terms.sum() == pytest.approx(pipeline.load()(rows)[0])


def test_a_blend_explains_a_missing_number_as_its_members_fill_it(known):
    inputs = {"numbers": ["amount"], "categories": ["shop"]}
    member = PipelineModel(
        **inputs,
        codes=learned(known, USUAL).model,
        steps=[TargetEncoderModel(prior=0.2, rates={"shop": {}})],
        predictor=LinearModel(intercept=0, coefficients=[0, 1, 0]),
        calibration=CalibrationModel(),
        fill_values={"amount": 2},
    )
    blend = PipelineModel(**inputs, steps=[], predictor=BlendModel(weights=[1]), members=[member])
    rows = as_batch(pd.DataFrame({"amount": [np.nan], "shop": ["b"]}))
    terms = contributions(blend, {"amount": 0.0, "shop": "b"})(rows)
    assert terms[0] == pytest.approx([2 / known.amount[known.shop == "b"].mean(), 0], abs=1e-4)


def test_codes_are_told_from_quantities():
    random = np.random.default_rng(0)
    even, label = random.integers(200, size=20_000), random.random(20_000)
    columns = {
        "uneven": (random.choice(200, 20_000, p=random.dirichlet(np.ones(200))), label < 0.1),
        "risky": (even, label < random.beta(1, 9, 200)[even]),
        "age": (even, label < even / 400),
        "count": (random.geometric(0.2, 20_000), label < 0.1),
    }
    found = [name for name, (x, y) in columns.items() if is_code(x.astype(float), y * 1.0)]
    assert found == ["uneven", "risky"]


def test_an_entity_gets_frequencies_and_no_rate(known):
    known["_label"] = known.bin % 2 * 1.0
    groups = code_candidates(as_batch(known), ["amount"], ["shop"], ["bin"], "amount")
    names = [feature.name for group in groups.values() for feature in group]
    assert names == ["bin__frequency", "bin__shop__frequency"]
