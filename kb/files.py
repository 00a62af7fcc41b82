"""Handle files safely: write one whole or not at all, and address a SQLite file without leaving anything beside it."""

import os
import re
import secrets
import signal
import socket
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

import psutil

from solver.errors import MetalError

# A draft's name says which machine and process write it. SQLite may put a file with a further ending beside it.
_DRAFT = re.compile(r"\.metal-(?:(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-)?[0-9a-f]{12}\.part(-\w+)?")
_ABANDONED_SECONDS = 24 * 3600  # for a draft whose process cannot be asked about
_ENDING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` to write to; it takes the place of `path` once the block has succeeded."""
    destination = Path(os.path.realpath(path))
    _remove_abandoned_drafts(destination.parent)
    draft = destination.parent / f".metal-{_machine()}-{os.getpid()}-{secrets.token_hex(6)}.part"
    try:
        with _removing_if_ended(draft):
            yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if destination.is_file():
            copy_permissions(destination, draft)
        draft.replace(destination)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def copy_permissions(source: Path, file: Path) -> None:
    """Give the file the source's mode and, as far as this user may, its group and its owner."""
    wanted = source.stat()
    own = file.stat()
    with suppress(OSError):
        if own.st_gid != wanted.st_gid:
            os.chown(file, -1, wanted.st_gid)
    with suppress(OSError):
        if own.st_uid != wanted.st_uid:
            os.chown(file, wanted.st_uid, -1)
    file.chmod(wanted.st_mode)


@contextmanager
def _removing_if_ended(draft: Path) -> Iterator[None]:
    """A plain `kill` or a hang-up would end the process without any `finally`, so it removes the draft first."""

    def remove_and_end(number: int, _frame: object) -> None:
        draft.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [number for number in _ENDING_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, remove_and_end)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A command that is killed outright cannot remove its draft, so the next one that writes there does."""
    for path in folder.glob(".metal-*.part*"):
        if not (draft := _DRAFT.fullmatch(path.name)):
            continue
        has_ended = draft["machine"] == _machine() and not psutil.pid_exists(int(draft["process"]))
        with suppress(OSError):  # it is another user's, or has just gone
            if has_ended or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def _machine() -> str:
    """Eight hex digits for this machine, or for this container, whose process numbers are its own."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return f"{zlib.crc32(os.fsencode(socket.gethostname() + namespace)):08x}"


def cannot_write(path: Path, error: OSError) -> MetalError:
    cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else str(error.strerror).lower()
    return MetalError(f"Cannot write {path}: {cause}.", "Choose another place")


def sqlite_uri(path: PurePath, query: str) -> str:
    """The URI of an absolute path. SQLite refuses one with a host, so a Windows share's goes into the path."""
    return re.sub("^file://(?!/)", "file:////", f"{path.as_uri()}?{query}")


def wal_files(database: Path) -> list[Path]:
    """Those that exist of a SQLite file's write-ahead log and its index."""
    files = [Path(f"{database.resolve()}{ending}") for ending in ("-wal", "-shm")]
    return [file for file in files if file.exists()]


@contextmanager
def read_only_uri(database: Path) -> Iterator[str]:
    """Yield the URI for reading a SQLite file under its locks. Close the connection within the block.

    If the last writer has just removed the WAL files, SQLite makes them again. They would belong to the reader and
    lock the owner out, so they are removed.
    """
    try:
        yield sqlite_uri(database.absolute(), "mode=ro")
    finally:
        with suppress(OSError):
            files = wal_files(database)
            is_log_empty = not any(file.stat().st_size for file in files if file.name.endswith("-wal"))
            is_mere_reader = not os.access(database, os.W_OK)  # the files of one who may write could be in use
            for file in files if is_log_empty and is_mere_reader else ():
                if database.stat().st_uid != file.stat().st_uid == os.getuid():  # on Windows, all owners are 0
                    file.unlink()


def file_state(path: Path) -> tuple[int, int, int]:
    """The inode, size and modification time, of which one changes whenever the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
