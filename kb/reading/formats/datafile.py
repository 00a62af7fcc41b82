"""A file or standard input, perhaps gzipped or zipped, and the encoding of its text."""

import codecs
import gzip
import io
import os
import sys
import tempfile
import weakref
import zipfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from kb.reading import limits
from kb.types.reading import Format, Origin
from solver.errors import MetalError, Note, Remedy

JUDGED_BYTES = 16 * limits.MEGABYTE  # the start of a file, from which its encoding is told
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class DataFile:
    """Its bytes are in the file itself, gzipped, or in the one member of a zip archive."""

    path: Path
    gzipped: bool = False
    member: str = ""
    encoding: str = "utf-8-sig"
    notes: tuple[Note, ...] = ()
    descriptor: int | None = None  # of the copy of standard input; `path` is then only a name

    def open_bytes(self) -> IO[bytes]:
        source: Path | IO[bytes] = self.path
        if self.descriptor is not None:
            os.lseek(self.descriptor, 0, os.SEEK_SET)
            source = open(self.descriptor, "rb", closefd=False)  # noqa: SIM115
        if self.gzipped:
            return cast(IO[bytes], gzip.open(source))
        if not self.member:
            return source.open("rb") if isinstance(source, Path) else source
        with zipfile.ZipFile(source) as archive:
            if archive.getinfo(self.member).flag_bits & 1:
                raise MetalError(f"{self.path.name!r} is protected by a password.", "Unpack it first")
            return archive.open(self.member)

    def start(self) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(512)

    def size(self) -> int:
        return os.stat(self.path if self.descriptor is None else self.descriptor).st_size

    def check_size(self, limit: int) -> None:
        limits.check_size(self.size(), limit)
        if self.member or self.gzipped:  # the size that gzip records wraps round at 4 GB, so the bytes are counted
            with self.open_bytes() as stream:
                limits.check_size(stream.seek(limit + 1), limit)

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self.open_bytes(), self.encoding, newline="")

    def origin(self, format: Format) -> Origin:
        location = str(self.path) if self.descriptor is None else ""
        return Origin(format, location, self.encoding, self.gzipped, member=self.member)


def standard_input() -> DataFile:
    if sys.stdin is None or sys.stdin.isatty():
        raise MetalError("'-' stands for standard input, but nothing is piped in.", "Pipe a table in, or name a file")
    return DataFile(Path("standard input"), descriptor=_copy_of(sys.stdin.buffer).fileno())


@cache
def _copy_of(pipe: IO[bytes]) -> IO[bytes]:
    """A temporary file with all that the pipe gives, which it gives only once. It has no name, so it is never left."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(pipe, copy.close)
    while block := pipe.read(limits.MEGABYTE):
        copy.write(block)
        limits.check_size(copy.tell(), limits.MAX_BYTES)
    copy.flush()
    return copy


def with_encoding(file: DataFile, given: str | None) -> DataFile:
    name = codecs.lookup(given or _encoding_of(file)).name
    remedy = Remedy("If letters look wrong, name the encoding", "encoding")
    note = Note("The file is read as Western European text (cp1252).", remedy)
    notes = (note,) if name == "cp1252" and not given else ()
    return replace(file, encoding="utf-8-sig" if name == "utf-8" else name, notes=notes)


def _encoding_of(file: DataFile) -> str:
    with file.open_bytes() as stream:
        start = stream.read(JUDGED_BYTES) + stream.readline(JUDGED_BYTES)  # whole lines, so that no letter is cut
    start += b"\n" * (len(start) % 2)  # in UTF-16 a line ends with two bytes
    # Tables are no prose, so the statistics of language are switched off: the first encoding that fits is taken.
    found = from_bytes(start, steps=1, chunk_size=1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if not found:
        raise undecodable(file.path)
    return found[0].encoding


def undecodable(path: Path) -> MetalError:
    return MetalError(
        f"{path.name!r} is not a table in a format that METAL reads, or its text is in another encoding.",
        "Unpack it, or save it as Parquet or as CSV in UTF-8",
        Remedy("Or name its encoding, such as shift_jis", "encoding"),
    )
