"""One belief about every algorithm on a dataset: the forecast, moved by what has been tried there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kb.advice.costs import DEVIATIONS_IN_RANGE
from kb.advice.engine import Engine
from kb.advice.ideal import dea_scores
from kb.advice.matrices import near_mean
from kb.advice.pairing import observe
from kb.types.advice import Advice, Entry
from kb.types.criteria import ALL_COSTS, LOSSES, METRICS, QUALITIES, TIMES, in_own_units, plain_name, value_key
from kb.types.runs import BLEND, PARTS, UNFINISHED, Measurement
from solver.belief import Prior, conditioned

_STRANGER_DEVIATIONS = 3  # an algorithm without a forecast may be anywhere near the best
_RELATIVE_DEVIATIONS = 0.4
_RELATIVE_OFFSET = -0.15  # the settings in the catalogue are the best bet


@dataclass(frozen=True, eq=False)
class Start:
    """What is expected before any trial. `entries` follow the knowledge's algorithms, as the prior does.

    `levels` holds the understandability of other algorithms, and `relatives` the parent of each other setting.
    `newcomers` may be tried, though the knowledge need not know them.
    """

    engine: Engine
    advice: Advice
    entries: Sequence[Entry]
    prior: Prior
    levels: Mapping[str, int | None] = field(default_factory=dict)
    relatives: Mapping[str, str] = field(default_factory=dict)
    newcomers: Sequence[str] = ()


class Evidence:
    """Each array has a place for each of `names`. `qualities` are in the units of the profile's criterion.

    With `is_exact` the measurements are the truth itself, as they are in a replay.
    """

    def __init__(self, start: Start, taken: Sequence[Measurement] = (), *, is_exact: bool = False) -> None:
        self.start, self.knowledge, self.profile = start, start.engine.knowledge, start.advice.preferences
        self.names = list(dict.fromkeys([*self.knowledge.algorithms, *start.newcomers, *(m.algorithm for m in taken)]))
        self.place = {name: at for at, name in enumerate(self.names)}
        self.latest = {m.algorithm: m for m in taken}
        self.faults = {name: fault for name, m in self.latest.items() if (fault := self._fault(m))}
        finished = sorted((m for m in taken if m.status == "ok"), key=lambda m: m.rows or 0)
        self.largest = {m.algorithm: m for m in finished}

        self.prior, scored = self._prior(), [m for m in finished if self.profile.criterion in m.values]
        units = np.array([self.place[m.algorithm] for m in scored], dtype=int)
        seen = observe(scored, self.profile.criterion, self.prior.deviations[units], self._telling())
        noise = 1e-8 * np.eye(len(seen.values)) if is_exact else seen.noise
        self.belief, self.luck = conditioned(self.prior, units[seen.runs], seen.values, noise), seen.luck
        self.is_tried, paired = np.isin(np.arange(len(self.names)), units), np.full(len(self.names), np.nan)
        paired[units] = seen.paired
        self.is_paired = ~np.isnan(paired)
        self.qualities = np.where(self.is_paired, paired, np.minimum(self.belief.means, 1))
        self.ranker = self.profile.ranker({*self.knowledge.criteria, *([self.profile.criterion] if scored else [])})[0]
        self._costs: dict[float, dict[str, np.ndarray]] = {}

    def costs(self, rows: float | None = None) -> dict[str, np.ndarray]:
        """Of models for so many rows, by default all. A measured cost grows with the rows as its forecast does."""
        rows = rows or self.start.advice.characteristics["n_examples"]
        if rows not in self._costs:
            self._costs[rows] = {cost: self._cost(cost, rows) for cost in ALL_COSTS}
        return self._costs[rows]

    @cached_property
    def levels(self) -> list[int | None]:
        known = {**self.start.levels, **{entry.algorithm: entry.understandability for entry in self.start.entries}}
        return [known.get(self.start.relatives.get(name, name)) for name in self.names]

    @cached_property
    def risks(self) -> np.ndarray:
        forecast = self._inherited(np.array([entry.forecast.risk or 0 for entry in self.start.entries]), 0.0)
        return np.where(self._among(self.faults), 1.0, np.where(self._among(self.largest), 0.0, forecast))

    @cached_property
    def scores(self) -> np.ndarray:
        """By DEA on the table of what is believed. NaN for one that did not finish."""
        table = np.column_stack([self.column(criterion) for criterion in self.ranker.criteria])
        scores, sound = np.full(len(self.names), np.nan), ~self._among(self.faults)
        scores[sound] = dea_scores(self.ranker, self.knowledge.task == "regression", table[sound])
        return scores

    @cached_property
    def handicaps(self) -> np.ndarray:
        """For each of the belief's draws, what each one's costs are worth in quality under the profile."""
        if not (trade_offs := self.ranker.trade_offs):  # then the score is the worth, and follows the quality
            forecast = self._inherited(np.array([entry.score for entry in self.start.entries], dtype=float), np.nan)
            scores = self.scores if self.is_tried.any() else forecast
            return np.broadcast_to(self.qualities - np.nan_to_num(scores), self.belief.draws.shape)
        amounts = [
            -self.column(t.criterion) if t.floor is None else np.log10(self.column(t.criterion) + t.floor)
            for t in trade_offs
        ]
        lows, highs = np.array([(t.low, t.high) for t in trade_offs]).T / 100
        return np.random.RandomState(0).uniform(lows, highs, (len(self.belief.draws), len(lows))) @ np.array(amounts)

    @cached_property
    def worths(self) -> np.ndarray:
        """The belief's draws less the handicaps. Minus infinity where one breaks a limit, or does not finish."""
        fails = np.random.RandomState(1).uniform(size=self.belief.draws.shape) < self.risks
        return np.where(fails | ~self.is_allowed, -np.inf, self.belief.draws - self.handicaps)

    @cached_property
    def is_allowed(self) -> np.ndarray:
        known = {**self.costs(), "understandability": np.array(self.levels, dtype=float)}
        allowed = np.ones(len(self.names), dtype=bool)
        for limit in self.profile.parsed_limits():
            values = self.own_qualities if limit.criterion in METRICS else known[limit.criterion]
            allowed &= [np.isnan(value) or limit.admits(value) for value in values]
        return allowed

    @cached_property
    def own_qualities(self) -> np.ndarray:
        """As measured where that is the quality, since the way back from a skill rounds."""
        is_as_measured = self.qualities == self._measured(self.profile.criterion)
        converted = [self.in_own_units(quality) for quality in self.qualities]
        measured = self._measured(value_key(self.profile.metric))
        return np.where(is_as_measured & ~np.isnan(measured), measured, converted)

    def expected(self, name: str) -> float:
        """Its quality on new rows, in own units. The best of many was lucky, and the belief says by how much."""
        at = self.place[name]
        return self.in_own_units(float(min(self.qualities[at], self.belief.means[at])))

    def in_own_units(self, quality: float) -> float:
        """NaN where neither a trial nor the forecast tells the level."""
        if not self.is_tried.any() and all(entry.forecast.quality is None for entry in self.start.entries):
            return np.nan
        return in_own_units(self.profile.metric, quality, self.baseline)

    def noise_between(self, first: int, second: int) -> float:
        """Luck alone makes a larger difference between these two tried ones in one case of five."""
        return float(np.hypot(*self._noises[[first, second]]))

    @cached_property
    def _noises(self) -> np.ndarray:
        folds = np.array([(self.largest[name].folds or 1) if name in self.largest else 1 for name in self.names])
        return DEVIATIONS_IN_RANGE * self.luck / np.sqrt(np.minimum(folds, PARTS))

    @cached_property
    def _discounted(self) -> np.ndarray:
        """The qualities, each moved towards the belief, but by so little that no clear difference turns round.

        A blend has the benefit of the doubt: the best of many single ones owes more to luck than it does.
        """
        edges = self._noises * self._among({BLEND: None})
        slack = np.where(self.is_paired, self._noises / np.sqrt(2), 0)
        return np.minimum(self.qualities + np.clip(self.belief.means + edges - self.qualities, -slack, slack), 1)

    def column(self, criterion: str) -> np.ndarray:
        """A value that is not known is taken as typical, so that it decides nothing."""
        if criterion in QUALITIES and criterion == self.ranker.outputs[0]:
            return self._discounted
        if criterion == "understandability":
            return np.array([level or 0 for level in self.levels], dtype=float)
        if criterion in ALL_COSTS:
            values = self.costs()[criterion]
        else:
            near = near_mean(self.knowledge.weights(self.start.advice.basis), self.knowledge.values[criterion])
            measured = self._measured(criterion)
            values = np.where(np.isnan(measured), self._inherited(near, np.nan), measured)
        return np.nan_to_num(values, nan=1.0 if np.isnan(values).all() else np.nanmedian(values))

    @cached_property
    def baseline(self) -> float | None:
        """The baseline's loss on the folds of the most tested, which its loss and its skill imply."""
        metric, criterion = self.profile.metric, self.profile.criterion
        for taken in sorted(self.largest.values(), key=lambda m: (-(m.rows or 0), -(m.folds or 0))):
            if metric in LOSSES and metric in taken.values and -1 < taken.values.get(criterion, 1) < 1:
                return taken.values[metric] / (1 - taken.values[criterion])
        return self.start.advice.baselines.get(metric)

    def _fault(self, taken: Measurement) -> str:
        if taken.status != "ok":
            return f"{UNFINISHED[taken.status]} when tried"
        lacks_quality = taken.by_fold and self.profile.criterion not in taken.values
        return f"gave no {plain_name(self.profile.metric)} when tried" if lacks_quality else ""

    def _telling(self) -> float:
        rare_share = 1 - self.start.advice.characteristics.get("majority_share", 0)
        return 1.0 if self.profile.metric == "accuracy" else float(np.clip(4 * rare_share, 1e-3, 1))

    def _prior(self) -> Prior:
        prior, best = self.start.prior, int(self.start.prior.means.argmax())
        for name in self.names[len(prior.means) :]:
            if (parent := self.place.get(self.start.relatives.get(name, ""), len(prior.means))) < len(prior.means):
                deviation = prior.deviations[parent]
                prior = prior.with_relative(parent, _RELATIVE_DEVIATIONS * deviation, _RELATIVE_OFFSET * deviation)
            else:
                prior = prior.with_relative(best, _STRANGER_DEVIATIONS * float(np.median(prior.deviations)))
        return prior

    def _cost(self, cost: str, rows: float) -> np.ndarray:
        sizes = np.array([(self.largest[name].rows or rows) if name in self.largest else rows for name in self.names])
        forecast = {size: self._forecast(cost, size) for size in {rows, *sizes}}
        then, measured = np.array([forecast[size][at] for at, size in enumerate(sizes)]), self._measured(cost)
        growth = np.where(np.isnan(then), rows / sizes if cost == "train_time" else 1.0, forecast[rows] / then)
        values = np.where(np.isnan(measured), forecast[rows], measured * growth)
        misses = np.log(np.maximum(measured, 1e-9) / then)
        if cost in TIMES and (known := ~np.isnan(misses)).any():  # this machine or table is slow for all alike
            values[np.isnan(measured)] *= np.exp(np.median(misses[known]) * known.sum() / (known.sum() + 1))
        for name, parent in self.start.relatives.items():
            if name not in self.largest:
                values[self.place[name]] = values[self.place[parent]]
        return values

    def _forecast(self, cost: str, rows: float) -> np.ndarray:
        costs = self.start.engine.costs(self.start.advice.characteristics, rows)
        return self._inherited(costs[cost][0], np.nan) if cost in costs else np.full(len(self.names), np.nan)

    def _measured(self, criterion: str) -> np.ndarray:
        values = {name: taken.values.get(criterion, np.nan) for name, taken in self.largest.items()}
        return np.array([values.get(name, np.nan) for name in self.names])

    def _inherited(self, values: np.ndarray, default: float) -> np.ndarray:
        """From the knowledge's algorithms to all names. Another setting has its parent's."""
        known = dict(zip(self.knowledge.algorithms, values, strict=True))
        return np.array([known.get(self.start.relatives.get(name, name), default) for name in self.names])

    def _among(self, names: Mapping[str, object]) -> np.ndarray:
        return np.array([name in names for name in self.names])
