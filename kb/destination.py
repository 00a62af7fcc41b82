"""The one guard on every file that a user has METAL write."""

import hashlib
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kb.files import cannot_write, replacing
from kb.store import datasets
from kb.store.database import SIDE_FILE_ENDINGS, Store, application_id, default_path
from kb.store.schema import APPLICATION_ID
from kb.types.files import FileKind, kind_by_ending, usual_ending
from solver.errors import MetalError

_SIGNED_BYTES = 1 << 20  # at each end of a file
_SNIFFED_BYTES = 4_096
_KIND_OF_MEMBER: dict[str, FileKind] = {"model.json": "model", "xl/workbook.xml": "workbook", "answer.npy": "arrays"}
_BINARY_KINDS = (*_KIND_OF_MEMBER.values(), "database", "onnx")
# An ONNX file begins with its version, and then has its producer, its domain, its description or its graph.
_ONNX_START = re.compile(rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a]")
_NOUNS = {"text": "plain text", "model": "a model", "workbook": "a workbook", "database": "a backup"}
_NOUNS |= {"csv": "CSV", "json": "JSON", "html": "HTML", "markdown": "Markdown", "python": "a script"}
_NOUNS |= {"onnx": "an ONNX model"}


class Destination:
    """A path for a file of some kind. Making one checks that it replaces nothing but a file of the same kind.

    It is never the knowledge base, or data that METAL reads, under any of their names. `reading` holds the files in use
    that the knowledge base may not know of.
    """

    def __init__(
        self,
        path: str | Path,
        kind: FileKind,
        knowledge_base: Path | None = None,
        reading: Iterable[str | Path | None] = (),
    ) -> None:
        self.path = Path(os.path.expanduser(path))
        self.kind = kind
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
        if obstacle := self._obstacle(real, own, reading):
            is_misnamed = kind_by_ending(self.path) not in (None, kind)
            remedy = f"Name a file that ends in {usual_ending(kind)}" if is_misnamed else "Name another file"
            raise MetalError(f"{path} {obstacle}, so it cannot be the output.", remedy)

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.path)

    @contextmanager
    def open(self, mode: int | None = None) -> Iterator[BinaryIO]:
        """Yields the file, which is written whole or not at all. `mode` sets who may read it."""
        if os.path.exists(self.path) and not os.path.isfile(self.path):  # a pipe or a device cannot be swapped
            try:
                with self.path.open("wb") as device:
                    yield device
            except OSError as error:
                raise cannot_write(self.path, error) from error
            return
        with replacing(self.path) as draft, draft.open("wb") as file:
            if mode is not None:
                draft.chmod(mode)
            yield file
        if mode is not None:
            self.path.chmod(mode)  # or it would keep that of the file that it has replaced

    def write(self, parts: str | Iterable[str]) -> None:
        with self.open() as file:
            file.writelines(part.encode(errors="replace") for part in ([parts] if isinstance(parts, str) else parts))

    def _obstacle(self, real: str, own: str, reading: Iterable[str | Path | None]) -> str:
        """Why the file may not be written, or nothing. No database is opened before SQLite has been asked."""
        noun = _NOUNS.get(self.kind, self.kind)
        if any(_is_same(real, own + ending) for ending in ("", *SIDE_FILE_ENDINGS)):
            return "is a knowledge base"
        if any(real.endswith(ending) and os.path.isfile(real.removesuffix(ending)) for ending in SIDE_FILE_ENDINGS):
            return "belongs to a database"
        if os.path.isfile(real) and os.path.getsize(real):
            if (owner := application_id(real)) is not None:
                if (owner, self.kind) == (APPLICATION_ID, "database"):
                    return ""
                return "is a knowledge base" if owner == APPLICATION_ID else "is a database"
            if _is_data(real, own, reading):
                return "holds data that METAL reads"
            if _kind_of_content(real) != (self.kind if self.kind in _BINARY_KINDS else "text"):
                return f"holds something other than {noun}"
        if kind_by_ending(self.path) not in (None, self.kind):
            return f"has an ending that does not suit {noun}"
        return ""


def signature(path: str | Path) -> str:
    """A text by which copies of a data file are known: its size and a digest of its ends.

    It is empty for a folder or a database.
    """
    if not os.path.isfile(path) or application_id(path) is not None:
        return ""
    with suppress(OSError), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.blake2b(file.read(_SIGNED_BYTES), digest_size=12)
        file.seek(max(size - _SIGNED_BYTES, 0))
        digest.update(file.read(_SIGNED_BYTES))
        return f"{size}:{digest.hexdigest()}"
    return ""


def _is_data(file: str, knowledge_base: str, reading: Iterable[str | Path | None]) -> bool:
    """Whether the file is being read, or is a source that the knowledge base knows, or a copy of such a source."""
    known = []
    if application_id(knowledge_base) == APPLICATION_ID:
        store = Store(Path(knowledge_base))
        store.prepare(fill=lambda db: None)
        with store.read() as db:
            known = datasets.sources(db)
    paths = [*filter(None, reading), *(path for path, _ in known)]
    return any(_holds(source, file) for source in paths) or signature(file) in {each for _, each in known if each}


def _kind_of_content(file: str) -> FileKind:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        return next((kind for member, kind in _KIND_OF_MEMBER.items() if member in archive.namelist()), "foreign")
    with suppress(OSError), open(file, "rb") as opened:
        start = opened.read(_SNIFFED_BYTES)
        if _ONNX_START.match(start):
            return "onnx"
        return "foreign" if b"\0" in start else "text"
    return "foreign"


def _is_same(first: str, second: str) -> bool:
    """Whether they are one file, also by a hard link, or in another letter case where the file system ignores that."""
    with suppress(OSError):
        return os.path.samefile(first, second)
    return first == second


def _holds(source: str | Path, file: str) -> bool:
    """Whether the source is the file, or a folder of parts with the file in it."""
    real = os.path.realpath(os.path.expanduser(source))
    return _is_same(real, file) or (os.path.isdir(real) and Path(file).is_relative_to(real))
