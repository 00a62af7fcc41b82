"""What cannot be converted, each refused by its name."""

from collections.abc import Sequence
from re import fullmatch
from typing import Any, NoReturn

from kb.conversion.entities import has_unnamed_entities
from kb.conversion.outputs import PREDICTION, PROBABILITIES
from kb.conversion.pipelines import fitted_steps, learned_levels
from kb.recipes.catalogue import unportable
from kb.steps.features import MAIL_ADDRESS
from kb.steps.text import TextStep
from kb.steps.trends import Trend
from kb.types.card import Card
from kb.types.criteria import PORTABLE_LIMIT
from kb.types.reading import Reading
from solver.errors import MetalError, Remedy
from solver.names import joined, listed


def check_columns(reading: Reading) -> None:
    """Refuses a table for which no model would convert."""
    _check_words([column.name for column in reading.attributes if column.has_words])
    _check_names(reading)


def check_model(pipelines: Sequence[Any], reading: Reading, card: Card) -> None:
    """Refuses a model that does not convert. It takes a moment, and needs no extra."""
    if others := unportable(card.members or [card.algorithm], card.task):
        remedy = f"Fit a model with the limit {PORTABLE_LIMIT!r}, which keeps to those that convert"
        raise MetalError(f"METAL cannot convert {joined(others)} to ONNX.", remedy)
    steps = [pair for pipeline in pipelines for pair in fitted_steps(pipeline)]
    _check_words([name for names, step in steps if isinstance(step, TextStep) for name in names])
    _check_names(reading)
    levels = {column.name: list(column.levels) for column in reading.attributes if column.levels or column.is_text}
    learned = learned_levels(pipelines, reading)
    levels = learned | levels
    for names, step in steps:
        if isinstance(step, Trend) and has_unnamed_entities(step, levels):
            _refuse_series(names)
    for name in card.series or ():
        if any(fullmatch(MAIL_ADDRESS, level) for level in (*levels.get(name, ()), *learned.get(name, ()))):
            _refuse_series([name])


def _refuse_series(names: Sequence[str]) -> NoReturn:
    cause = f"The forecast knows its series by values of {listed(names)} that no file may hold."
    raise MetalError(cause, "Put codes in place of mail addresses, and fit again")


def _check_words(names: Sequence[str]) -> None:
    if names := list(dict.fromkeys(names)):
        cause = f"METAL cannot convert to ONNX what a model learns from the words in {listed(names, len(names))}."
        raise MetalError(cause, Remedy("Leave the text out", "ignore", names[0] if len(names) == 1 else ""))


def _check_names(reading: Reading) -> None:
    outputs = [PREDICTION, PROBABILITIES] if reading.target.levels else [PREDICTION]
    if taken := [column.name for column in reading.attributes if column.name in outputs]:
        cause = f"In an ONNX file, {listed(taken)} names an output, so no column can be called so."
        raise MetalError(cause, "Rename it, and fit again")
