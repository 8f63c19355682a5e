"""A CSV that lists images: the meaning of its columns and cells."""

import functools
import itertools
import math
import os
import re
import reprlib
import unicodedata
from collections.abc import Callable
from pathlib import Path

from ..support.label_text import normalize_label
from .csv_records import (
    Header,
    Record,
    find_header,
    iterate_records,
    list_leading_records,
    normalize_heading,
)
from .entries import Entry, parse_split_name
from .eye_units import check_eye_units
from .file_types import has_image_suffix

# For each role, the accepted headings in order of preference.
_HEADINGS = {
    "path": (
        *("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
        *("imgpath", "imagefile", "imagename", "img", "picture"),
    ),
    "label": ("label", "class"),
    "subject": ("subject", "subjectid", "person", "personid"),
    "split": ("split", "subset", "set", "partition", "usage"),
}
# Without a subject column, one of these names the person.
_PERSON_HEADING = re.compile(r"identity(id)?|(full|person|subject)?name|who|individual|participant")
# These may name the person, so the labels beside them may be something else.
_POSSIBLE_PERSON_HEADING = re.compile(
    r"(first|last|given|family|sur|fore|user|nick|display)name|nom|nombre|nome|persona|personne"
    r"|(student|employee|user|patient|member|actor|celebrity|participant|individual)(id|name)?"
)
_EYE_HEADINGS = [
    tuple(
        f"{heading}{unit}"
        for heading in (
            f"{side}eye{axis}",
            f"eye{side}{axis}",
            f"{side}{axis}",
            f"eye{number}{axis}",
            f"{side[0]}{axis}",
        )
        for unit in ("", "px")
    )
    for number, side in enumerate(("left", "right"), 1)
    for axis in "xy"
]
_EYE_COLUMNS = "left_eye_x, left_eye_y, right_eye_x and right_eye_y"
# The error values of spreadsheets, in any language, and the missing values of data frames.
# "NA", "None" and "Nan" are valid labels.
_MISSING_VALUE = re.compile(
    r"#[^\s#]+[!?]|#(N/A|N/D|N/B|NV|\u041d/\u0414|GETTING_DATA)|#{3,}|Err:[0-9]+"
    r"|nan|NaN|NAN|<NA>|NaT|N/A|n/a|NULL|null|\\N"
)
_PIXEL_STRING = re.compile(r"[\[( ]*([0-9.]+[\s,;\[\]]+){16}|data:image/|.{4096}", re.DOTALL)
_PIXEL_ADVICE = (
    "holds pixel values, not paths: convert them to an array in Python and pass that to "
    "load_faces, or save them as image files"
)


def read_manifest(
    path: Path,
    label_column: str | None = None,
    *,
    allow_missing_labels: bool = False,
    for_identity: bool = False,
) -> list[Entry]:
    """Return the images that a CSV lists.

    `label_column` is the heading of the labels, if it is not "label". With `allow_missing_labels`,
    a blank label or subject is None. With `for_identity`, it is an error if there is no subject
    column but another column may name the person.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            f'{path} is not UTF-8 text: save it from the spreadsheet as "CSV UTF-8"'
        ) from None
    try:
        header, records = _split_header(text, path.parent)
        columns = _find_columns(header.cells, records, label_column, for_identity)
        eye_columns = _find_eye_columns(header.cells)
        resolve_path = _create_path_resolver(path.parent)
        entries = [
            _parse_record(record, header, columns, eye_columns, resolve_path, allow_missing_labels)
            for record in records
        ]
        if eye_columns:
            check_eye_units(entries, [header.cells[column] for column in eye_columns])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return entries


def _score_header(cells: list[str]) -> int:
    keys = set(map(normalize_heading, cells))
    if keys.isdisjoint(_HEADINGS["path"]):
        return 0
    return sum(not keys.isdisjoint(headings) for headings in (*_HEADINGS.values(), *_EYE_HEADINGS))


def _split_header(text: str, directory: Path) -> tuple[Header, list[Record]]:
    leading_records = list_leading_records(text)
    header = find_header(leading_records, _score_header) or _infer_header(
        leading_records, directory
    )
    keys = [normalize_heading(cell) for cell in header.cells]
    return header, [
        record
        for record in iterate_records(text, header.delimiter)
        # The header is repeated where two tables were concatenated.
        if record.line_number > header.line_number
        and (
            normalize_heading(record.cells[0]) != keys[0]
            or [normalize_heading(cell) for cell in record.cells] != keys
        )
    ]


def _infer_header(leading_records: dict[str, list[Record]], directory: Path) -> Header:
    """Accept OpenCV's `path;label` rows and a plain list of paths, which have no header."""
    tables = {
        delimiter: list(itertools.dropwhile(lambda row: _is_title(row.cells, directory), records))
        for delimiter, records in leading_records.items()
    }
    candidates = [(delimiter, records) for delimiter, records in tables.items() if records]
    for delimiter, records in sorted(candidates, key=lambda item: -len(item[1][0].cells)):
        line_number, (path_cell, *other_cells) = records[0]
        if _is_path(path_cell, directory) and not (
            any(other_cells[1:]) or any(map(has_image_suffix, other_cells))
        ):
            has_labels = any(any(cells[1:]) for _, cells in records)
            return Header(delimiter, line_number - 1, ["path", "label"] if has_labels else ["path"])
        if other_cells:
            break
    if any(
        re.fullmatch(r"pixels?[0-9]*", normalize_heading(cell))
        for records in leading_records.values()
        for _, cells in records[:1]
        for cell in cells
    ):
        raise ValueError(f"the table {_PIXEL_ADVICE}")
    raise ValueError(
        "no column is headed 'path': the first row must name the columns, such as "
        "path,label,subject"
    )


def _is_path(cell: str, directory: Path) -> bool:
    return has_image_suffix(cell) or os.path.isfile(directory / cell)  # noqa: PTH113


def _is_title(cells: list[str], directory: Path) -> bool:
    """Return whether a row is one cell of text. One with "/" may be a missing file's path."""
    return not (any(cells[1:]) or "/" in cells[0] or _is_path(cells[0], directory))


def _find_column(keys: list[str], headings: tuple[str, ...]) -> int | None:
    for heading in headings:
        if keys.count(heading) > 1:
            raise ValueError(f"two columns are headed {heading!r}: rename one")
        if heading in keys:
            return keys.index(heading)
    return None


def _find_columns(
    headings: list[str], records: list[Record], label_column: str | None, for_identity: bool
) -> dict[str, int]:
    """Return the index of the column for each role that has one."""
    keys = [normalize_heading(heading) for heading in headings]
    accepted = _HEADINGS | ({"label": (normalize_heading(label_column),)} if label_column else {})
    columns = {
        role: column
        for role, choices in accepted.items()
        if (column := _find_column(keys, choices)) is not None
    }
    if label_column and "label" not in columns:
        shown = reprlib.Repr(maxlist=20).repr(headings)
        raise ValueError(f"there is no column {label_column!r}; the columns are {shown}")
    if "subject" in columns:
        return columns

    def find_candidates(pattern: re.Pattern[str]) -> list[int]:
        return [
            column
            for column, key in enumerate(keys)
            if pattern.fullmatch(key) and _may_name_people(records, column, columns["path"])
        ]

    candidates = find_candidates(_PERSON_HEADING)
    if len(candidates) == 1:
        return columns | {"subject": candidates[0]}
    candidates += find_candidates(_POSSIBLE_PERSON_HEADING)
    if candidates and for_identity and not label_column:
        names = [
            headings[column] for column in (*candidates, columns.get("label")) if column is not None
        ]
        raise ValueError(
            f"it is ambiguous which of the columns {names} names the person: head it 'subject', "
            "or pass it as the label column (--label-column)"
        )
    return columns


def _may_name_people(records: list[Record], column: int, path_column: int) -> bool:
    """Return False for a column that is empty, or repeats the names of the files."""
    pairs = [
        (cells[column], cells[path_column].replace("\\", "/").rpartition("/")[2])
        for _, cells in records
        if len(cells) > max(column, path_column) and cells[column]
    ]
    return not all(
        value == file_name or (value == Path(file_name).stem and re.search("[0-9]", value))
        for value, file_name in pairs
    )


def _find_eye_columns(headings: list[str]) -> list[int]:
    keys = [normalize_heading(heading) for heading in headings]
    columns = [
        column for choices in _EYE_HEADINGS if (column := _find_column(keys, choices)) is not None
    ]
    if len(columns) < 4 and (
        columns or any(re.search(r"eye.*[xy](\d|%|pct|percent)?$|^[xy].*eye", key) for key in keys)
    ):
        raise ValueError(f"eye positions need four columns, in pixels: {_EYE_COLUMNS}")
    return columns


def _parse_record(
    record: Record,
    header: Header,
    columns: dict[str, int],
    eye_columns: list[int],
    resolve_path: Callable[[str], Path],
    allow_missing_labels: bool,
) -> Entry:
    line_number, cells = record
    if any(cells[len(header.cells) :]):
        raise ValueError(
            f"line {line_number} has {len(cells)} cells under {len(header.cells)} headings: put "
            f"quotes around a value that contains {header.delimiter!r}"
        )
    cells = cells + [""] * (len(header.cells) - len(cells))

    def get_cell(column: int) -> str:
        cell, heading = cells[column], header.cells[column]
        if not normalize_label(cell) or _MISSING_VALUE.fullmatch(cell):
            detail = f" ({cell!r} marks an error or a missing value)" if cell else ""
            raise ValueError(
                f"line {line_number} has no {heading!r}{detail}: fill it in, or delete the row"
            )
        return cell

    def get_label(role: str) -> str | None:
        if role not in columns:
            return None
        try:
            cell = get_cell(columns[role])
        except ValueError:
            if allow_missing_labels:
                return None
            raise
        # An apostrophe before what looks like a formula only tells spreadsheets that it is text.
        return normalize_label(re.sub(r"^'(?=[=+@-])", "", cell))

    path_cell = get_cell(columns["path"])
    if _PIXEL_STRING.match(path_cell):
        raise ValueError(f"the column {header.cells[columns['path']]!r} {_PIXEL_ADVICE}")
    if re.match(r"(https?|s3|gs|ftp)://", path_cell):
        raise ValueError(f"line {line_number} has a URL: download the images and list their paths")
    numbers = [
        _parse_coordinate(get_cell(column), header.delimiter, line_number) for column in eye_columns
    ]
    return Entry(
        resolve_path(path_cell),
        get_label("label"),
        get_label("subject"),
        tuple(zip(numbers[::2], numbers[1::2], strict=True)) or None,
        parse_split_name(cells[columns["split"]]) if "split" in columns else None,
    )


def _parse_coordinate(cell: str, delimiter: str, line_number: int) -> float:
    # With semicolons as delimiters the decimal mark is a comma, and a point groups thousands.
    if re.fullmatch(r"[1-9]\.\d{3}" if delimiter == ";" else r"[1-9],\d{3}", cell):
        raise ValueError(
            f"line {line_number}: the {cell[1]!r} in {cell!r} could mark decimals or thousands: "
            "write it without one"
        )
    text = unicodedata.normalize("NFKC", cell)
    if grouped := re.fullmatch(r"\d{1,3}(?:([ '])\d{3}([.,]\d+)?|([.,])\d{3}(?!\3)[.,]\d+)", text):
        text = text.replace(grouped[1] or grouped[3], "")
    try:
        if math.isfinite(number := float(text.replace(",", "."))):
            return number
    except ValueError:
        pass
    problem = "is in percent" if "%" in cell else "is not a plain number"
    raise ValueError(
        f"line {line_number}: the eye position {reprlib.repr(cell)} {problem}: give it in pixels"
    )


def _create_path_resolver(directory: Path) -> Callable[[str], Path]:
    """Return a function from a path cell to its file, in whichever Unicode form that is named."""

    @functools.cache
    def list_names(parent: Path) -> dict[str, str]:
        try:
            return {
                unicodedata.normalize("NFC", child.name): child.name for child in parent.iterdir()
            }
        except OSError:
            return {}

    def match_name(path: Path) -> Path:
        if path.parent == path or os.path.lexists(path):
            return path
        parent = match_name(path.parent)
        return parent / list_names(parent).get(unicodedata.normalize("NFC", path.name), path.name)

    def resolve_path(cell: str) -> Path:
        path = directory / cell.replace("\\", "/")
        return path if cell.isascii() else match_name(path)

    return resolve_path
