"""A file of text, perhaps gzipped or zipped, and its encoding."""

import codecs
import gzip
import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from kb.reading import limits
from kb.types.reading import Format, Origin
from solver.errors import MetalError, Note, Remedy

JUDGED_BYTES = 16 * limits.MEGABYTE  # the start of a file, from which its encoding is told
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class TextFile:
    """Its bytes are in the file itself, gzipped, or in the one member of a zip archive."""

    path: Path
    gzipped: bool = False
    member: str = ""
    encoding: str = "utf-8-sig"
    notes: tuple[Note, ...] = ()

    def open_bytes(self) -> IO[bytes]:
        if not self.member:
            return cast(IO[bytes], gzip.open(self.path)) if self.gzipped else self.path.open("rb")
        with zipfile.ZipFile(self.path) as archive:
            if archive.getinfo(self.member).flag_bits & 1:
                raise MetalError(f"{self.path.name!r} is protected by a password.", "Unpack it first")
            return archive.open(self.member)

    def start(self) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(512)

    def size(self) -> int:
        return self.path.stat().st_size

    def check_size(self, limit: int) -> None:
        limits.check_size(self.size(), limit)
        if self.member or self.gzipped:  # the size that gzip records wraps round at 4 GB, so the bytes are counted
            with self.open_bytes() as stream:
                limits.check_size(stream.seek(limit + 1), limit)

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self.open_bytes(), self.encoding, newline="")

    def origin(self, format: Format) -> Origin:
        return Origin(format, str(self.path), self.encoding, self.gzipped, member=self.member)


def with_encoding(file: TextFile, given: str | None) -> TextFile:
    name = codecs.lookup(given or _encoding_of(file)).name
    remedy = Remedy("If letters look wrong, name the encoding", "encoding")
    note = Note("The file is read as Western European text (cp1252).", remedy)
    notes = (note,) if name == "cp1252" and not given else ()
    return replace(file, encoding="utf-8-sig" if name == "utf-8" else name, notes=notes)


def _encoding_of(file: TextFile) -> str:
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
