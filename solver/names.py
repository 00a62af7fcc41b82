"""Match a name as someone typed it to the names that exist, and put names into messages."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from solver.errors import MetalError, Note

_MOST_CHOICES = 12


def loose(name: str) -> str:
    """The name without its case, or the spaces, underscores and hyphens between its words."""
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold())


def matching_names(name: str, known: Iterable[str]) -> list[str]:
    """The exact match, else those that differ in case alone, else those that differ in spacing too."""
    known = list(known)
    if name in known:
        return [name]
    typed = loose(name)
    similar = [other for other in known if loose(other) == typed]
    return [other for other in similar if other.casefold() == name.strip().casefold()] or similar


def only_match(name: str, known: Iterable[str]) -> str | None:
    matches = matching_names(name, known)
    return matches[0] if len(matches) == 1 else None


def find_name(name: str, known: Iterable[str], what: str) -> str:
    """The one of `known` that `name` means. `what` is the noun for a refusal, such as "column"."""
    known = list(known)
    if (match := only_match(name, known)) is None:
        raise MetalError(why_not_found(name, known, what))
    return match


def why_not_found(name: str, known: Iterable[str], what: str) -> Note:
    known = list(known)
    if matches := matching_names(name, known):
        return Note(f"The {what} {name!r} could be {listed(matches, conjunction='or')}.", "Type the name exactly")
    by_loose = {loose(other): other for other in known}
    typed = loose(name)
    nearest = get_close_matches(typed, by_loose, n=1) or [key for key in by_loose if typed and typed in key]
    if nearest:
        return Note(f"There is no {what} {name!r}. Did you mean {by_loose[nearest[0]]!r}?")
    choices = [f"Choose from {listed(known, _MOST_CHOICES, 'or')}"] if known else []
    return Note(f"There is no {what} {name!r}.", *choices)


def listed(names: Iterable[str], most: int = 5, conjunction: str = "and") -> str:
    """Such as: 'a', 'b' and 3 more."""
    parts = [quoted(name) for name in names]
    if len(parts) > most:
        parts[most:] = [f"{len(parts) - most:,} more"]
    return joined(parts, conjunction)


def joined(parts: list[str], conjunction: str = "and") -> str:
    return f"{', '.join(parts[:-1])} {conjunction} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def quoted(text: str) -> str:
    """Users' text for a message: short, on one line, and with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
