"""From any source of images to a list of entries, for every function and command."""

import glob
import os
import re
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..imaging.pixels import check_image_batch, is_single_image
from ..support.label_text import check_label_collisions, normalize_label
from ..support.labels import get_natural_sort_key
from .csv_manifest import read_manifest
from .directories import scan_directory
from .entries import Entry, Listing, Skipped
from .file_types import has_image_suffix
from .images import ImageLike, resolve_image_source

type Source = ImageLike | Iterable[ImageLike]
type Pattern = str | re.Pattern[str]

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_LOOSE_FILE_REASON = "not inside a label's directory"


def collect_entries(
    source: Source,
    *,
    label_column: str | None = None,
    label_pattern: Pattern | None = None,
    subject_pattern: Pattern | None = None,
    keep_unlabeled: bool = False,
    for_identity: bool = False,
) -> Listing:
    """List the images of `source`, with their labels, without decoding them.

    Parameters
    ----------
    source : image, directory, CSV, batch array, or an iterable of those
        A path that does not exist may contain wildcards.
    label_column : str, optional
        The heading of the labels in a CSV.
    label_pattern, subject_pattern : str, optional
        A regular expression, searched in each file name, whose first group is the value. If it
        contains "/", it is searched in the path relative to the directory or CSV.
    keep_unlabeled : bool
        Whether to keep a file beside the label directories, and a CSV row with a blank label.
        Otherwise the file is skipped and the row is an error.
    for_identity : bool
        Whether the labels must be people, so that a CSV has to say which column names them.

    Returns
    -------
    Listing
        At least one entry, and the files that are left out.

    Raises
    ------
    ValueError
        If there is no image, the layout is ambiguous, or two labels differ only in spelling.
    FileNotFoundError
        If a path in `source` does not exist.
    """
    patterns = {
        field_name: _compile_pattern(pattern, f"{field_name}_pattern")
        for field_name, pattern in (("label", label_pattern), ("subject", subject_pattern))
        if pattern is not None
    }
    if label_column is not None and label_pattern is not None:
        raise ValueError("pass either a label column or label_pattern, not both")
    entries: list[Entry] = []
    skipped: list[Skipped] = []
    for index, item in enumerate(_iterate_items(source)):
        is_directory = isinstance(item, Path) and item.is_dir()
        root = item if is_directory else None
        if isinstance(item, Path) and not is_directory and _is_manifest(item):
            root = item.parent
            listing = Listing(
                read_manifest(
                    item,
                    label_column,
                    allow_missing_labels=keep_unlabeled,
                    for_identity=for_identity and not patterns,
                ),
                [],
            )
        elif label_column is not None:
            name = item if isinstance(item, Path) else "an image in memory"
            raise ValueError(f"the label column {label_column!r} needs a CSV, not {name}")
        elif is_directory:
            listing = scan_directory(item)
        else:
            listing = Listing([Entry(resolve_image_source(item), name=_get_name(item, index))], [])
        if patterns:
            listing = _apply_patterns(listing, patterns, root)
        if is_directory and not keep_unlabeled:
            listing = _skip_unlabeled(listing)
        entries += listing.entries
        skipped += listing.skipped
    if not entries:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the given sources"
        raise ValueError(f"no images were found in {name}. {summarize_skipped(skipped)}".rstrip())
    for field_name in ("label", "subject"):
        check_label_collisions(
            {getattr(entry, field_name) for entry in entries} - {None}, field_name
        )
    return Listing(entries, skipped)


def collect_person_entries(
    source: Source,
    person: object = None,
    *,
    label_column: str | None = None,
    label_pattern: Pattern | None = None,
    subject_pattern: Pattern | None = None,
) -> Listing:
    """List images for enrolment, so that two people never get one label.

    Without `person`, the `label` of every entry is its person: the subject if there is one, and
    no label column or pattern was named. With `person`, the caller labels every image with it, and
    ValueError is raised if `source` shows several people. See `collect_entries` for the rest.
    """
    entries, skipped = collect_entries(
        source,
        label_column=label_column,
        label_pattern=label_pattern,
        subject_pattern=subject_pattern,
        for_identity=True,
    )
    if label_column is None and (label_pattern is None or subject_pattern is not None):
        entries = [entry._replace(label=entry.subject or entry.label) for entry in entries]
    if person is None:
        if unlabeled := [entry.path for entry in entries if entry.label is None]:
            raise ValueError(describe_missing_labels(unlabeled, can_name_person=True))
        return Listing(entries, skipped)

    labels = {entry.label for entry in entries} - {None}
    loose_paths = [path for path, reason in skipped if reason == _LOOSE_FILE_REASON]
    labels |= {entry.possible_label for entry in entries} - {None}
    if len(labels) > 1 or loose_paths:
        names = [path.name for path in loose_paths[:2]] + sorted(map(str, labels))
        raise ValueError(
            f"the images appear to show several people, {reprlib.repr(names)}, and one name would "
            "merge them: leave out the name (--name), or pass only that person's files or "
            "directories"
        )
    return Listing(entries, skipped)


def describe_missing_labels(paths: list[Path], can_name_person: bool = False) -> str:
    """Return the error message for images that need labels, with the options that give them."""
    message = (
        f"{paths[0]} has no label: pass the directory whose subdirectories are the labels, or a "
        "CSV with a 'label' column (--label-column names another)"
    )
    directories = {path.absolute().parent for path in paths}
    if len(directories) > 1:
        # File names such as 1.jpg repeat across people, so a pattern on them would merge people.
        parents = {directory.parent for directory in directories}
        return f"{message}, such as {parents.pop()}" if len(parents) == 1 else message
    if pattern := _suggest_label_pattern(paths):
        return (
            f"{message}. If the label is in the file name, pass a regular expression that "
            f"captures it, such as --label-pattern '{pattern}' (label_pattern=)"
        )
    message += ", or take labels from the file names with --label-pattern (label_pattern=)"
    if can_name_person:
        message += ". If every image shows one person, pass the name (--name)"
    return message


def _suggest_label_pattern(paths: list[Path]) -> str | None:
    """Return a pattern for the first part of the file names that varies, if its values repeat."""
    token = r"[^\W\d_]+|[0-9]+"
    stems = [path.stem if has_image_suffix(path.name) else path.name for path in paths]
    for index, column in enumerate(zip(*(re.findall(token, stem) for stem in stems), strict=False)):
        if (value_count := len(set(column))) == 1:
            continue
        if value_count == len(paths):
            return None
        prefix = stems[0][: list(re.finditer(token, stems[0]))[index].start()]
        if column[0].isdigit():
            group = r"(\d+)"
        elif re.search("[0-9]", stems[0][len(prefix) :]):
            group = r"(\D+?)[\W_]*\d"
        else:
            group = r"([^\W_]+)"
        return f"^{re.escape(prefix)}{group}".replace("'", ".")
    return None


def summarize_skipped(skipped: list[Skipped]) -> str:
    """Return the first few skipped files and their reasons, for a warning or an error."""
    shown = [f"{str(path)!r}: {reason}" for path, reason in skipped[:3]]
    return "; ".join([*shown, "..."] if len(skipped) > 3 else shown)


def expand_path(path: str | os.PathLike[str]) -> list[Path]:
    """Return `path`, or its matches if it has wildcards, which Windows shells do not expand."""
    expanded = Path(path).expanduser()
    if os.path.exists(expanded):  # noqa: PTH110
        return [expanded]
    text = str(expanded)
    # Brackets are common in file names, and are no wildcards on Windows.
    pattern = text.replace("[", "[[]")
    if re.search(r"[*?]", text) and (matches := glob.glob(pattern, recursive=True)):  # noqa: PTH207
        return [Path(match) for match in sorted(matches, key=get_natural_sort_key)]
    if re.match(r"(https?|ftp):", text):
        raise FileNotFoundError(f"{reprlib.repr(os.fspath(path))} is a URL: download it first")
    raise FileNotFoundError(f"{text if len(text) < 1024 else reprlib.repr(text)} does not exist")


def _iterate_items(source: Any) -> Iterator[Any]:
    """Yield paths that exist, and single images in memory."""
    if isinstance(source, str | os.PathLike):
        yield from expand_path(source)
    elif isinstance(source, bytes | bytearray | memoryview | Image.Image) or hasattr(
        source, "read"
    ):
        yield source
    elif hasattr(source, "skipped"):
        raise ValueError("source is the result of load_faces: pass its images or its paths")
    elif hasattr(source, "columns") or isinstance(source, dict):
        raise ValueError(f"source is a {type(source).__name__}: pass the paths or images in it")
    elif _is_pixel_array(source):
        array = np.asanyarray(source)
        if is_single_image(array):
            yield array
        else:
            check_image_batch(array, "source")
            yield from array
    elif isinstance(source, Iterable):
        for item in source:
            yield from _iterate_items(item)
    else:
        yield source  # resolve_image_source names the valid types.


def _is_pixel_array(source: Any) -> bool:
    if isinstance(source, list | tuple):
        while isinstance(source, list | tuple) and source:
            source = source[0]
        return isinstance(source, int | float | np.number)
    return hasattr(source, "__array__") and np.asarray(source).dtype.kind not in "OUST"


def _get_name(image: Any, index: int) -> str:
    name = getattr(image, "filename", None) or getattr(image, "name", None)
    return name if isinstance(name, str) and name else f"<image {index}>"


def _is_manifest(path: Path) -> bool:
    if path.suffix.casefold() in _WORKBOOK_SUFFIXES:
        raise ValueError(f'{path} is a workbook: save its sheet as "CSV UTF-8"')
    return path.suffix.casefold() in _MANIFEST_SUFFIXES and path.is_file()


def _skip_unlabeled(listing: Listing) -> Listing:
    entries, skipped = listing
    if all(entry.label is None for entry in entries):
        return listing
    loose = [Skipped(entry.path, _LOOSE_FILE_REASON) for entry in entries if entry.label is None]
    return Listing([entry for entry in entries if entry.label is not None], skipped + loose)


def _compile_pattern(pattern: Pattern, name: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except (re.PatternError, TypeError) as error:
        raise ValueError(f"{name} {pattern!r} is not a regular expression: {error}") from None
    if compiled.groups > 1 and name.removesuffix("_pattern") not in compiled.groupindex:
        raise ValueError(
            f"{name} {compiled.pattern!r} has {compiled.groups} groups: keep the one that "
            "captures the value, and write the others as (?:...)"
        )
    return compiled


def _apply_patterns(
    listing: Listing, patterns: dict[str, re.Pattern[str]], root: Path | None
) -> Listing:
    entries, skipped = [], list(listing.skipped)
    for entry in listing.entries:
        path = entry.path
        if root is not None and path.is_relative_to(root):
            path = path.relative_to(root)
        values: dict[str, Any] = {}
        for field_name, pattern in patterns.items():
            text = path.as_posix() if "/" in pattern.pattern else path.name
            match = pattern.search(normalize_label(text))
            group = field_name if field_name in pattern.groupindex else pattern.groups
            value = values[field_name] = normalize_label(match[group] or "") if match else ""
            if not value or (f".{value}" == path.suffix and has_image_suffix(path.name)):
                reason = (
                    f"{field_name}_pattern '{pattern.pattern}' captures no {field_name} in {text!r}"
                )
                skipped.append(Skipped(entry.path, reason))
                break
        else:
            entries.append(entry._replace(**values))
    return Listing(entries, skipped)
