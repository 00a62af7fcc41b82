"""Advice on panels: what the shipped ones say, and how measured panels live beside measured tables."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kb import service
from kb.advice import cache
from kb.advice.forecasts import reference_key
from kb.advice.panel_costs import count_work, fit_rates
from kb.exchange import repository
from kb.recipes.catalogue import FORECASTERS
from kb.store import runs, settings
from kb.types.metrics import MASE, RMSE
from kb.types.profiles import BUILT_IN, ProfileRequest
from kb.types.recipes import BLEND, Recipe
from kb.types.request import DataRequest, Goal
from kb.types.runs import AlgorithmRecord, Measurement, Run
from solver.errors import MetalError

NAIVE = ["last_value", "last_season", "recent_mean"]
GOAL = Goal(time="month", horizon="6 months")


def make_sales(season=30.0, n_shops=4):
    months = pd.date_range("2015-01-01", periods=72, freq="MS")
    random = np.random.default_rng(0)
    level = 100 + np.arange(72) + season * np.sin(np.arange(72) * np.pi / 6)
    shops = [
        pd.DataFrame({"shop": f"s{shop}", "month": months, "sales": (1 + shop) * (level + random.normal(0, 3, 72))})
        for shop in range(n_shops)
    ]
    return pd.concat(shops, ignore_index=True)


def consult(base, frame=None, name="sales", **preferences):
    dataset = service.describe(
        DataRequest("frame", "sales", name=name, goal=GOAL), make_sales() if frame is None else frame
    )
    return service.Consultation.advise(base, dataset, ProfileRequest(**preferences))


def store_trials(base, name, skills, members=()):
    """Made-up backtests with these MASE skills and equal costs."""
    record = base.record(name)
    made = []
    for algorithm, skill in skills.items():
        values = {MASE.criterion: skill, MASE.key: 1 - skill, "train_time": 0.1, "test_time": 0.001, "model_size": 1e4}
        taken = Measurement(algorithm, "ok", values, rows=288, folds=3, by_fold={MASE.criterion: [skill] * 3})
        recipe = Recipe(members=dict.fromkeys(members, 1 / len(members))) if algorithm == BLEND else None
        recipe = recipe or FORECASTERS[algorithm].adapt_to_metric(MASE).recipe
        made.append(Run(taken, trial=True, recipe=recipe, problem=record.problem))
    with base.store.write() as db:
        runs.add_algorithms(db, [AlgorithmRecord(BLEND, "Blend", 0)])
        runs.add(db, record.id, made)


def list_order(advice):
    return [entry.algorithm for entry in advice.ranking]


def test_a_first_advice_ranks_forecasters_by_panels_and_fits_nothing(base, tmp_path, monkeypatch, forget_engines):
    monkeypatch.setenv("METAL_CACHE", str(tmp_path / "first"))
    advice = consult(base).advice
    assert [path.name[-36:] for path in (tmp_path / "first").iterdir()] == [cache.file_name(reference_key())]
    assert set(list_order(advice)) <= set(FORECASTERS) and not set(list_order(advice)[:3]) & set(NAIVE)
    assert all(base.record(neighbour.dataset).goal.is_panel for neighbour in advice.neighbours)
    assert advice.characteristics["landmark_last_season"] == 0 < advice.characteristics["landmark_lag_regression"]
    assert advice.ranking[0].forecast.quality < advice.baselines[MASE.key] and 0.4 < advice.reliability < 1
    assert any("the leaders are backtested and blended" in note.cause for note in advice.notes)


def test_the_prior_of_the_blend_trusts_the_last_value_more_on_random_walks(base):
    walks = make_sales().assign(sales=500 + np.random.default_rng(0).normal(0, 5, 288).cumsum())
    seasonal, walking = (
        base.engine_for(advice).forecast_log_losses(advice)["last_value"]
        for advice in (consult(base).advice, consult(base, walks, "walks").advice)
    )
    assert walking < seasonal - 0.2


def test_profiles_weigh_the_booster_against_lighter_forecasters(base):
    advice = consult(base).advice
    readable = service.Consultation.resume(base, "sales", ProfileRequest("understandable")).advice
    quick = service.Consultation.resume(base, "sales", ProfileRequest("fast-training")).advice

    def measure_lead(of):
        return of.entry("lag_boosting").score - of.entry("theta").score

    assert max(measure_lead(readable), measure_lead(quick)) < measure_lead(advice)
    assert readable.ranking[0].understandability > 0


def test_costs_are_forecast_far_beyond_the_measured_sizes():
    random = np.random.default_rng(0)
    shapes = [*random.integers((1, 50), (200, 400), (40, 2)), (10_000, 150)]
    panels = [{"n_series": n, "horizon": 8, "season": 1, "long_season": 0, "n_known_terms": 0} for n, _ in shapes]
    n_series, lengths = np.array(shapes, float).T
    work = count_work(panels, n_series * lengths)
    seconds = 0.3 + 0.005 * n_series
    measured = seconds[:40] * random.lognormal(0, 0.1, 40)
    rates, misses = fit_rates(work[:40], measured[:, None], np.arange(40))
    assert (work[40] @ rates).item() == pytest.approx(seconds[40], rel=0.2) and np.abs(misses).max() < 0.4


@pytest.mark.few_datasets
def test_the_blend_comes_before_its_members_but_not_before_a_later_and_better_trial(base):
    consult(base)
    store_trials(base, "sales", {"theta": 0.32, "ets": 0.25, BLEND: 0.30}, members=("theta", "ets"))
    advice = service.Consultation.resume(base, "sales").advice
    assert list_order(advice)[0] == BLEND and advice.entry("theta").rank == 1
    assert [advice.entry(name).forecast.gap for name in (BLEND, "theta")] == pytest.approx([2, 0])
    assert any("the blend has MASE 0.700, and theta 0.680" in note.cause for note in advice.notes)
    readable = service.Consultation.resume(base, "sales", ProfileRequest("understandable")).advice
    assert list_order(readable)[0] == "theta"

    store_trials(base, "sales", {"mstl": 0.6})
    assert list_order(service.Consultation.resume(base, "sales").advice)[:2] == ["mstl", BLEND]


def test_a_forecaster_that_won_the_few_panels_that_know_it_is_no_first_pick(base):
    before = consult(base).advice
    with base.store.write() as db:
        runs.add_algorithms(db, [replace(FORECASTERS["theta"].record, name="rare")])
        for neighbour in before.neighbours[-2:]:
            record = base.record(neighbour.dataset)
            best = max(runs.standing_on(db, record.id), key=lambda run: run.measurement.values.get(MASE.criterion, -1))
            runs.add(db, record.id, [replace(best, measurement=replace(best.measurement, algorithm="rare"))])
    after = consult(base).advice
    assert "rare" in list_order(after)[2:] and "rare" not in base.engine_for(after).forecast_log_losses(after)


@pytest.mark.few_datasets
def test_a_manifest_gives_a_panel_its_series_and_horizon_and_an_export_keeps_it(metal, tmp_path):
    make_sales().assign(rain=np.random.default_rng(0).random(288)).to_parquet(tmp_path / "shops.parquet")
    make_sales(n_shops=1).to_parquet(tmp_path / "lone.parquet")
    header = "name,family,source,id_columns,time_column,target,horizon,known_ahead\n"
    (tmp_path / "manifest.csv").write_text(f"{header}shops,retail,us,shop,month,sales,5,\nlone,,,shop,month,sales,3,\n")
    metal("init", "--empty")
    metal("measure", "--manifest", tmp_path / "manifest.csv", "--algorithms", "last_value,last_season", "--jobs", 1)
    refusal = metal("measure", "shops", "--horizon", "2 months", "--algorithms", "last_value", status=1)
    assert "canonical for another horizon" in refusal.stderr

    metal("export", tmp_path / "export", "--measurements-only")
    service.import_results(tmp_path / "other.db", tmp_path / "export")
    other = service.KnowledgeBase(tmp_path / "other.db")
    record = other.record("shops")
    found = [record.characteristics[name] for name in ("n_series", "horizon", "n_known_terms")]
    assert (found, record.family, record.source) == ([4, 5, 0], "retail", "us")
    other.rename("shops", "stores")
    advice = service.Consultation.resume(other, "stores").advice
    assert advice.canonical and advice.metric is MASE and list_order(advice) == ["last_season", "last_value"]
    assert service.analyse_efficiency(other, "stores", advice.preferences).ranking[0].unit == "last_season"
    other.forget("stores")
    assert "stores" not in other.fresh_engine(MASE, for_panels=True).knowledge.index

    (tmp_path / "manifest.csv").write_text(f"{header}shops,retail,us,shop,month,sales,2.5,\n")
    with pytest.raises(MetalError, match="line 2: a panel needs a horizon"):
        service.read_manifest(tmp_path / "manifest.csv")


def test_a_dataset_that_is_measured_as_a_table_and_as_a_panel_keeps_both(metal, tmp_path):
    make_sales().to_csv(tmp_path / "sales.csv", index=False)
    metal("init", "--empty")
    metal("measure", tmp_path / "sales.csv", "--independent", "--algorithms", "ridge,shallow_tree", "--jobs", 1)
    words = ["--time", "month", "--horizon", "6 months"]
    metal("measure", tmp_path / "sales.csv", *words, "--algorithms", "last_value,last_season", "--jobs", 1)
    base = service.KnowledgeBase(tmp_path / "metal.db")
    assert base.fresh_engine(RMSE).knowledge.algorithms == ("ridge", "shallow_tree")
    assert base.fresh_engine(MASE, for_panels=True).knowledge.algorithms == ("last_season", "last_value")
    for goal, first in ((words, "last_season"), (["--independent"], "ridge")):
        advice = json.loads(metal("advise", tmp_path / "sales.csv", *goal, "--format", "json").stdout)
        assert advice["canonical"] and advice["ranking"][0]["algorithm"] == first


@pytest.mark.few_datasets
def test_a_knowledge_base_from_before_the_panels_gains_them(base):
    with base.store.write() as db:
        db.execute("DELETE FROM datasets WHERE goal IS NOT NULL")
        settings.save_values(db, {repository.VERSION_SETTING: "2026-12-29"})
    opened = service.KnowledgeBase(base.path)
    shipped = [item for item in repository.read().items if item.record.goal.is_panel]
    assert len(opened.fresh_engine(MASE, for_panels=True).knowledge) == len(shipped) > 10


@pytest.mark.few_datasets
def test_validation_judges_panels_on_request(base):
    experiment = service.Experiment(methods=("fixed",), panels=True)
    (row,) = service.validate(base, experiment, (), [replace(BUILT_IN["balanced"], metric=MASE.name)])
    assert row["datasets"] == sum(listing.n_series is not None for listing in base.datasets())
