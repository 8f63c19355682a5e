"""Escaping and formatting of users' labels and paths for display."""

import unicodedata
from typing import Any

type Table = list[dict[str, Any]]

# Controls, lone surrogates from undecodable file names, and line or paragraph separators.
_ESCAPED_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_BIDIRECTIONAL_CONTROLS = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def escape_text(value: object) -> str:
    """Return `value` as text, with control and bidirectional characters escaped."""
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in _ESCAPED_CATEGORIES
        or character in _BIDIRECTIONAL_CONTROLS
        else character
        for character in str(value)
    )


def format_cell(value: object, column: str) -> str:
    """Return a table cell as display text."""
    if isinstance(value, float):
        is_fraction = (
            column in ("accuracy", "selection", "probability")
            or column.removeprefix("rank_").isdigit()
        )
        return (
            f"{value:.1%}"
            if is_fraction
            else f"{value:.3g}"
            if abs(value) < 100
            else f"{value:.0f}"
        )
    return "" if value is None else escape_text(value)


def escape_spreadsheet_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return value
    text = escape_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
