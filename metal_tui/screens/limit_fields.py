"""What the model must fit into, as fields, and back."""

import re
from collections.abc import Iterator, Sequence

from textual.dom import DOMNode

from kb.types.criteria import DISPARITY, PORTABLE, PORTABLE_LIMIT, SIZES
from metal_tui.widgets.fields import Choice, LabelledField, Line
from solver.errors import MetalError

_READABLE = {"": "no need", "1": "an analyst", "2": "anyone"}
_PORTABLE = {"": "Python", "1": "ONNX Runtime"}
_CAPS = {
    "latency": ("One row within", "such as 5 ms", "The time to answer for a single row, as a live service would."),
    "test_time": ("1,000 rows within", "such as 50 ms", "The time to predict 1,000 rows at once."),
    "train_time": ("Training within", "such as 2 min", "The time to train it once, on one core."),
    "model_size": ("Size at most", "such as 10 MB", "The size of the trained model."),
    "train_memory": ("Memory at most", "such as 2 GB", "The memory that training takes."),
    DISPARITY: ("Disparity at most", "such as 0.1", "How far the errors may differ between protected groups."),
}
_LIMIT = re.compile(r"\s*(?:(\w+)\s*<=\s*(\S.*?)|understandability\s*>=\s*([12]))\s*")
_PORTABLE_LIMIT = re.compile(rf"\s*{PORTABLE}\s*>=\s*([01])\s*")

LIMIT_HINTS = {
    "readable": "Anyone can read a small tree or a scorecard. An analyst can also read curves and larger trees.",
    PORTABLE: "ONNX Runtime needs no Python. Nearest neighbours, the SVM and columns of text do not convert for it.",
    **{f"most-{cost}": f"{meaning} What exceeds it is set aside." for cost, (_, _, meaning) in _CAPS.items()},
}


def limit_fields(costs: Sequence[str] = tuple(_CAPS)) -> Iterator[LabelledField]:
    yield LabelledField("Readable by", Choice(_READABLE, id="readable"))
    for cost in costs:
        label, example, _ = _CAPS[cost]
        yield LabelledField(label, Line(placeholder=example, id=f"most-{cost}"))
    yield LabelledField("Must run in", Choice(_PORTABLE, id=PORTABLE))


def fill_limits(form: DOMNode, limits: Sequence[str]) -> None:
    typed = dict(filter(None, (_in_field(form, text) for text in limits)))
    form.query_one("#readable", Choice).fill(typed.get("readable", ""))
    form.query_one(f"#{PORTABLE}", Choice).fill(typed.get(PORTABLE, ""))
    for key, line in _lines(form).items():
        line.fill(typed.get(key, ""))


def read_limits(form: DOMNode, before: Sequence[str]) -> tuple[str, ...]:
    """Those of `before` that have no field stay, and so does the spelling of any that is unchanged."""
    spellings = {found: text for text in before if (found := _in_field(form, text))}
    limits = [text for text in before if not _in_field(form, text)]
    if level := form.query_one("#readable", Choice).value:
        limits.append(spellings.get(("readable", level), f"understandability >= {level}"))
    if level := form.query_one(f"#{PORTABLE}", Choice).value:
        limits.append(spellings.get((PORTABLE, level), PORTABLE_LIMIT))
    for key, line in _lines(form).items():
        cost = key.removeprefix("most-")
        amount = line.value.strip()
        if amount and cost != DISPARITY and (key, amount) not in spellings and not amount[-1].isalpha():
            units = "kB, MB or GB" if cost in SIZES else "ms, s, min or h"
            raise MetalError(f"{_CAPS[cost][0]}: give a number with its unit, {units}.")
        limits += [spellings.get((key, amount), f"{cost} <= {amount}")] if amount else []
    return tuple(before) if sorted(limits) == sorted(before) else tuple(limits)


def _lines(form: DOMNode) -> dict[str, Line]:
    return {line.id: line for line in form.query(Line) if line.id and line.id.startswith("most-")}


def _in_field(form: DOMNode, limit: str) -> tuple[str, str] | None:
    """The field that shows this limit, and what it holds."""
    if found := _PORTABLE_LIMIT.fullmatch(limit):
        return PORTABLE, found[1].strip("0")
    if found := _LIMIT.fullmatch(limit):
        key, value = ("readable", found[3]) if found[3] else (f"most-{found[1]}", found[2])
        return (key, value) if key == "readable" or key in _lines(form) else None
    return None
