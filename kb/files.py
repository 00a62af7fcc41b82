"""Write files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from solver.errors import MetalError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` to write to; it takes the place of `path` once the block has succeeded."""
    destination = Path(os.path.realpath(path))
    draft = destination.parent / f".metal-{secrets.token_hex(6)}.part"
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if destination.is_file():
            draft.chmod(destination.stat().st_mode)
        draft.replace(destination)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def cannot_write(path: Path, error: OSError) -> MetalError:
    cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else str(error.strerror).lower()
    return MetalError(f"Cannot write {path}: {cause}.", "Choose another place")
