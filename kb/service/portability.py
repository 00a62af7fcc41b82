"""Keep a race and a delivery to the limit on portability, where that depends on more than the algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kb.trials.rows import rows_of
from kb.types.advice import Advice
from kb.types.datasets import Dataset
from solver.errors import MetalError

if TYPE_CHECKING:
    from kb.delivery.model import Model


def check_portable_columns(dataset: Dataset, advice: Advice) -> None:
    """Under the limit, refuses a table of which no model would convert, before any time is spent on it."""
    if advice.preferences.must_be_portable:
        from kb.conversion.obstacles import check_columns  # here, so that other races do not wait for it

        check_columns(rows_of(dataset.rows, dataset.record.goal).reading)


def portability_breach(model: Model, advice: Advice) -> str:
    """Why this very model breaks the limit, or nothing."""
    if advice.preferences.must_be_portable:
        from kb.conversion.obstacles import check_model

        try:
            check_model(model.pipelines_, model.reading, model.card)
        except MetalError as error:
            return str(error)
    return ""
