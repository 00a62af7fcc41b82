"""Turn a table of criteria into the columns that the programmes see, and back."""

from dataclasses import dataclass

import numpy as np

from solver.dea.ranker import Ranker

# Values that differ by no more than this share of their size differ by rounding alone.
ROUNDING = 4 * np.finfo(float).eps
# A value is tiny if it is below this share of its column's range.
TINY = 1e-4


@dataclass(frozen=True)
class Columns:
    """values = sign·(coded - origin)/scale, where `coded` is a criterion, its logarithm or one of its binary columns.

    `owners` has the criterion of each column. The scale that suits the solver is not always the model's own, so a
    weight from the solver times `to_model_weight` is the weight that restrictions and results speak of.
    `unscaled` has the columns of fixed criteria, which do not grow or shrink with a peer's share.
    """

    values: np.ndarray
    owners: tuple[str, ...]
    sign: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    to_model_weight: np.ndarray
    varies: np.ndarray
    levels: dict[str, np.ndarray]
    dropped: tuple[str, ...]
    unscaled: tuple[int, ...]

    def of(self, criterion: str) -> list[int]:
        return [column for column, owner in enumerate(self.owners) if owner == criterion]

    def belong_to(self, criteria: tuple[str, ...]) -> np.ndarray:
        """Whether each column is that of one of these criteria."""
        return np.array([owner in criteria for owner in self.owners], dtype=bool)


def build_columns(ranker: Ranker, table: np.ndarray, unscaled: tuple[str, ...] | None = None) -> Columns:
    """The columns of a table of shape (units, criteria). The `unscaled` criteria are by default the fixed ones."""
    coded, owners, levels = _code(ranker, table)
    lowest = coded.min(axis=0)
    highest = coded.max(axis=0)
    varies = highest - lowest > ROUNDING * np.maximum(np.abs(lowest), np.abs(highest))
    dropped: tuple[str, ...] = ()
    if ranker.is_translation_invariant and not varies.all():
        dropped = tuple(owner for owner, kept in zip(owners, varies, strict=True) if not kept)
        owners = [owner for owner in owners if owner not in dropped]
        coded = coded[:, varies]
        lowest = lowest[varies]
        highest = highest[varies]
        varies = varies[varies]
    sign = np.array([-1.0 if owner in ranker.inputs else 1.0 for owner in owners])
    size = np.where(highest > 0, highest, 1.0)
    if ranker.is_universal:
        base_point = np.where(sign < 0, highest, lowest)
        spread = np.where(varies, highest - lowest, 1.0)
        scale = np.where(varies, spread * _sigma((coded - base_point) / spread), size)
        model_scale = scale
        origin = _origin(ranker, coded, base_point, spread)
    else:
        # The geometric mean of the extremes keeps both tiny and huge values within reach of the solver's tolerances.
        scale = np.sqrt(size) * np.sqrt(np.where(coded > 0, coded, size).min(axis=0))
        model_scale = size if ranker.normalise == "max" else np.ones(len(owners))
        origin = np.zeros(len(owners))
    values = sign * (coded - origin) / scale
    unscaled = ranker.fixed if unscaled is None else unscaled
    indices = tuple(column for column, owner in enumerate(owners) if owner in unscaled)
    return Columns(values, tuple(owners), sign, origin, scale, model_scale / scale, varies, levels, dropped, indices)


def natural_units(ranker: Ranker, columns: Columns, points: np.ndarray) -> dict[str, np.ndarray]:
    """The inverse of `build_columns`, for each criterion that was not dropped."""
    coded = points * columns.sign * columns.scale + columns.origin
    natural = {}
    for criterion in dict.fromkeys(columns.owners):
        own = coded[:, columns.of(criterion)]
        if criterion in columns.levels:
            levels = columns.levels[criterion]
            natural[criterion] = levels[0] + (own * np.diff(levels)).sum(axis=1)
        elif criterion in ranker.log_floors:
            natural[criterion] = 10 ** own[:, 0] - ranker.log_floors[criterion]
        else:
            natural[criterion] = own[:, 0]
    return natural


def _code(ranker: Ranker, table: np.ndarray) -> tuple[np.ndarray, list[str], dict[str, np.ndarray]]:
    """The coded columns, the criterion of each, and the levels of each Cook-coded criterion."""
    coded: list[np.ndarray] = []
    owners: list[str] = []
    levels = {}
    for criterion, values in zip(ranker.criteria, table.T, strict=True):
        if ranker.is_cook_coded(criterion):
            levels[criterion] = np.unique(values)
            own = _cook_columns(values, levels[criterion])
        elif criterion in ranker.log_floors:
            own = [np.log10(values + ranker.log_floors[criterion])]
        else:
            own = [values]
        coded += own
        owners += [criterion] * len(own)
    return np.array(coded, dtype=float).T, owners, levels


def _cook_columns(values: np.ndarray, levels: np.ndarray) -> list[np.ndarray]:
    """For each level above the lowest, whether a unit reaches it. A lone level gives one column of zeros."""
    return [values >= level for level in levels[1:]] or [np.zeros(len(values))]


def _origin(ranker: Ranker, coded: np.ndarray, base_point: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Under variable returns any origin gives the same scores, and the base point removes a common offset."""
    if ranker.rts == "crs":
        return np.zeros_like(base_point)
    if ranker.model == "universal-radial":
        return base_point
    # Subtracting a huge base point would round away the gaps between tiny values, on which slacks depend.
    has_tiny_values = ((coded != 0) & (np.abs(coded) < TINY * spread)).any(axis=0)
    return np.where(has_tiny_values, 0.0, base_point)


def _sigma(from_base_point: np.ndarray) -> np.ndarray:
    """The standard deviation over the units and the reference base point, which is 0 here (eqs. 8 and 9)."""
    return np.vstack([from_base_point, np.zeros(from_base_point.shape[1])]).std(axis=0, ddof=1)
