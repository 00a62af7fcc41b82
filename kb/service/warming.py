"""Load the slow libraries ahead of their use."""

from importlib import import_module

_SLOW = (
    "kb.service.browsing",
    "kb.service.appraising",
    "kb.service.delivering",
    "kb.service.evaluating",
    "kb.service.measuring",
    "kb.service.proposing",
    "kb.service.predicting",
    "kb.reading.load",
    "kb.characteristics.characterise",
    "kb.service.units",
)


def load_libraries() -> None:
    for module in _SLOW:
        import_module(module)
