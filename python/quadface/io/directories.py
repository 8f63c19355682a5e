"""The one rule for what a directory means: which files are images, and what labels them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..support.label_text import normalize_label
from ..support.labels import get_natural_sort_key
from .entries import Entry, Listing, Skipped, parse_split_name
from .file_types import describe_non_image_file, may_contain_images

# What operating systems, file servers and tools keep among a user's files.
_IGNORED_NAME = re.compile(
    r"\..*|~\$.*|(eh)?thumbs(_vista)?\.db(:encryptable)?|desktop\.ini|icon\r|.*:zone\.identifier"
    r"|__macosx|__pycache__|lost\+found|found\.[0-9]{3}|system volume information|dfsrprivate"
    r"|\$recycle\.bin|recycler|recycled|[#@]recycle|[#@~]snapshots?|@recently-snapshot"
    r"|@eadir|@tmp|@sharebin|@syno.*|@__thumb|@transcode|@gmt-[0-9.-]+"
    r"|network (trash folder|recycle bin.*)|temporary items|thevolumesettingsfolder|trashbox",
    re.IGNORECASE | re.DOTALL,
)
_PARTITION_NAME = re.compile(r"(fold|split|part|batch|session)[ _-]?[0-9]+", re.IGNORECASE)

# The names of the directories between the scanned directory and a file.
type _ParentParts = tuple[str, ...]


def scan_directory(directory: Path) -> Listing:
    """List every image below `directory`, labelled by its first directory that is not a split.

    A file that has no such directory has no label.
    """
    skipped: list[Skipped] = []
    files = list(_walk_directory(directory, (), frozenset(), skipped))
    all_parts = {parts for _, parts in files}
    split_depth = _find_split_depth(directory, all_parts)
    label_depth = _find_label_depth(all_parts, split_depth)
    entries = [
        Entry(
            path,
            _get_directory_name(parts, label_depth),
            split=parse_split_name(_get_directory_name(parts, split_depth) or ""),
            possible_label=_get_directory_name(parts, 1) if label_depth is None else None,
        )
        for path, parts in files
    ]
    return Listing(entries, skipped)


def _get_directory_name(parts: _ParentParts, depth: int | None) -> str | None:
    if depth is None or depth >= len(parts):
        return None
    return normalize_label(parts[depth]) or None


def _walk_directory(
    directory: Path, parts: _ParentParts, ancestors: frozenset[Path], skipped: list[Skipped]
) -> Iterator[tuple[Path, _ParentParts]]:
    if (real_path := directory.resolve()) in ancestors:
        return
    try:
        with os.scandir(directory) as iterator:
            children = [child for child in iterator if not _IGNORED_NAME.fullmatch(child.name)]
    except OSError as error:
        if not parts:
            raise
        skipped.append(Skipped(directory, f"unreadable directory: {error.strerror}"))
        return
    is_empty = True
    for child in sorted(children, key=lambda child: get_natural_sort_key(child.name)):
        path = directory / child.name
        if path.is_dir() if child.is_symlink() else child.is_dir():
            yield from _walk_directory(path, (*parts, child.name), ancestors | {real_path}, skipped)
        elif not may_contain_images(path):
            continue
        elif reason := describe_non_image_file(path):
            skipped.append(Skipped(path, reason))
        else:
            yield path, parts
        is_empty = False
    if is_empty and parts:
        skipped.append(Skipped(directory, "the directory contains no images"))


def _find_label_depth(all_parts: set[_ParentParts], split_depth: int | None) -> int | None:
    """Return the depth of the directories that are labels, or None if that is ambiguous."""
    if split_depth == 0:
        return 1
    if len({parts[0] for parts in all_parts if parts}) != 1:
        return 0
    # A single directory of directories is one label's albums, or a wrapper around all labels.
    if split_depth == 1:
        return 2 if max(map(len, all_parts)) > 2 else 0
    return None if len({parts[1] for parts in all_parts if len(parts) > 1}) > 1 else 0


def _find_split_depth(root: Path, all_parts: set[_ParentParts]) -> int | None:
    """Return the depth, 0 or 1, of the directories that are splits of the data set."""
    for depth in (0, 1):
        names = {parts[depth] for parts in all_parts if len(parts) > depth}
        nested_names = {parts[depth] for parts in all_parts if len(parts) > depth + 1}
        splits = {name: parse_split_name(name) for name in names}
        other_names = sorted(name for name, split in splits.items() if split is None)
        # "Val" and "Dev" are also names of people, so they are no evidence on their own.
        has_several_splits = "train" in splits.values() and len({*splits.values()} - {None}) > 1
        has_nested_split = depth == 0 and any(
            splits[name] in ("train", "test") for name in nested_names
        )
        if (has_several_splits or has_nested_split) and not other_names:
            return depth
        if depth == 0 and (has_several_splits or has_nested_split):
            split_names = sorted(names - {*other_names})
            raise ValueError(
                f"{root} has the split directories {split_names[:3]} beside {other_names[:3]}, so "
                "it is ambiguous which directories are labels: pass the split directories "
                "themselves, or rename them if they are labels"
            )
        if depth == 0 and nested_names and all(map(_PARTITION_NAME.fullmatch, names)):
            return 0
    return None
