"""Which columns a model relies on: what it loses on held-out rows when one is shuffled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kb.steps.pipeline import TablePipeline
from kb.trials.held_out import HeldOut
from kb.trials.problem import Fold, Problem
from kb.trials.scoring import Tested, baseline_goal, baseline_of
from kb.types.metrics import Metric

_ROWS = 1_000  # fewer are repeated, each time with another shuffle
_MOST_GROUPS = 40
_KEPT_GROUPS = 10


def drivers(
    problem: Problem, pipelines: Sequence[TablePipeline], weights: Sequence[float], metric: Metric
) -> dict[str, float]:
    """The points lost without each column, the most first. The pipelines are those of the problem's first fold.

    The columns of a wide table are shuffled in groups, and only the groups that matter are split further.
    """
    train, test = problem.folds[0]
    places = np.tile(np.arange(len(test))[:_ROWS], max(_ROWS // len(test), 1))
    test = test[places]
    naive = [[answers[places] for answers in forecasts] for forecasts in problem.naive[:1]]
    problem = replace(problem, folds=[Fold(train, test)], naive=naive)
    rows = problem.rows.attributes.iloc[test]
    shuffled = rows.iloc[np.random.RandomState(0).permutation(len(rows))]
    unit = baseline_of(problem, metric).score(metric, baseline_goal(metric)) if metric.is_loss else metric.perfect

    def quality(without: Sequence[str]) -> float:
        given = rows.copy()
        for name in without:
            given[name] = shuffled[name].array
        answers = np.average([pipeline.answers(given) for pipeline in pipelines], axis=0, weights=weights)
        value = Tested.of(problem, [HeldOut(answers, pipelines[0].gives)]).score(metric, metric)
        return float(np.nan_to_num(metric.sign * value / (unit or 1)))

    whole = quality([])
    names = [name for name in rows.columns if name != problem.rows.shape.exposure]
    while len(names) > _MOST_GROUPS:
        groups = [names[start::_MOST_GROUPS] for start in range(_MOST_GROUPS)]
        names = [name for group in sorted(groups, key=quality)[:_KEPT_GROUPS] for name in group]
    losses = {name: 100 * (whole - quality([name])) for name in names}
    return dict(sorted(losses.items(), key=lambda item: -item[1]))
