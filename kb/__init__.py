"""What METAL knows, how it advises, and the models that it delivers. `__all__` is the public surface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kb.api import advise, choose, fit, load_model, race, rate
    from kb.service import Model, Reader
    from kb.types.advice import Advice, Entry, Forecast, Neighbour
    from kb.types.races import Race
    from solver.errors import MetalError

__all__ = [
    "Advice",
    "Entry",
    "Forecast",
    "MetalError",
    "Model",
    "Neighbour",
    "Race",
    "Reader",
    "advise",
    "choose",
    "fit",
    "load_model",
    "race",
    "rate",
]

# Each loads on first use, so that importing the package costs no numerical library.
_HOMES = {
    **dict.fromkeys(("advise", "choose", "fit", "load_model", "race", "rate"), "kb.api"),
    **dict.fromkeys(("Advice", "Entry", "Forecast", "Neighbour"), "kb.types.advice"),
    **dict.fromkeys(("Model", "Reader"), "kb.service"),
    "Race": "kb.types.races",
    "MetalError": "solver.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kb' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
