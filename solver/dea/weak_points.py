"""Find the leaders whose place on the frontier ignores a criterion at which they are much worse than is usual."""

from dataclasses import dataclass

import numpy as np

from solver.dea.models import ScoredTable, pose_visitors
from solver.dea.problems import Tick
from solver.dea.radial import SAME_SCORE
from solver.dea.ranker import Ranker
from solver.dea.solving import solve

# A weak point is worse than the usual value by at least this factor.
WEAK_FACTOR = 1.5
# A criterion is ignored if it could be worse by this many times its column's range, and the unit would still lead.
HOPELESS_RANGES = 100


@dataclass(frozen=True)
class WeakPoint:
    """A row's `value` of a criterion and the `usual` one, both divided by the criterion `per` unless that is empty."""

    row: int
    criterion: str
    per: str
    value: float
    usual: float

    @property
    def severity(self) -> float:
        """Near 0 for a value near the usual one, and 1 for one that is infinitely worse."""
        return 1 - min(self.value, self.usual) / max(self.value, self.usual)


def find_ignored(evaluation: ScoredTable, table: np.ndarray, leaders: list[int], tick: Tick) -> list[WeakPoint]:
    """The weak points that the rows `leaders` can give no weight and still be on the frontier, the worst first."""
    ranker = evaluation.ranker
    rows_by_lot: dict[tuple[float, ...], list[int]] = {}
    hardships = measure_hardships(ranker, table)
    for row in leaders:
        rows_by_lot.setdefault(tuple(hardships[row]), []).append(row)
    varying = [name for name, spread in zip(ranker.criteria, np.ptp(table, axis=0), strict=True) if spread > 0]
    ratios = {name: _relate_to_size(ranker, table, name) for name in varying if name not in ranker.fixed}
    weak_points = []
    for lot, rows in rows_by_lot.items():
        # What a unit cannot change may explain a poor value, so only units with no easier lot say what is usual.
        is_comparable = (hardships >= lot).all(axis=1)
        for criterion, (per, values) in ratios.items():
            usual = float(np.median(values[is_comparable]) or values[is_comparable].mean())
            weak_rows = np.compress(_is_weak(ranker, criterion, values, usual)[rows], rows)
            weak_points += [WeakPoint(row, criterion, per, values.item(row), usual) for row in weak_rows.tolist()]
    if not weak_points or evaluation.solutions is None:
        return []
    still_leads = _leads_however_weak(evaluation, weak_points, tick)
    ignored = [point for point, leads in zip(weak_points, still_leads, strict=True) if leads]
    return sorted(ignored, key=lambda point: -point.severity)


def measure_hardships(ranker: Ranker, table: np.ndarray) -> np.ndarray:
    """The fixed criteria, signed so that more makes a unit's work harder, of shape (units, fixed criteria)."""
    signs = [-1.0 if name in ranker.inputs else 1.0 for name in ranker.fixed]
    return table[:, [ranker.criteria.index(name) for name in ranker.fixed]] * signs


def _relate_to_size(ranker: Ranker, table: np.ndarray, criterion: str) -> tuple[str, np.ndarray]:
    """The criterion of the other side that this one is most nearly in proportion to, and their ratio for each unit.

    A rate or a level is steadiest as it is, and comes back with an empty name.
    """
    column_of = dict(zip(ranker.criteria, table.T, strict=True))
    values = column_of[criterion]
    if criterion in ranker.ordinals:
        return "", values
    other_side = ranker.outputs if criterion in ranker.inputs else ranker.inputs
    no_sizes = (*ranker.fixed, *ranker.ordinals, *ranker.undesirable)
    sizes = [name for name in other_side if name not in no_sizes and column_of[name].min() > 0]
    # A ratio that overflows has a spread of NaN, which is never less than that of the plain values.
    with np.errstate(all="ignore"):
        ratios = {"": values} | {name: values / column_of[name] for name in sizes}
        spreads = {name: _measure_spread(each) for name, each in ratios.items()}
    per = min(spreads, key=spreads.__getitem__)
    return per, ratios[per]


def _measure_spread(values: np.ndarray) -> float:
    """The typical deviation as a share of the typical size: by medians, which no outlier sways, unless most are 0."""
    typical = np.median if np.median(np.abs(values)) else np.mean
    return float(typical(np.abs(values - np.median(values))) / typical(np.abs(values)))


def _is_weak(ranker: Ranker, criterion: str, values: np.ndarray, usual: float) -> np.ndarray:
    """Whether each value is a weak point. Levels have no ratios, so only the worst level is one."""
    is_input = criterion in ranker.inputs
    if criterion in ranker.ordinals:
        worst = values.max() if is_input else values.min()
        return (values == worst) & (worst != usual) & (max(worst, usual) > 0)
    return (usual > 0) & (values > WEAK_FACTOR * usual if is_input else values < usual / WEAK_FACTOR)


def _leads_however_weak(evaluation: ScoredTable, weak_points: list[WeakPoint], tick: Tick) -> np.ndarray:
    """For each weak point, whether no mix of the other units would outdo its unit if it were hopeless there."""
    ranker = evaluation.ranker
    columns = evaluation.columns
    hopeless = columns.values.min(axis=0) - HOPELESS_RANGES * np.ptp(columns.values, axis=0)
    if not ranker.is_translation_invariant:
        hopeless[columns.sign > 0] = 0.0
    rows = np.array([point.row for point in weak_points])
    is_weak = np.array([columns.belong_to((point.criterion,)) for point in weak_points])
    problem = pose_visitors(evaluation, np.where(is_weak, hopeless, columns.values[rows]), left_out=rows)
    # On the frontier, the optimum is a step of 0, or φ = 1, or -θ = -1.
    level = 0.0 if ranker.is_universal else 1.0 if ranker.orientation == "out" else -1.0
    return solve(problem, ranker.solver, tick).optima <= level + SAME_SCORE
