"""What METAL knows and how it advises. The names in `__all__` are the public surface; they load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kb.advice.model import Advice, Entry, Forecast, Neighbour
    from kb.api import advise, rate
    from solver.errors import MetalError

__all__ = ["Advice", "Entry", "Forecast", "MetalError", "Neighbour", "advise", "rate"]

_HOMES = {"advise": "kb.api", "rate": "kb.api", "MetalError": "solver.errors"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'kb' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "kb.advice.model")), name)
