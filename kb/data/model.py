"""A dataset as the rest of the product sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

    from kb.data.recipe import Recipe

Task = Literal["classification", "regression"]
Role = Literal["numeric", "symbolic", "target", "ignored"]

TASKS: tuple[Task, ...] = ("classification", "regression")
ONE_HOT_LEVELS = 32  # above this, a symbolic attribute is encoded by its target means


@dataclass(frozen=True)
class Column:
    """A column of the user's table, and what was made of it."""

    name: str
    role: Role
    reason: str
    unsure: bool = False
    n_levels: int = 0


@dataclass(frozen=True)
class Layout:
    """How many attributes are numeric, symbolic with few levels, and symbolic with many, in that order."""

    numeric: int
    few: int
    many: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """Exact counts of a table, and a bounded sample of its rows.

    `values` has one column for each of `attributes`; a symbolic value is its level's code, and a gap is NaN.
    Rows are in a seeded order that depends on content alone, so every prefix is a random sample.
    """

    name: str
    task: Task
    target: str
    columns: tuple[Column, ...]
    attributes: tuple[Column, ...]
    values: np.ndarray
    labels: np.ndarray
    n_examples: int
    missing_share: float
    class_counts: Mapping[str, int]
    fingerprint: str
    notes: tuple[str, ...] = ()
    # Codes or numbers of the columns asked for with `keep`, row by row with `values`.
    kept: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The first rows of the file as text, each with one cell for each of `columns`.
    preview: tuple[tuple[str, ...], ...] = ()
    recipe: Recipe | None = None

    @property
    def layout(self) -> Layout:
        numeric = sum(column.role == "numeric" for column in self.attributes)
        many = sum(column.n_levels > ONE_HOT_LEVELS for column in self.attributes)
        return Layout(numeric, len(self.attributes) - numeric - many, many)
