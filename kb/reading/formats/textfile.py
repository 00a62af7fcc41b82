"""A file of text, perhaps gzipped or zipped, and its encoding."""

import codecs
import gzip
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from kb.model.reading import Format, Origin
from kb.reading import limits
from solver.errors import MetalError, Note, Remedy

_BLOCK = 1 << 18
_BEST_GZIP_RATIO = 1032


@dataclass(frozen=True)
class Packed:
    """Where a file's bytes are: in the file itself, gzipped, or in the one member of a zip archive."""

    path: Path
    gzipped: bool = False
    member: str = ""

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

    def check_size(self, limit: int) -> None:
        size = self.path.stat().st_size
        limits.check_size(size, limit)
        if self.member or (self.gzipped and size * _BEST_GZIP_RATIO > limit):
            # The size that gzip records wraps round at 4 GB, so the bytes are counted.
            with self.open_bytes() as stream:
                limits.check_size(stream.seek(limit + 1), limit)


@dataclass(frozen=True)
class TextFile(Packed):
    encoding: str = "utf-8-sig"
    notes: tuple[Note, ...] = ()

    def open(self) -> IO[str]:
        return io.TextIOWrapper(self.open_bytes(), self.encoding, newline="")

    def origin(self, format: Format) -> Origin:
        return Origin(format, str(self.path), self.encoding, self.gzipped, member=self.member)


def text_file(packed: Packed, encoding: str | None) -> TextFile:
    name = encoding or _encoding_of(packed)
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise MetalError(
            f"There is no encoding {name!r}.", Remedy("Name one like utf-8 or cp1252", "encoding")
        ) from None
    name = codecs.lookup(name).name
    remedy = Remedy("If letters look wrong, name the encoding", "encoding")
    note = Note("The file is read as Western European text (cp1252).", remedy)
    notes = (note,) if name == "cp1252" and not encoding else ()
    return TextFile(packed.path, packed.gzipped, packed.member, "utf-8-sig" if name == "utf-8" else name, notes)


def _encoding_of(packed: Packed) -> str:
    from charset_normalizer import from_bytes

    # A large file cannot be handed over whole, and plain ASCII says nothing. UTF-16 needs an even length.
    with packed.open_bytes() as stream:
        blocks = iter(lambda: stream.read(_BLOCK) + stream.readline(), b"")
        sample = next((block + b"\n" * (len(block) % 2) for block in blocks if not block.isascii()), b"")
    # Tables are no prose, so the statistics of language are switched off: the first encoding that fits is taken.
    found = from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise undecodable(packed.path)
    return found.encoding


def undecodable(path: Path) -> MetalError:
    return MetalError(
        f"{path.name!r} is not a table, or its text is in another encoding.",
        Remedy("Save it as CSV in UTF-8, or name its encoding, such as shift_jis", "encoding"),
    )
