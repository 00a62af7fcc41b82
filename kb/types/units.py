"""A table whose rows are the units to rank, such as branches or a user's own results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from solver.dea.ranker import Ranker
from solver.dea.results import Ranking

UnitRole = Literal["names", "cost", "benefit", "ignored"]


@dataclass(frozen=True)
class UnitColumn:
    """`words` are the distinct values of a text column that has few enough to put in order; `order` is that order.

    `fault` says why the column cannot be a cost or a benefit as it stands.
    """

    name: str
    role: UnitRole
    reason: str
    unsure: bool = False
    examples: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    order: str = ""
    fault: str = ""


@dataclass(frozen=True)
class UnitTable:
    n_rows: int
    columns: tuple[UnitColumn, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class RankedUnits:
    """A ranking, the settings that gave it, and each unit's value of each criterion as the table has it."""

    result: Ranking
    ranker: Ranker
    actual: Mapping[str, Mapping[str, float | str]]
