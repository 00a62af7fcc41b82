import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.racing.blend_weights import BlendObjective
from kb.recipes.catalogue import WITH_VARIANTS
from kb.service import Consultation, advising
from kb.service.advising import forecast_before_trials
from kb.types.losses import ABSOLUTE
from kb.types.metrics import LOG_LOSS, RMSE
from kb.types.profiles import BUILT_IN
from kb.types.races import Budget
from kb.types.request import DataRequest
from kb.types.settings import SETTINGS
from metal_tui.output.advice import advice_notes
from metal_tui.output.trials import verdict
from solver.errors import MetalError
from tests.learning import measurement_of
from tests.one_story import check_race
from tests.processes import ROOT

pytestmark = pytest.mark.few_datasets


AMPLE = 3_600  # so that no result depends on the machine's speed
PAIR = ["ridge", "extra_trees"]


@pytest.fixture
def halves():
    """One part of the target is linear and one is not, so that a blend of PAIR beats both."""
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.normal(size=(400, 12))).add_prefix("x")
    return frame.assign(y=frame.sum(axis=1) + 2.5 * np.sign(frame.x0 * frame.x1) + 2 * abs(frame.x2))


def raced(base, frame, algorithms=(), budget=AMPLE, profile=BUILT_IN["accuracy"], on_progress=lambda *_: None):
    dataset = service.describe(DataRequest("frame"), frame)
    with service.Workers(on_progress=lambda progress: on_progress(workers, progress)) as workers:
        return service.race(Consultation.advise(base, dataset, profile), workers, Budget(budget), algorithms)


@pytest.mark.parametrize(
    ("typed", "seconds"), [("90", 90), (2.5, 2.5), ("45s", 45), ("2M", 120), ("2 minutes", 120), ("1h30m", 5400)]
)
def test_a_budget_is_read_as_people_type_it(typed, seconds):
    assert Budget.typed(typed).seconds == seconds


@pytest.mark.parametrize("typed", ["", "0", "-3", "soon", "1,5m", "1 2", "nan", "9999h"])
def test_anything_else_is_no_budget(typed):
    with pytest.raises(MetalError, match="no budget"):
        Budget.typed(typed)


def test_a_blend_is_one_more_unit_with_its_members_costs_and_can_be_delivered(metal, base, halves, tmp_path):
    halves.to_csv(file := tmp_path / "halves.csv", index=False)
    words = [
        "--budget",
        AMPLE,
        "--profile",
        "accuracy",
        "--metric",
        "r2",
        "--algorithms",
        ",".join(PAIR),
        "--format",
        "json",
    ]
    race = json.loads(metal("try", file, *words).stdout)
    rows = {row["algorithm"]: row["forecast"] for row in race["ranking"]}
    assert (race["winner"], race["ending"], set(race["members"])) == ("blend", "nothing_left", set(PAIR))
    assert rows["blend"]["quality"] > max(rows[name]["quality"] for name in PAIR)
    assert rows["blend"]["model_size"] == pytest.approx(sum(rows[name]["model_size"] for name in PAIR))
    frontier = {row["role"]: row["algorithm"] for row in race["frontier"]}
    assert frontier == {"most_accurate": "blend", "fastest": "ridge", "most_readable": "ridge"}
    assert race["baseline"] < race["expected"] <= rows["blend"]["quality"]
    assert base.record("halves").proposed_rating == race["proposed"]

    metal("choose", "halves", "blend")
    metal("fit", "halves", "-o", tmp_path / "blend.metal")
    model = kb.load_model(tmp_path / "blend.metal")
    assert model.card.members == race["members"] and model.card.scores["accuracy"] == rows["blend"]["quality"]
    parts = [
        weight * kb.fit("halves", algorithm=name, kb=base.path, save=False).predict(halves)
        for name, weight in race["members"].items()
    ]
    np.testing.assert_allclose(model.predict(halves), sum(parts), atol=0.02)
    metal("script", "halves", "-o", tmp_path / "train.py")
    script = subprocess.run([sys.executable, tmp_path / "train.py"], cwd=ROOT, capture_output=True, text=True)
    assert script.returncode == 0 and "Held-out R2" in script.stderr and "(blend)" in metal("report", "halves").stdout


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [name for name, each in WITH_VARIANTS["regression"].items() if each.parent and not each.in_time]
)
def test_every_other_setting_trains_for_absolute_errors_too(halves, name):
    line = halves[:150].assign(y=5 * halves.x0[:150] + halves.x1[:150])
    score = measurement_of(line.iloc[:, [0, 1, 2, -1]], name, folds=1, metric="mae").scores["mae"]
    assert score.value < score.baseline - score.lead_margin


def test_even_no_time_gives_an_answer_and_a_model(base, customers):
    customers["churn"] = np.where(customers.age > customers.age.median(), "yes", "no")
    model = kb.fit(customers, budget=0.01, kb=base.path, save=False)
    assert (model.predict(customers) == customers.churn).mean() > 0.9 and "ran out of time" in " ".join(model.notes)
    assert model.card.is_hasty
    assert model.card.rows + model.card.rows_unused == 150 and not base.history("frame")


def test_ctrl_c_keeps_everything_and_a_second_call_goes_on(base, halves):
    def interrupt(workers, progress):
        if progress.finished and progress.algorithm != "blend" and len(base.history("frame")) == 2:
            raise KeyboardInterrupt

    first = raced(base, halves, PAIR, on_progress=interrupt)
    assert first.ending == "stopped" and first.winner and "Repeat it" in first.why_it_ended
    assert raced(base, halves, PAIR).ending == "nothing_left"
    for name in PAIR:
        folds = [run.measurement.folds for run in base.history("frame") if run.algorithm == name]
        assert folds == sorted(set(folds))
    before = base.history("frame")
    assert raced(base, halves, PAIR).ending == "nothing_left" and base.history("frame") == before


def test_nothing_is_spent_on_what_the_limits_rule_out(base, customers):
    readable = BUILT_IN["accuracy"].amended(limits=["understandability>=2"])
    race, known = raced(base, customers, profile=readable), base.algorithms()
    assert {known[run.algorithm].understandability for run in base.history("frame")} == {2}
    assert race.winner == race.advice.ranking[0].algorithm and not race.members


def test_what_breaks_a_limit_is_no_winner_and_the_verdict_names_the_rankings_leader(base, customers):
    race = raced(base, customers, ["lda"], profile=BUILT_IN["accuracy"].amended(limits=["understandability>=2"]))
    check_race(race)
    first = race.advice.ranking[0].algorithm
    assert race.winner is None and race.advice.decision == first
    assert verdict(race, race.advice)[0].startswith(f"The race has no winner. {first} ranks first, by an estimate")

    race = raced(base, customers, ["shallow_tree"])
    check_race(race)
    assert verdict(race, race.advice)[0].endswith("The best of those raced is shallow_tree.")
    assert "take shallow_tree, the best of those raced" in advice_notes(race.advice)[0]


def test_one_that_fails_is_not_first_and_not_run_again(base, customers):
    for _ in range(2):
        race = raced(base, customers, ["lda", "bad=tests.estimators:Raises"])
    assert race.winner == "lda" and race.advice.ranking[-1].algorithm == "bad"
    assert [run.algorithm for run in base.history("frame")].count("bad") == 1


@pytest.mark.fresh_workers(forked=True)
def test_a_runner_is_given_up_for_a_long_fit_but_not_for_its_workers_slow_start(base, customers, tmp_path, monkeypatch):
    source = "import time\nfrom sklearn.dummy import DummyClassifier as Model\ntime.sleep(2.5)"
    (tmp_path / "slow_to_load.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    impatient = replace(SETTINGS, overrun=0, long_share=2 / 3600)
    monkeypatch.setattr(
        advising, "forecast_before_trials", lambda *given: replace(forecast_before_trials(*given), settings=impatient)
    )
    kb.race(customers, budget="1h", algorithms=["late=slow_to_load:Model", "tests.estimators:Sleeps"], kb=base.path)
    assert {run.algorithm for run in base.history("frame")} == {"late"}


def test_on_noise_the_winner_is_not_expected_to_beat_the_baseline(base):
    random = np.random.RandomState(0)
    noise = pd.DataFrame(random.normal(size=(200, 8))).add_prefix("x").assign(y=random.normal(size=200))
    race = raced(base, noise, ["ridge", "lasso", "knn", "shallow_tree"])
    assert race.expected < 0.01 and "do not show that a model is worth having" in " ".join(race.notes)


@pytest.mark.parametrize("loss", [LOG_LOSS.loss, RMSE.loss, ABSOLUTE], ids=lambda loss: loss.name)
def test_the_blends_gradient_is_that_of_its_loss_though_folds_are_lacking(loss):
    answers = np.random.RandomState(0).uniform(0.1, 0.9, (60, 3))
    answers[30:, 1] = np.nan
    objective = BlendObjective(answers, np.full(60, 0.5), loss, pull=0.1)
    logits = np.array([0.1, -0.2, 0.4])
    by_hand = [(objective.value(logits + step) - objective.value(logits - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(objective.value_and_gradient(logits)[1], by_hand, atol=1e-6)
