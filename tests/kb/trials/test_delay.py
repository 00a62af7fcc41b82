import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import kb
from kb import service
from kb.steps.features import TargetMeans
from kb.steps.splitting import Relation, inner_folds
from kb.trials.baselines import predict_baseline
from kb.trials.delays import LabelHistories
from kb.trials.folds import problem_digest, trial_problem
from kb.trials.rows import rows_of
from kb.types.metrics import ROC_AUC
from kb.types.request import Goal
from tests.later import delivered
from tests.learning import table_of
from tests.panels import shop_sales

pytestmark = pytest.mark.few_datasets

STEP = 30
GOAL = Goal(time="day", horizon="60d", delay="90d")


def snapshots(n_times=14, start="2022-01-01", is_unfinished=False):
    """Customers every 30 days, and whether they buy in the next 90. Unfinished, the table knows no later purchase."""
    random = np.random.RandomState(0)
    keenness = random.normal(size=120)
    buys = random.uniform(size=(n_times + 3, 120)) < 0.2 / (1 + np.exp(-1.5 * keenness)) + 0.05
    if is_unfinished:
        buys[n_times - 1 :] = False
    days = pd.date_range(start, periods=n_times, freq=f"{STEP}D")
    frame = pd.MultiIndex.from_product([days, range(1_000, 1_120)], names=["day", "customer_id"]).to_frame(index=False)
    frame["visits"] = (np.tile(keenness, n_times) + random.normal(size=len(frame))).round(3)
    frame["buys"] = np.where(np.concatenate([buys[at : at + 3].any(axis=0) for at in range(n_times)]), "yes", "no")
    return frame


def test_folds_and_the_baseline_use_only_outcomes_that_were_known():
    frame = snapshots()
    table = table_of(frame, "buys", goal=GOAL)
    problem = trial_problem(table, GOAL)
    times = problem.rows.relation.times
    assert len(problem.rows) == len(frame) and len(problem.folds) > 1
    assert {times[test].min() - times[train].max() for train, test in problem.folds} == {90}
    labels = (frame.buys == "yes").to_numpy().reshape(14, -1)
    by_known_label = roc_auc_score(labels[-2:].ravel(), np.tile(labels[-5], 2))
    assert predict_baseline(problem.part(1), ROC_AUC).score(ROC_AUC) == pytest.approx(by_known_label)
    digests = {problem_digest(table, Goal(time="day", horizon="60d", delay=each)) for each in (None, "60d", "90d")}
    assert len(digests) == 3 and problem.digest in digests


def test_inner_hold_outs_and_target_means_keep_the_delay():
    times = np.repeat(np.arange(20.0), 30)
    y = np.random.RandomState(0).randint(2, size=len(times))
    ((train, held_out),) = inner_folds(y[:, None], y, True, 5, Relation(times=times, delay=3))
    assert (times[train].max(), times[held_out].min()) == (13, 16)
    people = np.tile(np.arange(30), 20)
    for train, held_out in inner_folds(y[:, None], y, True, 5, Relation(times=times, people=people, delay=15)):
        assert not set(people[train]) & set(people[held_out])

    levels = pd.DataFrame({"shop": pd.Categorical(people)})
    changed = np.where((times == 14) | (times == 15), 1 - y, y)
    means = [TargetMeans(True).fit_transform(levels, each, Relation(times=times, delay=3)) for each in (y, changed)]
    assert (means[0] == means[1])[times >= 16].all() and (means[0] != means[1])[times < 4].any()


def test_outcomes_that_are_still_open_are_neither_learned_nor_reviewed():
    unfinished = snapshots(18, is_unfinished=True)
    model = delivered(snapshots(12, is_unfinished=True), "buys", "logistic_regression", "roc_auc", GOAL)
    assert (model.card.rows, model.card.delay, model.card.split.delay) == (9 * 120, "90d", 90)
    assert model.evaluate(unfinished).rows == 4 * 120  # without two dates that overlap training, and three open ones
    assert model.evaluate(snapshots(18)[-120:]).verdict == "holds"

    to_date = snapshots(start=pd.Timestamp.today().normalize() - pd.Timedelta(days=13 * STEP + 10))
    assert rows_of(table_of(to_date, "buys", goal=GOAL), GOAL).n_open == 3 * 120


def test_a_delay_is_proposed_kept_and_followed_by_the_script(metal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    snapshots(is_unfinished=True).to_csv("customers.csv", index=False)
    said = metal("fit", "customers.csv", "logistic_regression", "--metric", "roc_auc", "-o", "m.metal").stderr
    model = kb.load_model("m.metal")
    assert "known only 90 days after" in said and "still open" in said and "budget" not in said
    assert (model.card.delay, model.card.rows, model.card.rows_unused) == ("90 days", 11 * 120, 0)
    metal("script", "customers", "logistic_regression", "-o", "train.py")
    script = runpy.run_path("train.py")
    assert script["score"] == pytest.approx(model.card.scores["roc_auc"], abs=1e-4)
    assert (script["predict"]("customers.csv") == model.predict("customers.csv")).all()
    metal("advise", "customers.csv", "--delay", "0")
    assert "delay" not in metal("advise", "customers.csv").stderr


def test_a_last_event_shows_its_window_and_a_state_that_lasts_shows_none():
    random = np.random.RandomState(0)
    customers, weeks = np.divmod(np.arange(4_000), 20)
    weeks_left = random.randint(40, size=200)[customers] - weeks
    stays = weeks_left > 0
    assert LabelHistories(customers[stays], weeks[stays], 1 * (weeks_left <= 4)[stays]).find_window() == 4
    states = np.cumsum(random.uniform(size=(200, 20)) < 0.15, axis=1) % 2
    histories = LabelHistories(customers, weeks, states.ravel())
    assert histories.repeat and histories.find_window() is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"delay": "soon"}, "is no delay"),
        ({"delay": "2 years"}, "too little time"),
        ({"delay": "7d", "independent": True}, "needs a time order"),
        ({"delay": "7d", "series": "shop"}, "Forecasters take no delay"),
    ],
)
def test_a_delay_that_cannot_be_kept_is_refused(base, settings, message):
    dataset = service.open_dataset(base, *service.as_request(shop_sales(), "sales", **settings))
    with pytest.raises(kb.MetalError, match=message):
        service.Consultation.open(base, dataset)
