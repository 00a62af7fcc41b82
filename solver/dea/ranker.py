"""A complete, checked statement of how to rank: criteria, model and preferences."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from solver.dea.preferences import Ordinal, Restriction, TradeOff, parse_ordinal, parse_restriction, parse_trade
from solver.errors import MetalError, Remedy
from solver.names import find_name, listed

MODELS = ("universal-radial", "universal-additive", "radial", "super")
RETURNS_TO_SCALE = ("vrs", "crs")
ORIENTATIONS = ("in", "out")
NORMALISATIONS = ("max", "none")
SOLVERS = ("highs", "glpk")
_CHOICES = {
    "model": MODELS,
    "rts": RETURNS_TO_SCALE,
    "orientation": ORIENTATIONS,
    "normalise": NORMALISATIONS,
    "solver": SOLVERS,
}

Kind = Literal["cost", "benefit", "by-product", "fixed"]


@dataclass(frozen=True)
class Ranker:
    """Less of an input is better, and more of an output. docs/reference/ranker.md explains each setting.

    `undesirable` names the by-products, which are among `inputs` since the programmes treat them alike.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    model: str = "universal-radial"
    rts: str = "vrs"
    orientation: str = "in"
    normalise: str = "max"
    prefer: tuple[str, ...] = ()
    trade: tuple[str, ...] = ()
    floors: tuple[tuple[str, float], ...] = ()
    quality: str | None = None
    ordinal: tuple[str, ...] = ()
    solver: str = "highs"
    # Advice names its stored fits by a ranker's repr, and has neither of these.
    fixed: tuple[str, ...] = field(default=(), repr=False)
    undesirable: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        # Lists are welcome, but would make the ranker unhashable.
        for setting in ("inputs", "outputs", "prefer", "trade", "ordinal", "fixed", "undesirable"):
            object.__setattr__(self, setting, as_tuple(getattr(self, setting)))
        object.__setattr__(self, "floors", tuple(dict(self.floors).items()))
        self._check_choices()
        self._check_criteria()
        self._check_fixed()
        self._check_undesirable()
        self._check_restrictions()
        self._check_trade_offs()

    @property
    def criteria(self) -> tuple[str, ...]:
        return self.inputs + self.outputs

    @property
    def is_universal(self) -> bool:
        return self.model.startswith("universal")

    @property
    def is_translation_invariant(self) -> bool:
        """Whether the model takes negative data and trade-offs."""
        return self.is_universal and self.rts == "vrs"

    @property
    def lower_is_better(self) -> bool:
        """Whether the score is phi, the factor by which the outputs could grow."""
        return not self.is_universal and self.orientation == "out"

    @property
    def oriented_criteria(self) -> tuple[str, ...]:
        """The criteria that a radial score changes in proportion: the inputs or the outputs, less the fixed ones."""
        side = self.outputs if self.orientation == "out" else self.inputs
        return tuple(criterion for criterion in side if criterion not in self.fixed)

    @cached_property
    def quality_criterion(self) -> str | None:
        """The output in which trade-offs are priced."""
        if self.quality is None:
            return self.outputs[0] if self.outputs else None
        return find_name(self.quality, self.outputs, "output")

    @cached_property
    def restrictions(self) -> tuple[Restriction, ...]:
        return tuple(parse_restriction(text, self.criteria) for text in self.prefer)

    @cached_property
    def ordinals(self) -> dict[str, Ordinal]:
        ordinals = [parse_ordinal(text, self.criteria) for text in self.ordinal]
        _refuse_repeats([ordinal.criterion for ordinal in ordinals], "is declared ordinal twice", "Keep one coding")
        return {ordinal.criterion: ordinal for ordinal in ordinals}

    @cached_property
    def trade_offs(self) -> tuple[TradeOff, ...]:
        """One for each of `trade`. Exactly those that take a logarithm have a floor."""
        floors = {find_name(name, self.criteria, "criterion"): floor for name, floor in self.floors}
        trade_offs = []
        for text in self.trade:
            trade_off = parse_trade(text, self.criteria)
            is_cost = trade_off.criterion in self.inputs and trade_off.criterion not in self.ordinals
            if trade_off.floor is not None and not is_cost:
                raise MetalError("Only a cost has a floor.", f"Leave out the @ and what follows it in '{text}'")
            if trade_off.floor is None and is_cost:
                trade_off = replace(trade_off, floor=floors.get(trade_off.criterion, 0.0))
            trade_offs.append(trade_off)
        return tuple(trade_offs)

    @cached_property
    def log_floors(self) -> dict[str, float]:
        """The traded costs, each with the floor that is added before its logarithm is taken."""
        return {trade.criterion: trade.floor for trade in self.trade_offs if trade.floor is not None}

    def kind_of(self, criterion: str) -> Kind:
        """What the criterion is to a unit, whichever side of the programme it is on."""
        if criterion in self.fixed:
            return "fixed"
        if criterion in self.undesirable:
            return "by-product"
        return "cost" if criterion in self.inputs else "benefit"

    def criteria_of(self, kind: Kind) -> list[str]:
        return [criterion for criterion in self.criteria if self.kind_of(criterion) == kind]

    def is_cook_coded(self, criterion: str) -> bool:
        return criterion in self.ordinals and self.ordinals[criterion].coding == "cook"

    def _check_choices(self) -> None:
        for setting, choices in _CHOICES.items():
            value = getattr(self, setting)
            if value not in choices:
                remedy = Remedy(f"Choose from {listed(choices, conjunction='or')}", setting)
                raise MetalError(f"There is no {setting} '{value}'.", remedy)

    def _check_criteria(self) -> None:
        if not self.criteria or not (self.is_translation_invariant or (self.inputs and self.outputs)):
            missing = "output" if self.inputs else "input"
            remedy = Remedy("Name at least one input (less is better) and one output (more is better)", f"{missing}s")
            raise MetalError(f"There is no {missing}.", remedy)
        _refuse_repeats(self.criteria, "is named twice", "Give each criterion once, as an input or as an output")

    def _check_fixed(self) -> None:
        if not self.fixed:
            return
        object.__setattr__(self, "fixed", tuple(find_name(name, self.criteria, "criterion") for name in self.fixed))
        free_one = Remedy("Leave one that a unit can change", "fixed")
        if set(self.fixed) == set(self.criteria):
            raise MetalError("Every criterion is fixed.", free_one)
        if not self.is_universal and not self.oriented_criteria:
            other = "in" if self.orientation == "out" else "out"
            turn = Remedy(f"Or judge the units by their {other}puts", "orientation", other)
            raise MetalError(f"Every {self.orientation}put is fixed.", free_one, turn)

    def _check_undesirable(self) -> None:
        undesirable = tuple(find_name(name, self.inputs, "input") for name in self.undesirable)
        object.__setattr__(self, "undesirable", undesirable)
        if both := [name for name in undesirable if name in self.fixed]:
            raise MetalError(
                f"{listed(both[:1])} is both fixed and undesirable, but a by-product is a unit's own doing.",
                Remedy("If a unit cannot change it and it makes the work harder, fix it among the outputs", "outputs"),
            )

    def _check_restrictions(self) -> None:
        bounds = [restriction.text for restriction in self.restrictions if restriction.is_bound]
        if bounds and self.model == "universal-additive":
            raise MetalError(
                f"The universal-additive model takes no bounds such as {listed(bounds)}, "
                "because its weights have no fixed sum.",
                Remedy("Compare one weight with another, or change the model", "model", "universal-radial"),
            )

    def _check_trade_offs(self) -> None:
        for name, floor in self.floors:
            if not 0 <= floor < math.inf:
                raise MetalError(f"The floor of '{name}' is {floor}.", "Give a number that is 0 or more")
        quality = self.quality_criterion
        ordinals = self.ordinals
        traded = [trade_off.criterion for trade_off in self.trade_offs]
        if not traded:
            return
        if not self.is_translation_invariant:
            change = ("rts", "vrs") if self.is_universal else ("model", "universal-radial")
            raise MetalError(
                f"Trade-offs need a universal model with variable returns to scale, not {self.model} with {self.rts}.",
                Remedy("Change the model", *change),
                Remedy(f"Or state a restriction on the weights instead of '{self.trade[0]}'", "prefer"),
            )
        if quality is None or quality in ordinals:
            remedy = Remedy("Put a numeric output first", "outputs")
            raise MetalError("Trade-offs are priced in points of the first output.", remedy)
        if quality in traded:
            raise MetalError(f"Trade-offs are priced in points of '{quality}'.", "Trade another criterion against it")
        _refuse_repeats(traded, "has two trade-offs", "Keep one")


def as_tuple(texts: str | Iterable[str]) -> tuple[str, ...]:
    """A lone string is one item, not a sequence of letters."""
    return (texts,) if isinstance(texts, str) else tuple(texts)


def _refuse_repeats(names: Iterable[str], complaint: str, remedy: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise MetalError(f"'{name}' {complaint}.", remedy)
