"""Serializing the writers of a file, between threads and between processes."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock

from ..support.atomic_write import AnyPath, resolve_output_path

_open_edits: set[tuple[int, Path]] = set()


@contextmanager
def lock_file(path: AnyPath) -> Iterator[None]:
    """Wait for the other writers of `path`. A thread that holds the lock may acquire it again."""
    target = resolve_output_path(path)
    lock_path = target.with_name(f".{target.name}.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_path, mode=0o600, is_singleton=True))
        except PermissionError:
            remedy = (
                "delete it if no writer is running"
                if lock_path.exists()
                else (f"{target.parent} must be writable")
            )
            raise PermissionError(f"cannot open the lock file {lock_path}: {remedy}") from None
        if os.name == "posix":
            # A lock file left by root would block the owner of `path`.
            with suppress(OSError):
                os.chown(lock_path, target.stat().st_uid, -1, follow_symlinks=False)
        yield


@contextmanager
def lock_for_edit(path: AnyPath) -> Iterator[None]:
    """Lock `path` for one read-modify-write cycle.

    The lock is reentrant, so it cannot order two cycles on one thread (nested blocks or asyncio
    tasks), and the later save would discard the earlier one. The second cycle raises instead.
    """
    raise_if_editing(path)
    key = threading.get_ident(), resolve_output_path(path)
    with lock_file(path):
        _open_edits.add(key)
        try:
            yield
        finally:
            _open_edits.discard(key)


def raise_if_editing(path: AnyPath) -> None:
    if (threading.get_ident(), resolve_output_path(path)) in _open_edits:
        raise RuntimeError(
            f"an edit of {path} is already open in this thread, and would overwrite this change: "
            "use the model of the open edit, or run asyncio edits with asyncio.to_thread"
        )
