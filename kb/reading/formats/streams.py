"""The bytes of a file or of standard input, and the text in them."""

import codecs
import gzip
import io
import os
import re
import sys
import tempfile
import weakref
import zipfile
from dataclasses import replace
from functools import cache
from typing import IO, cast

from charset_normalizer import from_bytes

from kb.reading import limits
from kb.reading.raw import refusal
from kb.types.reading import Origin
from solver.errors import MetalError

JUDGED_BYTES = 16 * limits.MEGABYTE  # the start of a file, from which its encoding is told
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def open_bytes(origin: Origin) -> IO[bytes]:
    """The file, or with no location a copy of standard input. It has no buffer, so another process can take it over."""
    if origin.location:
        return open(origin.location, "rb", buffering=0)
    if sys.stdin is None or sys.stdin.isatty():
        raise MetalError("'-' stands for standard input, but nothing is piped in.", "Pipe a table in, or name a file")
    return rewound(open(_copy_of(sys.stdin.buffer).fileno(), "rb", buffering=0, closefd=False))


@cache
def _copy_of(pipe: IO[bytes]) -> IO[bytes]:
    """A temporary file with all that the pipe gives, which it gives only once. It has no name, so it is never left."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(pipe, copy.close)
    while block := pipe.read(limits.MEGABYTE):
        copy.write(block)
        limits.check_size(copy.tell(), limits.MAX_BYTES)
    return rewound(copy)


def rewound(stream: IO) -> IO:
    stream.seek(0)
    return stream


def zip_members(stream: IO[bytes]) -> list[zipfile.ZipInfo]:
    """The files in a zip archive, and none if the stream is something else."""
    entries = zipfile.ZipFile(stream).infolist() if rewound(stream).read(4) == b"PK\3\4" else []
    return [entry for entry in entries if not re.search(r"/$|^__MACOSX/|\.DS_Store$", entry.filename)]


def unpacked(stream: IO[bytes], origin: Origin) -> tuple[IO[bytes], Origin, int]:
    """The content of a file that may be gzipped or zipped, where it is, and its size, counted up to the limit."""
    if members := zip_members(stream):
        if len(members) > 1:
            raise refusal(origin, f"is a zip archive of {len(members):,} files", "Save the table as a file of its own")
        if members[0].flag_bits & 1:
            raise refusal(origin, "is protected by a password", "Unpack it first")
        origin = replace(origin, member=members[0].filename)
        return zipfile.ZipFile(stream).open(members[0]), origin, members[0].file_size
    if rewound(stream).read(2) == b"\x1f\x8b":  # the size that gzip records wraps round at 4 GB
        content = cast(IO[bytes], gzip.open(rewound(stream)))  # noqa: SIM115
        return content, replace(origin, gzipped=True), content.seek(limits.MAX_BYTES + 1)
    return stream, origin, stream.seek(0, os.SEEK_END)


def decoded(stream: IO[bytes], encoding: str | None) -> io.TextIOWrapper:
    """The text, in the given encoding or in the first of the usual ones that fits its start."""
    if encoding is None:
        start = rewound(stream).read(JUDGED_BYTES)
        if len(start) == JUDGED_BYTES:  # up to the end of a line, which has two bytes in UTF-16, so no letter is cut
            start = start[: max(map(start.rfind, b"\r\n")) + 1]
            start += b"\n" * (len(start) % 2)
        # Tables are no prose, so the statistics of language are switched off.
        fits = from_bytes(start, 1, 1, threshold=100, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        encoding = fits[0].encoding if fits else "utf-8"
    name = codecs.lookup(encoding).name
    return io.TextIOWrapper(rewound(stream), "utf-8-sig" if name == "utf-8" else name, newline="")
