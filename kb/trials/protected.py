"""Cut a protected column into groups, and find the columns that can stand in for it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from kb.characteristics.sample import as_numbers
from kb.steps.features import number_people
from kb.steps.reweighting import as_group_values, bin_feature, number_protected_groups
from kb.types.fairness import LEAST_SHOWN, MISSING, OTHER, Grouping, StandIn
from kb.types.reading import ColumnReading
from solver.errors import MetalError, Remedy
from solver.names import quoted

_MOST_LEVELS = 12
_MOST_BANDS = 5
_ROWS_FOR_A_BAND = 200
_LEAST_STRENGTH = 0.2  # of a stand-in
_MOST_STAND_INS = 5  # for one protected column


def make_grouping(column: ColumnReading, cells: pd.Series, people: np.ndarray | None) -> Grouping:
    """The groups of these cells: the commonest values or, for many numbers, bands of about equal size."""
    if column.is_text:
        cause = f"{quoted(column.name)} is read as free text, so it has no groups to compare."
        raise MetalError(cause, Remedy("If it holds categories, say so", "as_symbolic", column.name))
    values = as_group_values(cells)
    column = replace(column, typical=None, has_gaps=True)
    if not column.levels and values.nunique() > _MOST_LEVELS:
        edges = _choose_edges(values.dropna().to_numpy())
        names = _name_bands(edges, is_whole=bool((values.dropna() % 1 == 0).all()))
        return Grouping(column, (*names, OTHER, MISSING), edges=edges)
    persons = pd.Series(number_people(people, len(values)))
    sizes = persons.groupby(values.to_numpy(object)).nunique()
    levels = tuple(sorted(sizes[sizes >= LEAST_SHOWN].nlargest(_MOST_LEVELS).index))
    if not column.levels:
        return Grouping(column, (*map(_name_number, levels), OTHER, MISSING), tuple(map(float, levels)))
    if not levels:
        cause = f"No value of {quoted(column.name)} has {LEAST_SHOWN} rows or people, so it has no groups to compare."
        raise MetalError(cause, Remedy("To keep it out of the model, ignore it instead", "ignore", column.name))
    return Grouping(replace(column, levels=levels), (*levels, OTHER, MISSING), levels)


def assign_groups(groupings: Sequence[Grouping], columns: Sequence[object]) -> np.ndarray:
    """Each row's group in each of these columns, as a place in its names, of shape (rows, columns)."""
    pairs = zip(groupings, columns, strict=True)
    return np.column_stack([number_protected_groups(cells, each.levels, each.edges) for each, cells in pairs])


def find_stand_ins(attributes: pd.DataFrame, groupings: Sequence[Grouping], groups: np.ndarray) -> list[StandIn]:
    """The attributes that tell most of each protected column, the strongest first. Free text is not looked at."""
    bins = {
        str(name): column.cat.codes.to_numpy() if column.dtype == "category" else bin_feature(as_numbers(column))
        for name, column in attributes.items()
        if column.dtype == "category" or column.dtype.kind in "fM"
    }
    stand_ins = []
    for grouping, of_rows in zip(groupings, groups.T, strict=True):
        strengths = {name: _measure_association(each, of_rows) for name, each in bins.items()}
        if grouping.edges:  # a copy's bins are not the bands, so it is also cut where those are
            for name, column in attributes.select_dtypes(["number", "datetime"]).items():
                strength = _measure_association_in_order(as_numbers(column), of_rows, len(grouping.edges))
                strengths[str(name)] = max(strengths[str(name)], strength)
        strongest = sorted(strengths.items(), key=lambda item: -item[1])[:_MOST_STAND_INS]
        stand_ins += [
            StandIn(name, grouping.column.name, round(strength, 2))
            for name, strength in strongest
            if strength >= _LEAST_STRENGTH
        ]
    return stand_ins


def _measure_association(first: np.ndarray, second: np.ndarray) -> float:
    """Cramér's V of two arrays of codes, with Bergsma's correction, without which many levels would pass for a tie."""
    rows, columns = (pd.factorize(codes)[0] for codes in (first, second))
    counts = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(counts, (rows, columns), 1)
    n_rows = len(rows)
    freedoms = np.array(counts.shape) - 1
    excess = (counts**2 / np.outer(counts.sum(axis=1), counts.sum(axis=0))).sum() - 1 - freedoms.prod() / (n_rows - 1)
    room = (freedoms - freedoms**2 / (n_rows - 1)).min()
    return min(math.sqrt(max(excess, 0) / room), 1.0) if room > 0 else 0.0


def _measure_association_in_order(values: np.ndarray, bands: np.ndarray, n_edges: int) -> float:
    """Cramér's V between the bands and the values, once those are cut into the same shares, upwards or downwards."""
    is_known = (bands <= n_edges) & ~np.isnan(values)
    if is_known.sum() < _ROWS_FOR_A_BAND:
        return 0.0
    values = values[is_known]
    bands = bands[is_known]
    starts = np.minimum(np.cumsum(np.bincount(bands))[:-1], len(values) - 1)
    return max(
        _measure_association(np.searchsorted(np.sort(each)[starts], each, side="right"), bands)
        for each in (values, -values)
    )


def _choose_edges(values: np.ndarray) -> tuple[float, ...]:
    """Round numbers that cut the values into bands of about equal size."""
    n_bands = int(np.clip(len(values) // _ROWS_FOR_A_BAND, 2, _MOST_BANDS))
    above_least = values[values > values.min()]
    spread = np.subtract(*np.quantile(above_least, [0.75, 0.25])) or np.ptp(values)
    decimals = 1 - math.floor(math.log10(spread))
    edges = np.quantile(values, np.arange(1, n_bands) / n_bands, method="higher")
    edges = np.unique(np.round(edges, decimals))
    # Where most rows have the least value, such as 0, those are one band.
    return tuple(edges[edges > values.min()].tolist()) or (float(above_least.min()),)


def _name_bands(edges: Sequence[float], *, is_whole: bool) -> list[str]:
    def name(low: float, high: float) -> str:
        if not is_whole:
            return f"{_name_number(low)} to under {_name_number(high)}"
        return " to ".join(dict.fromkeys(map(_name_number, (low, high - 1))))

    inner = [name(low, high) for low, high in pairwise(edges)]
    return [f"under {_name_number(edges[0])}", *inner, f"{_name_number(edges[-1])} and over"]


def _name_number(number: float) -> str:
    return f"{number:.12g}"
