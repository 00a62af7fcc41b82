"""An additive model as a report shows it: what some values of each column, and of each pair, add to a typical row."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pandas as pd

from kb.appraisal.additive import UNSEEN, AdditiveModel, Input, format_day
from kb.appraisal.parts import round_values, value_text
from kb.steps.features import LEAST_ROWS, common_levels, count_people, number_people
from kb.steps.text import WORD
from kb.trials.rows import Rows
from kb.types.appraisal import PairEffects, Scorecard, Shape

_QUANTILES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_MOST_VALUES = 25  # a number with no more than these is shown at each
_LEAST_SHARE = 0.02  # a value of so many rows is always shown
_MOST_PAIRED_VALUES = 12
_SHAPE_ENDS = (0.01, 0.99)
_SHAPE_POINTS = 140
_OTHER_LEVELS = "any other value"
_READ_TEXTS = 5_000
_PROBED_WORDS = 300
_SHOWN_WORDS = 8
_MOST_CLASSES = 5
_NO_EFFECT = 1e-6  # of the largest
_NO_FACTOR = 0.0005  # a relativity that is so near 1 is printed as 1.000

Probes = dict[str, Any]  # the values of an input that are shown, by their labels


def scorecards(model: AdditiveModel, learned: Rows, positive: int | None) -> list[Scorecard]:
    """The model's scorecards: one for a number, for two classes or for the positive one, else for the commonest."""
    people = number_people(learned.relation.people, len(learned))
    probes = {source: _choose_probes(model, source, people) for source in model.inputs}
    effects = model.measure_effects({source: list(each.values()) for source, each in probes.items()})
    grids = {source: grid for source in model.inputs if len(grid := _choose_grid(model, source))}
    curves = model.measure_effects(grids)
    paired = [{source: _thin_probes(model, source, probes[source]) for source in pair} for pair in model.pairs]
    of_pairs = [model.measure_pair({source: list(each.values()) for source, each in pair.items()}) for pair in paired]
    texts = [column.name for column in learned.reading.attributes if column.is_text]
    shares = {source.name: _find_shares(model, source, probes[source]) for source in probes}

    def convert(sums: np.ndarray) -> Any:
        return (np.exp(sums) if model.multiplies else sums).tolist()

    def card(at: int) -> Scorecard:
        spans = {source: np.abs(found[:, at]).max(initial=0) for source, found in effects.items()}
        least = _NO_FACTOR if model.multiplies else _NO_EFFECT * max(spans.values(), default=0)
        used = [source for source in spans if spans[source] > least]
        shown = {}
        shapes = {}
        for source in sorted(used, key=lambda source: -spans[source]):
            by_value = dict(zip(probes[source], convert(effects[source][:, at]), strict=True))
            shown[source.name] = _keep_strongest(by_value) if source.column in texts else by_value
            if source in grids:
                points = list(zip(grids[source], convert(curves[source][:, at]), strict=True))
                shapes[source.name] = Shape(points, model.is_date(source))
        pairs = [
            PairEffects(first.name, second.name, list(pair[first]), list(pair[second]), convert(found[:, :, at]))
            for pair, found in zip(paired, of_pairs, strict=True)
            for first, second in [pair]
        ]
        in_use = {source.column for source in (*used, *(source for pair in paired for source in pair))}
        return Scorecard(
            label=model.labels[at] if model.labels else None,
            start=convert(model.start[at]),
            effects=shown,
            unused=[str(name) for name in model.rows if name not in in_use],
            multiplies=model.multiplies,
            shares=shares,
            text_columns=texts,
            shapes=shapes,
            pairs=pairs,
        )

    if len(model.labels) < 2:
        return [card(0)]
    sizes = np.bincount(learned.labels)[model.classes]
    commonest = np.argsort(-sizes, kind="stable")[:_MOST_CLASSES].tolist()
    return [card(at) for at in ([model.classes.index(positive)] if positive in model.classes else commonest)]


def _find_band_edges(model: AdditiveModel, source: Input) -> np.ndarray | None:
    """The edges of a number that a tariff has in round bands. The boosting machine's are too many to print."""
    is_number = model.rows[source.column].dtype.kind == "f"
    return model.find_edges(source) if is_number and not model.is_boosted else None


def _choose_probes(model: AdditiveModel, source: Input, people: np.ndarray) -> Probes:
    values = model.read(source)
    missing = {"empty": None} if values.isna().any() else {}
    if (edges := _find_band_edges(model, source)) is not None:
        return _band_probes(edges.tolist()) | missing
    if isinstance(values.dtype, pd.CategoricalDtype):
        learned = set(common_levels(values, people))
        levels = {str(level): level for level in values.value_counts().index if level in learned}
        return levels | {_OTHER_LEVELS: UNSEEN} | missing
    if values.dtype.kind != "f":
        return {f"the word {word}": word for word in _common_words(values, people)} or {"empty": ""}
    show = format_day if model.is_date(source) else value_text
    numbers = _choose_numbers(values, people)
    if source.counts_days:
        numbers = [day for day in numbers if day >= 1]  # rounding can give day 0
    return {show(value): value for value in numbers} | missing or {"empty": None}


def _choose_numbers(values: pd.Series, people: np.ndarray) -> list[float]:
    """Every value if they are few, and else round ones all along with the common ones. None is one person's own."""
    codes, distinct = pd.factorize(values)
    is_shown = count_people(codes, len(distinct), people) >= LEAST_ROWS
    if len(distinct) <= _MOST_VALUES and is_shown.all():
        return sorted(distinct.tolist())
    if len(distinct) > _MOST_VALUES:
        is_shown &= np.bincount(codes[codes >= 0]) >= _LEAST_SHARE * len(values)
    return sorted({*distinct[is_shown].tolist(), *round_values(values, _QUANTILES)})


def _thin_probes(model: AdditiveModel, source: Input, probes: Probes) -> Probes:
    """Few enough probes for one side of a pair's table: the commonest levels, or numbers from end to end."""
    if model.read(source).dtype.kind != "f":
        return dict(islice(probes.items(), _MOST_PAIRED_VALUES))
    kept = set(np.linspace(0, len(probes) - 1, _MOST_PAIRED_VALUES).round().tolist())
    return {label: value for at, (label, value) in enumerate(probes.items()) if at in kept}


def _choose_grid(model: AdditiveModel, source: Input) -> list[float]:
    """Even steps over nearly all of a number's values, to draw its shape by; none for any other input."""
    values = model.read(source)
    if values.dtype.kind != "f" or values.nunique() < 3:
        return []
    low, high = round_values(values, _SHAPE_ENDS)
    grid = np.linspace(low, high, _SHAPE_POINTS)
    is_whole = (values.dropna() % 1 == 0).all()
    return np.unique(grid.round() if is_whole else grid).tolist() if low < high else []


def _find_shares(model: AdditiveModel, source: Input, probes: Probes) -> dict[str, float]:
    """The share of the rows in each band or level, or with each number where those are all of them."""
    values = model.read(source)
    if (edges := _find_band_edges(model, source)) is not None:
        counts = np.bincount(np.searchsorted(edges, values.dropna(), side="right"), minlength=len(edges) + 1).tolist()
    else:
        sizes = values.value_counts().to_dict()
        counts = [sizes.get(value, 0) for value in probes.values() if value not in (None, UNSEEN)]
        if _OTHER_LEVELS in probes:
            counts.append(values.count() - sum(counts))
        elif sum(counts) < values.count():
            return {}
    return {label: count / len(values) for label, count in zip(probes, [*counts, values.isna().sum()], strict=False)}


def _common_words(column: pd.Series, people: np.ndarray) -> list[str]:
    """The words that most people use, each by enough of them to be shown."""
    read = np.flatnonzero(column.notna())[:_READ_TEXTS]
    texts = column.iloc[read].groupby(people[read], sort=False).agg(" ".join)
    users = Counter(word for text in texts for word in sorted({*re.findall(WORD, text.lower())}))
    return [word for word, count in users.most_common(_PROBED_WORDS) if count >= LEAST_ROWS]


def _band_probes(edges: list[float]) -> Probes:
    """A value in each band, under the band's label."""
    texts = list(map(value_text, edges))
    words = [*(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} or more"]
    return {f"under {texts[0]}": np.nextafter(edges[0], -np.inf), **dict(zip(words, edges, strict=True))}


def _keep_strongest(effects: Mapping[str, float]) -> dict[str, float]:
    """The words with the most negative and the most positive effects, or all if they are few."""
    if len(effects) <= _SHOWN_WORDS:
        return dict(effects)
    ordered = sorted(effects.items(), key=lambda item: item[1])
    return dict([*ordered[: _SHOWN_WORDS // 2], *ordered[-_SHOWN_WORDS // 2 :]])
