"""Bring imported quality measures onto the scale of `accuracy`."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from statistics import median

from kb.exchange.lines import ImportLine
from kb.types.criteria import SHARES
from kb.types.metrics import LEAST_QUALITY
from kb.types.runs import Run
from solver.errors import Note


def on_common_scale(rows: list[ImportLine], task_of: Mapping[str, str], is_export: bool) -> list[Note]:
    """Change the rows' numbers in place, and say what was done. `task_of` is keyed by a row's place."""
    shares = (*SHARES, "train_accuracy", "error_rate")
    notes = [Note(f"{name} was read as a percentage.") for name in shares if _from_percent(rows, name)]
    for row in rows:
        for name in (name for name in shares if name in row.numbers):
            if task_of[row.place] == "regression" and name != "error_rate":
                row.numbers[name] = row.numbers[name] if is_export else max(row.numbers[name], LEAST_QUALITY)
            elif row.numbers[name] < 0:
                raise row.refusal(
                    f"{name} is negative.", "If this dataset's task is regression, say so in a task column"
                )
            if row.numbers[name] > 1:
                raise row.refusal(f"{name} is {row.numbers[name]:g}, but others are shares from 0 to 1.")
        if "error_rate" in row.numbers:
            row.numbers.setdefault("accuracy", 1 - row.numbers.pop("error_rate"))
    present = {name for row in rows for name in row.numbers}
    if "accuracy" in present:
        for row in (row for row in rows if "accuracy" in row.numbers and not is_export):
            row.numbers.pop("error", None)  # a stored error says that the accuracy was derived from it
    elif stand_in := next((name for name in SHARES if name in present), None):
        for row in (row for row in rows if stand_in in row.numbers):
            row.numbers["accuracy"] = row.numbers[stand_in]
            row.numbers.pop("error", None)
        notes.append(Note(f"There is no accuracy, so {stand_in} stands in for it."))
    if any("error" in row.numbers and "accuracy" not in row.numbers for row in rows):
        notes.append(
            Note(
                "Errors have no common scale, so accuracy is the best error over the error, within each dataset. "
                "If they are shares of wrong predictions, name the column error_rate."
            )
        )
    return notes


def _from_percent(rows: list[ImportLine], name: str) -> bool:
    cells = [row.numbers for row in rows if name in row.numbers]
    if not cells or median(numbers[name] for numbers in cells) <= 1:
        return False
    for numbers in cells:
        numbers[name] /= 100
    return True


def with_relative_errors(runs: Collection[Run]) -> Iterator[Run]:
    """Accuracy is the best error over a run's own, so a new best error changes every run on its dataset."""
    best_error = min((run.measurement.values.get("error", math.inf) for run in runs), default=math.inf)
    for run in runs:
        if (error := run.measurement.values.get("error")) is not None:
            values = {**run.measurement.values, "accuracy": best_error / error if error else 1.0}
            run = replace(run, measurement=replace(run.measurement, values=values))
        yield run
