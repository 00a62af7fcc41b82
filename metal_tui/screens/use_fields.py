"""The goal's questions on how the model will be used: a gain, a quantile, and columns with a role of their own."""

from collections.abc import Iterator
from dataclasses import replace

from textual.dom import DOMNode

from kb.types.request import Goal
from kb.types.table import Table
from metal_tui.widgets.fields import LabelledField, Line
from solver.errors import MetalError

_LABELS = {
    "gain": ("A real case gains", "such as 100"),
    "cost": ("Acting costs", "such as 10"),
    "quantile": ("Cover a share of", "outcomes, such as 0.9"),
    "exposure": ("In proportion to", "a column, such as the years insured"),
    "weight": ("Weigh rows by", "a column"),
    "increasing": ("Never falls with", "columns, with commas between"),
    "decreasing": ("Never rises with", "columns, with commas between"),
    "protected": ("Be fair by", "columns, such as age, sex"),
}
USE_HINTS = {
    "gain": "What acting on a row brings if it is of the key class. With a cost as well, models are ranked by profit.",
    "cost": "What acting on any row costs, such as a call.",
    "quantile": "With 0.9, nine outcomes in ten are at or below the prediction, as stock or a promised time needs.",
    "exposure": "Half of this column means half the prediction, as with claims and the years that a policy ran.",
    "weight": "A column that says how much each row counts, in training and in every score.",
    "increasing": "Columns of numbers whose rise must never lower the prediction, or the key class's probability.",
    "decreasing": "Columns of numbers whose rise must never raise the prediction, or the key class's probability.",
    "protected": "Protected columns. No model gets them, and its errors are compared between their groups.",
}


def use_fields(table: Table) -> Iterator[LabelledField]:
    """An empty field for each question that suits the table's target."""
    if not table.class_counts:
        keys = ["quantile", "exposure", "weight", "increasing", "decreasing"]
    elif len(table.class_counts) == 2:
        keys = ["gain", "cost", "weight", "increasing", "decreasing"]
    else:
        keys = ["weight"]
    for key in (*keys, "protected"):
        label, example = _LABELS[key]
        yield LabelledField(label, Line(placeholder=example, id=key))


def fill_use(form: DOMNode, goal: Goal) -> None:
    """Put the goal's settings into the form's fields."""
    for key, line in _find_fields(form).items():
        value = getattr(goal, key) or ""
        line.fill(
            ", ".join(value) if isinstance(value, tuple) else f"{value:.15g}" if isinstance(value, float) else value
        )


def with_use(form: DOMNode, goal: Goal, table: Table) -> Goal:
    """The goal with what the fields hold. An empty one drops its setting."""
    typed = {key: line.value.strip() for key, line in _find_fields(form).items()}
    return replace(
        goal,
        gain=_parse_amount(typed.get("gain", ""), "gain"),
        cost=_parse_amount(typed.get("cost", ""), "cost"),
        quantile=_parse_amount(typed.get("quantile", ""), "quantile"),
        exposure=typed.get("exposure", ""),
        weight=typed.get("weight", ""),
        increasing=parse_names(typed.get("increasing", ""), table),
        decreasing=parse_names(typed.get("decreasing", ""), table),
        protected=parse_names(typed.get("protected", ""), table),
    )


def _find_fields(form: DOMNode) -> dict[str, Line]:
    """The form's fields of this module, by the setting that each holds."""
    return {line.id: line for line in form.query(Line) if line.id in _LABELS and line.id}


def _parse_amount(typed: str, key: str) -> float:
    try:
        return float(typed or 0)
    except ValueError:
        raise MetalError(f"{_LABELS[key][0]}: give a plain number, such as 1250 or 7.5.") from None


def parse_names(typed: str, table: Table) -> tuple[str, ...]:
    """The column names in a field, which are separated by commas."""
    if typed in (column.name for column in table.columns):  # a name may have a comma in it
        return (typed,)
    return tuple(name.strip() for name in typed.split(",") if name.strip())
