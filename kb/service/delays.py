"""Propose a delay where the labels of a table in time order look ahead, or ask for one where they may."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kb.service.datasets import read_with_leaks
from kb.service.goals import with_columns_of, with_goal
from kb.trials.delays import LabelHistories
from kb.trials.rows import count_tested_rows, rows_of
from kb.types.datasets import Dataset
from kb.types.request import Goal
from kb.types.table import Table
from solver.errors import MetalError, Remedy
from solver.names import quoted


@dataclass(frozen=True)
class DelayProposal:
    """A `delay` as a user would type it, with the reason `why`; and a `hint` on what the user can say."""

    delay: str | None = None
    why: str = ""
    hint: Remedy | None = None


def propose_delay(dataset: Dataset, goal: Goal) -> DelayProposal:
    """The proposal for a goal in time order that says nothing of a delay. It is empty unless the labels repeat."""
    if not goal.time or goal.delay is not None or goal.is_panel:
        return DelayProposal()
    try:
        read = with_columns_of(goal, dataset)
        table = read.rows
        histories = _read_histories(table.first(count_tested_rows(table)), goal)
    except MetalError:  # settling the goal refuses it
        return DelayProposal()
    if not (histories and histories.repeat):
        return DelayProposal()
    target = quoted(table.target)
    if len(table.class_counts) == 2 and (delay := _find_delay(read, goal, histories)):
        with suppress(MetalError):  # the table is too short to be tested under it
            with_goal(read, replace(goal, delay=delay))
            why = f"The same {target} comes in runs of {delay}, so that is taken for its delay."
            return DelayProposal(delay, why, Remedy("If the delay is another, or 0, say so", "delay"))
    question = f"{target} repeats from one time to the next. If it is known only some time after its row, say how long"
    return DelayProposal(hint=Remedy(question, "delay"))


def _find_delay(dataset: Dataset, goal: Goal, histories: LabelHistories | None) -> str | None:
    """The labels' window, as it would be typed. It takes all rows, since a sample has few whole runs."""
    table = dataset.rows
    if count_tested_rows(table) < table.n_examples:
        assert dataset.request is not None
        is_whole = len(table.labels) == table.n_examples
        table = table if is_whole else read_with_leaks(dataset.request, dataset.frame, whole=True)
        histories = _read_histories(table, goal)
    if not (histories and (window := histories.find_window())):
        return None
    return np.format_float_positional(window, 6, trim="-") + (" days" if table.is_split_dated else "")


def _read_histories(table: Table, goal: Goal) -> LabelHistories | None:
    rows = rows_of(table, goal)
    entities = rows.number_entities()
    times = rows.relation.times
    return None if entities is None or times is None else LabelHistories(entities, times, rows.labels)
