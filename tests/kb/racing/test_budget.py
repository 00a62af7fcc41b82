"""The race keeps its budget, on a made-up clock that each fit moves."""

import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.recipes.catalogue import CATALOGUE
from kb.service import Consultation
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest, Goal
from kb.types.settings import SETTINGS
from metal_tui.output.models import card_sheet
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.filterwarnings("ignore")

SECONDS_FOR_ALL_ROWS = {"ridge": 0.3, "lasso": 0.6, "shallow_tree": 0.5, "spline_gam": 1.5, "small_boosting": 2.5}
ROWS = 300
MEMORY = {}


@pytest.fixture
def consultation(base, monkeypatch):
    for name in set(CATALOGUE["regression"]) - set(SECONDS_FOR_ALL_ROWS):
        monkeypatch.delitem(CATALOGUE["regression"], name)
    random = np.random.RandomState(0)
    rows = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=list("abc"))
    rows["y"] = rows.a + abs(rows.b) + random.normal(size=ROWS)
    return Consultation.open(base, service.describe(DataRequest("frame"), rows), BUILT_IN["accuracy"])


def workers_with(**slower):
    seconds = SECONDS_FOR_ALL_ROWS | slower
    return SimulatedWorkers(MEMORY, seconds_of=lambda name, rows, _: seconds[name] * rows / ROWS)


@pytest.mark.parametrize("seconds", [8, 12])
def test_a_race_uses_its_budget_and_ends_within_it(consultation, seconds):
    workers = workers_with()
    race = service.race(consultation, workers, workers.budget(seconds))
    assert race.ending == "budget" and seconds / 2 < workers.now <= seconds


@pytest.mark.parametrize("seconds", [10, 30])
def test_a_model_is_trained_on_all_rows_within_the_budget(consultation, seconds):
    workers = workers_with()
    card = service.fit(consultation, workers, budget=workers.budget(seconds)).card
    assert workers.now <= seconds and card.rows == ROWS and card.beats_baseline


def test_a_race_that_runs_out_says_what_is_left_and_promises_no_gain(consultation):
    workers = workers_with()
    notes = " ".join(service.fit(consultation, workers, budget=workers.budget(10)).notes)
    assert "What is left to try would take about" in notes and "gain" not in notes


def test_a_starved_race_begins_with_a_first_pick_and_says_first_that_time_was_short(consultation):
    first_picks = [each.algorithm for each in consultation.advice.ranking if each.algorithm in SECONDS_FOR_ALL_ROWS][:2]
    workers = workers_with(**{name: 100 * seconds for name, seconds in SECONDS_FOR_ALL_ROWS.items()})
    model = service.fit(consultation, workers, budget=workers.budget(30))
    assert model.card.algorithm in first_picks and model.card.is_hasty
    assert "the time was too short" in next(note for note in model.notes if note.level == "warning")
    assert "too little time" in str(card_sheet(model.card).rows[0]).lower()


def test_a_race_with_time_enough_is_not_called_hasty(consultation):
    workers = workers_with()
    assert not service.fit(consultation, workers, budget=workers.budget(30)).card.is_hasty


def test_a_candidate_that_hangs_is_given_up_and_the_others_go_on(consultation):
    workers = workers_with(spline_gam=1e6)
    race = service.race(consultation, workers, workers.budget(20))
    assert "spline_gam" in [name for name, _ in workers.jobs]
    assert workers.now <= 20 and race.winner not in (None, "spline_gam")


def test_a_model_never_learns_from_fewer_rows_than_its_score_was_taken_with(base):
    days = np.arange(4_000)
    rows = pd.DataFrame({"day": days, "y": days / 100 + np.random.RandomState(0).normal(size=len(days))})
    dataset = service.describe(DataRequest("frame", goal=Goal(time="day")), rows, whole=True)
    consultation = Consultation.open(base, dataset, BUILT_IN["accuracy"])
    workers = SimulatedWorkers(seconds_of=lambda name, rows, _: rows / 1_000)
    card = service.fit(consultation, workers, "ridge", workers.budget(3)).card
    (_, tested_with), (_, trained_with) = workers.jobs
    assert card.rows == trained_with >= tested_with > 2_000


@pytest.mark.parametrize("rows_a_day", [1, 2], ids=["panel", "events"])
def test_a_forecasts_blend_has_no_more_members_than_can_be_trained_in_time(base, rows_a_day):
    days = np.arange(600) // rows_a_day
    rows = pd.DataFrame({"day": days, "y": np.sin(days / 9) + np.random.RandomState(0).normal(size=len(days))})
    dataset = service.describe(DataRequest("frame", goal=Goal(time="day")), rows, whole=True)
    consultation = Consultation.open(base, dataset, BUILT_IN["accuracy"])
    workers = SimulatedWorkers(seconds_of=lambda name, rows, _: rows / 100)
    card = service.fit(consultation, workers, budget=workers.budget(70)).card
    assert workers.now <= 70 + SETTINGS.grace_seconds
    assert len(card.members) > 1 and card.holds_series == (rows_a_day == 1)
