"""Keep fitted arrays between runs. Those that a first use needs come with the repository."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from kb.files import replacing
from solver.errors import MetalError

Arrays = dict[str, np.ndarray]

SHIPPED = Path(__file__).parents[1] / "repository" / "fitted"
# Raise it when a fit would give other arrays for the same key, and run `make fitted`. A test tells if that is due.
FIT_VERSION = 4

_MOST_FILES = 300


def cached(key: object, fit: Callable[[], Arrays]) -> Arrays:
    """The cache only saves time: where it cannot be read or written, `fit` runs."""
    if arrays := stored(key):
        return arrays
    arrays = fit()
    path = _path(key)
    with contextlib.suppress(OSError, MetalError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("wb") as out:
            np.savez(out, **arrays)  # type: ignore[arg-type]
        for unused in sorted(path.parent.glob("fit-*.npz"), key=os.path.getmtime)[:-_MOST_FILES]:
            unused.unlink()
    return arrays


def stored(key: object) -> Arrays | None:
    if arrays := _load(path := _path(key)):
        with contextlib.suppress(OSError):
            path.touch()
        return arrays
    return _load(SHIPPED / file_name(key))


def file_name(key: object) -> str:
    return f"{hashlib.blake2b(repr((FIT_VERSION, key)).encode(), digest_size=16).hexdigest()}.npz"


def _load(path: Path) -> Arrays | None:
    with (
        contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file, allow_pickle=False) as archive,
    ):
        return dict(archive)
    return None


def _path(key: object) -> Path:
    return Path(os.environ.get("METAL_CACHE") or user_cache_path("metal")) / f"fit-{file_name(key)}"
