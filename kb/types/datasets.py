"""A dataset as the knowledge base knows it, and what its owner thinks of the advice."""

import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from kb.types.characteristics import COUNTS, RELATIONS, VERSION, is_characterised, select_characteristics
from kb.types.estimates import Delivery
from kb.types.metrics import MASE
from kb.types.profiles import BUILT_IN, DEFAULT_PROFILE, Profile
from kb.types.request import NO_GOAL, DataRequest, Goal
from kb.types.table import Table, Task
from solver.errors import MetalError, Note, Remedy
from solver.names import quoted

Characteristics = Mapping[str, float]
RecordOrigin = Literal["shipped", "imported", "own"]

_LONGEST_NAME = 200


class Unrated(float):
    """The 1 of a dataset that nobody has rated. It counts as a given 1 does, but is not shown as one."""


UNRATED = Unrated(1)


def now(precision: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=precision)


def local_date(moment: str) -> str:
    """The day here of a stored time."""
    with suppress(ValueError):  # an import may bring any text
        return datetime.fromisoformat(moment).astimezone().date().isoformat()
    return "undated"


@dataclass(frozen=True)
class Hindsight:
    """How an advice did on the `n_tried` of its algorithms that were tried afterwards.

    `pick` is the one of them that it ranked highest, and `loss` that one's points behind `best`, the most accurate.
    `spearman` is the agreement of its order with that of the trials.
    """

    n_tried: int
    pick: str
    best: str
    loss: float
    spearman: float | None


@dataclass(frozen=True)
class PastAdvice:
    """An advice as it stood before any trial on its own dataset, when it had learned from `n_siblings` others."""

    given_at: str
    problem: str
    profile: Profile
    ranks: Mapping[str, int]
    n_siblings: int
    hindsight: Hindsight | None = None


@dataclass(frozen=True)
class DatasetRecord:
    """What the knowledge base stores of a dataset.

    `request` says how its file was read, and `md1_version` is None for counts and imports.
    `baselines` holds each metric's baseline score, and `warnings` those of the reader that bear on any model.
    `profile` and `goal` are those of its consultation, and `problem` is the digest that its trials must have to count.
    `columns` are the names of its target and then of its attributes, where they are known.
    """

    name: str
    task: Task
    characteristics: Characteristics
    md1_version: int | None = None
    canonical: bool = False
    origin: RecordOrigin = "own"
    fingerprint: str | None = None
    family: str | None = None
    source: str | None = None
    request: Mapping[str, Any] | None = None
    goal: Goal = NO_GOAL
    updated_at: str = field(default_factory=now)
    id: int = 0
    reliability: float | None = None
    rating: float = UNRATED
    baselines: Mapping[str, float] = field(default_factory=dict)
    chosen: str | None = None
    proposed_rating: float | None = None
    proposal_reason: str = ""
    warnings: tuple[Note, ...] = ()
    profile: Profile | None = None
    problem: str = ""
    winner: str | None = None
    delivery: Delivery | None = None
    columns: tuple[str, ...] | None = None
    past_advice: PastAdvice | None = None

    @property
    def comparable(self) -> Characteristics:
        """The characteristics that mean what this version means by them, and how the rows are related."""
        if self.md1_version not in (None, VERSION):
            return {name: value for name, value in self.characteristics.items() if name in COUNTS}
        known = self.shown_characteristics
        if not is_characterised(known) or self.goal.is_panel:
            return known
        kind = self.measured_split if self.canonical else self.goal.split.kind
        return {**known, **{name: float(kind == each) for each, name in RELATIONS.items()}}

    @property
    def shown_characteristics(self) -> Characteristics:
        """Those of it as a panel, if its goal makes it one, and else those of it as a table."""
        return select_characteristics(self.characteristics, of_panel=self.goal.is_panel)

    @property
    def measured_split(self) -> str:
        """The kind of split that a canonical dataset was measured under."""
        return next((kind for kind, name in RELATIONS.items() if self.characteristics.get(name)), "independent")

    @property
    def is_measured_for_goal(self) -> bool:
        """Whether it is canonical, and its goal is the one that it was measured for."""
        if not self.goal.is_plain:
            return False
        if self.goal.is_panel:  # its runs tell the rest
            return self.canonical
        if self.goal.horizon and self.origin != "own":  # others measure to the usual horizon
            return False
        return self.canonical and (not self.goal.is_split_settled or self.goal.split.kind == self.measured_split)

    @property
    def usual_profile(self) -> Profile | None:
        """That of its consultation. A panel that has had none is judged by MASE."""
        if self.profile is None and self.goal.is_panel:
            return replace(BUILT_IN[DEFAULT_PROFILE], metric=MASE.name)
        return self.profile

    @property
    def bearing_on_advice(self) -> dict[str, Any]:
        """The fields that an `Advice` repeats."""
        names = ("goal", "baselines", "warnings", "chosen", "proposed_rating", "proposal_reason")
        return {name: getattr(self, name) for name in names}

    @property
    def date(self) -> str:
        """The local day on which it was last advised."""
        return local_date(self.updated_at)

    def stored_request(self) -> DataRequest:
        if not self.request:
            cause = f"METAL knows no file for {self.name!r}, and training needs the data itself."
            raise MetalError(cause, Remedy("Advise its file first", "data"))
        return replace(msgspec.convert(self.request, DataRequest), goal=self.goal)


@dataclass(frozen=True, eq=False)
class Dataset:
    """What a consultation is about. `table` is None where only counts were typed, or the file has not been read.

    `request` is how the table was read, from `frame` if that is not None.
    """

    record: DatasetRecord
    is_named_by_user: bool = False
    table: Table | None = None
    request: DataRequest | None = None
    frame: object = None
    kept_reading_notes: tuple[Note, ...] = ()  # on what was taken over from the last time that its file was read
    panel_notes: tuple[Note, ...] = ()  # on its series, and on what was mended in them

    @property
    def notes(self) -> tuple[Note, ...]:
        """Notes on how it was read, and warnings of leaks. A column that has a role in the goal is no leak."""
        if self.table is None:
            return ()
        goal = self.record.goal
        has_role = (goal.split.column, *goal.amount_columns, *(goal.panel_series or ()), *(goal.protected or ()))
        leaks = (note for name, note in self.table.leaks.items() if name not in has_role)
        return (*self.kept_reading_notes, *self.table.notes, *leaks, *self.panel_notes)

    def asking_for(self, goal: Goal) -> "Dataset":
        """The same dataset with this goal, which opening a consultation then checks against its rows."""
        return replace(self, record=replace(self.record, goal=goal))

    @property
    def rows(self) -> Table:
        if self.table is None:
            raise MetalError(f"{self.record.name} is known by its counts alone, and training needs the data itself.")
        return self.table


@dataclass(frozen=True)
class Proposal:
    """A goal and a profile to start from, with the reasons for an unusual metric and split, and likely columns.

    With `is_kept` they are those of the last consultation. `metric_of_use` would suit a gain or an exposure, and
    `plain_metric` neither. `hints` point to columns that look like an exposure or a weight.
    `positive` is the goal's positive class, named or implied, and `is_positive_guessed` that only rarity speaks for it.
    `kept_choice` is the algorithm that the user chose for other rows of the same file.
    """

    profile: Profile
    goal: Goal
    why_the_metric: str
    why_the_split: str
    time_columns: tuple[str, ...]
    group_columns: tuple[str, ...]
    metric_of_use: str
    plain_metric: str
    hints: tuple[Remedy, ...]
    is_kept: bool = False
    kept_choice: str | None = None
    positive: str | None = None
    is_positive_guessed: bool = False
    positive_class_notes: tuple[Note, ...] = ()
    settled: Dataset | None = None  # under the goal, if that had to be worked out to know whether it is a panel


@dataclass(frozen=True)
class Listing:
    name: str
    task: str
    canonical: bool
    origin: str
    reliability: float | None
    quality: float
    n_examples: int
    n_attributes: int
    updated_at: str
    n_series: int | None = None  # of a panel


@dataclass(frozen=True)
class Recent:
    """A consultation to come back to. `is_file_newer` says that its file was saved after it."""

    name: str
    date: str
    pick: str | None
    is_file_newer: bool


@dataclass(frozen=True)
class Rating:
    quality: float
    note: str
    rated_at: str


def checked_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split()).encode(errors="replace").decode()
    if not 0 < len(name) <= _LONGEST_NAME:
        raise MetalError(f"A name needs 1 to {_LONGEST_NAME} characters.")
    return name


def checked_rating(typed: str | float) -> float:
    with suppress(ValueError):
        if 0 <= (rating := float(str(typed).replace(",", "."))) <= 1:
            return rating
    raise MetalError(f"A rating is a number from 0 (useless) to 1 (good), such as 0.7, not {quoted(str(typed))}.")


def rating_text(rating: float) -> str:
    return "unrated" if isinstance(rating, Unrated) else f"{rating:.2f}"


def rating_effect(rating: float) -> str:
    """What a rating will change, in a sentence."""
    if rating == 0:
        return "Later advice will never lean on this dataset."
    if rating == 1:
        return "Later advice trusts this dataset fully, as it does an unrated one."
    return f"Later advice will trust this dataset less: it counts as {1 / rating:.3g} times as far away."


def n_attributes(characteristics: Characteristics) -> float:
    return sum(characteristics.get(count, 0) for count in ("n_numeric", "n_symbolic", "n_text"))


@dataclass(frozen=True)
class ManifestEntry:
    """A dataset to measure, and where it comes from. One that has `horizon_periods` must be a panel."""

    request: DataRequest
    family: str | None = None
    credit: str | None = None
    horizon_periods: int | None = None

    def credited(self, dataset: Dataset) -> Dataset:
        return replace(dataset, record=replace(dataset.record, family=self.family, source=self.credit))
