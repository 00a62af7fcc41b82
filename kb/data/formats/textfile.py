"""A file of text, perhaps gzipped, and its encoding."""

import codecs
import gzip
import io
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from kb.data import limits
from solver.errors import MetalError

_ENCODINGS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "cp1252": "cp1252"}  # in order of trust
_BLOCK = 1 << 18
_BEST_GZIP_RATIO = 1032


@dataclass(frozen=True)
class TextFile:
    path: Path
    gzipped: bool
    encoding: str
    notes: tuple[str, ...] = ()

    def open(self) -> IO[str]:
        return io.TextIOWrapper(open_bytes(self.path, self.gzipped), self.encoding, newline="")


def open_bytes(path: Path, gzipped: bool) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")


def text_file(path: Path, gzipped: bool, encoding: str | None) -> TextFile:
    if encoding:
        try:
            "".encode(encoding)
        except LookupError:
            raise MetalError(f"There is no encoding {encoding!r}. Give --encoding one like utf-8 or cp1252.") from None
        name = codecs.lookup(encoding).name
        return TextFile(path, gzipped, "utf-8-sig" if name == "utf-8" else name)
    from charset_normalizer import from_bytes

    matches = from_bytes(_telling_block(path, gzipped), cp_isolation=list(_ENCODINGS), threshold=100)
    possible = {name for match in matches for name in match.could_be_from_charset}
    found = next((codec for name, codec in _ENCODINGS.items() if name in possible), None)
    if found is None:
        raise undecodable(path)
    note = "The file is read as Western European text (cp1252). If letters look wrong, give --encoding."
    return TextFile(path, gzipped, found, (note,) if found == "cp1252" else ())


def undecodable(path: Path) -> MetalError:
    return MetalError(
        f"{path.name!r} is not a table, or its text is in another encoding. Save it as CSV in UTF-8, "
        "or name the encoding, as in --encoding shift_jis."
    )


def check_unpacked_size(path: Path, gzipped: bool, limit: int) -> None:
    size = path.stat().st_size
    limits.check_size(size, limit)
    if gzipped and size * _BEST_GZIP_RATIO > limit:
        # The size that gzip records wraps round at 4 GB, so the bytes are counted.
        with open_bytes(path, gzipped) as stream:
            limits.check_size(stream.seek(limit + 1), limit)


def _telling_block(path: Path, gzipped: bool) -> bytes:
    """The first lines that are not plain ASCII, since only they say anything about the encoding."""
    with open_bytes(path, gzipped) as stream:
        while block := stream.read(_BLOCK):
            if not block.isascii():
                return block if block[:2] in (codecs.BOM_LE, codecs.BOM_BE) else block + _rest_of_letter(stream)
    return b""


def _rest_of_letter(stream: IO[bytes]) -> bytes:
    rest = b""
    while len(rest) < 3 and b"\x80" <= (byte := stream.read(1)) < b"\xc0":
        rest += byte
    return rest
