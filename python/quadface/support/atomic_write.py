"""Replacing a file atomically."""

import glob
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import shutil
lazy import tempfile

type AnyPath = str | os.PathLike[str]


@contextmanager
def write_atomically(
    path: AnyPath, private: bool = False, keep_mode: bool = False
) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block ends without an error.

    A replaced file keeps its owner and mode. `private` sets the mode to 0600, also on a replaced
    file unless `keep_mode`.
    """
    target = resolve_output_path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a directory: give the name of a file")
    # Its own directory keeps the file private, with any temporary file that its writer creates.
    with tempfile.TemporaryDirectory(".draft", f".{target.name}.", target.parent) as directory:
        temporary_path = Path(directory, "file")
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target.stat(), temporary_path)
        if private and not (keep_mode and target.exists()):
            temporary_path.chmod(0o600)
        temporary_path.replace(target)
    _sync_directory(target.parent)


def remove_stale_temporary_directories(path: AnyPath) -> None:
    """Remove what killed writers left. The caller must hold the lock of `path`."""
    target = resolve_output_path(path)
    for directory in target.parent.glob(f".{glob.escape(target.name)}.????????.draft"):
        shutil.rmtree(directory)


def resolve_output_path(path: AnyPath) -> Path:
    """Follow symbolic links, so that the linked file is replaced and not the link."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"cannot write {path}: the directory {target.parent} does not exist"
        )
    return target


def _copy_permissions(original: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(original.st_mode)
    if os.name == "posix":
        # Only root may change the owner, and only a member may assign the group.
        for user_id, group_id in ((-1, original.st_gid), (original.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, user_id, group_id)
        if path.stat().st_gid != original.st_gid:
            mode &= ~stat.S_IRWXG  # Those bits would apply to another group.
    path.chmod(mode)


def _sync_directory(directory: Path) -> None:
    """Make the rename durable. Windows and some network file systems cannot sync a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
