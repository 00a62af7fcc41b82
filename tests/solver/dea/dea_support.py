"""Rankers and tables that the DEA tests share."""

import shutil

import numpy as np
import pytest

from solver import Ranker
from solver.dea.scoring import rank_array, score_tables

INPUTS, OUTPUTS = ("a", "b"), ("c", "d")
MORE_IS_BETTER = np.array([-1, -1, 1, 1])
UNIVERSAL = [
    Ranker(INPUTS, OUTPUTS, model, rts)
    for model in ("universal-radial", "universal-additive")
    for rts in ("vrs", "crs")
]
RATIO = [
    Ranker(INPUTS, OUTPUTS, model, rts, orientation)
    for model in ("radial", "super")
    for rts in ("vrs", "crs")
    for orientation in ("in", "out")
]
needs_glpk = pytest.mark.skipif(not shutil.which("glpsol"), reason="glpsol is not installed")


def each(rankers):
    ids = [f"{ranker.model}-{ranker.rts}-{ranker.orientation}" for ranker in rankers]
    return pytest.mark.parametrize("ranker", rankers, ids=ids)


every_model = each(UNIVERSAL + RATIO)
universal_vrs = each([ranker for ranker in UNIVERSAL if ranker.rts == "vrs"])


def random_table(units, seed=0):
    return np.random.default_rng(seed).uniform(1, 10, (units, 4))


def coarse_table(units, seed=0):
    """Small whole numbers: zeros, twins, ties and weakly efficient units."""
    return np.random.default_rng(seed).integers([1, 0, 1, 0], 5, (units, 4)).astype(float)


def scores(ranker, table):
    return score_tables(ranker, [table])[0]


def results(ranker, table):
    """In the order of the table. Each unit is named after its row."""
    ranking = rank_array(ranker, [str(row) for row in range(len(table))], table)
    return sorted(ranking.ranking, key=lambda result: int(result.unit))


def assert_close(actual, expected, tolerance=1e-8):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
