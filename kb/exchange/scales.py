"""Bring imported quality measures onto the scale of `accuracy`."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median

from kb.criteria import METRICS
from kb.exchange.sheets import Row


def on_common_scale(rows: list[Row], task_of: Mapping[str, str]) -> list[str]:
    """Change the rows' numbers in place, and say what was done. `task_of` is keyed by a row's place."""
    shares = (*METRICS, "train_accuracy", "error_rate")
    notes = [f"{name} was read as a percentage." for name in shares if _from_percent(rows, name)]
    for row in rows:
        for name in (name for name in shares if name in row.numbers):
            if task_of[row.place] == "regression" and name != "error_rate":
                row.numbers[name] = max(row.numbers[name], -1.0)
            elif row.numbers[name] < 0:
                raise row.refusal(f"{name} is negative. If this dataset's task is regression, say so in a task column.")
            if row.numbers[name] > 1:
                raise row.refusal(f"{name} is {row.numbers[name]:g}, but others are shares from 0 to 1.")
        if "error_rate" in row.numbers:
            row.numbers.setdefault("accuracy", 1 - row.numbers.pop("error_rate"))
    if _from_errors(rows):
        notes.append(
            "Errors have no common scale, so accuracy is the best error over the error, within each dataset. "
            "If they are shares of wrong answers, name the column error_rate."
        )
    return notes


def _from_percent(rows: list[Row], name: str) -> bool:
    cells = [row.numbers for row in rows if name in row.numbers]
    if not cells or median(numbers[name] for numbers in cells) <= 1:
        return False
    for numbers in cells:
        numbers[name] /= 100
    return True


def _from_errors(rows: list[Row]) -> bool:
    by_dataset = defaultdict(list)
    for row in rows:
        if "error" in row.numbers and "accuracy" not in row.numbers:
            by_dataset[row.texts["dataset"].casefold()].append(row.numbers)
    for runs in by_dataset.values():
        best = min(numbers["error"] for numbers in runs)
        for numbers in runs:
            numbers["accuracy"] = best / numbers["error"] if numbers["error"] else 1.0
    return bool(by_dataset)
