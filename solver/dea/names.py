"""Match what a user typed to the name of a column."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from solver.dea.errors import RankerError

MOST_NAMES_LISTED = 12


def fold(name: str) -> str:
    """The name without case or spacing. An underscore counts as a space."""
    return "".join(name.casefold().replace("_", " ").split())


def find_name(typed: str, names: Sequence[str]) -> str | None:
    """The exact name if there is one, else the only name that differs in case or spacing alone."""
    if typed in names:
        return typed
    matches = [name for name in names if fold(name) == fold(typed)]
    return matches[0] if len(matches) == 1 else None


def resolve_name(typed: str, names: Sequence[str], kind: str = "criterion") -> str:
    name = find_name(typed, names)
    if name is None:
        raise RankerError(unknown_name(typed, names, kind))
    return name


def unknown_name(typed: str, names: Sequence[str], kind: str = "criterion") -> str:
    """Why `typed` was not found, with the nearest name as a hint."""
    alike = [name for name in names if fold(name) == fold(typed)]
    if alike:
        return f"'{typed}' could mean {listed(alike, 'or')}. Type it exactly."
    by_fold = {fold(name): name for name in names}
    nearest = get_close_matches(fold(typed), by_fold, n=1)
    if nearest:
        return f"There is no {kind} '{typed}'. Did you mean '{by_fold[nearest[0]]}'?"
    return f"There is no {kind} '{typed}'." + (f" Choose from {listed(names, 'or')}." if names else "")


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    """'a', 'b' and 'c'"""
    quoted = [f"'{name}'" for name in names]
    if len(quoted) > MOST_NAMES_LISTED:
        quoted[MOST_NAMES_LISTED - 1 :] = [f"{len(quoted) - MOST_NAMES_LISTED + 1} more"]
    return f"{', '.join(quoted[:-1])} {conjunction} {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)
