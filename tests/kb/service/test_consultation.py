"""A consultation's advice follows what is stored, and nothing is stored unasked."""

from contextlib import suppress

import pytest
from sklearn.datasets import load_iris

from kb import service
from kb.recipes.catalogue import CATALOGUE
from kb.service.racing import Contest
from kb.store import consultations
from kb.trials.folds import trial_problem
from kb.types.request import DataRequest
from tests.simulation import SimulatedWorkers

pytestmark = pytest.mark.few_datasets


def open_iris(base):
    rows = load_iris(as_frame=True).frame[::2]
    return service.Consultation.open(base, service.describe(DataRequest("frame"), rows))


def test_making_a_contest_stores_nothing(base):
    consultation = open_iris(base)
    before = base.datasets()
    problem = trial_problem(consultation.dataset.rows, consultation.record.goal)
    Contest(consultation, problem, SimulatedWorkers(), [CATALOGUE["classification"]["lda"]])
    assert base.datasets() == before and not consultation.advice.saved


def test_the_advice_follows_the_runs_of_a_trial_that_is_interrupted(base):
    def interrupt_after_the_first(progress):
        if progress.finished:
            raise KeyboardInterrupt

    consultation = open_iris(base)
    workers = SimulatedWorkers()
    workers.on_progress = interrupt_after_the_first
    with suppress(KeyboardInterrupt):
        service.try_algorithms(consultation, workers, ["lda", "naive_bayes"])
    with base.store.read() as db:
        stored = consultations.load(db, consultation.record)
    for advice in (consultation.advice, stored):
        assert [entry.algorithm for entry in advice.entries if entry.forecast.measured] == ["lda"]
