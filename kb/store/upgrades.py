"""From what format 2 stored as sentences to the fields of format 3. The migration and the import both use this."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kb.types.recipes import BLEND, Recipe

_WARNING = "Warning: "
_ON_THIS_MACHINE = "Recommended, but not installed here:"


def recipe_of(algorithm: str, text: str) -> Recipe:
    """The recipe of a text such as `2 +date +mae` or `ridge:0.6,knn:0.4`."""
    version, *tags = text.split(" ")
    loss = "absolute" if "+mae" in tags else ""
    if algorithm != BLEND:
        return Recipe(version, loss)
    parts = (part.rpartition(":") for part in version.split(","))
    return Recipe("", loss, members={name: float(weight) for name, _, weight in parts if name})


def problems_of(trials: Sequence[tuple[str, str]]) -> list[str]:
    """A stand-in for the digest of each of a dataset's trials, which are given by split and status, oldest first.

    Trials on the same kind of folds compared, and so did every failure. The last one is the dataset's own.
    """
    kinds = [split.partition(", ")[2].replace(", copies together", "") or "at random" for split, _ in trials]
    return [
        f"format 2: {kind if status == 'ok' else kinds[-1]}" for kind, (_, status) in zip(kinds, trials, strict=True)
    ]


def notes_of(stored: Iterable[Any]) -> list[dict[str, Any]]:
    """Notes with levels, from texts or from lists of a cause and its remedies."""
    notes = []
    for note in stored:
        cause, *remedies = [note] if isinstance(note, str) else note
        if not cause.startswith(_ON_THIS_MACHINE):
            level = "warning" if cause.startswith(_WARNING) else "caution"
            notes.append({"cause": cause.removeprefix(_WARNING), "remedies": remedies, "level": level})
    return notes


def request_of(stored: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """The request without the columns to keep, which format 1 held."""
    return None if stored is None else {name: value for name, value in stored.items() if name != "keep"}
