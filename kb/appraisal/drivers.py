"""Which columns a model relies on: what it loses on held-out rows when one is shuffled."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kb.trials.evaluation import answers_of
from kb.trials.job import Problem
from kb.trials.scores import next_result

_ROWS = 1_000  # fewer are repeated, each time with another shuffle
_MOST_GROUPS = 40
_KEPT_GROUPS = 10


def drivers(problem: Problem, model: Any, criterion: str) -> dict[str, float]:
    """In points, the most first. `model` is that of the problem's first fold.

    The columns of a wide table are shuffled in groups, and only the groups that matter are split further.
    """
    (train, test), random = problem.folds[0], np.random.RandomState(0)
    test = np.resize(test[:_ROWS], max(_ROWS // len(test) * len(test), min(len(test), _ROWS)))
    rows, classes = problem.attributes.iloc[test], np.unique(problem.labels[train]) if problem.n_classes else None
    shuffled = rows.iloc[random.permutation(len(rows))].set_axis(rows.index)
    problem = replace(problem, folds=[(train, test)])

    def quality(without: Sequence[str]) -> float:
        given = rows.copy()
        for name in without:
            given[name] = shuffled[name].array
        return next_result(problem, [], answers_of(model, given, classes, problem.n_classes), {}).so_far.get(
            criterion, 0
        )

    whole, names = quality([]), list(rows.columns)
    while len(names) > _MOST_GROUPS:
        groups = [names[start::_MOST_GROUPS] for start in range(_MOST_GROUPS)]
        names = [name for group in sorted(groups, key=quality)[:_KEPT_GROUPS] for name in group]
    losses = {name: 100 * (whole - quality([name])) for name in names}
    return dict(sorted(losses.items(), key=lambda item: -item[1]))
