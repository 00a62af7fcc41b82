"""The app's way to the headless core. Nothing numerical is imported until a background job asks for it."""

from __future__ import annotations

import gc
import threading
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kb.advisor import Advisor

_SLOW_TO_IMPORT = (
    "kb.advisor",
    "kb.data.load",
    "kb.characteristics.characterise",
    "solver.dea.scoring",
    "sklearn.datasets",
    "metal_tui.screens.ranking",
)


class Session:
    def __init__(self, kb_path: Path | None) -> None:
        self._kb_path = kb_path
        self._advisor: Advisor | None = None
        self._turn = threading.Lock()
        self.is_warm = False
        self.stop_training = threading.Event()  # that of the latest bench

    def warm(self) -> None:
        """One thread imports while the others wait: these libraries can deadlock when imported by two at once."""
        with self._turn:
            if not self.is_warm:
                for module in _SLOW_TO_IMPORT:
                    import_module(module)
                gc.freeze()  # or each full collection would walk all these libraries, and stall a key press
                self.is_warm = True

    @property
    def advisor(self) -> Advisor:
        """For background jobs only, since the first use opens the knowledge base and may have to fill it."""
        with self._turn:
            if self._advisor is None:
                from kb.advisor import Advisor
                from kb.base import KnowledgeBase

                self._advisor = Advisor(KnowledgeBase(self._kb_path))
            return self._advisor
