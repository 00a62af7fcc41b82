"""A decision tree as rules on the user's own columns, in their own units."""

import calendar
from collections.abc import Iterator

import numpy as np
import pandas as pd

from kb.appraisal.additive import trace_features
from kb.appraisal.parts import core_of, roundest_between, value_text
from kb.steps.decisions import DecisionRule
from kb.steps.features import common_levels
from kb.steps.pipeline import TablePipeline
from kb.trials.rows import Rows
from kb.types.appraisal import Rule
from solver.names import listed

_MOST_RULES = 32
_DEPTH_OF_A_LARGE_TREE = 4
_NAMED_LEVELS = 8
_PROBED_ROWS = 20_000
_CALENDAR = {
    "time of day": "time",
    "day of the week": "day_of_week",
    "day of the month": "day",
    "day of the year": "day_of_year",
}

Condition = tuple[str, str, str]  # the column, the kind of bound, and the words


def rules(learned: Rows, model: TablePipeline, decision: DecisionRule) -> list[Rule]:
    """The rules of a tree that has `learned` these rows.

    Bounds are read from the rows, so any encoding serves.
    """
    rows = learned.attributes
    tree = core_of(model).tree_
    people = learned.relation.people
    labels = learned.reading.target.levels
    features = model.features(rows).astype(np.float32)
    sources = [feature.input.column for feature in trace_features(model)]
    deepest = _DEPTH_OF_A_LARGE_TREE if tree.n_leaves > _MOST_RULES else tree.max_depth

    def walk(node: int, places: np.ndarray, conditions: list[Condition], depth: int) -> Iterator[Rule]:
        is_leaf = tree.children_left[node] < 0
        if is_leaf or depth == deepest:
            words = list({condition[:2]: condition[2] for condition in conditions}.values())  # the narrowest of each
            predictions = model.predict(rows.iloc[places[:_PROBED_ROWS]])
            if not labels:
                yield Rule(words, float(predictions.mean()), None, len(places), not is_leaf)
            else:
                predicted = int(np.bincount(decision.classes(predictions)).argmax())
                share = float(predictions[:, predicted].mean())
                yield Rule(words, labels[predicted], share, len(places), not is_leaf)
            return
        values = features[:, tree.feature[node]]
        column = rows[sources[tree.feature[node]]]
        goes_left = np.where(np.isnan(values), bool(tree.missing_go_to_left[node]), values <= tree.threshold[node])
        for child, side in ((tree.children_left[node], goes_left), (tree.children_right[node], ~goes_left)):
            if len(within := places[side[places]]):
                condition = _describe_condition(column, side, places, child == tree.children_left[node], people)
                yield from walk(child, within, [*conditions, condition], depth + 1)

    return list(walk(0, np.arange(len(rows)), [], 0))


def _describe_condition(
    column: pd.Series, side: np.ndarray, places: np.ndarray, is_left: bool, people: np.ndarray | None
) -> Condition:
    """What the rows on one side of a split have in common, in words.

    `side` is a mask of shape (rows,), and `places` are the indices of the rows that reach the split.
    """
    name = str(column.name)
    own = column[side].dropna()
    other = column[~side].dropna()
    or_empty = " or empty" if column[side].isna().any() else ""
    if own.empty or other.empty:
        return name, "missing", f"{name} is {'empty' if own.empty else 'filled in'}"
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_here = np.isin(np.arange(len(column)), places[side[places]])
        levels = set(column[is_here].dropna())
        rest = set(column[~side].dropna())
        common = common_levels(column, people)
        if levels and len(levels) > len(rest):
            return name, f"not {sorted(rest)}", f"{name} is not {_levels_text(rest, common)}"
        return name, "levels", f"{name} is {_levels_text(levels, common) + or_empty if levels else 'empty'}"
    if column.dtype.kind not in "fM":
        return name, "words", f"the wording of {name} is of the {'first' if is_left else 'second'} kind"
    parts = {name: (own, other)}
    if column.dtype.kind == "M":
        parts |= {
            f"the {part} of {name}": (getattr(own.dt, key), getattr(other.dt, key)) for part, key in _CALENDAR.items()
        }
    subject, (own, other) = next(
        (item for item in parts.items() if item[1][0].max() < item[1][1].min() or item[1][1].max() < item[1][0].min()),
        (name, (own, other)),
    )
    left, right = (own, other) if is_left else (other, own)
    bound = left.max()
    if isinstance(bound, float) and bound < right.min():
        bound = roundest_between(bound, right.min())
    text = value_text(bound) if "week" not in subject or subject == name else calendar.day_name[int(bound)]
    return subject, str(is_left), f"{subject} {'≤' if is_left else '>'} {text}{or_empty}"


def _levels_text(levels: set[str], may_be_named: list[str]) -> str:
    """The levels in words, where those that may not be named are `a rare value`."""
    common = sorted(levels.intersection(may_be_named))
    named = [listed(common, _NAMED_LEVELS, conjunction="or")] if common else []
    return " or ".join([*named, *(["a rare value"] if len(common) < len(levels) else [])])
