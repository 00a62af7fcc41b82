"""The guard on files that are written, for the faces. It is apart so that it loads no numerical library."""

from kb.destination import Destination
from kb.store.database import default_path

__all__ = ["Destination", "default_path"]
