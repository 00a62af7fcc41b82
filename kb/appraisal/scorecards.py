"""An additive model as a scorecard: what each value of each column adds to the answer for a typical row."""

import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from kb.appraisal.parts import rounded_to_spread, value_text
from kb.steps.features import LEAST_ROWS, common_levels
from kb.steps.pipeline import TablePipeline
from kb.steps.text import WORD
from kb.trials.rows import Rows
from kb.types.appraisal import Scorecard

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_LEVELS = 8
_PROBED_WORDS = 300
_SHOWN_WORDS = 8
_MANY_DAYS = pd.Timedelta(days=10)
_READ_TEXTS = 5_000
_MOST_CLASSES = 5
_PROBED_COLUMNS = 100  # at once


def scorecards(learned: Rows, model: TablePipeline, positive: int | None) -> list[Scorecard]:
    """One for a number or for two classes; else one for each of the commonest classes, against their average.

    The model is asked, and not read, so the effects are in the columns' own units whatever the encoding.
    """
    rows = learned.attributes
    labels = learned.reading.target.levels
    model = _without_floor(model)
    probes = {str(name): _probes(column) for name, column in rows.items()}
    typical = pd.DataFrame({name: pd.array([_typical(column)], column.dtype) for name, column in rows.items()})
    start = _scores(model, typical, labels)[0]
    effects = dict[str, np.ndarray]()
    for first in range(0, len(probes), _PROBED_COLUMNS):
        names = list(probes)[first : first + _PROBED_COLUMNS]
        ends = np.cumsum([len(probes[name]) for name in names])
        asked = typical.iloc[np.zeros(ends[-1], dtype=int)].reset_index(drop=True)
        for name, end in zip(names, ends, strict=True):
            asked.loc[end - len(probes[name]) : end - 1, name] = pd.array(list(probes[name].values()), rows[name].dtype)
        effects |= zip(names, np.split(_scores(model, asked, labels) - start, ends[:-1]), strict=True)

    def card(at: int) -> Scorecard:
        own = {name: dict(zip(probes[name], found[:, at].tolist(), strict=True)) for name, found in effects.items()}
        spans = {name: max(map(abs, found.values()), default=0) for name, found in own.items()}
        used = sorted((name for name in own if spans[name] > 1e-6 * max(spans.values())), key=lambda name: -spans[name])
        shown = {name: _strongest(own[name]) for name in used}
        return Scorecard(
            labels[at] if labels else None, float(start[at]), shown, [name for name in own if name not in used]
        )

    commonest = np.argsort(-np.bincount(learned.labels), kind="stable")[:_MOST_CLASSES].tolist() if labels else []
    return [card(at) for at in ([positive] if positive is not None else commonest or [0])]


def _without_floor(model: TablePipeline) -> TablePipeline:
    """A copy without the floor under its numbers or its probabilities, which would bend its sums."""
    model = deepcopy(model)
    model.least_ = -np.inf
    if len(getattr(model.estimator_, "calibration_", ())):
        model.estimator_.calibration_[1] = -np.inf
    return model


def _scores(model: TablePipeline, rows: pd.DataFrame, labels: tuple[str, ...]) -> np.ndarray:
    if not labels:
        return model.answers(rows)[:, None]
    logs = np.log(np.maximum(model.answers(rows), 1e-300))
    return logs - (logs[:, ::-1] if len(labels) == 2 else logs.mean(axis=1, keepdims=True))


def _typical(column: pd.Series) -> Any:
    if column.dtype.kind in "fM":
        return _round_values(column, [0.5])[0] if column.notna().any() else None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.value_counts().index[0]
    texts = sorted(column.dropna()[:_READ_TEXTS], key=len)
    return texts[len(texts) // 2] if texts else ""


def _probes(column: pd.Series) -> dict[str, Any]:
    """The values to ask about, by their words."""
    if column.dtype.kind in "fM":
        values = _round_values(column, _QUANTILES)
        values += _round_values(column, [0, 1]) if len(set(values)) == 1 else []
        values = sorted(set(values))
    elif isinstance(column.dtype, pd.CategoricalDtype):
        learned = set(common_levels(column))
        values = [level for level in column.value_counts().index[:_MOST_LEVELS] if level in learned]
    else:
        words = Counter(
            word for text in column.dropna()[:_READ_TEXTS] for word in sorted({*re.findall(WORD, text.lower())})
        )
        text = _typical(column)
        common = [word for word, count in words.most_common(_PROBED_WORDS) if count >= LEAST_ROWS]
        return {f"the word {word}": f"{text} {word}" for word in common} or {"empty": ""}
    return {value_text(value): value for value in values} | ({"empty": None} if column.isna().any() else {})


def _round_values(column: pd.Series, shares: Sequence[float]) -> list[Any]:
    """Round values near these quantiles, so that none is one row's own."""
    values = column.quantile(shares, interpolation="lower").dropna()
    if column.dtype.kind == "M":
        return values.dt.floor("D" if column.max() - column.min() > _MANY_DAYS else "min").tolist()
    spread = column.quantile(0.75) - column.quantile(0.25)
    return [rounded_to_spread(value, spread) for value in values]


def _strongest(effects: dict[str, float]) -> dict[str, float]:
    """Of many words, those at both ends."""
    if len(effects) <= _MOST_LEVELS + 1:
        return effects
    ordered = sorted(effects.items(), key=lambda item: item[1])
    return dict([*ordered[: _SHOWN_WORDS // 2], *ordered[-_SHOWN_WORDS // 2 :]])
