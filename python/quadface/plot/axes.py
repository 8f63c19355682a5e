"""Creating and saving axes, and the styles that all plots share."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
lazy from matplotlib import pyplot

from ..support.arguments import Array, check_finite_array
from ..support.atomic_write import AnyPath, write_atomically

# For users' labels, which are neither TeX nor mathtext.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

# The lengths are coprime, so that a style repeats only after many series.
_MARKERS = ("o", "s", "^", "D", "v", "x", "P")
_LINE_STYLES = ("-", "--", "-.", ":")


def resolve_axes(ax: Axes | None) -> Axes:
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def get_series_style(index: int) -> dict[str, Any]:
    return {
        "color": f"C{index}",
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
        "linestyle": _LINE_STYLES[index % len(_LINE_STYLES)],
    }


def check_matrix(values: ArrayLike, name: str) -> Array:
    array = check_finite_array(values, name)
    if array.ndim != 2:
        raise ValueError(f"{name} must have two axes, not shape {array.shape}")
    return array


def save_figure(ax: Axes, path: AnyPath) -> None:
    """Write the figure of `ax`; a PDF embeds TrueType fonts, as publishers require.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The result of a plotting function.
    path : path
        A file to write or replace. Its extension is the format, such as ``.pdf`` or ``.png``.
    """
    figure = ax.get_figure(root=True)
    if figure is None:
        raise ValueError("ax belongs to no figure")
    with (
        matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}),
        write_atomically(path) as temporary_path,
    ):
        figure.savefig(temporary_path, format=Path(path).suffix.removeprefix("."), dpi=300)
