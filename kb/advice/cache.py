"""Keep fitted arrays between runs. A key covers the data and the code that fitted them, so none goes stale.

Those that a first use needs come with the repository, and count only while the code is the one that fitted them.
"""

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

SHIPPED = Path(__file__).parents[1] / "repository" / "fitted"
CODE_FILE = "code.txt"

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
    if arrays := _load(path := _path(key)):
        with contextlib.suppress(OSError):
            path.touch()
        return arrays
    return _load(SHIPPED / file_name(key)) if shipped_is_current() else None


@cache
def shipped_is_current() -> bool:
    return (SHIPPED / CODE_FILE).is_file() and (SHIPPED / CODE_FILE).read_text().strip() == code_digest()


def file_name(key: object) -> str:
    return f"{hashlib.blake2b(repr(key).encode(), digest_size=16).hexdigest()}.npz"


@cache
def code_digest() -> str:
    """Of all our source that a fit can reach, as an import contract ensures."""
    digest, kb = hashlib.blake2b(digest_size=8), Path(__file__).parents[1]
    for package in (kb / "validation", kb / "advice", kb / "model", Path(solver.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    digest.update((kb / "training" / "environment.py").read_bytes())
    return digest.hexdigest()


def _load(path: Path) -> Arrays | None:
    with (
        contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile),
        path.open("rb") as file,
        np.load(file, allow_pickle=False) as archive,
    ):
        return dict(archive)
    return None


def _path(key: object) -> Path:
    return Path(os.environ.get("METAL_CACHE") or user_cache_path("metal")) / f"fit-{code_digest()}-{file_name(key)}"
