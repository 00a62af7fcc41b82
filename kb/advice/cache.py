"""Keep fitted arrays between runs. A key covers the data and the code that fitted them, so none goes stale."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

import solver
from kb.files import replacing
from solver.errors import MetalError

Arrays = dict[str, np.ndarray]

_MOST_FILES = 300


def cached(key: object, fit: Callable[[], Arrays]) -> Arrays:
    """The cache only saves time: where it cannot be read or written, `fit` runs."""
    if arrays := stored(key):
        return arrays
    arrays, path = fit(), _path(key)
    with contextlib.suppress(OSError, MetalError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(path) as draft, draft.open("wb") as out:
            np.savez(out, **arrays)  # type: ignore[arg-type]
        for unused in sorted(path.parent.glob("fit-*.npz"), key=os.path.getmtime)[:-_MOST_FILES]:
            unused.unlink()
    return arrays


def stored(key: object) -> Arrays | None:
    path, arrays = _path(key), None
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        path.touch()
    return arrays


def _path(key: object) -> Path:
    folder = Path(os.environ.get("METAL_CACHE") or user_cache_path("metal"))
    return folder / f"fit-{hashlib.blake2b(repr((_code_digest(), key)).encode(), digest_size=16).hexdigest()}.npz"


@cache
def _code_digest() -> str:
    """Of all our source that a fit could reach, which takes about two milliseconds."""
    digest = hashlib.blake2b(np.__version__.encode())
    for package in (Path(__file__).parents[1], Path(solver.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
