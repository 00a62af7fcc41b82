"""Carry over how a file was read last time: its target and task, the roles of its columns, and the reader's options."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kb.types.request import NO_GOAL, DataRequest, Goal, ReadOptions
from kb.types.table import Table
from solver.errors import Note, Remedy
from solver.names import joined, listed, loose, only_match, quoted

# For each field of a request that lists columns: the setting that fills it, and what a note says of them.
_ROLES = {
    "ignore": ("ignore", "ignored"),
    "numeric": ("as_numeric", "as numbers"),
    "symbolic": ("as_symbolic", "as categories"),
    "text": ("as_text", "as text"),
}


def without_empty_settings(request: DataRequest) -> DataRequest:
    """The request without its empty texts, whose only use is to drop what would be kept."""
    roles: dict = {role: tuple(filter(None, getattr(request, role))) for role in _ROLES}
    options = {name: value for name, value in vars(request.options).items() if value != ""}
    return replace(request, target=request.target or None, options=ReadOptions(**options), **roles)


def find_last_request(request: DataRequest, earlier: Sequence[DataRequest]) -> DataRequest | None:
    """The first of a file's earlier requests on the same sheet or table. One with the same target is preferred."""
    same_part = [
        each
        for each in earlier
        if _agrees(request.options.sheet, each.options.sheet) and _agrees(request.options.table, each.options.table)
    ]
    same_target = [each for each in same_part if _agrees(request.target, each.target)]
    return next(iter(same_target or same_part), None)


def merge_requests(given: DataRequest, last: DataRequest) -> DataRequest:
    """The given request, with the last one's settings where it has none.

    A given list of columns replaces the last one. A column that is given a new use loses the role that it had.
    """
    is_same_target = _agrees(given.target, last.target)
    reassigned = [*_role_columns(given), *([] if is_same_target else [given.target or ""])]
    roles: dict = {}
    for role in _ROLES:
        freed = [*reassigned, *(given.goal.monotone_columns if role == "ignore" else ())]
        kept = tuple(name for name in getattr(last, role) if loose(name) not in map(loose, freed))
        roles[role] = getattr(given, role) or kept
    keeps_task = is_same_target and loose(last.target or "") not in map(loose, reassigned)
    options = {name: value for name, value in vars(given.options).items() if value is not None}
    merged = replace(
        given,
        target=last.target if given.target is None else given.target,
        task=given.task or (last.task if keeps_task else None),
        options=replace(last.options, **options),
        **roles,
    )
    return without_empty_settings(merged)


def restrict_to_columns(request: DataRequest, names: Sequence[str]) -> DataRequest:
    """The request without the roles and the parts of its goal whose columns are not among `names`."""
    roles: dict = {role: _present(getattr(request, role), names) for role in _ROLES}
    return replace(request, goal=restrict_goal_to_columns(request.goal, names), **roles)


def restrict_goal_to_columns(goal: Goal, names: Sequence[str]) -> Goal:
    """The goal without the parts whose columns are not among `names`."""
    if goal.split.column and not only_match(goal.split.column, names):
        goal = replace(goal, group=None, time=None, horizon=None, delay=None, series=None, every=None)
    return replace(
        goal,
        weight=next(iter(_present([goal.weight or ""], names)), None),
        exposure=next(iter(_present([goal.exposure or ""], names)), None),
        series=_present(goal.series or (), names) or None,
        increasing=_present(goal.increasing or (), names) or None,
        decreasing=_present(goal.decreasing or (), names) or None,
    )


def is_read_alike(first: DataRequest, second: DataRequest, names: Sequence[str]) -> bool:
    """Whether two requests read a file with these columns in the same way, however they spell and order them."""

    def normalise(request: DataRequest) -> DataRequest:
        roles: dict = {role: tuple(sorted(set(_present(getattr(request, role), names)))) for role in _ROLES}
        return replace(request, name=None, goal=NO_GOAL, **roles)

    return normalise(first) == normalise(second)


def kept_reading_notes(given: DataRequest, used: DataRequest, last: DataRequest, table: Table | None) -> list[Note]:
    """Notes on what `used` has from `last` and would not be guessed, and on the columns that have lost their role.

    `table` is None if the file was refused.
    """
    parts: dict[str, str] = {}  # by the setting that changes each
    for role, (setting, wording) in _ROLES.items():
        if getattr(used, role) and not getattr(given, role):
            parts[setting] = f"{listed(getattr(used, role))} {wording}"
    in_use = [column.name for column in table.columns if column.name not in used.ignore] if table else []
    if used.target and given.target is None and in_use[-1:] != [used.target]:
        parts["target"] = f"the target {quoted(used.target)}"
    if used.task and given.task is None:
        parts["task"] = f"the task {used.task}"
    for option, value in vars(used.options).items():
        if value is not None and getattr(given.options, option) is None:
            parts[option] = f"the {option.replace('_', ' ')} {value!r}"
    notes = []
    if parts:
        setting = next(iter(parts))
        can_be_empty = setting not in ("task", "header_row", "decimal", "date_order")
        remedy = Remedy("To change that, set it anew" + (", or to ''" if can_be_empty else ""), setting)
        notes.append(Note(f"Read as last time, with {joined(list(parts.values()))}.", remedy, level="fact"))
    return [*notes, *(_lost_role_notes(given, used, last, table) if table else [])]


def _lost_role_notes(given: DataRequest, used: DataRequest, last: DataRequest, table: Table) -> Iterable[Note]:
    names = [column.name for column in table.columns]
    if gone := [name for name in _role_columns(last) if not only_match(name, names)]:
        yield Note(f"The file no longer has {listed(gone, conjunction='or')}. A renamed column needs its role again.")
    if given.target is None and not used.target:
        cause = f"The file no longer has the target {quoted(last.target or '')}, so it is now {quoted(table.target)}."
        yield Note(cause, Remedy("You can name another", "target"))
    attributes = [column.name for column in table.reading.attributes]
    if learned := [name for name in _present(last.ignore, names) if name in attributes]:
        yield Note(f"Ignored last time, but now learned from: {listed(learned)}.")


def _agrees(given: str | None, last: str | None) -> bool:
    return given is None or loose(given) == loose(last or "")


def _role_columns(request: DataRequest) -> list[str]:
    return [name for role in _ROLES for name in getattr(request, role) if name]


def _present(typed: Iterable[str], names: Sequence[str]) -> tuple[str, ...]:
    """Those of the typed columns that are among `names`, spelled as they are there."""
    return tuple(filter(None, (only_match(name, names) for name in typed if name)))
