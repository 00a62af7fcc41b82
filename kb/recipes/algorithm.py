"""An algorithm as plain data, so that a worker can build it and `metal script` can print it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from kb.recipes.calls import Call
from kb.types.reading import Reading
from kb.types.runs import AlgorithmRecord

# How numbers and categories reach the estimator:
#   raw, filled     in their order, with gaps left in or filled; one column for each level
#   codes           as raw, but each category as one column of codes, which come first
#   scaled, robust  standardised; robust also flags gaps and clips far values softly
#   splines         as cubic splines on their ranks
Encoding = Literal["raw", "filled", "codes", "scaled", "robust", "splines"]


@dataclass(frozen=True)
class Algorithm:
    """`wrapper` gets the estimator as its first argument, and `mae_settings` make the estimator aim at absolute errors.

    Raise `version` with any change to what is trained, so that runs of the old recipe are told apart.
    Understandability (0 opaque, 1 readable with effort, 2 readable) is model-labelled.
    """

    id: str
    title: str
    understandability: int | None
    encoding: Encoding
    estimator: Call
    wrapper: Call | None = None
    mae_settings: Mapping[str, Any] = field(default_factory=dict)
    version: int = 2
    is_own: bool = False
    aim: str = ""  # the metric that it has been suited to, if that changed it
    parent: str | None = None  # the algorithm of which this is another setting
    members: tuple[tuple["Algorithm", float], ...] = ()  # of a blend, with their weights

    @property
    def package(self) -> str:
        return self.estimator.path.partition(".")[0]

    @property
    def packages(self) -> set[str]:
        return {member.package for member, _ in self.members} or {self.package}

    @property
    def recipe(self) -> str:
        if self.members:
            return ",".join(f"{member.id}:{weight:g}" for member, weight in self.members)
        return self.estimator.path if self.is_own else str(self.version)

    @property
    def record(self) -> AlgorithmRecord:
        return AlgorithmRecord(
            self.id, self.title, self.understandability, self.estimator.path if self.is_own else None
        )

    def recipe_on(self, reading: Reading) -> str:
        """What a run stores. Text and calendar features are named, since recipe 1 ran without them."""
        kinds = {column.format.kind for column in reading.attributes if not column.levels} & {"date", "text"}
        return " ".join([self.recipe, *(f"+{part}" for part in (*sorted(kinds), self.aim) if part)])

    def suited_to(self, metric: str) -> "Algorithm":
        """With the loss or the decision rule that suits the metric, where this recipe has one."""
        if self.members:
            members = tuple((member.suited_to(metric), weight) for member, weight in self.members)
            return replace(self, members=members, aim=max(member.aim for member, _ in members))
        if metric == "mae" and self.mae_settings:
            return replace(
                self, estimator=Call(self.estimator.path, **{**self.estimator.kwargs, **self.mae_settings}), aim=metric
            )
        if metric == "balanced_accuracy" and not self.is_own:
            return replace(self, aim=metric)
        return self


def installable(package: str) -> str:
    """The name that pip knows a package by."""
    return {"sklearn": "scikit-learn", "interpret": "interpret-core"}.get(package, package)
