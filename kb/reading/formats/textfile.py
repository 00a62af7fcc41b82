"""A file of text, perhaps gzipped, and its encoding."""

import codecs
import gzip
import io
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from kb.reading import limits
from solver.errors import MetalError, Note, Remedy

_BLOCK = 1 << 18
_BEST_GZIP_RATIO = 1032


@dataclass(frozen=True)
class TextFile:
    path: Path
    gzipped: bool
    encoding: str
    notes: tuple[Note, ...] = ()

    def open(self) -> IO[str]:
        return io.TextIOWrapper(open_bytes(self.path, self.gzipped), self.encoding, newline="")


def open_bytes(path: Path, gzipped: bool) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")


def text_file(path: Path, gzipped: bool, encoding: str | None) -> TextFile:
    name = encoding or _encoding_of(path, gzipped)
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
    return TextFile(path, gzipped, "utf-8-sig" if name == "utf-8" else name, notes)


def _encoding_of(path: Path, gzipped: bool) -> str:
    from charset_normalizer import from_bytes

    # A large file cannot be handed over whole, and plain ASCII says nothing. UTF-16 needs an even length.
    with open_bytes(path, gzipped) as stream:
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
        raise undecodable(path)
    return found.encoding


def undecodable(path: Path) -> MetalError:
    return MetalError(
        f"{path.name!r} is not a table, or its text is in another encoding.",
        Remedy("Save it as CSV in UTF-8, or name its encoding, such as shift_jis", "encoding"),
    )


def check_unpacked_size(path: Path, gzipped: bool, limit: int) -> None:
    size = path.stat().st_size
    limits.check_size(size, limit)
    if gzipped and size * _BEST_GZIP_RATIO > limit:
        # The size that gzip records wraps round at 4 GB, so the bytes are counted.
        with open_bytes(path, gzipped) as stream:
            limits.check_size(stream.seek(limit + 1), limit)
