"""What a face starts before it reads any data: the workers, and the loading of the slow libraries."""

from importlib import import_module

from kb.workers.workers import Workers

__all__ = ["Workers", "load_libraries"]

_SLOW = (
    "kb.service.browsing",
    "kb.service.appraising",
    "kb.service.delivering",
    "kb.service.scripting",
    "kb.service.evaluating",
    "kb.service.refreshing",
    "kb.service.measuring",
    "kb.service.proposing",
    "kb.service.predicting",
    "kb.reading.load",
    "kb.characteristics.characterise",
    "kb.service.units",
)


def load_libraries() -> None:
    """Import the modules that bring in the numerical libraries, so that no later step waits for them."""
    for module in _SLOW:
        import_module(module)
