"""Where few datasets are like the target, the advice leans towards the fixed ranking."""

import numpy as np
import pytest

from kb.advice.ranking import Candidates, rank
from kb.types.advice import Focusing
from kb.types.metrics import ACCURACY
from kb.types.profiles import BUILT_IN


@pytest.mark.parametrize(
    ("method", "in_groups", "share"), [("learned", 1, 15 / 19), ("learned", 0, 0), ("paper", 1, 0)]
)
def test_only_grouped_rows_lean_on_all_datasets_and_never_on_a_barred_one(base, method, in_groups, share):
    ideal = base.engine(ACCURACY).ideal(BUILT_IN["balanced"])
    n_datasets = len(ideal.knowledge)
    distances = np.arange(1.0, n_datasets + 1)
    distances[-1] = np.inf
    ratings = np.ones(n_datasets)
    ratings[-2] = 0
    target = {"n_examples": 500, "n_numeric": 5, "in_groups": in_groups}
    basis = rank(ideal, target, Candidates(distances, ratings=ratings), Focusing(method, k=1)).basis
    assert basis[1:-2] == pytest.approx(share / (n_datasets - 2))
    assert basis.sum() == pytest.approx(1)
    assert not basis[-2:].any()
