"""Each statement of the reasons, against another way to work it out."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import kb
from kb import service
from kb.advice.precedents import KINDS
from kb.advice.traits import list_traits
from kb.recipes.catalogue import CATALOGUE, NAMEABLE
from kb.service import Consultation, from_counts
from kb.types.metrics import RMSE
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest, Goal
from metal_tui.output.advice import advice_notes
from tests.benchmarks.precedents import judge_claims
from tests.consulting import advice_on, reranked, stored_advice
from tests.kb.advice.test_evidence import after, measured

few_datasets = pytest.mark.few_datasets


def traits_of(characteristics):
    return [trait.phrase for trait in list_traits(characteristics)]


@pytest.mark.parametrize(
    ("outcome", "traits"),
    [
        (lambda rows: rows.a - rows.b + rows.noise / 3, ["mostly straight-line effects"]),
        (lambda rows: np.sign(rows.a * rows.b) + rows.noise / 3, ["curved or combined effects"]),
        (lambda rows: np.where(rows.noise > 1.6, "ill", "well"), ["no clear pattern", "a rare class"]),
    ],
)
def test_a_made_up_table_has_the_traits_that_it_was_made_with(outcome, traits):
    rows = pd.DataFrame(np.random.RandomState(0).normal(size=(300, 3)), columns=["a", "b", "noise"])
    frame = rows[["a", "b"]].assign(y=outcome(rows))
    assert traits_of(service.describe(DataRequest("frame"), frame).record.characteristics) == ["few rows", *traits]


@few_datasets
def test_a_panel_is_described_by_its_own_traits(base):
    months = np.arange(48)
    sales = 100 + 30 * np.sin(months * np.pi / 6) + np.random.RandomState(0).normal(0, 2, 48)
    frame = pd.DataFrame({"month": pd.date_range("2020-01", periods=48, freq="MS"), "sales": sales})
    dataset = service.open_dataset(base, DataRequest("frame", "sales", goal=Goal(time="month")), frame)
    lead = Consultation.open(base, dataset).explain()[0]
    assert lead.startswith("This table has a single series, a strong seasonal pattern and a short history. Of the ")


@few_datasets
def test_the_counts_are_those_of_the_neighbours_own_rankings_within_the_limits(base, customers):
    advice = kb.advise(customers, "churn", name="client", k=5, limit="understandability>=1", kb=base.path)
    allowed = [entry.algorithm for entry in advice.ranking]
    rankings = {each.dataset: stored_advice(base, each.dataset, BUILT_IN["balanced"]) for each in advice.neighbours}
    orders = {name: [e.algorithm for e in own.ranking if e.algorithm in allowed] for name, own in rankings.items()}
    wins = Counter(KINDS[order[0]] for order in orders.values())

    table, standing, *_ = kb.explain("client", kb=base.path)
    stated = re.findall(r"(?:, | and )([a-z -]+?) won (\d+)", table.partition("most like it")[2])
    assert "Of the 5 measured tables" in table and int(stated[0][1]) == max(wins.values())
    assert all(wins[kind] == int(count) for kind, count in stated)
    assert f"best 3 on {sum(allowed[0] in order[:3] for order in orders.values())} of 5 " in standing

    for name, likeness in Consultation.resume(base, "client").compare_neighbours(advice).items():
        assert likeness.winner == orders[name][0]
        assert ("few rows" in likeness.shared) == (base.record(name).characteristics["n_examples"] < 1000)


def test_stated_counts_come_true_on_held_out_families(base):
    claims = list(judge_claims(base.engine(RMSE), BUILT_IN["balanced"].amended(metric="rmse")))
    stated_wins, wins, _, stated_leads, leads = np.mean(claims, axis=0)
    assert len(claims) > 80 and (wins, leads) == pytest.approx((stated_wins, stated_leads), abs=0.1)


def test_every_algorithm_is_of_a_kind():
    assert set(KINDS) == {name for algorithms in NAMEABLE.values() for name in algorithms}


@few_datasets
def test_after_trials_the_reasons_rest_on_them_and_the_details_give_the_same_score(base):
    advice_on(base, from_counts(20_000, 10, 2, 2, name="client"))
    taken = measured("catboost", 0.95, cost=20, luck=0), measured("lda", 0.94, cost=0.1, luck=0)
    others = [measured(name, 0.7, luck=0) for name in CATALOGUE["classification"] if name not in ("catboost", "lda")]
    advice = after(base, "client", *taken, *others, profile="fast-training")
    consultation = Consultation.resume(base, "client", advice.preferences)
    table, standing, figures, *_ = consultation.explain()
    assert "tested 21 algorithms" in table and "was 0.950 for boosted trees, 0.940 for linear models and 0.700" in table
    assert "ranks 1 of 21 for your aim: quick to train" in standing and "accuracy 0.940, 100 ms to train" in figures
    assert (
        "Linear discriminant (lda), it would give better accuracy (0.950 against 0.940), "
        "but slower training (20 s against 100 ms), slower predictions (200 ms against 1 ms)"
    ) in " ".join(consultation.explain("catboost"))
    details = " ".join(consultation.explain_score("catboost"))
    assert f"a score of {advice.entry('catboost').score:.3f}" in details and "mix of the others: " in details


def test_a_higher_price_favours_a_cheaper_algorithm_and_a_lower_a_dearer_one(toy):
    advice = advice_on(toy, from_counts(20_000, 6, 0, 2), BUILT_IN["accuracy"].amended(trade=["train_time=1:2"]))
    first = advice.entry()
    sentences = Consultation.resume(toy, advice.dataset).find_tipping_points()
    changes = re.findall(
        r"worth (as much as|only) ([\d.]+), (\w+) would pass", next(s for s in sentences if "training" in s)
    )
    assert changes
    for how, price, name in changes:
        other = reranked(toy, advice, advice.preferences.amended(trade=[f"train_time={price}"]))
        assert other.entry(name).rank < other.entry(first.algorithm).rank
        assert (advice.entry(name).forecast.train_time > first.forecast.train_time) == (how == "only")


def test_all_that_are_set_aside_share_one_line(toy):
    profile = BUILT_IN["balanced"].amended(limits=["model_size<=10kB"])
    (note,) = (note for note in advice_notes(advice_on(toy, from_counts(5000, 6, 0, 2), profile)) if "aside" in note)
    assert note == "Set aside 3: heavy, middle and poor (model size over 10 kB)."
