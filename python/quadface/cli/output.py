"""Results go to standard output; progress, notes and errors to standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..support.atomic_write import resolve_output_path
from ..support.jobs import Progress
from ..support.text import Table, escape_text, format_cell
lazy from ..io.layouts import expand_path
lazy from ..io.table_formats import write_csv_table, write_text


def print_to_stderr(message: str) -> None:
    print(escape_text(message), file=sys.stderr)


def validate_output_paths(
    force: bool, *paths: Path | None, inputs: Iterable[Path | None] = ()
) -> None:
    """Raise before the work starts if an output exists, is repeated, or is an input."""
    targets = [resolve_output_path(path) for path in paths if path is not None]
    if len(set(targets)) < len(targets):
        raise ValueError("two outputs were given the same file")
    for source in (match for path in filter(None, inputs) for match in expand_path(path)):
        if resolve_output_path(source) in targets:
            raise ValueError(f"{source} is an input, so it cannot be an output too")
    for target in targets:
        if target.exists() and not force:
            raise FileExistsError(
                f"{target} exists: choose another name, or pass --force to replace it"
            )


@contextmanager
def show_progress(description: str) -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    with progress.Progress(
        console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_result(
    as_json: bool, data: dict[str, Any], lines: Iterable[str], table: Table | None = None
) -> None:
    if as_json:
        print(json.dumps(data, indent=2, default=str))
        return
    for line in lines:
        print(escape_text(line))
    if table:
        _print_table(table)


def write_csv(path: Path | None, table: Table, columns: Sequence[str] = ()) -> None:
    """Write `table` if there is a `path`. An empty table gives only the header `columns`."""
    if path is None:
        return
    if table:
        write_csv_table(table, path)
    else:
        write_text(",".join(columns) + "\r\n", path)


def _print_table(table: Table) -> None:
    """Plain columns: nothing is cut or wrapped, and no markup is read."""
    from rich.cells import cell_len

    rows = [
        [name.replace("_", " ") for name in table[0]],
        *([format_cell(value, name) for name, value in row.items()] for row in table),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print(
            "  ".join(
                cell + " " * (width - cell_len(cell))
                for cell, width in zip(row, widths, strict=True)
            ).rstrip()
        )
