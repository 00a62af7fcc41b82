"""The whole of an additive model as tables of points, which are checked against the model itself.

Levels, steps and straight-line effects are exact. A curve is given as short straight pieces.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kb.appraisal.additive import HOURS, UNSEEN, AdditiveModel, Input, format_day
from kb.appraisal.parts import round_values
from kb.steps.decisions import DecisionRule
from kb.steps.features import SOFT_LIMIT, Standardised, clip_softly, common_levels
from kb.steps.tuning import TINY_PROBABILITY
from kb.trials.rows import Rows
from kb.types.points import Band, Example, Link, PairLine, PointsLine, PointsTables
from solver.errors import MetalError, Remedy
from solver.names import listed

_TOLERANCE = 2e-4  # of a curve: in log odds, or as a share of the target's deviation
_NO_EFFECT = 1e-6  # of the tolerance; the rest is rounding
_FIRST_KNOTS = 100
_TAIL_SPANS = 4.0 ** np.arange(8)  # beyond the training values, in their own range
_MOST_HALVINGS = 40
_MOST_DECIMALS = 6  # counted from the size of a column's spread
_EXTRA_DECIMALS = 2
_FARTHEST_DAYS = (-100_000, 100_000)  # from 1970, which a date can be written for
_CHECKED_ROWS = 2_000
_EXAMPLE_SHARE = 0.75
_UNITS = {"date": "days since 1970 began", "duration": "days"}


@dataclass(frozen=True, eq=False)
class _Binning:
    """An input's bands, with a value in each. The last band is that of missing values.

    With `edges`, the bands before it are under the first and from each. With a `scale` there is one, a formula's.
    Otherwise they are matched, with all other values next to last.
    """

    probes: Sequence[Any]
    edges: np.ndarray | None = None
    scale: float | None = None

    def locate(self, values: pd.Series) -> np.ndarray:
        """The band of each value, of shape (values,)."""
        if self.scale:
            bands = np.zeros(len(values), dtype=int)
        elif self.edges is not None:
            bands = np.searchsorted(self.edges, values, side="right")
        else:
            bands = pd.Index(self.probes[:-2], dtype=object).get_indexer(values.astype(object))
        return np.where(values.isna(), len(self.probes) - 1, np.where(bands < 0, len(self.probes) - 2, bands))

    def describe(self, *, is_date: bool) -> list[Band]:
        def show(value: Any) -> Any:
            return format_day(value) if is_date else value

        if self.scale:
            bands = [Band("formula", show(self.probes[0]))]
        elif self.edges is None:
            bands = [*(Band("is", show(value)) for value in self.probes[:-2]), Band("other")]
        elif edges := list(map(show, self.edges.tolist())):
            bands = [Band("under", edges[0]), *(Band("from", edge) for edge in edges)]
        else:
            bands = [Band("other")]
        return [*bands, Band("empty")]

    def without_edges(self, is_idle: np.ndarray) -> tuple["_Binning", np.ndarray]:
        """The binning without the edges of this mask, and a mask of the bands that are left."""
        assert self.edges is not None
        is_kept = np.concatenate([[True], ~is_idle, [True]])
        probes = [probe for probe, kept in zip(self.probes, is_kept, strict=True) if kept]
        return _Binning(probes, self.edges[~is_idle]), is_kept


@dataclass(frozen=True, eq=False)
class _Term:
    """One input's `points` and `slopes`, both of shape (bands, outputs)."""

    binning: _Binning
    points: np.ndarray
    slopes: np.ndarray

    def score(self, values: pd.Series) -> np.ndarray:
        """The points of each value as a reader of the tables gets them, of shape (values, outputs)."""
        bands = self.binning.locate(values)
        if not self.slopes.any():
            return self.points[bands]
        distances = np.nan_to_num(values.to_numpy(float) - np.array(self.binning.probes, dtype=float)[bands])
        if self.binning.scale:
            distances = clip_softly(distances / self.binning.scale)
        return self.points[bands] + self.slopes[bands] * distances[:, None]


@dataclass(frozen=True, eq=False)
class _PairTerm:
    """Two inputs' binnings, and their `points`, of shape (first's bands, second's bands, outputs)."""

    binnings: Mapping[Input, _Binning]
    points: np.ndarray

    def score(self, model: AdditiveModel, rows: pd.DataFrame) -> np.ndarray:
        first, second = (binning.locate(model.read(source, rows)) for source, binning in self.binnings.items())
        return self.points[first, second]


def tabulate_points(model: AdditiveModel, learned: Rows, rule: DecisionRule, exposure: str | None) -> PointsTables:
    """The tables of a model that has `learned` these rows. One that learns from words is refused."""
    if worded := [column.name for column in learned.reading.attributes if column.has_words]:
        cause = f"The model weighs thousands of pieces of the words in {listed(worded)}, too many to add up by hand."
        raise MetalError(cause, Remedy("Fit it again without them", "ignore"))
    is_amount = not (model.classes or model.multiplies)
    tolerance = _TOLERANCE * (model.pipeline.scale_ if is_amount else 1)
    pairs = [_tabulate_pair(model, learned, pair, tolerance) for pair in model.pairs]
    terms = _tabulate_terms(model, learned, tolerance)

    def score(rows: pd.DataFrame) -> dict[str, np.ndarray]:
        found = {source.name: term.score(model.read(source, rows)) for source, term in terms.items()}
        return found | {" and ".join(each.name for each in pair.binnings): pair.score(model, rows) for pair in pairs}

    checked = model.rows[:_CHECKED_ROWS]
    errors = model.start + sum(score(checked).values()) - model.sum_rows(checked)
    row = _make_up_row(model, learned)
    values = {source.name: _show_value(model, source, row) for source in terms}
    lines = [(name, values.get(name), points[0].tolist()) for name, points in score(row).items()]
    predictions = model.pipeline.predict(row)
    example = Example(
        lines=lines,
        sums=(model.start + np.sum([points for _, _, points in lines], axis=0)).tolist(),
        predictions=(predictions[0, model.classes] if model.classes else predictions).tolist(),
    )
    return PointsTables(
        target=learned.reading.target.name,
        outputs=model.labels or [learned.reading.target.name],
        unit=_UNITS.get(learned.reading.target.format.kind, "") if not model.classes else "",
        start=model.start.tolist(),
        lines=[line for source, term in terms.items() for line in _list_lines(model, source, term)],
        pairs=[line for pair in pairs for line in _list_pair_lines(model, pair)],
        soft_limit=SOFT_LIMIT,
        link=_describe_link(model, learned, rule, exposure),
        example=example,
        checked_rows=len(checked),
        largest_error=float(np.abs(errors).max()),
    )


def _tabulate_terms(model: AdditiveModel, learned: Rows, tolerance: float) -> dict[Input, _Term]:
    """The term of each input that has an effect of its own."""
    binnings = {source: each for source in model.inputs if (each := _choose_binning(model, learned, source))}
    effects = model.measure_effects({source: binning.probes for source, binning in binnings.items()})
    formulas = {source: [each.probes[0] + each.scale] for source, each in binnings.items() if each.scale}
    one_scale_on = model.measure_effects(formulas)
    terms = _tabulate_curves(model, [source for source in model.inputs if source not in binnings], tolerance)
    for source, binning in binnings.items():
        points = effects[source]
        if binning.edges is not None:
            binning, is_kept = binning.without_edges(_find_idle_edges(points, tolerance))
            points = points[is_kept]
        slopes = np.zeros(points.shape)
        if binning.scale:
            slopes[0] = (one_scale_on[source][0] - points[0]) / clip_softly(np.ones(1))
        terms[source] = _Term(binning, points, slopes)
    least = _NO_EFFECT * tolerance
    return {
        each: terms[each] for each in model.inputs if np.abs([terms[each].points, terms[each].slopes]).max() > least
    }


def _tabulate_pair(model: AdditiveModel, learned: Rows, pair: Sequence[Input], tolerance: float) -> _PairTerm:
    binnings = {source: each for source in pair if (each := _choose_binning(model, learned, source, in_pairs=True))}
    points = model.measure_pair({source: binning.probes for source, binning in binnings.items()})
    for axis, (source, binning) in enumerate(list(binnings.items())):
        if binning.edges is not None:
            binnings[source], is_kept = binning.without_edges(_find_idle_edges(points.swapaxes(0, axis), tolerance))
            points = points.compress(is_kept, axis)
    return _PairTerm(binnings, points)


def _find_idle_edges(points: np.ndarray, tolerance: float) -> np.ndarray:
    """A mask of the edges at which nothing changes. The first axis of `points` is the bands'."""
    steps = np.abs(np.diff(points[:-1], axis=0))
    return steps.max(axis=tuple(range(1, steps.ndim))) <= _NO_EFFECT * tolerance


def _choose_binning(model: AdditiveModel, learned: Rows, source: Input, *, in_pairs: bool = False) -> _Binning | None:
    """The bands within which an input's effect is constant or has a formula; None if it is a curve."""
    values = model.read(source)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _Binning([*common_levels(values, learned.relation.people), UNSEEN, None])
    if source.cycle and source.counts_days:
        days = [float(day) for day in range(source.cycle.first, source.cycle.first + source.cycle.length)]
        return _Binning([*days, None, None])
    if model.is_matched(source):
        known = sorted(values.dropna().unique().tolist())
        return _Binning([*known, sum(known[:2]) / 2 if len(known) > 1 else sum(known) + 1, None])
    if (edges := model.find_edges(source, in_pairs=in_pairs)) is not None:
        ends = [values.min(), *edges, max(values.max(), *edges)] if len(edges) else [0, 0]
        return _Binning([*(np.add(ends[:-1], ends[1:]) / 2).tolist(), None], edges)
    feature = model.features[model.places[source][0]]
    step = feature.step
    is_straight = isinstance(step, Standardised) and step.robust and hasattr(model.core, "coef_") and not source.cycle
    if not (is_straight and np.isfinite(scale := float(step.scale_[feature.place]))):
        return None
    return _Binning([float(step.median_[feature.place] + step.mean_[feature.place] * scale), None], scale=scale)


def _tabulate_curves(model: AdditiveModel, sources: Sequence[Input], tolerance: float) -> dict[Input, _Term]:
    """Each input's curve as straight pieces. Pieces are halved until they fit, or are finer than its values."""
    decimals = {source: _count_decimals(model, source) for source in sources}
    knots = {source: np.unique(_place_knots(model, source).round(decimals[source])) for source in sources}
    effects = model.measure_effects({source: each.tolist() for source, each in knots.items()})
    unsettled = list(sources)
    for _ in range(_MOST_HALVINGS):
        middles = {each: ((knots[each][:-1] + knots[each][1:]) / 2).round(decimals[each]) for each in unsettled}
        found = model.measure_effects({source: each.tolist() for source, each in middles.items() if len(each)})
        unsettled = []
        for source, at_middles in found.items():
            straight = _interpolate(middles[source], knots[source], effects[source])
            if (is_off := np.abs(at_middles - straight).max(axis=1) > tolerance / 2).any():
                knots[source], order = np.unique([*knots[source], *middles[source][is_off]], return_index=True)
                effects[source] = np.vstack([effects[source], at_middles[is_off]])[order]
                unsettled.append(source)

    of_missing = model.measure_effects({source: [None] for source in sources})
    terms = {}
    for source in sources:
        kept = _thin_knots(knots[source], effects[source], tolerance / 2)
        edges = knots[source][kept]
        points = effects[source][kept]
        slopes = np.pad(np.diff(points, axis=0) / np.diff(edges)[:, None], ((1, 2), (0, 0)))
        binning = _Binning([edges[0], *edges, None], edges)
        terms[source] = _Term(binning, np.vstack([points[:1], points, of_missing[source]]), slopes)
    return terms


def _count_decimals(model: AdditiveModel, source: Input) -> int:
    """The decimals of an input's knots: a few more than its values have. A date's own curve needs only whole days."""
    values = model.read(source).dropna().to_numpy()
    if model.is_date(source) or not len(values):
        return 0
    spread = np.median(np.abs(values - np.median(values))) or np.ptp(values) or 1
    most = _MOST_DECIMALS - int(np.floor(np.log10(spread)))
    return next((count + _EXTRA_DECIMALS for count in range(most) if (values.round(count) == values).all()), most)


def _place_knots(model: AdditiveModel, source: Input) -> np.ndarray:
    """Values to start a curve from: dense where the rows are, and far into both tails."""
    if source.cycle:
        return np.linspace(0, HOURS.length, _FIRST_KNOTS)
    values = model.read(source).dropna().to_numpy()
    if not len(values):
        return np.zeros(1)
    tails = (np.ptp(values) or 1) * _TAIL_SPANS
    inner = np.quantile(values, np.linspace(0, 1, _FIRST_KNOTS))
    knots = np.concatenate([values.min() - tails, inner, values.max() + tails])
    return knots.clip(*_FARTHEST_DAYS) if model.is_date(source) else knots


def _interpolate(values: np.ndarray, knots: np.ndarray, effects: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(values, knots, of_output) for of_output in effects.T])


def _thin_knots(knots: np.ndarray, effects: np.ndarray, tolerance: float) -> np.ndarray:
    """The indices of few knots whose straight pieces pass all others within the tolerance, by Douglas and Peucker."""
    kept = np.unique([0, len(knots) - 1])
    while (errors := np.abs(effects - _interpolate(knots, knots[kept], effects[kept])).max(axis=1)).max() > tolerance:
        kept = np.union1d(kept, [errors.argmax()])
    return kept


def _list_lines(model: AdditiveModel, source: Input, term: _Term) -> Iterator[PointsLine]:
    binning = term.binning
    shares = np.bincount(binning.locate(model.read(source)), minlength=len(binning.probes)) / len(model.rows)
    for at, band in enumerate(binning.describe(is_date=model.is_date(source))):
        line = PointsLine(source.name, band, float(shares[at]), term.points[at].tolist())
        if band.when == "formula" or term.slopes[at].any():
            line = replace(line, slopes=term.slopes[at].tolist(), scale=binning.scale)
        if not (band.when == "other" and source.counts_days):  # every day has its own line
            yield line


def _list_pair_lines(model: AdditiveModel, pair: _PairTerm) -> Iterator[PairLine]:
    first, second = pair.binnings
    rows, columns = (each.describe(is_date=model.is_date(source)) for source, each in pair.binnings.items())
    for row, first_band in enumerate(rows):
        for column, second_band in enumerate(columns):
            yield PairLine(first.name, first_band, second.name, second_band, pair.points[row, column].tolist())


def _make_up_row(model: AdditiveModel, learned: Rows) -> pd.DataFrame:
    """A row that is not the typical one, whose points would all be 0: with high round numbers and later levels."""
    row = model.typical_row.copy()
    for name, column in model.rows.items():
        source = Input(str(name))
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = common_levels(column, learned.relation.people)[-1:]
        else:
            values = round_values(model.read(source), [_EXAMPLE_SHARE])
        row[source.column] = model.make_cells(source, values or [None])
    return row


def _show_value(model: AdditiveModel, source: Input, row: pd.DataFrame) -> Any:
    (value,) = model.read(source, row).tolist()
    if pd.isna(value):
        return None
    return format_day(value) if model.is_date(source) else value


def _describe_link(model: AdditiveModel, learned: Rows, rule: DecisionRule, exposure: str | None) -> Link:
    if not model.classes:
        least = model.pipeline.least_
        return Link(model.multiplies, float(least) if np.isfinite(least) and not model.multiplies else None, exposure)
    return Link(
        classes=[learned.reading.target.levels[at] for at in model.classes],
        floor=model.floor,
        damping=(TINY_PROBABILITY, model.sharpness) if model.is_naive_bayes else None,
        class_weights=[rule.class_weights[at] if rule.class_weights else 1.0 for at in model.classes],
    )
