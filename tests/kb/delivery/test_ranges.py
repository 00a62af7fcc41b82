"""Ranges against the true distributions of simulated outcomes, in each tenth of the risk."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kb
from kb.delivery.ranges import ErrorModel, fit_error_model
from tests.later import with_changes


def fit_errors(truth, predictions):
    model = fit_error_model(truth.astype(float), predictions, np.arange(len(truth)), {})
    return msgspec.convert(msgspec.to_builtins(model), ErrorModel)


def mean_by_tenth(values, risks):
    return np.array([values[tenth].mean() for tenth in np.array_split(np.argsort(risks), 10)])


def draw_claims(rng, frequencies):
    return rng.gamma(2 * rng.poisson(frequencies), 500)


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("typical", [0.01, 0.1, 0.5, 2])
@pytest.mark.parametrize("dispersion", [1, 1000])
def test_counts_hold_in_each_tenth_and_are_no_wider_than_the_true_quantiles(typical, dispersion, coverage):
    rng = np.random.default_rng(0)
    means = typical * rng.lognormal(0, 1, 8000)
    counts = stats.nbinom(dispersion, dispersion / (dispersion + means))
    low, high = fit_errors(counts.rvs(random_state=rng), means).predict_ends(means, {}, coverage).round().T
    assert mean_by_tenth(counts.cdf(high) - counts.cdf(low - 1), means).min() > coverage - 0.03
    true_low, true_high = counts.interval(coverage)
    assert (high - low).mean() <= 1.1 * (true_high - true_low).mean() + 0.02


@pytest.mark.parametrize("typical", [0.02, 0.2, 1])
@pytest.mark.parametrize("refunds", [0, 20])
def test_amounts_that_are_often_zero_hold_in_each_tenth(typical, refunds):
    rng = np.random.default_rng(1)
    frequencies = typical * rng.lognormal(0, 1, 8000)
    claims = draw_claims(rng, frequencies)
    claims[:refunds] = -100
    low, high = fit_errors(claims, 1000 * frequencies).predict_ends(1000 * frequencies, {}, 0.8).T
    later = draw_claims(rng, np.tile(frequencies, (10, 1)))
    held = mean_by_tenth(((low <= later) & (later <= high)).mean(axis=0), frequencies)
    zero_shares = mean_by_tenth(np.exp(-frequencies), frequencies)
    assert held.min() > 0.76
    assert (held < np.maximum(zero_shares, 0.8) + 0.06).all()
    assert (low[np.exp(-frequencies) > 0.25] == 0).all()


def test_zeros_that_the_model_foresees_do_not_widen_the_other_ranges():
    rng = np.random.default_rng(2)
    is_open = np.arange(1400) % 7 > 0
    means = is_open * rng.uniform(500, 1500, 1400)
    predictions = means + rng.normal(0, 1, 1400)
    ends = fit_errors(means + is_open * rng.normal(0, 10, 1400), predictions).predict_ends(predictions, {}, 0.8)
    assert (ends[~is_open] == 0).all()
    assert np.ptp(ends[is_open], axis=1).mean() == pytest.approx(2 * stats.norm.ppf(0.9) * 10, rel=0.1)


@pytest.mark.parametrize("n_claims", [0, 1, 2])
def test_next_to_no_claims_give_a_range_of_zero(n_claims):
    predictions = np.linspace(0, 0.02, 200)
    ends = fit_errors(np.arange(200) < n_claims, predictions).predict_ends(predictions, {}, 0.8)
    assert not ends.round().any()


@pytest.mark.parametrize("level", [0.1, 0.9, 0.99])
def test_the_range_round_a_predicted_quantile_is_that_of_the_outcomes(level):
    rng = np.random.default_rng(3)
    outcomes = stats.norm(rng.uniform(50, 100, 5000), 5)
    predictions = outcomes.ppf(level)
    ends = fit_errors(outcomes.rvs(random_state=rng), predictions).predict_ends(predictions, {}, 0.5, is_central=False)
    assert outcomes.cdf(ends.T).mean(axis=1) == pytest.approx([0.25, 0.75], abs=0.02)


def test_the_range_holds_round_the_ninetieth_percentile_of_rare_counts():
    rng = np.random.default_rng(4)
    counts = stats.poisson(0.2 * rng.lognormal(0, 1, 8000))
    predictions = counts.ppf(0.9)
    errors = fit_errors(counts.rvs(random_state=rng), predictions)
    low, high = errors.predict_ends(predictions, {}, 0.8, is_central=False).round().T
    assert mean_by_tenth(counts.cdf(high) - counts.cdf(low - 1), predictions).min() > 0.77


def test_a_tariff_gives_whole_ranges_that_hold_also_without_a_stored_hurdle(tmp_path):
    rng = np.random.default_rng(5)
    policies = pd.DataFrame({"risk": rng.normal(size=3000), "years": rng.uniform(0.1, 1, 3000)})
    counts = stats.poisson(0.2 * np.exp(policies["risk"]) * policies["years"])
    table = policies.assign(claims=counts.rvs(random_state=rng))
    kb.fit(table, "claims", algorithm="glm", exposure="years", kb=tmp_path / "kb.db", output=tmp_path / "m.metal")
    model = kb.load_model(tmp_path / "m.metal")
    predictions, low, high = model.predict_range(policies).to_numpy().T
    assert set(low) | set(high) <= set(range(20))
    assert mean_by_tenth(counts.cdf(high) - counts.cdf(low - 1), predictions).min() > 0.77
    model = with_changes(
        model,
        reference=replace(model.predictor.reference, errors=replace(model.predictor.reference.errors, hurdle=None)),
    )
    ranges = model.predict_range(pd.DataFrame({"risk": [2, 2], "years": [0, 1]}))[["low", "high"]].to_numpy()
    assert ranges[0].tolist() == [0, 0]
    assert set(ranges[1]) <= set(range(20))
