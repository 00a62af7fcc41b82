"""METAL's numerics. `solver.rank` ranks the rows of any table by data envelopment analysis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solver.dea.ranker import Ranker
    from solver.dea.results import Caution, Change, Ranking, UnitResult
    from solver.dea.table import rank
    from solver.errors import MetalError

__all__ = ["Caution", "Change", "MetalError", "Ranker", "Ranking", "UnitResult", "rank"]

# Loaded on first use, so that importing the package costs no numerical library.
_HOMES = {
    "Caution": "solver.dea.results",
    "Change": "solver.dea.results",
    "MetalError": "solver.errors",
    "Ranker": "solver.dea.ranker",
    "Ranking": "solver.dea.results",
    "UnitResult": "solver.dea.results",
    "rank": "solver.dea.table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
