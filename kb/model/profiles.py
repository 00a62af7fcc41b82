"""Named preferences, and the ranker that each becomes on the criteria at hand."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kb.model.criteria import COSTS, METRICS, OUTPUTS, STANDARD, plain_name
from solver.dea.preferences import Limit, parse_limit, parse_restriction, parse_trade
from solver.dea.ranker import Ranker
from solver.errors import MetalError, Remedy
from solver.names import listed, loose

DEFAULT_PROFILE = "balanced"
CODINGS = ("single", "cook")
FLOORS = {"train_time": 1.0, "test_time": 0.01, "model_size": 1e6}

_MEASURES = {"train_time": "seconds", "test_time": "seconds", "model_size": "bytes"}


@dataclass(frozen=True)
class Profile:
    """In `criteria` and in each text, `accuracy` stands for whichever quality measure `metric` names."""

    name: str
    summary: str = ""
    model: str = "universal-radial"
    rts: str = "vrs"
    orientation: str = "in"
    metric: str = "accuracy"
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
            raise MetalError(f"There is no metric {self.metric!r}.", f"Choose {listed(METRICS, conjunction='or')}")

    @property
    def label(self) -> str:
        return f"{self.name} (adjusted)" if self.adjusted else self.name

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

        A trade-off replaces the profile's own on that criterion. A model that takes none drops the profile's own.
        """
        chosen = replace(self, **{name: choice for name, choice in choices.items() if choice is not None})  # type: ignore[arg-type]
        own_trades = self.trade if chosen.takes_trade_offs else ()
        trades = {loose(text.partition("=")[0]): text for text in (*own_trades, *trade)}
        chosen = replace(
            chosen, trade=tuple(trades.values()), prefer=(*self.prefer, *prefer), limits=(*self.limits, *limits)
        )
        return self if chosen == self else replace(chosen, adjusted=True)

    def parsed_limits(self) -> list[Limit]:
        limits = [
            parse_limit(self._in_metric(text), (self.metric, *COSTS, "understandability")) for text in self.limits
        ]
        for text, limit in zip(self.limits, limits, strict=True):
            if limit.measure not in (None, _MEASURES.get(limit.criterion)):
                raise MetalError(f"In {text!r}, {plain_name(limit.criterion)} is not measured in {limit.measure}.")
        return limits

    def ranker(self, present: Collection[str] = STANDARD) -> tuple[Ranker, list[str]]:
        """The ranker on the criteria that are present, with a note of those that had to be left out."""
        if self.metric != "accuracy" and self.metric not in present:
            remedy = Remedy("Judge by accuracy, or R²", "metric", "accuracy")
            raise MetalError(f"No {self.metric} is known for datasets of this task.", remedy)
        names = (*STANDARD, *sorted(set(present) - set(STANDARD)))
        trades = {text: {parse_trade(text, names).criterion} for text in map(self._in_metric, self.trade)}
        prefers = {text: set(parse_restriction(text, names).criteria) for text in map(self._in_metric, self.prefer)}
        wanted = set(map(self._in_metric, self.criteria)).union(*trades.values(), *prefers.values())
        ordered = dict.fromkeys(name for name in (self.metric, *names) if name in wanted)
        used = [name for name in ordered if name in present]
        absent = [plain_name(name) for name in ordered if name not in present]
        if not used:
            raise MetalError(f"This knowledge base has none of the criteria of profile {self.name!r}.")
        priced = set(used) if self.metric in used else set()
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
        note = f"This knowledge base has no {' or '.join(absent)}, so the ranking leaves that out."
        return ranker, [note] if absent else []

    def _in_metric(self, text: str) -> str:
        return re.sub(r"(?i)(?<!train )(?<!balanced )\baccuracy\b", self.metric, text)


@dataclass(frozen=True)
class ProfileRequest:
    """A profile's name, if one is given, and the arguments of `Profile.amended`."""

    name: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)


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
        Profile("understandable", "A model that people can read", trade=_traded(understandability="3:6")),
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
