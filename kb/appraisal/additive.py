"""An additive model as what each of its inputs, and each pair of them, adds to the sum for a typical row.

Effects come from the estimator's scores for made-up features, so they are in the columns' own units whatever the
encoding.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.preprocessing import SplineTransformer

from kb.appraisal.parts import core_of, round_values, value_text
from kb.steps.features import Calendar, Categories, Standardised, TargetMeans
from kb.steps.pipeline import TablePipeline
from kb.steps.tariffs import Bands
from kb.steps.text import Words
from kb.trials.rows import Rows

UNSEEN = "\0"  # a level that no table has
EPOCH = pd.Timestamp(0)
_FIRST_DAY = (pd.Timestamp("2024-01-01") - EPOCH).days  # a Monday, which begins a long month and a leap year
_DAY = pd.Timedelta(days=1)
_MICROSECONDS_OF_A_DAY = 86_400e6


@dataclass(frozen=True)
class Cycle:
    """A cycle of the calendar, whose values run from `first` for `length`. Only the hours have fractions."""

    name: str
    first: int
    length: int


HOURS = Cycle("hour of the day", 0, 24)
_WEEKDAYS = Cycle("day of the week from Monday", 1, 7)
_DAYS_OF_A_MONTH = Cycle("day of the month", 1, 31)
_CYCLES = (HOURS, _WEEKDAYS, _DAYS_OF_A_MONTH, Cycle("day of the year", 1, 366))  # in the order of `Calendar`


@dataclass(frozen=True)
class Input:
    """A column, or a cycle of a column of dates. The values of a date itself are days since 1970."""

    column: str
    cycle: Cycle | None = None

    @property
    def name(self) -> str:
        return f"{self.column} ({self.cycle.name})" if self.cycle else self.column

    @property
    def counts_days(self) -> bool:
        """Whether it is a cycle of whole days."""
        return self.cycle not in (None, HOURS)


@dataclass(frozen=True)
class Feature:
    """One of the estimator's features. The last `step` made it from the column at `place` of its own input.

    A flag for missing values has no step.
    """

    input: Input
    step: Any = field(default=None, compare=False)
    place: int = 0


class AdditiveModel:
    """A pipeline whose scores are sums. Every array of sums or effects has a last axis of shape (outputs,).

    The outputs are the log odds of the one class in `labels`, or each class's score against their mean, or a number.
    That is a logarithm if the model `multiplies`.
    """

    def __init__(self, pipeline: TablePipeline, learned: Rows, positive: int | None) -> None:
        self.pipeline = pipeline
        self.rows = learned.attributes
        self.core = core_of(pipeline)
        self.multiplies = pipeline.keeps_sign
        self.is_naive_bayes = hasattr(self.core, "predict_joint_log_proba")
        self.is_boosted = hasattr(self.core, "bins_")
        self.features = list(trace_features(pipeline))
        self.places: dict[Input, list[int]] = defaultdict(list)
        for place, feature in enumerate(self.features):
            self.places[feature.input].append(place)
        self.inputs = list(self.places)

        calibration: Sequence[float] = getattr(pipeline.estimator_, "calibration_", ())
        self.sharpness = float(np.exp(calibration[0])) if len(calibration) else 1.0
        self.floor = float(expit(calibration[1])) if len(calibration) else 0.0
        self.classes: list[int] = pipeline.classes_.tolist() if learned.n_classes else []
        if len(self.classes) == 2 and positive != self.classes[0]:
            self.classes.reverse()  # the class whose log odds are given comes first
        shown = self.classes[:1] if len(self.classes) == 2 else self.classes
        self.labels = [learned.reading.target.levels[at] for at in shown]

        # Where training had no missing value, the reader of new rows fills one in.
        filled = [each for each in learned.reading.attributes if each.typical is not None]
        self._fills = {each.name: self.make_cells(Input(each.name), [each.typical])[0] for each in filled}
        typical = {name: _column_like(column, [typical_value(column)]) for name, column in self.rows.items()}
        self.typical_row = pd.DataFrame(typical)
        self._typical_features = pipeline.features(self.typical_row)
        self.start = self._sum(self._typical_features)[0]

    @property
    def pairs(self) -> list[tuple[Input, Input]]:
        """The inputs that have a term together."""
        terms = ([self.features[at].input for at in term] for term in getattr(self.core, "term_features_", ()))
        found = (sorted(set(term), key=self.inputs.index) for term in terms)
        return list(dict.fromkeys((each[0], each[1]) for each in found if len(each) == 2))

    def is_date(self, source: Input) -> bool:
        return self.rows[source.column].dtype.kind == "M" and not source.cycle

    def read(self, source: Input, rows: pd.DataFrame | None = None) -> pd.Series:
        """The input's value in each of these rows, by default the training rows."""
        column = (self.rows if rows is None else rows)[source.column]
        if column.dtype.kind != "M":
            return column
        if source.cycle is None:
            return (column - EPOCH) / _DAY
        if source.cycle is HOURS:
            return (column - column.dt.floor("D")) / pd.Timedelta(hours=1)
        if source.cycle is _WEEKDAYS:
            return column.dt.day_of_week.astype(float) + 1
        return (column.dt.day if source.cycle is _DAYS_OF_A_MONTH else column.dt.day_of_year).astype(float)

    def sum_rows(self, rows: pd.DataFrame) -> np.ndarray:
        """The model's own sums for these rows, of shape (rows, outputs)."""
        return self._sum(self.pipeline.features(rows))

    def measure_effects(self, values: Mapping[Input, Sequence[Any]]) -> dict[Input, np.ndarray]:
        """What each input adds at each of its values, of shape (values, outputs). None is a missing value."""
        effects = {}
        for source, own in self._make_features(values).items():
            features = np.repeat(self._typical_features, len(own), axis=0)
            features[:, self.places[source]] = own
            effects[source] = self._sum(features) - self.start
        return effects

    def measure_pair(self, values: Mapping[Input, Sequence[Any]]) -> np.ndarray:
        """What two inputs add together beyond their own effects, of shape (first's values, second's, outputs)."""
        first, second = values
        own = self._make_features(values)
        alone = self.measure_effects(values)
        sums = []
        features = np.repeat(self._typical_features, len(own[second]), axis=0)
        features[:, self.places[second]] = own[second]
        for of_first in own[first]:
            features[:, self.places[first]] = of_first
            sums.append(self._sum(features))
        return np.array(sums) - self.start - alone[first][:, None] - alone[second]

    def find_edges(self, source: Input, *, in_pairs: bool = False) -> np.ndarray | None:
        """The values of a number at which its effect steps; None if the model does not cut it into bands."""
        feature = self.features[self.places[source][0]]
        if isinstance(feature.step, Bands) and not source.cycle:
            return feature.step.edges_[feature.place]
        if not self.is_boosted or self.is_matched(source):
            return None
        binnings = self.core.bins_[self.places[source][0]]
        cuts = np.unique(np.concatenate(binnings[-1:] if in_pairs else binnings))
        edges = feature.step.centre_[feature.place] + feature.step.spread_[feature.place] * np.sinh(cuts)
        return edges * (HOURS.length if source.cycle else 1)

    def is_matched(self, source: Input) -> bool:
        """Whether the input is a number with a few values, which the model takes one by one, like levels."""
        if source.counts_days:
            return True
        return self.is_boosted and isinstance(self.core.bins_[self.places[source][0]][0], dict)

    def _make_features(self, values: Mapping[Input, Sequence[Any]]) -> dict[Input, np.ndarray]:
        """Each input's own features at its values. No step mixes columns, so one frame serves them all."""
        found: dict[Input, np.ndarray] = {}
        for cycle in {source.cycle for source in values}:
            asked = {source: list(each) for source, each in values.items() if source.cycle is cycle}
            n_rows = max(map(len, asked.values()))
            cells = {name: column.array.take(np.zeros(n_rows, dtype=int)) for name, column in self.typical_row.items()}
            for source, each in asked.items():
                cells[source.column] = self.make_cells(source, each + [None] * (n_rows - len(each)))
                if source.column in self._fills:
                    cells[source.column][pd.isna(cells[source.column])] = self._fills[source.column]
            features = self.pipeline.features(pd.DataFrame(cells))
            found |= {source: features[: len(each), self.places[source]] for source, each in asked.items()}
        return {source: found[source] for source in values}

    def make_cells(self, source: Input, values: list[Any]) -> Any:
        """Cells of the input's column that have these values."""
        column = self.rows[source.column]
        if column.dtype.kind != "M":
            return _column_like(column, values)
        days = np.array(values, dtype=float)
        if source.cycle:
            days = _FIRST_DAY + (days / HOURS.length if source.cycle is HOURS else np.floor(days) - 1)
        return np.round(days * _MICROSECONDS_OF_A_DAY).astype("timedelta64[us]") + np.datetime64(0, "us")

    def _sum(self, features: np.ndarray) -> np.ndarray:
        """The scores before any floor, which would bend them."""
        if not self.classes:
            numbers = self.pipeline.offset_ + self.pipeline.scale_ * self.pipeline.estimator_.predict(features)
            return (np.log(numbers) if self.multiplies else numbers)[:, None]
        score = self.core.predict_joint_log_proba if self.is_naive_bayes else self.core.decision_function
        scores = self.sharpness * score(features)
        if len(self.classes) > 2:
            return scores - scores.mean(axis=1, keepdims=True)
        of_second = scores if scores.ndim == 1 else scores[:, 1] - scores[:, 0]
        return (of_second if self.classes[0] > self.classes[1] else -of_second)[:, None]


def format_day(days: float) -> str:
    """The date, with any time of day, that lies so many days after 1970 began."""
    return value_text((EPOCH + days * _DAY).round("ms"))


def typical_value(column: pd.Series) -> Any:
    """A rounded median, the commonest level, or the empty text: any real one leans to its own outcome."""
    if column.dtype.kind in "fM":
        return round_values(column, [0.5])[0] if column.notna().any() else None
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.value_counts().index[0]
    return ""


def _column_like(column: pd.Series, values: list[Any]) -> Any:
    """An array of these values in the column's type, which may hold an unseen level."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(values, [*column.cat.categories, UNSEEN])
    return pd.array(values, column.dtype) if column.dtype.kind != "f" else np.array(values, dtype=float)


def trace_features(pipeline: TablePipeline) -> Iterator[Feature]:
    """The estimator's features in their order."""
    for (names, _), steps in zip(pipeline.blocks, pipeline.steps_, strict=True):
        features = [Feature(Input(name)) for name in names]
        for step in steps:
            features = _trace_step(step, [feature.input for feature in features]) if features else []
        yield from features


def _trace_step(step: Any, inputs: list[Input]) -> list[Feature]:
    """The features that a fitted step makes of columns that come from these inputs."""
    if isinstance(step, Calendar):
        waves = [cycle for cycle, count in zip(_CYCLES, step.n_waves_, strict=True) for _ in range(count)]
        cycles = [None, *(2 * waves if step.waves else _CYCLES)]
        made = [Feature(Input(each.column, cycle), step) for cycle in cycles for each in inputs]
        return [feature for feature, varies in zip(made, step.varies_, strict=True) if varies]
    widths = [1] * len(inputs)
    if isinstance(step, Bands):
        widths = list(map(len, step.edges_))
    elif isinstance(step, Categories):
        widths = [
            max(len(levels) + has_missing, 1) for levels, has_missing in zip(step.levels_, step.has_gaps_, strict=True)
        ]
    elif isinstance(step, TargetMeans | Words):
        widths = [each.shape[1] for each in (step.means_ if isinstance(step, TargetMeans) else step.weights_)]
    elif isinstance(step, SplineTransformer):
        widths = [step.n_features_out_ // len(inputs)] * len(inputs)
    made = [Feature(each, step, place) for place, each in enumerate(inputs) for _ in range(widths[place])]
    if isinstance(step, Bands) or (isinstance(step, Standardised) and step.robust):
        made += [Feature(each) for each, has_missing in zip(inputs, step.has_gaps_, strict=True) if has_missing]
    return made
