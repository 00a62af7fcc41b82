"""The one guard on every file that a user has METAL write."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kb.files import cannot_write, replacing
from kb.service.knowledge_base import default_path
from kb.store import datasets
from kb.store.database import Store, is_knowledge_base
from solver.errors import MetalError


class Destination:
    """A path that is no knowledge base and no data that METAL reads, under any of its names. Making one checks that.

    `reading` holds the files in use that the knowledge base may not know of. Only a backup may replace another one.
    """

    def __init__(
        self,
        path: str | Path,
        knowledge_base: Path | None = None,
        reading: Iterable[str | Path | None] = (),
        *,
        is_backup: bool = False,
    ) -> None:
        self.path = Path(os.path.expanduser(path))
        real = os.path.realpath(self.path)
        if os.path.isdir(real):
            raise MetalError(f"Cannot write {path}: it is a folder.", "Give the name of a file")
        try:
            os.stat(os.path.join(os.path.dirname(real), "."))
        except (FileNotFoundError, NotADirectoryError) as error:
            raise MetalError(f"Cannot write {path}: its folder does not exist.", "Choose another place") from error
        except OSError as error:
            raise cannot_write(self.path, error) from error
        own = os.path.realpath(os.path.expanduser(knowledge_base or default_path()))
        is_own = any(_is_same(real, own + ending) for ending in ("", "-wal", "-shm", "-journal"))
        if is_own or (not is_backup and os.path.isfile(real) and is_knowledge_base(Path(real))):
            raise MetalError(f"{path} is a knowledge base, so it cannot be the output.", "Name another file")
        if os.path.isfile(real) and any(
            _holds(source, real) for source in (*reading, *_stored_sources(Path(own))) if source
        ):
            raise MetalError(f"{path} holds data that METAL reads, so it cannot be the output.", "Name another file")

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The file is written whole or not at all."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):  # a pipe or a device cannot be swapped
            try:
                with self.path.open("wb") as device:
                    yield device
            except OSError as error:
                raise cannot_write(self.path, error) from error
        else:
            with replacing(self.path) as draft, draft.open("wb") as file:
                yield file

    def write(self, parts: str | Iterable[str]) -> None:
        with self.open() as file:
            file.writelines(part.encode(errors="replace") for part in ([parts] if isinstance(parts, str) else parts))


def _stored_sources(path: Path) -> list[str]:
    if not is_knowledge_base(path):
        return []
    with Store(path).read() as db:
        return datasets.source_files(db)


def _is_same(first: str, second: str) -> bool:
    """Also by a hard link, or in another letter case where the file system ignores that."""
    with suppress(OSError):
        return os.path.samefile(first, second)
    return first == second


def _holds(source: str | Path, file: str) -> bool:
    """A source may be a folder of parts."""
    real = os.path.realpath(os.path.expanduser(source))
    return _is_same(real, file) or (os.path.isdir(real) and Path(file).is_relative_to(real))
