"""Match a name as someone typed it to the names that exist."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from solver.errors import MetalError


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+|(?<=\w)-(?=[^\W\d])", "", unicodedata.normalize("NFKC", name).casefold()).removesuffix(".")


def matching_names(name: str, known: Iterable[str]) -> list[str]:
    """The exact match, else those that differ in case alone, else those that differ in spacing too."""
    known = list(known)
    if name in known:
        return [name]
    loose = _loose(name)
    similar = [other for other in known if _loose(other) == loose]
    return [other for other in similar if other.casefold() == name.strip().casefold()] or similar


def find_name(name: str, known: Iterable[str], what: str) -> str:
    """The one of `known` that `name` means. `what` is the noun for a refusal, such as "column"."""
    known = list(known)
    matches = matching_names(name, known)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise MetalError(f"The {what} {name!r} could be any of {listed(matches)}. Type the name exactly.")
    by_loose = {_loose(other): other for other in known}
    typed = _loose(name)
    nearest = get_close_matches(typed, by_loose, n=1) or [key for key in by_loose if typed and typed in key]
    if nearest:
        raise MetalError(f"There is no {what} {name!r}. Did you mean {by_loose[nearest[0]]!r}?")
    raise MetalError(f"There is no {what} {name!r}." + (f" Choose from {listed(known, 12)}." if known else ""))


def listed(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(map(quoted, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(text: str) -> str:
    """Users' text for a message: short, on one line, and with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:59] + "…")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
