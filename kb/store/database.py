"""Open a knowledge base file safely, and run transactions on it."""

import json
import os
import shutil
import sqlite3
import stat
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec
from platformdirs import user_data_path
from sqlite_utils import Database

from kb.files import file_state, read_only_uri, replacing, sqlite_uri, wal_files
from kb.store.schema import APPLICATION_ID, migrations
from solver.errors import MetalError, Note, Remedy
from solver.names import joined

_PATIENCE_SECONDS = 60
_QUICKLY_CHECKED_BYTES = 20_000_000
_ANY_WRITE_BIT = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

SIDE_FILE_ENDINGS = ("-wal", "-shm", "-journal")
_SHORTEST_DATABASE = 512  # SQLite takes a shorter file for an empty database

_ANOTHER_FILE = Remedy("Name another file", "kb")
_NOT_OURS = Note("is not a METAL knowledge base.", _ANOTHER_FILE)
_DAMAGED = Note("is damaged.", Remedy("Put a backup in its place", "restore"), _ANOTHER_FILE)
_READ_ONLY = Note(
    "is read-only.",
    Remedy("Allow writing to it and its folder, or name a copy", "kb"),
    Remedy("Advice can also go unsaved", "save", False),
)
_COMPLAINTS = {
    sqlite3.SQLITE_NOTADB: Note("is not a METAL knowledge base, or is damaged.", _ANOTHER_FILE),
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_FULL: Note("cannot grow, because the disk is full. Nothing was changed.", "Free some space"),
    sqlite3.SQLITE_IOERR: Note("cannot be read or written: the disk may be full or failing. Nothing was changed."),
    sqlite3.SQLITE_BUSY: Note("stayed locked by another program for a minute.", "Try again when that has finished"),
    sqlite3.SQLITE_CANTOPEN: Note("cannot be opened.", "Check the permissions of the file and its folder"),
}


class NoPlace(MetalError):
    """The file cannot be reached or made."""


class _Damaged(MetalError):
    """The file is no database that SQLite can read."""


def default_path() -> Path:
    return Path(os.environ.get("METAL_KB") or usual_path())


def usual_path() -> Path:
    return user_data_path("metal") / "metal.db"


def application_id(path: str | Path) -> int | None:
    """The application id in a SQLite file's header, or 0 if that is damaged; None for any other file.

    SQLite is asked, since opening and closing a database in any other way drops all this process's locks on it.
    """
    uri = sqlite_uri(Path(path).absolute(), "mode=ro&immutable=1")  # or it would create a file that is absent
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            return connection.execute("PRAGMA application_id").fetchone()[0] if os.path.getsize(path) else None
    except sqlite3.Error as error:
        return 0 if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_CORRUPT else None


class Store:
    """Each transaction has its own connection, so threads and processes can share a store."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_checked = False
        self._migrated_copy: Store | None = None
        self._snapshot: tuple[object, Store] | None = None

    @staticmethod
    def temporary() -> "Store":
        """A new store, whose file is removed when the object is collected."""
        store = Store(Path(tempfile.mkdtemp(prefix="metal-")) / "metal.db")
        weakref.finalize(store, shutil.rmtree, store.path.parent, ignore_errors=True)
        return store

    def prepare(self, fill: Callable[[Database], None]) -> bool:
        """Create or migrate the file, and say whether it is new. `fill` shares a new file's first transaction."""
        self._create_private_file()
        with self.read() as db:
            if not self._is_behind(db):
                return False
            is_old = bool(db.table_names())
        if is_old and not self.is_writable:
            self._migrate_a_copy()
            return False
        with self.write() as db:
            if not self._is_behind(db):  # another process got there first
                return False
            is_new = not db.table_names()
            if not is_new:
                self.copy_to(self.path.with_name(f"{self.path.name}.format-{len(migrations.applied(db))}.bak"))
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            migrations.apply(db)
            if is_new:
                fill(db)
        return is_new

    @contextmanager
    def read(self) -> Iterator[Database]:
        """One consistent view, whatever others write meanwhile."""
        with self._readable()._connection() as db, db.atomic():
            yield db

    @contextmanager
    def write(self) -> Iterator[Database]:
        """One change: all of it is stored, or none."""
        if not self.is_writable:
            raise self._refusal(_READ_ONLY)
        if foreign := [file.name for file in wal_files(self.path) if not os.access(file, os.W_OK) and file.exists()]:
            remedy = "When nobody is using it, have their owner allow you to write them"
            raise self._refusal(
                Note(f"cannot be written, since you may not write {joined(foreign)} beside it.", remedy)
            )
        with self._connection() as db:
            self._refuse_damage(db)
            _use_write_ahead_log(db)
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.commit()  # on an error, closing the connection rolls back

    @property
    def is_writable(self) -> bool:
        return not (self._migrated_copy or self._is_frozen())

    def throwaway_copy(self) -> "Store":
        copy = Store.temporary()
        self.copy_to(copy.path)
        return copy

    def copy_to(self, destination: Path) -> None:
        """Write a consistent copy, even while others write."""
        self._readable()._back_up(destination)

    def restore_from(self, backup: "Store", keep_as: Path) -> None:
        """Take on the backup's content, and keep the present one. Copying the file would apply a leftover log to it."""
        try:
            self.copy_to(keep_as)
            with self._connection() as db, backup._readable()._connection() as source:
                self._refuse_damage(db)
                source.conn.backup(db.conn)
        except _Damaged:
            for ending in ("", *SIDE_FILE_ENDINGS):
                with suppress(FileNotFoundError):
                    os.replace(f"{self.path}{ending}", f"{keep_as}{ending}")
            backup.copy_to(self.path)

    def _back_up(self, destination: Path, *, is_immutable: bool = False) -> None:
        with replacing(destination) as draft, self._connection(is_immutable=is_immutable) as db:
            draft.touch(0o600)
            try:
                with closing(sqlite3.connect(draft)) as copy:
                    copy.execute("PRAGMA journal_mode = OFF")
                    db.conn.backup(copy)
            except sqlite3.OperationalError as error:
                raise MetalError(f"Cannot write {destination}: {error}.", "Choose another place") from error
            for ending in SIDE_FILE_ENDINGS:  # those of the file that is replaced would be applied to the copy
                Path(f"{destination.resolve()}{ending}").unlink(missing_ok=True)

    def _readable(self) -> "Store":
        """The store to read: this one, or a copy where the file may not be written and nobody has it open.

        A mere reader must make no side files, and without them takes no locks. So the copy counts only if the file was
        the same before and after it was made.
        """
        if self._migrated_copy:
            return self._migrated_copy
        with suppress(FileNotFoundError):  # which the connection words
            while self._is_frozen() and not wal_files(self.path):
                state = file_state(self.path)
                if self._snapshot and self._snapshot[0] == state:
                    return self._snapshot[1]
                copy = Store.temporary()
                try:
                    self._back_up(copy.path, is_immutable=True)
                except MetalError:
                    if file_state(self.path) == state and not wal_files(self.path):
                        raise
                else:
                    self._snapshot = (state, copy)
        return self

    def _migrate_a_copy(self) -> None:
        """A read-only file of an older format can still be looked at."""
        copy = self.throwaway_copy()
        copy.prepare(fill=lambda db: None)
        self._migrated_copy = copy

    def _refusal(self, complaint: Note) -> MetalError:
        kind = _Damaged if complaint in (_DAMAGED, _COMPLAINTS[sqlite3.SQLITE_NOTADB]) else MetalError
        return kind(complaint.after(f"{self.path} "))

    def _refuse_damage(self, db: Database) -> None:
        """Writing to a damaged file can spoil what could still be saved. Checked once, where that is quick."""
        if not self._is_checked and self.path.stat().st_size <= _QUICKLY_CHECKED_BYTES:
            if db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self._refusal(_DAMAGED)
            self._is_checked = True

    def _is_frozen(self) -> bool:
        """Whether this user may not write the file, or SQLite could not keep its side files beside it."""
        may_write = all(os.access(place, os.W_OK) for place in (self.path, self.path.resolve().parent))
        return not (self.path.stat().st_mode & _ANY_WRITE_BIT and may_write)

    def _create_private_file(self) -> None:
        try:
            if self.path.is_dir():
                raise MetalError(f"{self.path} is a folder.", Remedy("Name a file", "kb"))
            if not self.path.exists():
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
        except OSError as error:
            cause = f"Cannot open or create {self.path}: {error.strerror}."
            raise NoPlace(cause, _ANOTHER_FILE, *_READ_ONLY.remedies[1:]) from error

    def _is_behind(self, db: Database) -> bool:
        if not db.table_names():
            if 0 < self.path.stat().st_size < _SHORTEST_DATABASE:
                raise self._refusal(_NOT_OURS)
            return True
        if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise self._refusal(_NOT_OURS)
        known = {migration.name for migration in migrations.pending(Database(memory=True, execute_plugins=False))}
        if any(migration.name not in known for migration in migrations.applied(db)):
            raise MetalError(f"{self.path} was written by a newer METAL.", "Upgrade METAL to open it")
        return bool(migrations.pending(db))

    def _uri(self, is_immutable: bool) -> AbstractContextManager[str]:
        if self._is_frozen() and not is_immutable:
            return read_only_uri(self.path)
        return nullcontext(sqlite_uri(self.path.absolute(), "immutable=1" if is_immutable else "mode=rw"))

    @contextmanager
    def _connection(self, *, is_immutable: bool = False) -> Iterator[Database]:
        try:
            with (
                self._uri(is_immutable) as uri,
                closing(sqlite3.connect(uri, uri=True, timeout=_PATIENCE_SECONDS)) as connection,
            ):
                db = Database(connection, execute_plugins=False)
                for setting in ("foreign_keys = ON", "secure_delete = ON"):
                    db.execute(f"PRAGMA {setting}")
                yield db
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            complaint = _COMPLAINTS.get(code, Note(f"cannot be used ({error}).", "Run metal check on it"))
            raise self._refusal(complaint) from error
        except UnicodeEncodeError as error:
            raise MetalError(f"{error.object!r} is not valid UTF-8 text.", "Type it again") from error
        except (json.JSONDecodeError, msgspec.DecodeError) as error:
            raise self._refusal(_DAMAGED) from error
        except FileNotFoundError as error:
            raise MetalError(f"{self.path} has been moved or deleted.", "Start METAL again") from error


def _use_write_ahead_log(db: Database) -> None:
    """SQLite does not wait for other connections when it changes the journal mode, so wait here."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
