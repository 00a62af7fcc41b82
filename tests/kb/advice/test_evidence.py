"""Made-up trials, stored as real ones are, and what must follow from them whatever they say."""

import json
from dataclasses import replace

import numpy as np
import pytest

from kb import service
from kb.service import from_counts
from kb.store import runs
from kb.types.advice import Focusing
from kb.types.criteria import COSTS
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest
from kb.types.runs import AlgorithmRecord, Measurement, Run
from metal_tui.output.chart import frontier_points
from metal_tui.report.content import report_of
from solver.belief import Prior, chances_of_best, conditioned
from tests.consulting import advice_on, stored_advice
from tests.one_story import check_order_against_figures

pytestmark = pytest.mark.few_datasets


ALGORITHMS = ["catboost", "lightgbm", "random_forest", "lda", "knn", "shallow_tree", "mlp"]


def measured(name, quality, folds=5, cost=1.0, luck=0.002, rows=20_000, seed=0):
    by_fold = quality + np.random.RandomState(seed).normal(0, luck, folds)
    values = {"accuracy": by_fold.mean(), "train_accuracy": 0.9}
    values |= {"train_time": cost, "test_time": cost / 100, "model_size": cost * 1e5}
    return Measurement(name, "ok", values, rows=rows, folds=folds, by_fold={"accuracy": by_fold.tolist()})


def on_folds(name, *folds):
    return Measurement(name, "ok", {"accuracy": np.mean(folds)}, {}, 20_000, len(folds), "", {"accuracy": folds})


def after(base, name, *taken, profile="balanced"):
    record = base.record(name)
    with base.store.write() as db:
        runs.add(db, record.id, [Run(each, trial=True, problem=record.problem) for each in taken])
    return stored_advice(base, name, BUILT_IN[profile])


@pytest.fixture
def client(base):
    return advice_on(base, from_counts(20_000, 10, 2, 2, name="client"))


@pytest.mark.parametrize("seed", range(9))
def test_after_any_trial_all_faces_agree_and_follow_the_evidence(base, client, seed):
    random, profile = np.random.RandomState(seed), list(BUILT_IN)[seed]
    doomed, *names = random.permutation(ALGORITHMS)
    taken = [measured(name, random.uniform(0.7, 0.8), cost=10.0 ** random.randint(-1, 2), seed=seed) for name in names]
    advice = after(base, "client", *taken, Measurement(doomed, "memory_limit", rows=20_000), profile=profile)
    order, first = [entry.algorithm for entry in advice.ranking], advice.ranking[0]

    assert order[-1] == doomed and advice.entry(doomed).chance_best == 0
    assert sum(entry.chance_best for entry in advice.ranking) == pytest.approx(1)
    check_order_against_figures(advice)
    best = max(entry.forecast.quality for entry in advice.ranking[:-1])
    plotted = {point.algorithm: point.quality for point in frontier_points(advice, "train_time")}
    for one in taken:
        own, quality = advice.entry(one.algorithm).forecast, one.values["accuracy"]
        assert own.measured and own.quality == plotted[one.algorithm] == quality
        assert own.gap == pytest.approx(100 * (best - quality))
        assert own.ranges["quality"][0] <= quality <= own.ranges["quality"][1]
        for other in taken:
            is_as_good = own_level(advice, one) >= own_level(advice, other)
            is_no_dearer = all(one.values[cost] <= other.values[cost] for cost in COSTS)
            if quality > other.values["accuracy"] + 0.01 and is_no_dearer and is_as_good:
                assert advice.entry(one.algorithm).rank <= advice.entry(other.algorithm).rank

    consultation = service.Consultation.resume(base, "client", BUILT_IN[profile])
    _, standing, _, runner_up, *_ = consultation.explain(with_ids=False)
    lead = advice.ranking[1].forecast.gap - first.forecast.gap
    assert standing.startswith(advice.title(first.algorithm)) and " ranks 1 " in standing
    if abs(lead) > 0.1:
        assert ("worse accuracy" in runner_up, "better accuracy" in runner_up) == (lead > 0, lead < 0)
    assert advice.decision == first.algorithm and report_of(service.appraise(consultation)).pick.endswith(
        f"({first.algorithm})"
    )


def own_level(advice, taken):
    return advice.entry(taken.algorithm).understandability


def test_a_difference_within_the_noise_is_a_tie_and_a_clear_one_is_not(base, client):
    trio = (
        on_folds("catboost", 0.91, 0.89, 0.9),
        on_folds("lightgbm", 0.89, 0.91, 0.895),
        on_folds("random_forest", 0.8, 0.8, 0.8),
    )
    advice = after(base, "client", *trio)
    assert advice.entry("catboost").rank == advice.entry("lightgbm").rank < advice.entry("random_forest").rank


def test_one_that_had_only_the_easy_fold_is_compared_on_that_fold(base, client):
    advice = after(base, "client", on_folds("catboost", 0.9, 0.8, 0.7), on_folds("lightgbm", 0.88))
    once, thrice = advice.entry("lightgbm").forecast, advice.entry("catboost").forecast
    assert once.quality == pytest.approx(0.78) and thrice.quality == np.mean([0.9, 0.8, 0.7])
    assert once.gap - thrice.gap == pytest.approx(2)


@pytest.mark.parametrize("profile", ["balanced", "understandable", "paper"])
def test_the_order_agrees_with_the_figures_whatever_the_folds_and_the_blend(base, client, profile):
    random = np.random.RandomState(0)
    with base.store.write() as db:
        runs.add_algorithms(db, [AlgorithmRecord("blend", "Blend", 0)])
    for _ in range(4):
        ease = random.normal(0, 0.03, 5)
        taken = []
        for name in [*ALGORITHMS, "blend"]:
            folds = (0.8 + ease + random.normal(0, 0.01, 5))[: random.randint(1, 6)]
            costs = measured(name, 0.8, cost=30 if name == "blend" else 10 ** random.uniform(-1, 1)).values
            taken.append(replace(on_folds(name, *folds), values=costs | {"accuracy": folds.mean()}))
        check_order_against_figures(after(base, "client", *taken, profile=profile))


def test_untried_ones_move_with_the_tried_ones_that_they_resemble(base, client):
    def lead(advice):
        return advice.entry("xgboost").forecast.gap - advice.entry("logistic_regression").forecast.gap

    assert lead(client) < 0 < lead(after(base, "client", measured("lda", 0.9), measured("lightgbm", 0.8)))


@pytest.mark.parametrize("threshold", [0, 0.99])
def test_a_partial_trial_teaches_later_advice_on_similar_data_however_doubtful_its_advice(base, customers, threshold):
    def lead():
        similar = service.describe(DataRequest("frame"), customers[3:])
        advice = advice_on(base, similar, focusing=Focusing(threshold=threshold), save=False)
        return advice.entry("knn").score - advice.entry("lda").score

    advice_on(base, service.describe(DataRequest("frame"), customers))
    before = lead()
    after(base, "frame", measured("knn", 0.95, rows=150), measured("lda", 0.7, rows=150))
    assert lead() > before + 0.01


def test_a_choice_is_kept_followed_and_withdrawn(metal, base, customers_csv):
    metal("advise", customers_csv)
    assert "You chose knn" in metal("choose", "customers", "KNN").stderr
    assert json.loads(metal("show", "customers", "--format", "json").stdout)["chosen"] == "knn"
    assert "Trains 'knn'" in metal("script", "customers").stdout and "(knn)" in metal("report", "customers").stdout
    assert "Did you mean" in metal("choose", "customers", "knnn", status=1).stderr
    metal("advise", customers_csv, "--profile", "accuracy")
    card = json.loads(metal("fit", "customers", "-o", base.path.with_name("m.metal"), "--format", "json").stdout)
    assert card["algorithm"] == "knn"
    metal("choose", "customers", "--clear")
    assert stored_advice(base, "customers").chosen is None


def test_the_chances_of_a_belief_come_true_as_often_as_stated():
    random, stated, won = np.random.RandomState(0), [], []
    prior = Prior(np.array([0.0, -0.5, -1.0]), np.eye(3), level=1.0)
    for _ in range(400):
        truth = prior.means + random.normal(size=3) + random.normal()
        belief = conditioned(prior, np.arange(2), truth[:2] + random.normal(0, 0.5, 2), 0.25 * np.eye(2))
        stated.append((chances := chances_of_best(belief.draws)).max())
        won.append(chances.argmax() == truth.argmax())
    assert np.mean(stated) == pytest.approx(np.mean(won), abs=0.06)


def test_under_understandable_a_tree_far_behind_loses_to_a_readable_booster(base, client):
    qualities = {"ebm": 0.8, "shallow_tree": 0.755, "lightgbm": 0.81}
    taken = [measured(name, quality, cost=0.1 if "tree" in name else 10) for name, quality in qualities.items()]
    advice = after(base, "client", *taken, profile="understandable")
    assert advice.entry("ebm").score > max(advice.entry(name).score for name in ("shallow_tree", "lightgbm"))
