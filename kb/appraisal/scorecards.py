"""An additive model as a scorecard: what each value of each column adds to the prediction for a typical row."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kb.appraisal.parts import round_to_spread, value_text
from kb.steps.features import LEAST_ROWS, common_levels, number_people
from kb.steps.pipeline import TablePipeline
from kb.steps.tariffs import Bands
from kb.steps.text import WORD
from kb.trials.rows import Rows
from kb.types.appraisal import Scorecard

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_OTHER_LEVELS = "any other value"
_UNSEEN = "\0"  # a level that no table has
_PROBED_WORDS = 300
_SHOWN_WORDS = 8
_MANY_DAYS = pd.Timedelta(days=10)
_READ_TEXTS = 5_000
_MOST_CLASSES = 5
_PROBED_COLUMNS = 100  # at once


def scorecards(learned: Rows, model: TablePipeline, positive: int | None) -> list[Scorecard]:
    """The model's scorecards: one for a number or two classes, else one for each of the commonest classes.

    With many classes, each is against their average. The effects come from predictions for made-up rows, and not from
    coefficients, so they are in the columns' own units whatever the encoding.
    """
    rows = learned.attributes
    labels = learned.reading.target.levels
    model = _without_floor(model)
    multiplies = model.keeps_sign
    edges = _band_edges(model)
    people = number_people(learned.relation.people, len(rows))
    probes = {str(name): _choose_probes(column, edges.get(str(name)), people) for name, column in rows.items()}
    typical = {name: _column_like(column, [_typical_value(column)]) for name, column in rows.items()}
    start = _additive_scores(model, pd.DataFrame(typical), labels)[0]
    effects = dict[str, np.ndarray]()
    for first in range(0, len(probes), _PROBED_COLUMNS):
        names = list(probes)[first : first + _PROBED_COLUMNS]
        ends = np.cumsum([len(probes[name]) for name in names])
        asked = {name: cells.take(np.zeros(ends[-1], dtype=int)) for name, cells in typical.items()}
        for name, end in zip(names, ends, strict=True):
            asked[name][end - len(probes[name]) : end] = _column_like(rows[name], list(probes[name].values()))
        effects |= zip(
            names, np.split(_additive_scores(model, pd.DataFrame(asked), labels) - start, ends[:-1]), strict=True
        )
    texts = [column.name for column in learned.reading.attributes if column.is_text]
    shares = {name: _shares(rows[name], probes[name], edges.get(name)) for name in probes} if multiplies else {}

    def card(at: int) -> Scorecard:
        spans = {name: np.abs(found[:, at]).max(initial=0) for name, found in effects.items()}
        used = sorted(
            (name for name in spans if spans[name] > 1e-6 * max(spans.values())), key=lambda name: -spans[name]
        )
        shown = {}
        for name in used:
            amounts = np.exp(effects[name][:, at]) if multiplies else effects[name][:, at]
            by_value = dict(zip(probes[name], amounts.tolist(), strict=True))
            shown[name] = _keep_strongest(by_value) if name in texts else by_value
        level = float(np.exp(start[at]) if multiplies else start[at])
        unused = [name for name in spans if name not in shown]
        return Scorecard(labels[at] if labels else None, level, shown, unused, multiplies, shares, texts)

    commonest = np.argsort(-np.bincount(learned.labels), kind="stable")[:_MOST_CLASSES].tolist() if labels else []
    return [card(at) for at in ([positive] if positive is not None else commonest or [0])]


def _band_edges(model: TablePipeline) -> dict[str, np.ndarray]:
    """The edges of the bands of each numeric column that the model has in bands."""
    found: dict[str, np.ndarray] = {}
    for (names, _), steps in zip(model.blocks, model.steps_, strict=True):
        if isinstance(steps[0], Bands):
            found |= zip(names, steps[0].edges_, strict=True)
    return found


def _column_like(column: pd.Series, values: list[Any]) -> Any:
    """An array of these values in the column's type, which may hold an unseen level."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(values, [*column.cat.categories, _UNSEEN])
    return pd.array(values, column.dtype) if column.dtype.kind != "f" else np.array(values, dtype=float)


def _shares(column: pd.Series, probes: dict[str, Any], edges: np.ndarray | None) -> dict[str, float]:
    """The share of the rows in each band or level."""
    if edges is not None:
        counts = np.bincount(np.searchsorted(edges, column.dropna(), side="right"), minlength=len(edges) + 1).tolist()
    elif isinstance(column.dtype, pd.CategoricalDtype):
        sizes = column.value_counts().to_dict()
        counts = [sizes[level] for level in probes.values() if level in sizes]
        counts.append(column.count() - sum(counts))
    else:
        return {}
    return {words: count / len(column) for words, count in zip(probes, [*counts, column.isna().sum()], strict=False)}


def _without_floor(model: TablePipeline) -> TablePipeline:
    """A copy of the model without the floor under its numbers or probabilities, which would bend its sums."""
    model = deepcopy(model)
    model.least_ = -np.inf
    if len(getattr(model.estimator_, "calibration_", ())):
        model.estimator_.calibration_[1] = -np.inf
    return model


def _additive_scores(model: TablePipeline, rows: pd.DataFrame, labels: tuple[str, ...]) -> np.ndarray:
    """Predictions on the scale where effects add up, with shape (rows, 1) for numbers, or (rows, classes)."""
    if not labels:
        return (np.log(model.predict(rows)) if model.keeps_sign else model.predict(rows))[:, None]
    logs = np.log(np.maximum(model.predict(rows), 1e-300))
    return logs - (logs[:, ::-1] if len(labels) == 2 else logs.mean(axis=1, keepdims=True))


def _typical_value(column: pd.Series) -> Any:
    """A rounded median, the commonest level, or the text of median length."""
    if column.dtype.kind in "fM":
        return _round_values(column, [0.5])[0] if column.notna().any() else None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.value_counts().index[0]
    texts = sorted(column.dropna()[:_READ_TEXTS], key=len)
    return texts[len(texts) // 2] if texts else ""


def _choose_probes(column: pd.Series, edges: np.ndarray | None, people: np.ndarray) -> dict[str, Any]:
    """The values of a column whose effects are shown, each under its label in the scorecard."""
    missing = {"empty": None} if column.isna().any() else {}
    if edges is not None:
        return _band_probes(edges.tolist()) | missing
    if column.dtype.kind in "fM":
        values = _round_values(column, _QUANTILES)
        values += _round_values(column, [0, 1]) if len(set(values)) == 1 else []
        values = sorted(set(values))
    elif isinstance(column.dtype, pd.CategoricalDtype):
        learned = set(common_levels(column, people))
        levels = {str(level): level for level in column.value_counts().index if level in learned}
        return levels | {_OTHER_LEVELS: _UNSEEN} | missing
    else:
        text = _typical_value(column)
        return {f"the word {word}": f"{text} {word}" for word in _common_words(column, people)} or {"empty": ""}
    return {value_text(value): value for value in values} | missing


def _common_words(column: pd.Series, people: np.ndarray) -> list[str]:
    """The words that most people use, each by enough of them to be shown."""
    read = np.flatnonzero(column.notna())[:_READ_TEXTS]
    texts = column.iloc[read].groupby(people[read], sort=False).agg(" ".join)
    users = Counter(word for text in texts for word in sorted({*re.findall(WORD, text.lower())}))
    return [word for word, count in users.most_common(_PROBED_WORDS) if count >= LEAST_ROWS]


def _band_probes(edges: list[float]) -> dict[str, float]:
    """A value in each band, under the band's label."""
    if not edges:
        return {"any value": 0.0}
    texts = list(map(value_text, edges))
    words = [*(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} or more"]
    return {f"under {texts[0]}": np.nextafter(edges[0], -np.inf), **dict(zip(words, edges, strict=True))}


def _round_values(column: pd.Series, shares: Sequence[float]) -> list[Any]:
    """Round values near these quantiles, so that none is one row's own."""
    values = column.quantile(shares, interpolation="lower").dropna()
    if column.dtype.kind == "M":
        return values.dt.floor("D" if column.max() - column.min() > _MANY_DAYS else "min").tolist()
    spread = column.quantile(0.75) - column.quantile(0.25)
    return [round_to_spread(value, spread) for value in values]


def _keep_strongest(effects: dict[str, float]) -> dict[str, float]:
    """The words with the most negative and the most positive effects, or all if they are few."""
    if len(effects) <= _SHOWN_WORDS:
        return effects
    ordered = sorted(effects.items(), key=lambda item: item[1])
    return dict([*ordered[: _SHOWN_WORDS // 2], *ordered[-_SHOWN_WORDS // 2 :]])
