"""Tables as CSV and LaTeX text, in which users' labels and paths stay plain text."""

import csv
import io

from ..support.atomic_write import AnyPath, write_atomically
from ..support.text import Table, escape_spreadsheet_cell, format_cell

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def list_columns(table: Table) -> list[str]:
    return list(dict.fromkeys(column for row in table for column in row))


def format_csv(table: Table) -> str:
    """A row that lacks a column gets an empty cell."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list_columns(table))
    writer.writeheader()
    writer.writerows(
        {column: escape_spreadsheet_cell(cell) for column, cell in row.items()} for row in table
    )
    return text.getvalue()


def write_csv_table(table: Table, path: AnyPath | None) -> str:
    # The byte-order mark makes Excel read UTF-8.
    return write_text(format_csv(table), path, "utf-8-sig")


def write_text(text: str, path: AnyPath | None, encoding: str = "utf-8") -> str:
    """Write `text` unless `path` is None, and return it."""
    if path is not None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(text, encoding, newline="")
    return text


def format_latex(table: Table) -> str:
    """Return a `tabular` environment for the booktabs package."""

    def format_row(cells: list[str]) -> str:
        row = " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"
        # After `\\` or a rule, these would start an optional argument.
        return "{}" + row if row.lstrip().startswith(("[", "*", "(")) else row

    alignment = "".join("l" if isinstance(cell, str) else "r" for cell in table[0].values())
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        format_row([column.replace("_", " ") for column in table[0]]),
        r"\midrule",
        *(format_row([format_cell(cell, column) for column, cell in row.items()]) for row in table),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
