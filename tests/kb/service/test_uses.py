"""A call list and a tariff, from the goal to the review."""

import json
import runpy

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.service import Consultation, appraising
from kb.types.profiles import BUILT_IN, ProfileRequest
from metal_tui.report import markdown_report, write_report
from solver.errors import MetalError
from tests.simulation import SimulatedValidator, SimulatedWorkers

pytestmark = [pytest.mark.few_datasets, pytest.mark.filterwarnings("ignore")]


def policies(seed, count=1_500):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame({"malus": random.randint(10, size=count), "age": random.randint(18, 80, count)})
    frame["zone"] = [f"z{number}" for number in random.randint(12, size=count)]
    frame["expo"] = np.minimum(random.uniform(0.05, 1.5, count), 1).round(3)
    frame["wgt"] = random.choice([0.5, 1, 3], count)
    frame["claims"] = random.poisson(
        frame.expo * np.exp(0.25 * frame.malus - 0.02 * frame.age - 0.4 * (frame.zone < "z3"))
    )
    return frame


def leavers(seed):
    frame = policies(seed)
    return frame.assign(claims=np.where(frame.claims > 1, "leaves", "stays"))


def opened(base, tmp_path, frame, metric=None, **goal):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    dataset = service.open_dataset(base, *service.as_request(tmp_path / "rows.csv", **goal), whole=True)
    return Consultation.open(base, dataset, ProfileRequest(None, {"metric": metric})).save()


def script_of(consultation, tmp_path):
    (tmp_path / "train.py").write_text(service.write_script(consultation))
    return runpy.run_path(str(tmp_path / "train.py"))


def test_a_call_list_is_ranked_flagged_and_reviewed_by_profit(base, metal, tmp_path):
    consultation = opened(base, tmp_path, leavers(0), gain=50, cost=15, weight="WGT")
    model = service.fit(consultation, SimulatedWorkers(), "logistic_regression")
    card = model.card
    assert (card.metric, card.threshold, card.weight) == ("profit", pytest.approx(0.3), "wgt")
    later = leavers(1)
    is_called = model.predict(later.drop(columns="wgt")) == "leaves"
    made = np.average(is_called * (50 * (later.claims == "leaves") - 15), weights=later.wgt)
    review = model.evaluate(later)
    assert review.score == pytest.approx(made)
    assert card.expected_range[0] < review.score < card.expected_range[1]
    assert (review.baseline, review.verdict) == (0, "holds")
    assert ((model.expected_gain(later) > 0) == is_called).all()
    with pytest.raises(MetalError, match="weighs each row by 'wgt'"):
        model.evaluate(later.drop(columns="wgt"))

    model.save(tmp_path / "m.metal")
    later.to_csv(tmp_path / "later.csv", index=False)
    printed = json.loads(
        metal("predict", tmp_path / "m.metal", tmp_path / "later.csv", "--top", 50, "--format", "json").stdout
    )
    rows = zip(printed["predictions"], later.wgt, strict=True)
    gains = [weight * row["expected_gain"] for row, weight in rows if row["prediction"] == "leaves"]
    assert len(gains) == 50 and f"or {sum(gains):,.0f} in all." in printed["notes"][-1]
    assert script_of(consultation, tmp_path)["score"] == pytest.approx(card.scores["profit"])
    opening = markdown_report(consultation, "Calls", "Acme").partition("## The question")[0]
    assert (
        opening.startswith("# Calls\n\nPrepared for Acme") and f"profit of about {1000 * card.expected:,.0f}" in opening
    )
    assert "| 100% |" in opening and " ms" not in opening and "score of" not in opening


def test_another_worth_scores_the_stored_answers_anew_and_none_drops_it(base, tmp_path, monkeypatch):
    first = service.fit(opened(base, tmp_path, leavers(0), gain=50, cost=15), SimulatedWorkers(), "lda").card
    consultation = opened(base, tmp_path, leavers(0), gain=100, cost=30)
    assert not (consultation.advice.tried or consultation.advice.delivered)
    monkeypatch.setattr(SimulatedValidator, "test_fold", None)
    assert service.fit(consultation, SimulatedWorkers(), "lda").card.expected == pytest.approx(2 * first.expected)
    assert opened(base, tmp_path, leavers(0)[:-1]).advice.metric.worth.gain == 100
    advice = opened(base, tmp_path, leavers(0)[:-1], gain=0).advice
    assert advice.worth is None and advice.metric.name != "profit"


def test_a_tariff_from_its_hint_to_its_relativities(base, tmp_path, monkeypatch):
    assert "exposure='expo'" in (hint := opened(base, tmp_path, policies(0)).notes[-1]) and "weight='wgt'" in hint
    consultation = opened(base, tmp_path, policies(0), exposure="expo", increasing="malus", ignore="wgt", weight="wgt")
    advice = consultation.advice
    assert advice.metric.name == "poisson" and "glm" in [entry.algorithm for entry in advice.ranking]
    assert advice.entry("mlp").note == "cannot keep a column monotone" and not advice.notes
    with pytest.raises(MetalError, match="ridge, which cannot be trained for Poisson"):
        service.fit(consultation, SimulatedWorkers(), "ridge")
    model = service.fit(consultation, SimulatedWorkers(), "glm")
    later = policies(1)
    assert model.evaluate(later).verdict == "holds"
    later.to_csv(tmp_path / "later.csv", index=False)
    np.testing.assert_allclose(
        script_of(consultation, tmp_path)["predict"](tmp_path / "later.csv"), model.predict(later)
    )

    monkeypatch.setattr(SimulatedWorkers, "run", None)  # the report trains nothing
    monkeypatch.setattr(appraising, "Workers", lambda limits: SimulatedWorkers())
    found = service.appraise(consultation)
    (card,) = found.scorecards
    assert set(card.effects["zone"]) == {*(f"z{number}" for number in range(12)), "any other value"}
    assert sum(card.shares["age"].values()) == pytest.approx(1) == sum(row["share"] for row in found.diagnostics.lift)
    factors = [card.effects["zone"]["z5"], *(list(card.effects[name].values())[-1] for name in ("malus", "age"))]
    oldest = {"zone": ["z5"], "malus": [9], "age": [79], "expo": [1]}
    assert model.predict(oldest)[0] == pytest.approx(card.start * np.prod(factors))
    write_report(consultation.record.name, tmp_path / "tariff.html", client="<b>Acme", kb=base.path)
    assert all(part in (tmp_path / "tariff.html").read_text() for part in ("&lt;b&gt;Acme", "Relativity", "Lift"))


def test_a_blend_keeps_the_shape(base, tmp_path):
    consultation = opened(base, tmp_path, policies(0), exposure="expo", decreasing="malus")
    consultation = consultation.with_preferences(BUILT_IN["accuracy"])
    workers = SimulatedWorkers(seconds_of=lambda *_: 0.1)
    service.race(consultation, workers, workers.budget(30), ["glm", "small_boosting", "shallow_tree"])
    model = service.fit(consultation, workers, "blend")
    rows = policies(1, 50)
    assert len(model.card.members) > 1
    assert (np.diff([model.predict(rows.assign(malus=malus)) for malus in range(10)], axis=0) <= 1e-12).all()


def test_the_neighbours_follow_the_metric(base, tmp_path):
    consultation = opened(base, tmp_path, policies(0), "rmse", task="regression")
    counts = consultation.with_preferences(consultation.advice.preferences.amended(metric="tweedie")).advice
    assert "glm" not in [entry.algorithm for entry in consultation.advice.entries]
    assert all(any("tweedie" in run.measurement.values for run in base.runs(name)) for name in counts.basis)
    assert counts.entry("glm").forecast.quality < counts.baselines["tweedie"]
    assert kb.advise(tmp_path / "rows.csv", task="regression", metric="poisson", kb=base.path).neighbours


@pytest.mark.parametrize(
    ("change", "goal", "cause"),
    [
        ({}, {"exposure": "zone"}, "'zone' holds none"),
        ({"expo": -1}, {"exposure": "expo"}, "'expo' is negative in 1 row"),
        ({"wgt": np.nan}, {"weight": "wgt"}, "'wgt' is empty in 1 row"),
        ({"expo": 0, "claims": 2}, {"exposure": "expo"}, "is 0 in 1 row whose target is not"),
        ({"claims": -1}, {"metric": "poisson"}, "has negative values"),
        ({}, {"increasing": "zone"}, "only with numbers"),
        ({}, {"increasing": "age", "decreasing": "AGE"}, "both increasing and decreasing"),
        ({}, {"weight": "claims"}, "both the target and the weight"),
        ({}, {"gain": 5}, "At no cost"),
        ({}, {"gain": 5, "cost": 5}, "never pays"),
        ({}, {"gain": float("nan"), "cost": 5}, "an amount of 0 or more"),
        ({}, {"gain": 9, "cost": 5}, "two classes"),
        ({}, {"metric": "profit", "task": "classification"}, "what acting on a row gains"),
    ],
)
def test_a_goal_that_the_rows_do_not_allow_is_refused(base, tmp_path, change, goal, cause):
    frame = policies(0, 200)
    frame.loc[0, list(change)] = list(change.values())
    with pytest.raises(MetalError, match=cause):
        opened(base, tmp_path, frame, **{"task": "regression"} | goal)
