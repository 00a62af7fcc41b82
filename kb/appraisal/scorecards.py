"""An additive model as a scorecard: what each value of each column adds to the answer for a typical row."""

import re
from collections import Counter
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from kb.appraisal.parts import pipeline_of, value_text
from kb.types.appraisal import Scorecard
from kb.types.table import Table

ADDITIVE = ("logistic_regression", "sparse_logistic", "ridge", "lasso", "lda", "naive_bayes", "spline_gam", "ebm")

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_LEVELS = 8
_PROBED_WORDS, _SHOWN_WORDS = 300, 8
_READ_TEXTS = 5_000
_MOST_CLASSES = 5
_PROBED_COLUMNS = 100  # at once


def scorecards(table: Table, model: Any, positive: int | None) -> list[Scorecard]:
    """One for a number or for two classes; else one for each of the commonest classes, against their average.

    The model is asked, and not read, so the effects are in the columns' own units whatever the encoding.
    """
    rows, labels, model = table.attributes, table.reading.target.levels, _without_floor(model)
    probes = {str(name): _probes(column) for name, column in rows.items()}
    typical = pd.DataFrame({name: pd.array([_typical(column)], column.dtype) for name, column in rows.items()})
    start, effects = _scores(model, typical, labels)[0], dict[str, np.ndarray]()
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

    commonest = np.argsort([-count for count in table.class_counts.values()], kind="stable")[:_MOST_CLASSES].tolist()
    return [card(at) for at in ([positive] if positive is not None else commonest or [0])]


def _without_floor(model: Any) -> Any:
    """The floor under a tuned model's probabilities would bend its log odds."""
    estimator = pipeline_of(model := deepcopy(model))[-1]
    while hasattr(estimator, "model_"):
        if len(getattr(estimator, "calibration_", ())):
            estimator.calibration_[1] = -np.inf
        estimator = estimator.model_
    return model


def _scores(model: Any, rows: pd.DataFrame, labels: tuple[str, ...]) -> np.ndarray:
    if not labels:
        return np.asarray(model.predict(rows), dtype=float).reshape(-1, 1)
    logs = np.log(np.maximum(model.predict_proba(rows), 1e-300))
    return logs - (logs[:, ::-1] if len(labels) == 2 else logs.mean(axis=1, keepdims=True))


def _typical(column: pd.Series) -> Any:
    if column.dtype.kind in "fM":
        return column.quantile(0.5, interpolation="lower")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.value_counts().index[0]
    texts = sorted(column.dropna()[:_READ_TEXTS], key=len)
    return texts[len(texts) // 2] if texts else ""


def _probes(column: pd.Series) -> dict[str, Any]:
    """The values to ask about, by their words."""
    if column.dtype.kind in "fM":
        values = column.quantile(_QUANTILES, interpolation="lower").dropna().tolist()
        values += [column.min(), column.max()] if len(set(values)) == 1 else []
        values = sorted(set(values))
    elif isinstance(column.dtype, pd.CategoricalDtype):
        values = column.value_counts().index[:_MOST_LEVELS].tolist()
    else:
        words = Counter(
            word for text in column.dropna()[:_READ_TEXTS] for word in sorted({*re.findall(r"\w+", text.lower())})
        )
        text = _typical(column)
        return {f"the word {word}": f"{text} {word}" for word, _ in words.most_common(_PROBED_WORDS)} or {"empty": ""}
    return {value_text(value): value for value in values} | ({"empty": None} if column.isna().any() else {})


def _strongest(effects: dict[str, float]) -> dict[str, float]:
    """Of many words, those at both ends."""
    if len(effects) <= _MOST_LEVELS + 1:
        return effects
    ordered = sorted(effects.items(), key=lambda item: item[1])
    return dict([*ordered[: _SHOWN_WORDS // 2], *ordered[-_SHOWN_WORDS // 2 :]])
