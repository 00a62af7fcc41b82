"""One belief about every algorithm on a dataset: the forecast, moved by what has been tried there."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kb.advice.costs import DEVIATIONS_IN_RANGE, ONNX_SHARE_OF_LATENCY
from kb.advice.engine import Engine
from kb.advice.ideal import dea_scores
from kb.advice.matrices import near_mean
from kb.advice.observations import observe
from kb.advice.obstacles import obstacle_of
from kb.advice.prices import penalties
from kb.types.advice import Advice, Entry, Learned
from kb.types.criteria import ALL_COSTS, DISPARITY, ONNX_LATENCY, QUALITIES
from kb.types.metrics import LEAST_QUALITY, METRICS
from kb.types.recipes import BLEND, REWEIGHTED
from kb.types.runs import PARTS, UNFINISHED, Measurement
from kb.types.settings import SETTINGS, Settings
from solver.belief import Prior, conditioned

_NO_NOISE = 1e-8
_REWEIGHTED_SHARE = 0.5  # of the disparity, that reweighting is hoped to leave
_DOUBT_OF_A_GUESS = 0.25  # the standard error of an untried one's disparity, as a share of it


@dataclass(frozen=True, eq=False)
class BeforeTrials:
    """What is expected before any trial. `entries` follow the knowledge's algorithms, as the prior does.

    `levels` holds the understandability of other algorithms, and `parents` the algorithm of each variant, whose
    costs are that one's times its `efforts`. `newcomers` may be tried, though the knowledge need not know them.
    `blend_members` are those of the stored blend. Siblings give `cost_factors` on the forecasts of the knowledge's
    algorithms, `favourites`, the weights in the models that won there, and `learned`, what they moved.
    """

    engine: Engine
    advice: Advice
    entries: Sequence[Entry]
    prior: Prior
    levels: Mapping[str, int | None] = field(default_factory=dict)
    parents: Mapping[str, str] = field(default_factory=dict)
    efforts: Mapping[str, float] = field(default_factory=dict)
    newcomers: Sequence[str] = ()
    settings: Settings = SETTINGS
    blend_members: Sequence[str] = ()
    cost_factors: Mapping[str, np.ndarray] = field(default_factory=dict)
    favourites: Mapping[str, float] = field(default_factory=dict)
    learned: Sequence[Learned] = ()


class Evidence:
    """Each array has a place for each of `names`. `qualities` are in the units of the profile's criterion.

    One `is_paired` if it was tried on as many rows as any. With `is_exact` the measurements are the truth itself, as
    they are in a replay.
    """

    def __init__(self, before: BeforeTrials, taken: Sequence[Measurement] = (), *, is_exact: bool = False) -> None:
        self.before = before
        self.knowledge = before.engine.knowledge
        self.profile = before.advice.preferences
        self.metric = before.advice.metric
        self.latest = {each.algorithm: each for each in taken}
        self.names = list(dict.fromkeys([*self.knowledge.algorithms, *before.newcomers, *self.latest]))
        self.place = {name: at for at, name in enumerate(self.names)}
        self.faults = {name: fault for name, each in self.latest.items() if (fault := self._fault(each))}
        finished = sorted((each for each in taken if each.status == "ok"), key=lambda each: each.rows or 0)
        self.largest = {each.algorithm: each for each in finished}
        self.prior = self._prior()

        criterion = self.metric.criterion
        scored = [each for each in finished if criterion in each.values]
        places = np.array([self.place[each.algorithm] for each in scored], dtype=int)
        seen = observe(scored, criterion, before.settings, in_time=bool(before.advice.goal.time))
        noise = _NO_NOISE * np.eye(len(seen.values)) if is_exact else seen.noise
        self.belief = conditioned(self.prior, places[seen.runs], seen.values, noise)
        self.fold_noise = seen.fold_noise
        self.is_tried = np.isin(np.arange(len(self.names)), places)
        paired = np.full(len(self.names), np.nan)
        paired[places] = seen.paired
        self.is_paired = ~np.isnan(paired)
        self.qualities = np.where(self.is_paired, paired, np.minimum(self.belief.means, 1))
        self.disparities = self._scored(DISPARITY)
        measured = [*([criterion] if scored else []), *([DISPARITY] if np.isfinite(self.disparities).any() else [])]
        self.ranker = self.profile.ranker({*self.knowledge.criteria, *measured})[0]
        self._costs: dict[float, dict[str, np.ndarray]] = {}

    def costs(self, rows: float | None = None) -> dict[str, np.ndarray]:
        """The costs of models for so many rows, by default all. A measured one grows as its forecast does."""
        rows = rows or self.before.advice.characteristics["n_examples"]
        if rows not in self._costs:
            self._costs[rows] = {cost: self._cost(cost, rows) for cost in ALL_COSTS}
        return self._costs[rows]

    @cached_property
    def levels(self) -> list[int | None]:
        """Each one's understandability."""
        known = {**self.before.levels, **{entry.algorithm: entry.understandability for entry in self.before.entries}}
        return [known.get(self.before.parents.get(name, name)) for name in self.names]

    @cached_property
    def risks(self) -> np.ndarray:
        """Each one's chance of not finishing."""
        forecast = self._inherited(np.array([entry.forecast.risk or 0 for entry in self.before.entries]), 0.0)
        return np.select([self._is_among(self.faults), self._is_among(self.largest)], [1.0, 0.0], forecast)

    @cached_property
    def scores(self) -> np.ndarray:
        """The DEA scores on the table of what is believed; NaN for one that did not finish."""
        table = np.column_stack([self.column(criterion) for criterion in self.ranker.criteria])
        is_sound = ~self._is_among(self.faults)
        scores = np.full(len(self.names), np.nan)
        scores[is_sound] = dea_scores(self.ranker, self.knowledge.task == "regression", table[is_sound])
        return scores

    @cached_property
    def penalties(self) -> np.ndarray:
        """For each of the belief's draws, what each one's costs are worth in quality under the profile."""
        if self.ranker.trade_offs:
            return penalties(self.ranker.trade_offs, self.column, len(self.belief.draws)) + self._disparity_doubts
        # With no prices, the score is the utility, and it follows the quality.
        forecast = self._inherited(np.array([entry.score for entry in self.before.entries], dtype=float), np.nan)
        scores = self.scores if self.is_tried.any() else forecast
        return np.broadcast_to(self.qualities - np.nan_to_num(scores), self.belief.draws.shape)

    @cached_property
    def utilities(self) -> np.ndarray:
        """The belief's draws, less the penalties."""
        return self.belief.draws - self.penalties

    @cached_property
    def is_allowed(self) -> np.ndarray:
        """Whether each one keeps to the goal and the limits, as far as is known."""
        known = {**self.costs(), "understandability": np.array(self.levels, dtype=float), DISPARITY: self.disparities}
        before = self.before
        is_allowed = np.array([not obstacle_of(name, before.advice, before.blend_members) for name in self.names])
        for limit in self.profile.parsed_limits():
            values = self.values if limit.criterion in METRICS else known[limit.criterion]
            is_allowed &= [np.isnan(value) or limit.admits(value) for value in values]
        return is_allowed

    @cached_property
    def shown_qualities(self) -> np.ndarray:
        """The qualities behind every figure that is shown: all as on the folds of the most tested."""
        return np.where(self.is_paired, self.qualities, self.later_qualities)

    @cached_property
    def values(self) -> np.ndarray:
        """`shown_qualities` in the metric's own units. For the most tested, that is exactly the measurement."""
        converted = np.array([self.in_own_units(quality) for quality in self.shown_qualities])
        on_own_folds = self._measured(self.metric.criterion)
        is_as_measured = np.isclose(on_own_folds, self.qualities) | (on_own_folds < LEAST_QUALITY) | np.isnan(converted)
        measured = self._measured(self.metric.key)
        return np.where(self.is_paired & is_as_measured & ~np.isnan(measured), measured, converted)

    def in_own_units(self, quality: float) -> float:
        """The metric's value for a quality; NaN where neither a trial nor the forecast tells the level."""
        if not self.is_tried.any() and all(entry.forecast.quality is None for entry in self.before.entries):
            return np.nan
        return self.metric.in_own_units(quality, self.baseline)

    @cached_property
    def baseline(self) -> float | None:
        """The baseline's metric on the folds of the most tested or, before a trial, on all rows."""
        key = self.metric.key
        scored = [taken for taken in self.largest.values() if key in taken.scores]
        if not scored:
            return self.before.advice.baselines.get(key)
        return max(scored, key=lambda taken: (taken.rows or 0, taken.folds or 0)).scores[key].baseline

    def noise_between(self, first: int, second: int) -> float:
        """The difference between these two tried ones that noise alone passes in one case of five."""
        return float(np.hypot(self._noises[first], self._noises[second]))

    def column(self, criterion: str) -> np.ndarray:
        """Each one's value for the DEA. One that is not known is taken as typical, so that it decides nothing."""
        if criterion in QUALITIES and criterion == self.ranker.outputs[0]:
            return self._judged_qualities
        if criterion == "understandability":
            return np.array([level or 0 for level in self.levels], dtype=float)
        if criterion == DISPARITY:
            return self._judged_disparities
        if criterion in ALL_COSTS:
            values = self.costs()[criterion]
        else:
            near = near_mean(self.knowledge.weights(self.before.advice.basis), self.knowledge.values[criterion])
            measured = self._measured(criterion)
            values = np.where(np.isnan(measured), self._inherited(near, np.nan), measured)
        return np.nan_to_num(values, nan=1.0 if np.isnan(values).all() else np.nanmedian(values))

    @cached_property
    def later_qualities(self) -> np.ndarray:
        """The qualities, but on a panel the blend's lies above that of each of its members and of all untried ones.

        The winner of a few backtests owes much to noise, and does worse on later periods than the blend does.
        """
        members = self.before.blend_members or self.names
        is_blend = self._is_among([BLEND]) & self.is_paired
        if not (self.before.advice.goal.is_panel and is_blend.any() and len(members) > 1):
            return self.qualities
        best = self.qualities[self._is_among(members) & self.is_paired & ~is_blend].max(initial=LEAST_QUALITY)
        of_blend = max(self.qualities[is_blend].item(), best + self.before.settings.blend_gain_on_panels * (1 - best))
        of_untried = np.minimum(self.qualities, best)
        return np.select([is_blend, self.is_paired], [of_blend, self.qualities], of_untried)

    @cached_property
    def _noises(self) -> np.ndarray:
        folds = np.array([(self.largest[name].folds or 1) if name in self.largest else 1 for name in self.names])
        return DEVIATIONS_IN_RANGE * self.fold_noise / np.sqrt(np.minimum(folds, PARTS))

    @cached_property
    def _judged_qualities(self) -> np.ndarray:
        """The qualities, with a blend's moved up, but by so little that no clear difference turns round."""
        settings = self.before.settings
        if self.before.advice.goal.is_panel:
            return self.later_qualities
        reach = self._noises * (settings.blend_edge_in_time if self.before.advice.goal.time else settings.blend_edge)
        target = self.belief.means + reach
        slack = np.where(self.is_paired & self._is_among([BLEND]), reach / np.sqrt(2), 0)
        return np.minimum(self.qualities + np.clip(target - self.qualities, -slack, slack), 1)

    @cached_property
    def _judged_disparities(self) -> np.ndarray:
        """The disparities, among which those that noise alone would give count alike. An untried one's is typical."""
        is_reweighted = np.array([name.endswith(REWEIGHTED) for name in self.names])
        plain = self.disparities[~is_reweighted]
        typical = np.nanmedian(plain if np.isfinite(plain).any() else self.disparities)
        guesses = typical * np.where(is_reweighted, _REWEIGHTED_SHARE, 1)
        noise = np.nanmedian(self._scored("disparity_noise"))
        return np.maximum(np.where(np.isnan(self.disparities), guesses, self.disparities), noise)

    @property
    def _disparity_doubts(self) -> np.ndarray | float:
        """For each draw and each one, what the error in its disparity is worth in quality, if that has a price."""
        priced = [each for each in self.ranker.trade_offs if each.criterion == DISPARITY]
        if not priced:
            return 0.0
        judged = self._judged_disparities
        noises = self._scored("disparity_noise")
        errors = np.where(np.isnan(noises), _DOUBT_OF_A_GUESS * judged, noises)
        draws = judged + errors * np.random.RandomState(2).standard_normal(self.belief.draws.shape)
        drawn = penalties(priced, lambda _: np.maximum(draws, judged / 2).ravel()).reshape(draws.shape)
        return drawn - drawn.mean(axis=0)

    @property
    def _is_racing(self) -> bool:
        return bool(self.before.newcomers)

    def _fault(self, taken: Measurement) -> str:
        if taken.status != "ok":
            return f"{UNFINISHED[taken.status]} when tried"
        lacks_quality = taken.by_fold and self.metric.criterion not in taken.values
        return f"gave no {self.metric.title} when tried" if lacks_quality else ""

    def _prior(self) -> Prior:
        """The forecast's prior, with a place for each name that the knowledge lacks."""
        settings = self.before.settings
        prior = self.before.prior
        best = int(prior.means.argmax())
        if self.before.advice.goal.time and self._is_racing and not self.before.advice.goal.is_panel:
            prior = prior.levelled(settings.gap_share_in_time)
        for name in self.names[len(prior.means) :]:
            parent = self.place.get(self.before.parents.get(name, ""))
            if parent is None:
                prior = prior.with_relative(best, settings.stranger_deviations * float(np.median(prior.deviations)))
            else:
                prior = prior.with_relative(parent, settings.variant_deviations * prior.deviations[parent])
        return prior

    def _cost(self, cost: str, rows: float) -> np.ndarray:
        sizes = np.array([(self.largest[name].rows or rows) if name in self.largest else rows for name in self.names])
        forecasts = {size: self._forecast(cost, size) for size in {rows, *sizes}}
        forecast_when_tried = np.array([forecasts[size][at] for at, size in enumerate(sizes)])
        measured = self._measured(cost)
        usual_growth = rows / sizes if cost == "train_time" else 1.0
        growth = np.where(np.isnan(forecast_when_tried), usual_growth, forecasts[rows] / forecast_when_tried)
        values = np.where(np.isnan(measured), forecasts[rows], measured * growth)
        if cost == "latency" and self.profile.must_be_portable:
            of_files = self._measured(ONNX_LATENCY)
            values = np.where(np.isnan(of_files), ONNX_SHARE_OF_LATENCY * values, of_files * growth)
        for name, parent in self.before.parents.items():
            if name not in self.largest:
                values[self.place[name]] = values[self.place[parent]] * self.before.efforts.get(name, 1)
        return values

    def _forecast(self, cost: str, rows: float) -> np.ndarray:
        costs = self.before.engine.costs(self.before.advice.characteristics, rows)
        if cost not in costs:
            return np.full(len(self.names), np.nan)
        return self._inherited(costs[cost][0] * self.before.cost_factors.get(cost, 1), np.nan)

    def _measured(self, criterion: str) -> np.ndarray:
        values = {name: taken.values.get(criterion, np.nan) for name, taken in self.largest.items()}
        return np.array([values.get(name, np.nan) for name in self.names])

    def _scored(self, field: str) -> np.ndarray:
        """This field of each one's score in the metric; NaN where it has none."""
        scores = {name: taken.scores.get(self.metric.key) for name, taken in self.largest.items()}
        return np.array([getattr(scores.get(name), field, None) for name in self.names], dtype=float)

    def _inherited(self, values: np.ndarray, default: float) -> np.ndarray:
        """The values of the knowledge's algorithms, for all names. A variant has its algorithm's."""
        known = dict(zip(self.knowledge.algorithms, values, strict=True))
        return np.array([known.get(self.before.parents.get(name, name), default) for name in self.names])

    def _is_among(self, names: Container[str]) -> np.ndarray:
        return np.array([name in names for name in self.names])
