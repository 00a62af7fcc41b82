"""Fetch a pretrained forecaster when the user asks for it, and choose the one that a default model or a race tries."""

from pathlib import Path

from kb.advice.obstacles import obstacle_to
from kb.forecasting.pretrained import estimate_fit_seconds
from kb.libraries import chronos
from kb.recipes.algorithm import Algorithm
from kb.recipes.catalogue import FORECASTERS
from kb.service.consultation import Consultation
from kb.trials.rows import rows_of
from kb.types.pretrained import PRETRAINED_MODELS
from kb.types.races import Budget
from kb.workers.pools import missing_here
from kb.workers.workers import Workers
from solver.errors import MetalError, Note
from solver.names import find_name

_DEFAULT_SECONDS = 60.0  # that a pretrained model may add to a fit with no budget
_BUDGET_SHARE = 0.5  # that it may take of a race
_N_FITS = 4  # three backtests, and the model itself


def download(model: str) -> Path:
    """The folder of this pretrained model's weights, once they have been fetched from the Hugging Face Hub."""
    name = find_name(model, list(PRETRAINED_MODELS), "pretrained model")
    if missing_here([chronos.PACKAGE]):
        raise MetalError(f"{name} needs the extra `pretrained`.", f"First run: pip install {chronos.DISTRIBUTION}")
    folder = chronos.locate_weights(name)
    repository = PRETRAINED_MODELS[name].repository
    try:
        chronos.download_weights(name)
    except Exception as error:  # the client's errors of network and disk have no common class
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        remedy = f"Try again, or copy its files from another machine into {folder}"
        raise MetalError(f"{repository} could not be downloaded ({cause}).", remedy) from error
    return folder


def choose_pretrained(
    consultation: Consultation, workers: Workers, budget: Budget | None = None
) -> tuple[list[Algorithm], list[Note]]:
    """The most accurate pretrained forecaster that the workers have and that fits the time, as a list of one.

    The list is empty if there is none. There is a note only if time is all that was lacking.
    """
    advice = consultation.advice
    if not advice.goal.is_panel:
        return [], []
    set_aside = {entry.algorithm for entry in advice.set_aside}
    allowed = [FORECASTERS[name] for name in PRETRAINED_MODELS if name not in set_aside]
    at_hand, _ = workers.runnable([each for each in allowed if not obstacle_to(each, advice)])
    if not at_hand:
        return [], []
    cells = rows_of(consultation.dataset.rows, consultation.record.goal).cells
    assert cells is not None
    needs = {each.id: _N_FITS * estimate_fit_seconds(each.id, cells.panel, cells.horizon) for each in at_hand}
    seconds = _BUDGET_SHARE * budget.seconds if budget else _DEFAULT_SECONDS
    if quick := [each for each in at_hand if needs[each.id] <= seconds]:
        return quick[:1], []
    name = at_hand[-1].id
    cause = f"Skipped {name}, which would take about {needs[name]:,.0f} s."
    return [], [Note(cause, f"Name it, or give a budget of over {needs[name] / _BUDGET_SHARE:,.0f} s", level="fact")]
