"""A private SQLite file that threads and processes share, with errors worded for users."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BUSY_TIMEOUT_SECONDS = 60
# The rollback journal is deleted at each commit, unlike a write-ahead log, which would keep removed
# rows for as long as any reader is open.
_CONNECTION_PRAGMAS = """
    PRAGMA secure_delete = ON;
    PRAGMA synchronous = EXTRA;
    PRAGMA temp_store = MEMORY;
    PRAGMA trusted_schema = OFF;
    PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -512;
"""


def create_private_file(path: Path) -> None:
    """Create an empty file for its owner alone, unless it exists. Its journals inherit the mode."""
    # Closing a descriptor of an existing database would drop this process's POSIX locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


class SqliteFile:
    """One connection, reopened after a fork or after the file is replaced. No path: in memory."""

    _connection: sqlite3.Connection | None = None  # __del__ also runs after a failed __init__.

    def __init__(self, path: Path | None, page_size: int) -> None:
        self.path = path
        self._page_size = page_size
        self._file_id: tuple[int, int, int] | None = None
        self._locks: dict[int, threading.RLock] = {}
        self._is_closed = False

    def __str__(self) -> str:
        return "the gallery in memory" if self.path is None else str(self.path)

    def __del__(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def close(self) -> None:
        with self._get_lock():
            self._is_closed = True
            if self._connection is not None:
                self._connection.close()

    @contextmanager
    def begin_transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield the connection to one thread at a time. A nested call joins the outer one."""
        with self._get_lock(), self._translate_errors():
            connection = self._connect()
            if connection.in_transaction:
                yield connection
                return
            try:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.execute("COMMIT")
            finally:
                if connection.in_transaction:
                    connection.execute("ROLLBACK")

    def _get_lock(self) -> threading.RLock:
        # A forked child must not wait for a lock that a thread of its parent held.
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def _connect(self) -> sqlite3.Connection:
        if self._is_closed:
            raise ValueError(f"{self} is closed")
        file_id = None
        if self.path is not None:
            status = self.path.stat()
            file_id = os.getpid(), status.st_dev, status.st_ino
        if self._connection is not None and file_id == self._file_id:
            return self._connection
        if self._connection is not None:
            self._connection.close()
        self._file_id = None
        self._connection = connection = sqlite3.connect(
            ":memory:" if self.path is None else f"{self.path.as_uri()}?mode=rw",
            timeout=_BUSY_TIMEOUT_SECONDS,
            check_same_thread=False,
            uri=True,
            autocommit=True,
        )
        connection.executescript(f"PRAGMA page_size = {self._page_size}; {_CONNECTION_PRAGMAS}")
        self._file_id = file_id
        return connection

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
                case sqlite3.SQLITE_NOTADB:
                    raise ValueError(
                        f"{self} is not a gallery database: it is not an SQLite file"
                    ) from None
                case sqlite3.SQLITE_BUSY:
                    raise TimeoutError(
                        f"another process has locked {self} for {_BUSY_TIMEOUT_SECONDS} seconds"
                    ) from None
                case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                    raise PermissionError(
                        f"cannot access {self} ({error}): check the permissions of the file and of "
                        "its directory"
                    ) from None
                case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                    raise OSError(
                        f"the transaction on {self} was rolled back ({error}): check that the disk "
                        "is not full"
                    ) from None
            raise ValueError(f"{self} is damaged ({error}): restore a backup") from error
