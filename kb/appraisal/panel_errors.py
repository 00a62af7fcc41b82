"""A forecaster's backtest errors in proportion to the outcomes, by how far ahead they lay."""

from collections.abc import Sequence

import numpy as np

from kb.trials.baselines import predict_baseline
from kb.trials.held_out import HeldOut
from kb.trials.problem import Problem
from kb.types.appraisal import DistanceErrors, PanelErrors
from kb.types.metrics import Metric

_MOST_DISTANCES = 4


def measure_panel_errors(problem: Problem, held_out: Sequence[HeldOut], goal: Metric) -> PanelErrors:
    """The errors of the held-out predictions of a panel, and those of its naive forecast."""
    cells = problem.rows.cells
    assert cells is not None
    problem = problem.part(len(held_out))
    actuals = cells.arrange_actuals(problem.folds).actuals
    errors = cells.arrange_forecasts(problem.folds, held_out) - actuals
    naive = predict_baseline(problem, goal)
    naive_folds = [HeldOut(naive.predictions[naive.periods == at], "numbers") for at in range(len(held_out))]
    naive_errors = cells.arrange_forecasts(problem.folds, naive_folds) - actuals
    by_distance = [
        DistanceErrors(
            first_step=int(steps[0]) + 1,
            last_step=int(steps[-1]) + 1,
            of_series=_divide_sizes(errors[..., steps], actuals[..., steps]),
            of_naive=_divide_sizes(naive_errors[..., steps], actuals[..., steps]),
            of_all=_divide_sizes(np.nansum(errors[..., steps], axis=1), np.nansum(actuals[..., steps], axis=1)),
        )
        for steps in np.array_split(np.arange(cells.horizon), min(_MOST_DISTANCES, cells.horizon))
    ]
    totals = zip(np.nansum(errors, axis=(1, 2)), np.nansum(actuals, axis=(1, 2)), strict=True)
    return PanelErrors(
        n_backtests=len(held_out),
        of_series=_divide_sizes(errors, actuals),
        of_totals=[float(error / abs(actual)) for error, actual in totals if actual],
        by_distance=by_distance,
    )


def _divide_sizes(errors: np.ndarray, actuals: np.ndarray) -> float | None:
    """The sum of the errors' sizes over that of the outcomes' (WAPE), or None if all outcomes are 0."""
    size = np.nansum(np.abs(actuals))
    return float(np.nansum(np.abs(errors)) / size) if size else None
