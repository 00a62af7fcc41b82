"""A model of groups is sound for new ones, and adds an effect for each that it has met."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.types.request import Goal
from tests.converting import TOLERANCE, difference, file_answers
from tests.later import delivered

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]

N_PLANTS = 40
EFFECTS = np.random.RandomState(0).normal(size=2 * N_PLANTS)
LINKS = {"number": ("ridge", "rmse"), "count": ("glm", "poisson"), "class": ("logistic_regression", "log_loss")}


def batches(seed, n_rows=600, first_plant=0, kind="number", column="plant", strength=1.0):
    random = np.random.RandomState(seed)
    plants = first_plant + random.randint(N_PLANTS, size=n_rows)
    heat = random.normal(size=n_rows).round(2)
    signal = heat + strength * EFFECTS[plants]
    noisy = signal + random.normal(0, 0.5, n_rows)
    targets = {
        "number": noisy.round(2),
        "count": random.poisson(np.exp(1 + signal / 2)),
        "class": np.where(noisy > 0, "good", "poor"),
    }
    return pd.DataFrame({column: [f"site{number}" for number in plants], "heat": heat, "output": targets[kind]})


def model_for(kind="number", column="plant", **settings):
    task = "classification" if kind == "class" else "regression"
    frame = batches(0, kind=kind, column=column, **settings)
    return delivered(frame, "output", *LINKS[kind], goal=Goal(group=column), task=task, n_folds=5)


def rmse(model, frame):
    return np.sqrt(np.mean((model.predict(frame) - frame.output) ** 2))


def test_both_promises_come_true():
    model = model_for()
    card = model.card
    known = card.known_groups
    assert (known.column, known.count) == ("plant", N_PLANTS) and known.expected < 0.6 * card.expected
    assert rmse(model, batches(1, 4_000)) == pytest.approx(known.expected, rel=0.07)
    assert card.expected_range[0] < rmse(model, batches(2, 4_000, first_plant=N_PLANTS)) < card.expected_range[1]


def test_a_new_group_a_blank_and_a_file_without_the_column_are_predicted_alike():
    model = model_for()
    rows = batches(1, 20)
    new = model.predict(rows.assign(plant="elsewhere"))
    np.testing.assert_allclose(model.predict(rows.assign(plant=None)), new)
    np.testing.assert_allclose(model.predict(rows.drop(columns="plant")), new)
    assert np.abs(model.predict(rows) - new).mean() > 0.3


def test_groups_that_do_not_differ_get_no_effects():
    model = model_for(strength=0)
    assert model.card.known_groups is None and b"site1" not in model.packed.content


@pytest.mark.parametrize("column", ["patient", "customer_no", "Household ID"])
def test_no_effect_is_kept_for_what_may_be_a_person(column):
    model = model_for(column=column)
    assert model.card.known_groups is None and model.predictor.reading.group is None


def test_a_bare_code_beside_a_persons_traits_is_taken_for_a_person():
    frame = batches(0, column="code")
    frame["age"] = frame.code.str[4:].astype(int) + 20
    assert delivered(frame, "output", "ridge", goal=Goal(group="code")).card.known_groups is None


def test_a_group_of_two_rows_is_not_named():
    frame = batches(0)
    frame.loc[:1, "plant"] = "tiny"
    assert "tiny" not in delivered(frame, "output", "ridge", goal=Goal(group="plant")).predictor.reading.group.levels


@pytest.mark.parametrize("kind", LINKS)
def test_the_file_and_its_onnx_form_keep_the_effects(kind, tmp_path):
    pytest.importorskip("onnxruntime")
    model = model_for(kind)
    assert model.card.known_groups
    model.save(tmp_path / "model.metal")
    rows = batches(1, 200, first_plant=N_PLANTS // 2, kind=kind).drop(columns="output")
    answers = file_answers(kb.load_model(tmp_path / "model.metal"), rows, tmp_path)
    assert difference(model, rows, answers) < TOLERANCE


def test_every_face_tells_of_them_and_a_review_expects_what_its_rows_allow(metal, base, tmp_path):
    batches(0).to_csv(old := tmp_path / "plants.csv", index=False)
    later = batches(1, 1_000, first_plant=N_PLANTS // 2)
    later.to_csv(new := tmp_path / "later.csv", index=False)
    file = tmp_path / "model.metal"
    printed = " ".join(metal("fit", old, "ridge", "--group", "plant", "--metric", "rmse", "-o", file).stdout.split())
    assert "on new rows with a new plant" in printed and f"one of the {N_PLANTS}" in printed
    assert "where the model knows the plant" in metal("report", "plants").stdout

    model = kb.load_model(file)
    review = json.loads(metal("evaluate", file, new, "--format", "json").stdout)
    assert model.card.known_groups.expected < review["promised"] < model.card.expected
    assert review["score"] == pytest.approx(rmse(model, later)) and review["verdict"] != "worse"

    later.drop(columns="plant").to_csv(bare := tmp_path / "bare.csv", index=False)
    for rows, reasons in ((new, {"plant", "heat"}), (bare, {"heat"})):
        predicted = pd.read_csv(io.StringIO(metal("predict", file, rows, "--reasons", 3).stdout))
        assert set(predicted.reason_1.dropna()) == reasons and predicted.columns[-1] == "effect_2"

    names = {"__name__": "script"}
    exec(service.write_script(service.Consultation.resume(base, "plants"), "ridge"), names)
    np.testing.assert_allclose(names["predict"](new), model.predict(later), atol=1e-6)


def test_a_refresh_learns_the_effects_of_the_groups_that_have_come_since(base):
    old = batches(0)
    model = kb.fit(old, "output", algorithm="ridge", group="plant", metric="rmse", kb=base.path)
    result = model.refresh(pd.concat([old, batches(1, first_plant=N_PLANTS)]))
    assert result.replaced and result.card.known_groups.count == 2 * N_PLANTS
