"""Named preferences, and the ranker that each becomes on the criteria at hand."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from kb.types.criteria import (
    ALL_COSTS,
    COSTS,
    DISPARITY,
    OUTPUTS,
    PORTABLE,
    PORTABLE_LIMIT,
    SIZES,
    STANDARD,
    plain_name,
)
from kb.types.metrics import ACCURACY, MASE, METRICS, RMSE, Metric, metric_named, metrics_of
from kb.types.table import Task
from solver.dea.preferences import Limit, TradeOff, parse_limit, parse_restriction, parse_trade
from solver.dea.ranker import Ranker
from solver.errors import MetalError, Note, Remedy
from solver.names import joined, listed, loose

DEFAULT_PROFILE = "balanced"
PAPERS_PROFILES = ("paper", "ns2", "allen")
FLOORS = {"train_time": 1.0, "test_time": 0.01, "model_size": 1e6, "latency": 0.001, "train_memory": 1e8}
FLOORS[DISPARITY] = 0.05

_MEASURES = {cost: "bytes" if cost in SIZES else "seconds" for cost in ALL_COSTS}


@dataclass(frozen=True)
class Profile:
    """In `criteria` and in each text, `accuracy` stands for whichever quality measure `metric` names."""

    name: str
    summary: str = ""
    model: str = "universal-radial"
    rts: str = "vrs"
    orientation: str = "in"
    metric: str = ACCURACY.name
    criteria: tuple[str, ...] = ("accuracy", *COSTS)
    trade: tuple[str, ...] = ()
    prefer: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()
    coding: str = "single"
    solver: str = "highs"
    adjusted: bool = False

    def __post_init__(self) -> None:
        for texts in ("criteria", "trade", "prefer", "limits"):
            object.__setattr__(self, texts, tuple(getattr(self, texts)))
        if self.metric not in METRICS:
            raise MetalError(
                f"There is no metric {self.metric!r}.", f"Choose {listed(METRICS, len(METRICS), conjunction='or')}"
            )

    @property
    def label(self) -> str:
        return f"{self.name} (adjusted)" if self.adjusted else self.name

    @property
    def criterion(self) -> str:
        return METRICS[self.metric].criterion

    def metric_for(self, task: Task) -> Metric:
        """Its metric, which is refused if it is for the other task."""
        self.check_suits(task)
        return metric_named(self.metric, task)

    def check_suits(self, task: Task) -> None:
        if metric_named(self.metric, task).task != task:
            choices = joined([metric.name for metric in metrics_of(task)], "or")
            raise MetalError(f"No {self.metric} is known for {task}.", Remedy(f"Judge by {choices}", "metric"))

    @property
    def takes_trade_offs(self) -> bool:
        return self.model.startswith("universal") and self.rts == "vrs"

    def amended(
        self,
        *,
        trade: Iterable[str] = (),
        prefer: Iterable[str] = (),
        limits: Iterable[str] = (),
        **choices: str | None,
    ) -> "Profile":
        """Add preferences, and set those of model, rts, orientation, metric, coding and solver that are not None.

        A trade-off or a limit replaces the profile's own on that criterion, and an empty limit drops all of its own.
        A model that takes no trade-offs drops the profile's.
        """
        chosen = replace(self, **{name: choice for name, choice in choices.items() if choice is not None})  # type: ignore[arg-type]
        own_trades = self.trade if chosen.takes_trade_offs else ()
        trades = {loose(text.partition("=")[0]): text for text in (*own_trades, *trade)}
        if chosen.metric != self.metric:  # a limit on the former metric means nothing in the new one's units
            parsed = zip(self.limits, self._all_limits(), strict=True)
            chosen = replace(chosen, limits=tuple(text for text, limit in parsed if limit.criterion != self.metric))
        chosen = replace(chosen, trade=tuple(trades.values()), prefer=tuple(dict.fromkeys([*self.prefer, *prefer])))
        chosen = replace(chosen, limits=chosen._limits_with(tuple(limits)))
        return self if chosen == self else replace(chosen, adjusted=True)

    def _limits_with(self, typed: tuple[str, ...]) -> tuple[str, ...]:
        if not typed:
            return self.limits
        added = replace(self, limits=tuple(text for text in typed if text.strip()))
        if len(added.limits) < len(typed):
            return added.limits
        bounds = {(limit.criterion, limit.operator) for limit in added._all_limits()}
        own = zip(self.limits, self._all_limits(), strict=True)
        return (*(text for text, limit in own if (limit.criterion, limit.operator) not in bounds), *added.limits)

    def with_goal_of(self, other: "Profile") -> "Profile":
        """A built-in profile says nothing of what counts as good, or of limits, so it leaves those as they were."""
        return replace(self, metric=other.metric, limits=other.limits) if self.name in BUILT_IN else self

    def worth_sentence(self, trade_off: TradeOff, task: Task) -> str:
        """A built-in profile's trade-off is not put down to the user."""
        name = plain_name(trade_off.criterion, task)
        low = trade_off.low
        high = trade_off.high
        step = f"one more level of {name}" if trade_off.criterion in OUTPUTS else f"cutting the {name} to a tenth"
        amount = f"{high:g}" if low == high else f"{low:g} to {high:g}" if low else f"up to {high:g}"
        own = BUILT_IN[self.name].trade if self.name in BUILT_IN else ()
        is_default = {text for text in self.trade if loose(text).startswith(loose(trade_off.criterion))} <= set(own)
        return f"{f'Under {self.name}' if is_default else 'To you'}, {step} is worth {amount} points."

    @property
    def must_be_portable(self) -> bool:
        """Whether a limit allows only models that convert to ONNX."""
        return any(limit.criterion == PORTABLE and limit.value for limit in self._all_limits())

    @property
    def most_disparity(self) -> float | None:
        """The limit on disparity, if there is one."""
        return min((limit.value for limit in self._all_limits() if limit.criterion == DISPARITY), default=None)

    @property
    def weighs_disparity(self) -> bool:
        """Whether a limit, a trade-off or a restriction names it."""
        is_priced = any(DISPARITY in loose(text) for text in (*self.trade, *self.prefer))
        return is_priced or self.most_disparity is not None

    def parsed_limits(self) -> list[Limit]:
        """All but the one on portability, which is an obstacle. One on the metric is in the metric's own units."""
        return [limit for limit in self._all_limits() if limit.criterion != PORTABLE]

    def _all_limits(self) -> list[Limit]:
        names = (self.metric, *ALL_COSTS, "understandability", DISPARITY, PORTABLE)
        limits = [parse_limit(_with_accuracy_as(self.metric, text), names) for text in self.limits]
        for text, limit in zip(self.limits, limits, strict=True):
            if limit.measure not in (None, _MEASURES.get(limit.criterion)):
                raise MetalError(f"In {text!r}, {plain_name(limit.criterion)} is not measured in {limit.measure}.")
            if limit.criterion == PORTABLE and (limit.operator != ">=" or limit.value not in (0, 1)):
                raise MetalError(f"In {text!r}, a model is portable (1) or it is not (0).", f"Write {PORTABLE_LIMIT!r}")
            if limit.criterion == DISPARITY and (limit.operator != "<=" or not 0 <= limit.value <= 1):
                cause = f"In {text!r}, disparity is a share from 0 to 1, of which less is better."
                raise MetalError(cause, f"For 5 points, write '{DISPARITY}<=0.05'")
        return limits

    def ranker(self, present: Collection[str] = STANDARD) -> tuple[Ranker, list[Note]]:
        """The ranker on the criteria that are present, with a note of those that had to be left out."""
        quality, notes = self.quality_among(present)
        in_quality = partial(_with_accuracy_as, quality)
        names = (*STANDARD, *sorted(set(present) - set(STANDARD)))
        trades = {text: {parse_trade(text, names).criterion} for text in map(in_quality, self.trade)}
        prefers = {text: set(parse_restriction(text, names).criteria) for text in map(in_quality, self.prefer)}
        wanted = set(map(in_quality, self.criteria)).union(*trades.values(), *prefers.values())
        ordered = dict.fromkeys(name for name in (quality, *names) if name in wanted)
        used = [name for name in ordered if name in present]
        absent = [plain_name(name) for name in ordered if name not in present]
        if not used:
            raise MetalError(f"This knowledge base has none of the criteria of profile {self.name!r}.")
        priced = set(used) if quality in used else set()
        outputs = tuple(name for name in used if name in OUTPUTS)
        has_both_sides = 0 < len(outputs) < len(used)  # the other models need an input and an output
        ranker = Ranker(
            inputs=tuple(name for name in used if name not in OUTPUTS),
            outputs=outputs,
            model=self.model if has_both_sides else Profile.model,
            rts=self.rts if has_both_sides else Profile.rts,
            orientation=self.orientation,
            prefer=tuple(text for text, named in prefers.items() if named <= set(used)),
            trade=tuple(text for text, named in trades.items() if named <= priced),
            floors=tuple((name, floor) for name, floor in FLOORS.items() if name in used),
            ordinal=(f"understandability:{self.coding}",) if "understandability" in used else (),
            solver=self.solver,
        )
        note = Note(f"This knowledge base has no {' or '.join(absent)}, so the ranking leaves that out.")
        return ranker, [*notes, note] if absent else notes

    def quality_among(self, present: Collection[str]) -> tuple[str, list[Note]]:
        """The criterion that `accuracy` stands for, and a note if it is only a stand-in for the metric."""
        metric = METRICS[self.metric]
        if self.criterion in present or self.criterion == ACCURACY.criterion:
            return self.criterion, []
        if metric.stand_in is None:
            remedy = Remedy("Judge by accuracy", "metric", ACCURACY.name)
            raise MetalError(f"No {self.metric} is known for datasets of this task.", remedy)
        stand_in = metric.stand_in if metric.stand_in in present else ACCURACY.criterion
        if stand_in == ACCURACY.criterion and MASE.criterion in present:  # on panels, all forecasters' R² are near 1
            stand_in = RMSE.criterion
        return stand_in, [
            Note(
                f"This knowledge base has no {metric.title}, so {plain_name(stand_in, metric.task)} stands in for it "
                f"in the forecast. Whatever is tried is judged by {metric.title}."
            )
        ]


@dataclass(frozen=True)
class ProfileRequest:
    """A profile's name, if one is given, and the arguments of `Profile.amended`."""

    name: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)


AS_STORED = ProfileRequest()


def _with_accuracy_as(name: str, text: str) -> str:
    return re.sub(r"(?i)(?<!train )(?<!balanced )\baccuracy\b", name, text)


def _traded(**rates: str) -> tuple[str, ...]:
    return tuple(f"{criterion}={rate}" for criterion, rate in (dict.fromkeys(COSTS, "0:0.1") | rates).items())


def _from_second_paper(name: str, summary: str, *prefer: str) -> Profile:
    criteria = ("accuracy", "train_accuracy", "understandability", *COSTS)
    return Profile(name, summary, model="super", rts="crs", criteria=criteria, prefer=prefer)


BUILT_IN = {
    profile.name: profile
    for profile in (
        Profile("balanced", "Accuracy first, but costs count", trade=_traded(**dict.fromkeys(COSTS, "0.1:0.5"))),
        Profile("accuracy", "The most accurate, at almost any cost", trade=_traded()),
        Profile("fast-training", "Quick to train, and still good", trade=_traded(train_time="2:4@0.05")),
        Profile("fast-prediction", "Quick to predict, and still good", trade=_traded(test_time="3:6@0.002")),
        Profile("small-model", "Small to store, and still good", trade=_traded(model_size="2:4@10000")),
        Profile("understandable", "A model that people can read", trade=_traded(understandability="2:3")),
        Profile("paper", "The first paper's ranker; favours speed", rts="crs"),
        _from_second_paper(
            "ns2",
            "The second paper's fixed ratios",
            "accuracy = 100*train_accuracy",
            "understandability = 50*train_accuracy",
            "test_time = 100*train_time",
        ),
        _from_second_paper(
            "allen",
            "The second paper's lower bounds",
            "accuracy >= 2*understandability",
            "understandability >= 2*train_accuracy",
            "test_time >= 2*train_time",
        ),
    )
}
