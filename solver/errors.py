"""Refusals and notes carry cause and remedies as data, so that each face can word them in its own terms."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self

# A fact changes no decision, a caution may, and a warning says that a result may be worthless.
Level = Literal["fact", "caution", "warning"]


@dataclass(frozen=True)
class Remedy:
    """What to do, as a sentence with no full stop. `setting` names the argument that does it, and `value` its value."""

    action: str
    setting: str = ""
    value: str | bool = ""


# Says how a face reaches a remedy's setting, such as by a flag or a key; empty if it cannot.
Spelling = Callable[[Remedy], str]


def as_argument(remedy: Remedy) -> str:
    return f"{remedy.setting}={remedy.value!r}" if remedy.value != "" else f"{remedy.setting}=…"


class Note(str):
    """Something that the user should hear. As a plain string it is worded for a Python program."""

    cause: str
    remedies: tuple[Remedy, ...]
    level: Level

    def __new__(cls, cause: str, *remedies: Remedy | str, level: Level = "caution") -> Self:
        """A cause that is itself a note brings its remedies and its level along."""
        steps = tuple(Remedy(remedy) if isinstance(remedy, str) else remedy for remedy in remedies)
        if isinstance(cause, Note):
            steps = cause.remedies + steps
            level = cause.level
            cause = cause.cause
        note = super().__new__(cls, _sentences(cause, steps, level, as_argument))
        note.cause = cause
        note.remedies = steps
        note.level = level
        return note

    def __getnewargs_ex__(self) -> tuple[tuple, dict[str, Level]]:
        return (self.cause, *self.remedies), {"level": self.level}

    def after(self, lead: str) -> "Note":
        """The same note with `lead`, such as a place, before its cause."""
        return Note(lead + self.cause, *self.remedies, level=self.level)


class MetalError(Exception):
    """A refusal: `cause` says what is wrong, and `remedies` what can be done."""

    def __init__(self, cause: str = "", *remedies: Remedy | str) -> None:
        self.note = Note(cause, *remedies)
        self.cause = self.note.cause
        self.remedies = self.note.remedies
        super().__init__(self.note)


def worded(message: object, spelling: Spelling) -> str:
    """A note or a refusal in the terms of one face. Any other text stays as it is."""
    if isinstance(message, MetalError):
        message = message.note
    if isinstance(message, Note):
        return _sentences(message.cause, message.remedies, message.level, spelling)
    return str(message)


def _sentences(cause: str, remedies: tuple[Remedy, ...], level: Level, spelling: Spelling) -> str:
    ways = [spelling(remedy) if remedy.setting else "" for remedy in remedies]
    steps = [
        f"{remedy.action} ({way})." if way else f"{remedy.action}." for remedy, way in zip(remedies, ways, strict=True)
    ]
    lead = f"Warning: {cause}" if level == "warning" else cause
    return " ".join([lead, *steps])
