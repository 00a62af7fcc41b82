"""A table whose rows are the units to rank, such as branches or a user's own results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from solver.dea.ranker import Ranker
from solver.dea.results import Ranking
from solver.errors import Note

UnitRole = Literal["names", "period", "cost", "benefit", "by-product", "ignored"]
CRITERION_ROLES: tuple[UnitRole, ...] = ("cost", "benefit", "by-product")


@dataclass(frozen=True)
class UnitColumn:
    """`words` are the distinct values of a text column that has few enough to put in order; `order` is that order.

    `fault` says why the column cannot be a criterion as it stands. A unit cannot change a `fixed` one: more of it
    makes the work easier in the role of a cost, and harder in that of a benefit.
    """

    name: str
    role: UnitRole
    reason: str
    unsure: bool = False
    examples: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    order: str = ""
    fault: str = ""
    fixed: bool = False


@dataclass(frozen=True)
class UnitTable:
    n_rows: int
    columns: tuple[UnitColumn, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class RankedUnits:
    """A ranking, the settings that gave it, and each unit's value of each criterion as the table has it.

    `actual` is keyed by the unit and its period. `period` is the column of the periods, or empty.
    """

    result: Ranking
    ranker: Ranker
    actual: Mapping[tuple[str, str | None], Mapping[str, float | str]]
    file_name: str = ""
    period: str = ""
    scale: bool = False
    bootstrap: int = 0
    seed: int = 0
