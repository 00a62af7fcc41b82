import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr

from solver import gaussian_process
from solver.agreement import loss_at, mean_ranks, shared_ranks, spearman
from solver.focusing import combine, fit_paper_reliability, focus_on, paper_distances

NAN = np.nan


def test_eq_1_weights_each_term_and_skips_absent_and_constant_ones():
    others = np.array([[3.0, 8.0, 7.0, NAN]])
    distance = paper_distances(
        np.array([1.0, 2.0, 5.0, 1.0]), others, np.array([2, 2, 0, 1]), np.array([1, 2, 1, 1]), np.array([2, 1, 2, 2])
    )
    assert distance == pytest.approx([np.sqrt(1 + 2 * 3)])


def test_eqs_3_and_4_move_doubtful_datasets_away():
    focus = focus_on(np.array([1.0, 2.0, 3.0, 5.0]), 3, np.array([0.5, 1, 1, 1]), np.array([0.5, 1, 1, 1]))
    assert list(focus.indices) == [1, 2, 0]
    assert focus.focused_distances == pytest.approx([2, 3, 4])
    assert focus.weights == pytest.approx(np.array([6, 4, 3]) / 13)


def test_quality_0_and_reliability_under_the_threshold_remove_a_dataset():
    focus = focus_on(np.array([0.0, 0.1, 9.0, 8.0]), 4, np.array([1, 0.19, 1, 0.2]), np.array([0, 1, 1, 1]), 0.2)
    assert list(focus.indices) == [2, 3]


def test_neighbours_at_distance_0_share_all_the_weight_by_trust():
    focus = focus_on(np.array([0.0, 1.0, 0.0]), 3, np.array([0.25, 1, 1.5]), np.array([1, 1, 0.75]))
    assert dict(zip(focus.indices, focus.weights, strict=True)) == pytest.approx({2: 0.75, 0: 0.25, 1: 0})


def test_eq_5_renormalises_over_the_neighbours_that_know_an_algorithm():
    scores, support = combine(np.array([0.75, 0.25]), np.array([[1.0, NAN, NAN], [0.0, 0.4, NAN]]))
    np.testing.assert_allclose(scores, [0.75, 0.4, NAN])
    assert support == pytest.approx([1, 0.25, 0])


def test_eq_6_is_recovered_and_keeps_its_signs():
    distances = np.random.RandomState(0).uniform(size=(50, 2))
    assert fit_paper_reliability(distances, 0.9 - distances @ [0.3, 0.1]) == pytest.approx([0.9, -0.3, -0.1])
    alpha, *betas = fit_paper_reliability(distances, 1.5 + distances @ [0.3, 0.1])
    assert 0 < alpha <= 1 and max(betas) < 0


@pytest.mark.parametrize("seed", range(10))
def test_ranks_and_rho_agree_with_scipy_under_ties_and_gaps(seed):
    first, second = np.random.RandomState(seed).randint(0, 6, (2, 14)).astype(float)
    assert mean_ranks(first) == pytest.approx(rankdata(-first))
    first[3] = second[7] = NAN
    assert spearman(first, second) == pytest.approx(spearmanr(first, second, nan_policy="omit").statistic)


def test_near_ties_share_a_rank_and_unknown_scores_come_last():
    assert list(shared_ranks(np.array([0.5, NAN, 1.0, 1.0 + 1e-10]))) == [3, 4, 1, 1]


def test_loss_passes_over_picks_of_unknown_quality():
    recommended, quality = np.array([4.0, 3, 2, 1]), np.array([NAN, 0.8, 0.85, 0.9])
    assert [loss_at(k, recommended, quality) for k in (1, 2, 3)] == pytest.approx([10, 5, 0])


def test_a_groups_misses_are_those_of_a_fit_without_it():
    random, kernel = np.random.RandomState(0), gaussian_process.Kernel(plane=1, surface=1, reach=1, noise=0.1)
    points, outcomes, groups = random.normal(size=(12, 2)), random.normal(size=(12, 2)), np.arange(12) // 3
    outcomes[5, 1] = NAN
    fit = gaussian_process.fit(kernel, points, outcomes, groups)
    rest = points[3:]
    solved = np.linalg.solve(kernel(rest, rest) + 0.1 * np.eye(9), outcomes[3:, 0] - fit.means[0])
    assert fit.misses[:3, 0] == pytest.approx(outcomes[:3, 0] - fit.means[0] - kernel(points[:3], rest) @ solved)
    assert np.isnan(fit.misses[5, 1]) and fit.coefficients[5, 1] == 0
