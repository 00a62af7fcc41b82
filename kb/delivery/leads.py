"""What a model in time order keeps of its backtests: their noise, and its lead over a forecast that needs no model."""

from dataclasses import dataclass

import numpy as np

from kb.steps.features import LEAST_ROWS
from kb.trials.baselines import predict_baselines
from kb.trials.cross_validation import CrossValidation
from kb.trials.naive import find_recent_rows, forecast_recent_mean
from kb.trials.rows import Rows
from kb.trials.scoring import Jackknife
from kb.types.metrics import Metric


@dataclass(frozen=True)
class BacktestedLead:
    """The backtests tested `n_times` different times. `error` is the standard error of their score.

    The model had the `lead` of `measure_lead`, give or take `lead_error`, over the best forecast that a review can
    repeat. That is a panel's naive forecast, or else the `recent_mean` if there is one, or else training's constant.
    """

    n_times: int
    error: float
    lead: float
    lead_error: float
    recent_mean: tuple[float, ...] = ()


def summarise_lead(validation: CrossValidation, rows: Rows) -> BacktestedLead | None:
    """The summary for a model that learned from `rows`; None without backtests whose noise can be told."""
    problem = validation.problem
    metric = validation.goal
    times = problem.rows.relation.times
    if times is None or not (validation.held_out and problem.split.horizon):
        return None
    constant, *naive = (each.jackknife(metric) for each in predict_baselines(problem, metric))
    recent_mean: tuple[float, ...] = ()
    baseline = constant
    if rows.cells and not metric.coverage:
        baseline = max(naive, key=lambda each: np.nan_to_num(metric.sign * each.value, nan=-np.inf))
    elif not metric.coverage and metric.sign * (naive[0].value - constant.value) > 0:
        every_row = np.arange(len(rows))
        if len(find_recent_rows(rows, every_row, problem.split.horizon)) >= LEAST_ROWS:  # so that it is nobody's value
            baseline = naive[0]
            recent_mean = tuple(forecast_recent_mean(rows, every_row, problem.split.horizon).ravel().tolist())
    own = problem.scored_rows(validation.held_out, metric).jackknife(metric)
    lead = measure_lead(metric, own, baseline)
    if not own.degrees_of_freedom or not np.isfinite([lead.value, *lead.without_blocks]).all():
        return None
    n_times = len(np.unique(times[problem.test_places]))
    return BacktestedLead(n_times, own.standard_error, lead.value, lead.standard_error, recent_mean)


def measure_lead(metric: Metric, own: Jackknife, baseline: Jackknife) -> Jackknife:
    """How far the model is ahead of the baseline on the same rows and blocks.

    For errors it is the logarithm of their ratio, which stays the same in a period that is harder for both.
    """
    ours, theirs = (np.append(each.value, each.without_blocks) for each in (own, baseline))
    with np.errstate(divide="ignore", invalid="ignore"):
        if metric.is_loss:
            leads = np.log(theirs / ours)
        elif metric.is_relative_to_spread:  # what R² lacks is a squared error
            leads = np.log((1 - theirs) / (1 - ours)) / 2
        else:
            leads = ours - theirs
    return Jackknife(float(leads[0]), leads[1:], own.block_sizes)
