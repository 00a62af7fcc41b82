"""The app's way to the service. Nothing numerical is imported until a background job asks for it."""

from __future__ import annotations

import gc
import threading
from importlib import import_module
from pathlib import Path

from kb import service
from kb.types.files import FileKind

# The screens import the service functions that they name outside a job, so these load here too.
_SLOW_TO_IMPORT = ("sklearn.datasets", "metal_tui.screens.ranking", "metal_tui.screens.knowledge")


class Session:
    def __init__(self, kb_path: Path | None) -> None:
        self._kb_path = kb_path
        self._knowledge_base: service.KnowledgeBase | None = None
        self._lock = threading.Lock()
        self.is_warm = False
        self.stop_training = threading.Event()  # each training puts its own event here, so that quitting stops it
        self.files_read: set[str] = set()  # never to be written over, even before they are stored

    def warm(self) -> None:
        """One thread imports while the others wait: these libraries can deadlock when imported by two at once."""
        with self._lock:
            if not self.is_warm:
                service.load_libraries()
                for module in _SLOW_TO_IMPORT:
                    import_module(module)
                gc.freeze()  # or each full collection would walk all these libraries, and stall a key press
                self.is_warm = True

    @property
    def knowledge_base(self) -> service.KnowledgeBase:
        """For background jobs only, since the first use opens the knowledge base and may have to fill it."""
        with self._lock:
            if self._knowledge_base is None:
                self._knowledge_base = service.KnowledgeBase(self._kb_path)
            return self._knowledge_base

    def destination(self, path: str, kind: FileKind, also_read: str = "") -> service.Destination:
        return service.Destination(path, kind, self._kb_path, [*self.files_read, also_read])
