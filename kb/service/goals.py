"""Check a goal against a table, and work out what follows from it: the baselines, and the digest of its trials."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from numbers import Real

from kb.service.datasets import read_with_leaks
from kb.types.advice import CASE_SHARE
from kb.types.datasets import Dataset
from kb.types.request import NO_GOAL, Goal
from kb.types.table import Table
from solver.errors import MetalError, Remedy
from solver.names import find_name, matching_names, quoted, why_not_found

_LEAST_TAIL_ROWS = 5  # beyond a quantile
_NO_SPAN = re.compile(r"(?i)\s*0[0.]*\s*[a-z]*\s*")


def with_goal(dataset: Dataset, goal: Goal, *, finds_panel: bool = True) -> Dataset:
    """The dataset with this goal, its baselines and its problem's digest. A goal that does not suit it is refused.

    The goal's columns and class are then spelled as the table has them, and it says whether that is a panel.
    """
    from kb.service.panels import with_panel
    from kb.trials.baselines import score_fold_baselines, score_table_baselines
    from kb.trials.folds import problem_digest, trial_problem
    from kb.trials.rows import positive_class

    if goal.horizon and not goal.time:
        raise MetalError("A horizon needs a time order.", Remedy("Name its column", "time"))
    if goal.delay and _NO_SPAN.fullmatch(goal.delay):
        goal = replace(goal, delay="")
    if goal.delay and not goal.time:
        raise MetalError("A delay needs a time order.", Remedy("Name its column", "time"))
    _check_gain_and_cost(goal)
    _check_quantile(goal, dataset.rows)
    goal = _resolve_names(goal, dataset.rows)
    _check_roles(goal, dataset.rows.target)
    dataset = with_columns_of(goal, dataset)
    if finds_panel:
        dataset, goal = with_panel(dataset, goal)
    table = dataset.rows
    baselines = score_table_baselines(table, positive_class(table, goal.positive))
    if goal.split.column or not goal.is_plain:
        problem = trial_problem(table, goal)  # which refuses a goal that does not suit the rows
        baselines |= score_fold_baselines(problem) if goal.time or not goal.is_plain else {}
        baselines |= {CASE_SHARE: problem.worth.share} if problem.worth else {}
        digest = problem.digest
    else:
        digest = problem_digest(table, goal)
    record = replace(
        dataset.record,
        goal=goal,
        problem=digest,
        baselines=baselines,
        warnings=tuple(note for note in dataset.asking_for(goal).notes if note.level == "warning"),
    )
    return replace(dataset, record=record)


def is_rate_per(table: Table, exposure: str) -> bool:
    """Whether the table's target is a number that was already divided by this column."""
    from kb.characteristics.rates import is_already_a_rate

    if table.class_counts:
        return False
    attributes = table.with_amounts().attributes
    return is_already_a_rate(table.labels, attributes[exposure].to_numpy(float), attributes.drop(columns=exposure))


def check_grows_with_exposure(dataset: Dataset) -> None:
    """Refuse a settled goal whose exposure would multiply a rate. A stored consultation can still be looked at."""
    exposure = dataset.record.goal.exposure
    if exposure and is_rate_per(dataset.rows, exposure):
        cause = (
            f"{quoted(dataset.rows.target)} does not grow with {quoted(exposure)}, so it seems to be a rate already. "
            "An exposure would multiply it a second time."
        )
        raise MetalError(
            cause,
            Remedy("For a rate, give that column as the weight instead", "weight", exposure),
            Remedy("Or predict the count or the total itself", "target"),
        )


def sum_class_weights(dataset: Dataset, goal: Goal) -> dict[str, float]:
    """Each class's sum of the goal's weights, or its number of rows if the goal has no usable weight."""
    import numpy as np

    counts = dataset.rows.class_counts
    if goal.weight and counts:
        with suppress(MetalError):  # `with_goal` refuses such a weight, with the better reason
            weight = find_name(goal.weight, [column.name for column in dataset.rows.columns], "column")
            read_for = dataset.request.goal if dataset.request else NO_GOAL
            table = with_columns_of(replace(read_for, weight=weight), dataset).rows.with_amounts()
            totals = np.bincount(table.labels, table.attributes[weight].fillna(0).abs(), len(counts))
            if totals.any():
                return dict(zip(counts, totals.tolist(), strict=True))
    return dict(counts)


def _check_gain_and_cost(goal: Goal) -> None:
    """Refuse a gain and a cost under which there is nothing to decide."""
    for name, amount in (("gain", goal.gain), ("cost", goal.cost)):
        if amount is not None and not (isinstance(amount, Real) and 0 <= amount < math.inf):
            raise MetalError(f"A {name} is an amount of 0 or more, not {amount!r}.")
    if goal.cost and not goal.gain:
        raise MetalError("A cost needs a gain.", Remedy("Say what acting on a real case brings", "gain"))
    if goal.gain and not goal.cost:
        cause = "At no cost it would pay to act on every row."
        raise MetalError(cause, Remedy("Say what acting on a row costs", "cost"))
    if goal.gain and goal.cost and goal.gain <= goal.cost:
        cause = f"Acting never pays where it costs {goal.cost:g} and gains at most {goal.gain:g}."
        raise MetalError(cause, Remedy("Give the gain before the cost is taken off", "gain"))


def _check_quantile(goal: Goal, table: Table) -> None:
    """Refuse a quantile that is no share, or that too few rows lie beyond to place it."""
    if not goal.quantile:
        return
    if not (isinstance(goal.quantile, Real) and 0 < goal.quantile < 1):
        raise MetalError(f"A quantile lies between 0 and 1, such as 0.9 for 90%, and {goal.quantile!r} does not.")
    if table.class_counts:
        cause = "A quantile is of numbers, and the target is read as classes."
        raise MetalError(cause, Remedy("If it holds numbers, say so", "task", "regression"))
    if goal.monotone_columns:
        cause = "No algorithm can keep a column monotone in a quantile."
        raise MetalError(cause, Remedy("Drop the direction", "increasing" if goal.increasing else "decreasing", ""))
    needed = math.ceil(round(_LEAST_TAIL_ROWS / min(goal.quantile, 1 - goal.quantile), 6))
    if table.n_examples < needed:
        cause = f"The quantile {goal.quantile:g} needs {needed:,} rows, and the table has {table.n_examples:,}."
        raise MetalError(cause, Remedy("Ask for one nearer to 0.5", "quantile"))


def _resolve_names(goal: Goal, table: Table) -> Goal:
    """The goal with its columns and its class as the table spells them. An unknown one is refused."""
    from kb.trials.rows import positive_class

    names = [column.name for column in table.columns]

    def resolve(typed: str | None) -> str | None:
        return find_name(typed, names, "column") if typed else None

    def resolve_all(typed: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return tuple(dict.fromkeys(find_name(each, names, "column") for each in typed)) if typed else None

    for typed in goal.protected or ():  # under a new name, it would be learned from
        if not matching_names(typed, names):
            remedy = Remedy("Name it as it is now called, or drop it with ''", "protected")
            raise MetalError(why_not_found(typed, names, "column to protect"), remedy)
    return replace(
        goal,
        group=resolve(goal.group) or "",
        time=resolve(goal.time) or "",
        positive=goal.positive and table.reading.target.levels[positive_class(table, goal.positive) or 0],
        weight=resolve(goal.weight),
        exposure=resolve(goal.exposure),
        increasing=resolve_all(goal.increasing),
        decreasing=resolve_all(goal.decreasing),
        series=resolve_all(goal.series),
        protected=resolve_all(goal.protected),
        every=goal.every or None,
        quantile=float(goal.quantile) if goal.quantile else None,
        gain=float(goal.gain) if goal.gain else None,
        cost=float(goal.cost) if goal.cost else None,
    )


def _check_roles(goal: Goal, target: str) -> None:
    """Refuse a goal that uses one column for two things."""
    if goal.split.column == target:
        raise MetalError(f"The target {target!r} cannot say how the rows are related.", "Name another column")
    roles = [
        (target, "the target"),
        (goal.split.column, f"the {goal.split.kind}"),
        *((name, "a series") for name in goal.series or ()),
        (goal.weight, "the weight"),
        (goal.exposure, "the exposure"),
        *((name, "increasing") for name in goal.increasing or ()),
        *((name, "decreasing") for name in goal.decreasing or ()),
        *((name, "protected") for name in goal.protected or ()),
    ]
    taken: dict[str, str] = {}
    for name, role in roles:
        if name and taken.setdefault(name, role) != role:
            raise MetalError(
                f"The column {quoted(name)} cannot be both {taken[name]} and {role}.", "Drop one of the two"
            )


def with_columns_of(goal: Goal, dataset: Dataset) -> Dataset:
    """The dataset with each row's group or time, and the goal's other columns. It is read again if it lacks them."""
    assert dataset.request is not None
    table = dataset.rows
    request = replace(dataset.request, goal=goal)
    amounts = {column: values for column, values in table.amounts.items() if column.name in goal.amount_columns}
    at_hand = {*(column.name for column in amounts), *table.attributes.select_dtypes("number")}
    with_split = _with_split_values(table, goal, dataset.request.goal)
    protected = set(goal.protected or ())
    ignored = {column: cells for column, cells in table.ignored_protected.items() if column.name in protected}
    has_protected = protected <= {*table.attributes, *(column.name for column in ignored)}
    if with_split and has_protected and at_hand >= set(goal.amount_columns):
        return replace(dataset, table=replace(with_split, amounts=amounts, ignored_protected=ignored), request=request)
    again = read_with_leaks(request, dataset.frame, whole=len(table.labels) == table.n_examples)
    if again.fingerprint != table.fingerprint:
        raise MetalError(f"{request.source} changed while it was read.", "Try again")
    return replace(dataset, table=again, request=request)


def _with_split_values(table: Table, goal: Goal, read_for: Goal) -> Table | None:
    """The table with the values that split it; None if it has to be read again for those."""
    from kb.characteristics.sample import as_numbers
    from kb.reading.stray_times import find_stray_times

    split = goal.split
    names = [column.name for column in table.columns]
    if split.kind == read_for.split.kind and split.column in matching_names(read_for.split.column or "", names):
        return table
    if table.n_untimed_rows:  # under another split, those rows count again
        return None
    if split.column is None:
        return table
    column = table.attributes.get(split.column)
    if column is None or not (column.dtype.kind in "fM" or (column.dtype == "category" and split.kind == "group")):
        return None
    values = as_numbers(column)
    is_dated = column.dtype.kind == "M"
    has_strays = split.column in table.stray_dated_columns or find_stray_times(values, is_dated=is_dated).any()
    if split.kind == "time" and has_strays:  # the reader leaves those rows out
        return None
    return replace(table, split_values=values, is_split_dated=is_dated, counter=None)
