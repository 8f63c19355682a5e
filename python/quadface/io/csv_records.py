"""The rows of a CSV as people type it and spreadsheets save it: delimiter, header and quotes."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from .file_types import has_image_suffix

_DELIMITERS = ",;\t|"
_MAX_ROWS_BEFORE_HEADER = 20


class Record(NamedTuple):
    line_number: int
    cells: list[str]


class Header(NamedTuple):
    delimiter: str
    line_number: int
    cells: list[str]


def iterate_records(text: str, delimiter: str) -> Iterator[Record]:
    """Yield the rows that are not blank, with their cells stripped."""
    lines = io.StringIO(text).readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    start = 0
    try:
        for row in reader:
            if any("\n" in cell for cell in row):
                _check_quotes(lines[start : reader.line_num], row, delimiter, start + 1)
            # A table that is pasted from Markdown keeps its code fences.
            if any(cells := [cell.strip() for cell in row]) and not cells[0].startswith("```"):
                yield Record(start + 1, cells)
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"line {start + 1} has a cell of over {csv.field_size_limit()} characters: close any "
            "open quote, and list image files, not pixel values"
        ) from None


def _check_quotes(lines: list[str], row: list[str], delimiter: str, line_number: int) -> None:
    """Raise if a record spans `lines` because a stray quote absorbed the following rows."""
    try:
        next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        # Two stray quotes can pair up. The lines between them then list images.
        is_valid = not all(
            any(has_image_suffix(cell.strip('" \n')) for cell in line.split(delimiter))
            and line.count(delimiter) >= max(1, len(row) - 1)
            for line in lines
            if line.strip()
        )
    except csv.Error:
        is_valid = False
    if not is_valid:
        raise ValueError(f"line {line_number} opens a quote that is not closed")


def list_leading_records(text: str) -> dict[str, list[Record]]:
    """Return the first records under each possible delimiter."""
    leading_text = "".join(itertools.islice(io.StringIO(text), 10 * _MAX_ROWS_BEFORE_HEADER))
    records: dict[str, list[Record]] = {delimiter: [] for delimiter in _DELIMITERS}
    for delimiter, collected in records.items():
        with suppress(ValueError):  # Quotes are invalid under the wrong delimiter.
            collected.extend(
                itertools.islice(iterate_records(leading_text, delimiter), _MAX_ROWS_BEFORE_HEADER)
            )
    return records


def find_header(
    leading_records: dict[str, list[Record]], score_header: Callable[[list[str]], int]
) -> Header | None:
    """Return the row above the data that has the highest positive score."""
    best, best_rank = None, (0, 0)
    for delimiter, records in leading_records.items():
        has_candidate = False
        for line_number, cells in records:
            if any(map(has_image_suffix, cells)):
                if has_candidate:
                    break
            elif score := score_header(cells):
                has_candidate = True
                rank = score, sum(map(bool, cells))
                # A title can be a column's name, such as "Photo", directly above a header.
                is_below_title = (
                    best is not None
                    and rank == best_rank == (1, 1)
                    and best.delimiter == delimiter
                    and normalize_heading(cells[0]) != normalize_heading(best.cells[0])
                )
                if rank > best_rank or is_below_title:
                    best, best_rank = Header(delimiter, line_number, cells), rank
    return best


def normalize_heading(heading: str) -> str:
    """Return `heading` without case, separators and any unit in brackets."""
    return re.sub(r"[\s_.:#*\-\u200b\ufeff]|\(.*\)|\[.*\]", "", heading.casefold())
