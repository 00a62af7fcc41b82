"""The radial score, θ or φ, on which a study rests whatever model ranks the units."""

from dataclasses import replace

import numpy as np

from solver.dea.checks import why_no_constant_returns
from solver.dea.columns import Columns, build_columns
from solver.dea.models import ScoredTable, evaluate_columns
from solver.dea.problems import Tick
from solver.dea.ranker import Ranker
from solver.dea.restrictions import WeightRestrictions
from solver.errors import Note, Remedy
from solver.names import listed

# Radial scores that differ by less than this share are equal. Their certificates allow a tenth of it.
SAME_SCORE = 1e-7


def radial_ranker(ranker: Ranker) -> Ranker:
    """The radial model on the same criteria. Beside a universal model it holds ordinal levels as they are."""
    if not ranker.is_universal:
        return replace(ranker, model="radial")
    amounts = tuple(name for name in ranker.undesirable if name not in ranker.ordinals)
    return replace(ranker, model="radial", trade=(), fixed=(*ranker.fixed, *ranker.ordinals), undesirable=amounts)


def why_no_radial_score(ranker: Ranker, table: np.ndarray) -> Note | None:
    """The reason why no criterion of this table can change in proportion, if there is one."""
    if not ranker.is_universal:
        return None
    if not (ranker.inputs and ranker.outputs):
        missing = "output" if ranker.inputs else "input"
        return Note(f"there is no {missing}.", Remedy("Name one", f"{missing}s"))
    if set(ranker.oriented_criteria) <= set(ranker.ordinals):
        other = "in" if ranker.orientation == "out" else "out"
        turn = Remedy(f"Judge the units by their {other}puts", "orientation", other)
        return Note(f"every {ranker.orientation}put is fixed or ordinal.", turn)
    lowest = dict(zip(ranker.criteria, table.min(axis=0), strict=True))
    if negative := [name for name in ranker.criteria if lowest[name] < 0 and not ranker.is_cook_coded(name)]:
        return Note(f"a proportion means nothing for the negative values in {listed(negative)}.", "Leave them out")
    return None


def why_no_rescaling(ranker: Ranker, table: np.ndarray, rescaled: tuple[str, ...]) -> Note | None:
    """The reason why these criteria of a unit cannot be multiplied by a factor, if there is one."""
    if obstacle := why_no_radial_score(ranker, table):
        return obstacle
    if rescaled == ranker.criteria and (obstacle := why_no_constant_returns(ranker)):
        return obstacle
    if ranker.trade:
        remedy = Remedy("State a restriction on the weights instead", "prefer")
        return Note(f"the trade-off {listed(ranker.trade[:1])} has no counterpart in a radial score.", remedy)
    bounds = [restriction.text for restriction in ranker.restrictions if restriction.is_bound]
    if bounds and not ranker.is_universal:
        remedy = Remedy("Compare one weight with another instead", "prefer")
        return Note(f"under a bound such as {listed(bounds)}, a score is no proportion.", remedy)
    if ordinals := [criterion for criterion in rescaled if criterion in ranker.ordinals]:
        hold = [] if rescaled == ranker.criteria else [Remedy("Or hold it as it is", "fixed", ordinals[0])]
        return Note(f"the levels of the ordinal {listed(ordinals)} cannot be multiplied.", "Leave it out", *hold)
    return None


def evaluate_radially(evaluation: ScoredTable, table: np.ndarray, tick: Tick) -> ScoredTable:
    """The radial scores of an evaluated table, under restrictions that mean what they meant there."""
    if evaluation.ranker.model == "radial":
        return evaluation
    ranker = radial_ranker(evaluation.ranker)
    if not evaluation.ranker.is_universal:
        return evaluate_columns(ranker, table, evaluation.columns, evaluation.restrictions, tick)
    # An ordinal criterion is held as it is, but scales with a peer as it does in the universal model.
    columns = build_columns(ranker, table, unscaled=evaluation.ranker.fixed)
    return evaluate_columns(ranker, table, columns, _carried_over(evaluation, columns), tick)


def under_both_returns(radial: ScoredTable, table: np.ndarray, tick: Tick) -> tuple[ScoredTable, ScoredTable]:
    """The radial scores under constant returns, and under variable returns."""
    other_returns = "vrs" if radial.ranker.rts == "crs" else "crs"
    ranker = replace(radial.ranker, rts=other_returns)
    other = evaluate_columns(ranker, table, radial.columns, radial.restrictions, tick)
    return (radial, other) if radial.ranker.rts == "crs" else (other, radial)


def radial_scores(ranker: Ranker, optima: np.ndarray) -> np.ndarray:
    """φ, which is the optimum, or θ, which is minus the optimum."""
    return optima if ranker.orientation == "out" else -optima


def efficiencies(ranker: Ranker, scores: np.ndarray) -> np.ndarray:
    """θ or 1/φ, so that more is better. A score that is no positive number gives NaN."""
    positive = np.where(np.isfinite(scores) & (scores > 0), scores, np.nan)
    return 1 / positive if ranker.orientation == "out" else positive


def _carried_over(universal: ScoredTable, columns: Columns) -> WeightRestrictions:
    """A universal model's restrictions, on the radial model's columns."""
    restrictions = universal.restrictions
    own_columns = universal.columns
    if universal.ranker.trade:
        # A traded cost is weighed by its logarithm, which the radial model does not have.
        restrictions = restrictions.only(())
    # The weights of the free columns sum to 1, so a bound is a share of their sum, whatever that is.
    is_summed = own_columns.varies & ~own_columns.belong_to(universal.ranker.fixed)
    ratios = restrictions.matrix - np.outer(restrictions.least, is_summed)
    is_shared = ~columns.belong_to(own_columns.dropped)
    matrix = np.zeros((len(ratios), len(columns.owners)))
    matrix[:, is_shared] = ratios * own_columns.scale / columns.scale[is_shared]
    largest = np.abs(matrix).max(axis=1, initial=np.finfo(float).tiny)
    return WeightRestrictions(matrix / largest[:, None], np.zeros(len(matrix)), restrictions.sources)
