import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

from kb import service
from kb.advice import cache
from kb.advice.cache import cached
from kb.advice.forecasts import reference_key
from kb.service import from_counts
from kb.store import runs
from kb.types.metrics import ACCURACY
from kb.types.profiles import BUILT_IN
from kb.types.request import DataRequest
from kb.types.runs import Measurement, Run
from solver.dea.scoring import score_tables
from solver.errors import MetalError
from tests.consulting import advice_on, reranked
from tests.toy import HEADER, result_rows, toy_base


def test_balanced_gives_the_reference_scores(shared):
    table = pd.read_csv(shared / "dea-cases/algorithms_magic.csv", index_col="unit")
    expected = pd.read_csv(shared / "dea-cases/algorithms_magic.expected.csv", index_col="unit").expected
    ranker = BUILT_IN["balanced"].ranker()[0]
    found = score_tables(ranker, [table[list(ranker.criteria)].to_numpy()])[0]
    assert found == pytest.approx(expected[table.index].to_numpy(), abs=1e-6)


@pytest.mark.parametrize("classes", [2, None])
def test_every_profile_ranks_and_does_what_its_name_says(base, classes):
    advice = advice_on(base, from_counts(5000, 12, 3, classes))
    picks = {name: reranked(base, advice, profile).ranking[:5] for name, profile in BUILT_IN.items()}
    for name, cost in {
        "fast-training": "train_time",
        "fast-prediction": "test_time",
        "small-model": "model_size",
    }.items():
        costs = [[getattr(pick.forecast, cost) for pick in picks[each]] for each in (name, "balanced")]
        own, usual = gmean(costs, axis=1, weights=[5, 4, 3, 2, 1])  # the same five may come in another order
        assert own < 0.85 * usual, name
    assert picks["understandable"][0].understandability > picks["accuracy"][0].understandability


def test_amending_replaces_a_trade_off_and_another_model_drops_them():
    balanced = BUILT_IN["balanced"]
    assert balanced.amended(metric=None) is balanced
    changed = balanced.amended(trade=["Train Time=1:2"])
    assert changed.label == "balanced (adjusted)"
    assert {(t.criterion, t.low, t.floor) for t in changed.ranker()[0].trade_offs} == {
        ("train_time", 1, 1),
        ("test_time", 0.1, 0.01),
        ("model_size", 0.1, 1e6),
    }
    assert balanced.amended(rts="crs").trade == ()


def test_a_preference_brings_its_criterion_in_and_accuracy_means_the_metric():
    profile = BUILT_IN["balanced"].amended(prefer=["accuracy >= 2*understandability"], metric="roc_auc", coding="cook")
    ranker = profile.ranker()[0]
    assert ranker.outputs == ("roc_auc", "understandability") and ranker.is_cook_coded("understandability")
    assert ranker.restrictions[0].criteria == ("roc_auc", "understandability")


def test_profiles_adapt_to_the_criteria_present(tmp_path):
    base = toy_base(tmp_path, [row[:4] for row in result_rows()], HEADER[:4])
    for profile in BUILT_IN.values():
        advice = advice_on(base, from_counts(500, 6, 0, 2), profile, save=False)
        assert len(advice.ranking) == 4 and "model size" in advice.notes[0]
    with pytest.raises(MetalError, match="No roc_auc"):
        advice_on(base, from_counts(500, 6, 0, 2), BUILT_IN["balanced"].amended(metric="roc_auc"))


def test_own_profiles_are_kept_and_checked(toy):
    frugal = BUILT_IN["balanced"].amended(trade=["model_size=2:3"])
    toy.save_profile("Frugal", frugal)
    assert toy.profile("frugal").trade == frugal.trade
    with pytest.raises(MetalError, match="built-in"):
        toy.save_profile("Balanced", frugal)
    with pytest.raises(MetalError, match=r"accuracy >= 0\.7"):
        toy.save_profile("bad", BUILT_IN["paper"].amended(prefer=["accuracy >= 0.7", "test_time >= 0.7"]))
    toy.delete_profile("frugal")
    assert list(toy.profiles()) == list(BUILT_IN)


def test_the_cache_holds_plain_arrays_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("METAL_CACHE", str(tmp_path))
    cached("key", lambda: {"a": np.arange(3)})
    assert list(cached("key", lambda: {"a": np.zeros(1)})["a"]) == [0, 1, 2]
    (file,) = tmp_path.iterdir()
    np.savez(file, a=np.array([{"pickled": True}]))
    assert list(cached("key", lambda: {"a": np.ones(1)})["a"]) == [1]
    file.write_bytes(file.read_bytes()[:40])
    assert list(cached("key", lambda: {"a": np.zeros(1)})["a"]) == [0]


def test_what_is_fitted_follows_the_canonical_set(toy):
    before = advice_on(toy, from_counts(5000, 6, 0, 2), save=False)
    toy.forget(before.neighbours[0].dataset)
    after = advice_on(toy, from_counts(5000, 6, 0, 2), save=False)
    assert before.neighbours[0].dataset not in after.basis and after.ranking != before.ranking


def test_a_copy_shares_the_engine_until_anything_canonical_differs(toy):
    engine = toy.fresh_engine(ACCURACY)
    advice_on(toy, from_counts(5000, 6, 0, 2))
    assert toy.throwaway_copy().fresh_engine(ACCURACY) is engine

    rated, renamed, relabelled, measured = (toy.throwaway_copy() for _ in range(4))
    rated.rate("d100", 1)
    assert rated.fresh_engine(ACCURACY).knowledge.records == tuple(map(rated.record, engine.knowledge.index))
    renamed.rename("d100", "small")
    assert "small" in renamed.fresh_engine(ACCURACY).knowledge.index
    relabelled.set_understandability("poor", 2)
    assert 2 in relabelled.fresh_engine(ACCURACY).knowledge.understandability
    with measured.store.write() as db:
        runs.add(db, toy.record("d100").id, [Run(Measurement("poor", "ok", {"accuracy": 0.123}))])
    assert 0.123 in measured.fresh_engine(ACCURACY).knowledge.values["accuracy"]
    assert toy.fresh_engine(ACCURACY) is engine


@pytest.mark.parametrize("sample", ["iris", "diabetes"])
def test_a_first_use_fits_nothing_and_advises_as_if_it_had(base, sample, tmp_path, monkeypatch, forget_engines):
    dataset = service.describe(DataRequest(f"sample:{sample}"))
    monkeypatch.setenv("METAL_CACHE", str(tmp_path / "first"))
    first = advice_on(base, dataset, save=False)
    assert [path.name[-36:] for path in (tmp_path / "first").iterdir()] == [cache.file_name(reference_key())]

    monkeypatch.setattr(cache, "SHIPPED", tmp_path / "nothing")
    forget_engines()
    fitted = advice_on(service.KnowledgeBase(base.path), dataset, save=False)
    assert len(list((tmp_path / "first").iterdir())) > 4
    assert fitted.reliability == pytest.approx(first.reliability, abs=1e-3)
    for entry in first.entries:
        assert fitted.entry(entry.algorithm).score == pytest.approx(entry.score, abs=1e-6)
