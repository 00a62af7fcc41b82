"""The bootstrap, and the batches that solve its programmes."""

import numpy as np
import pytest

import solver
from solver.dea import batches
from tests.solver.dea.dea_support import INPUTS, OUTPUTS, assert_close, coarse_table, random_table


def intervals(table, **settings):
    columns = {"unit": [f"{row}" for row in table.tolist()]} | dict(zip("abcd", table.T, strict=True))
    ranking = solver.rank(columns, INPUTS, OUTPUTS, **{"bootstrap": 8} | settings).ranking
    rows = [[each.radial_score, each.corrected, each.low, each.high] for each in sorted(ranking, key=lambda r: r.unit)]
    return np.array(rows, dtype=float)


@pytest.fixture
def unproved(monkeypatch):
    """The number of points in each problem that a batch passed on. A broken batch would hide behind right scores."""
    counts, solve = [], batches.solve

    def watched(problem, *arguments):
        counts.append(len(problem.points))
        return solve(problem, *arguments)

    monkeypatch.setattr(batches, "solve", watched)
    return counts


@pytest.mark.parametrize("rts", ["vrs", "crs"])
@pytest.mark.parametrize("orientation", ["in", "out"])
@pytest.mark.parametrize("more", [{}, {"prefer": ["a >= 2*b", "c = d"]}, {"fixed": ["a", "d"]}], ids=str)
def test_a_batch_proves_the_optima_that_highs_finds(rts, orientation, more, unproved, monkeypatch):
    tables = [random_table(20), np.unique(coarse_table(20), axis=0)]
    settings = {"rts": rts, "orientation": orientation, "bootstrap": 3} | more
    batched = [intervals(table, **settings) for table in tables]
    assert sum(unproved) <= 8  # of about 160
    monkeypatch.setattr(batches, "MOST_PEERS", 0)
    for table, found in zip(tables, batched, strict=True):
        assert_close(found, intervals(table, **settings))


def test_a_batch_that_stops_short_is_not_believed(unproved, monkeypatch):
    expected = intervals(random_table(20))
    monkeypatch.setattr(batches, "LEAST_GAIN", 0.05)
    assert_close(intervals(random_table(20)), expected)
    assert sum(unproved) > 10


def test_the_seed_decides_and_the_order_of_the_rows_does_not():
    table = random_table(15)
    np.testing.assert_array_equal(intervals(table, seed=3), intervals(table[::-1], seed=3))
    assert (intervals(table, seed=3)[:, 1] != intervals(table, seed=4)[:, 1]).all()


def test_ordinal_levels_are_held_as_they_are():
    table = random_table(15)
    table[:, 1] = table[:, 1] // 4
    found = intervals(table, ordinal="b")
    assert_close(found, intervals(table, ordinal="b", fixed="b", model="radial"))
    assert (found[:, 1] < found[:, 0]).all()


@pytest.mark.parametrize(("inputs", "orientation"), [(1, "in"), (4, "out")])
def test_intervals_hold_a_known_truth_and_the_correction_helps(inputs, orientation):
    random = np.random.default_rng(0)
    names = [f"x{column}" for column in range(inputs)]
    found = []
    for _ in range(8):
        needed = random.uniform(10, 20, (inputs, 30))
        possible = needed.prod(axis=0) ** (0.8 / inputs)
        factors = 1 + np.abs(random.normal(0, 0.3, 30))
        if orientation == "in":
            table, truth = dict(zip(names, needed * factors, strict=True), y=possible), 1 / factors
        else:
            table, truth = dict(zip(names, needed, strict=True), y=possible / factors), factors
        ranking = solver.rank(table, names, "y", model="radial", orientation=orientation, bootstrap=60).ranking
        found += [(truth[int(each.unit) - 1], each.score, each.corrected, each.low, each.high) for each in ranking]
    truth, score, corrected, low, high = np.log(found).T
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert np.mean(high - low) < 5 * np.abs(score - truth).mean()
    assert abs(np.mean(corrected - truth)) < abs(np.mean(score - truth)) / 2


@pytest.mark.parametrize("orientation", ["in", "out"])
def test_a_table_that_sets_no_bound_still_gets_finite_intervals(orientation):
    table = {"x": [1, 2, 4, 3], "y": [1, 3, 4, 3.49]}
    ranking = solver.rank(table, "x", "y", orientation=orientation, bootstrap=100).ranking
    assert max(each.high / each.low for each in ranking) == pytest.approx(1000)


def test_a_table_with_no_unit_behind_gets_a_note_and_no_interval():
    ranked = solver.rank({"x": [1, 2, 4], "y": [1, 3, 4]}, "x", "y", bootstrap=1000)
    assert [each.corrected for each in ranked.ranking] == [None] * 3
    assert "nothing to draw from" in ranked.notes[0]


def test_progress_counts_the_draws_and_can_stop_them():
    reports = []

    def stop_half_way(done, total):
        reports.append((done, total))
        if done > total / 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        intervals(random_table(60), bootstrap=400, progress=stop_half_way)
    assert reports[0] == (0, 60 * 401) and len(reports) > 3
    assert reports == sorted(reports) and reports[-1][0] < 60 * 300
