"""Plots of results, studies and comparisons."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike

from ..support.text import escape_text
from .axes import PLAIN_TEXT, check_matrix, get_series_style, resolve_axes
lazy from ..evaluation import (
    AttributeResult,
    Comparison,
    IdentityResult,
    QuadtreeStudy,
    StripsStudy,
)

_MAX_LABELED_CLASSES = 30
_MAX_LABEL_LENGTH = 20
_MAX_MARKER_COUNT = 25


def threshold_sweep(study: QuadtreeStudy, ax: Axes | None = None) -> Axes:
    """Draw accuracy and the number of regions against the threshold, and the best grids.

    Parameters
    ----------
    study : QuadtreeStudy
        The result of `quadtree_study`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = resolve_axes(ax)
    count_axes = ax.twinx()
    for index, family in enumerate(("split", "split-merge")):
        rows = sorted(row for row in study.rows if row.family == family)
        thresholds, style = [row.setting for row in rows], get_series_style(index)
        ax.plot(thresholds, [row.accuracy for row in rows], label=family, **style)
        style |= {"markerfacecolor": "white", "linewidth": 0.7, "alpha": 0.6}
        count_axes.plot(thresholds, [row.regions for row in rows], **style)
    for row in study.best():
        if row.family.endswith("grid"):
            line_style = "-." if row.family == "weighted grid" else ":"
            label = f"{row.family} {row.setting:g}"
            ax.axhline(row.accuracy, color="black", ls=line_style, linewidth=0.9, label=label)
    count_axes.set(ylabel="regions (open markers)", ylim=(0, None))
    ax.set(xlabel="threshold", ylabel="accuracy (filled markers)")
    _limit_rate_axis(ax)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def cmc(curves: Any, ax: Axes | None = None, *, method: str | None = None) -> Axes:
    """Draw cumulative match curves.

    Parameters
    ----------
    curves : array, IdentityResult, a dict of those by name, StripsStudy or Comparison
        One curve or several. Of a study, the selected layouts are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    method : str, optional
        The subspace method of a `StripsStudy` to draw; by default all.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    if isinstance(curves, StripsStudy):
        curves = {
            row.kind if method else f"{row.method.upper()}, {row.kind}": row.cmc
            for row in curves.best()
            if method in (None, row.method)
        }
        if not curves:
            raise ValueError(f"the study has no rows for method={method!r}")
    named = {
        name: np.asarray(value.cmc if isinstance(value, IdentityResult) else value, float)
        for name, value in _get_named_series(curves).items()
    }
    ax, length = resolve_axes(ax), max(map(len, named.values()))
    interval = -(-length // _MAX_MARKER_COUNT)
    lines = [
        ax.plot(np.arange(len(curve)) + 1, curve, markevery=interval, **get_series_style(index))[0]
        for index, curve in enumerate(named.values())
    ]
    _draw_legend(ax, lines, list(named))
    ax.set(xlabel="rank", ylabel="probes identified")
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=True).tick_values(0, length)
    ax.set_xticks([1, *(tick for tick in ticks if 1 < tick <= length)])
    _limit_rate_axis(ax)
    return ax


def roc(
    false_accept_rates: Any, true_accept_rates: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw ROC curves, with the false-accept rate on a logarithmic axis.

    Parameters
    ----------
    false_accept_rates : array, IdentityResult, or a dict of IdentityResult by name
        The first result of `evaluation.roc_curve`, or results with an open-set test.
    true_accept_rates : array, optional
        The second result of `evaluation.roc_curve`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    curves: dict[Any, Any] = {None: (false_accept_rates, true_accept_rates)}
    if true_accept_rates is None:
        results = _get_named_series(false_accept_rates)
        if any(getattr(result, "open_set", None) is None for result in results.values()):
            raise ValueError("roc needs true_accept_rates, or results that have an open_set")
        curves = {name: result.open_set.roc for name, result in results.items()}
    ax = resolve_axes(ax)
    lines = [
        ax.plot(*curve, markevery=[], **get_series_style(index))[0]
        for index, curve in enumerate(curves.values())
    ]
    _draw_legend(ax, lines, list(curves))
    ax.set(xscale="log", xlabel="false-accept rate", ylabel="true-accept rate")
    ax.set_xlim(right=1, auto=None)
    _limit_rate_axis(ax)
    return ax


def comparison(result: Comparison, ax: Axes | None = None, *, differences: bool = False) -> Axes:
    """Draw each method's accuracy, or each pair's difference, with its 95% interval.

    Parameters
    ----------
    result : Comparison
        The result of `compare_methods`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    differences : bool
        Draw the paired differences. Significant ones have filled markers.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = resolve_axes(ax)
    if differences:
        entries = [
            (
                f"{_shorten_label(pair.first)} \N{MINUS SIGN} {_shorten_label(pair.second)}",
                *pair[2:4],
                pair.is_significant,
            )
            for pair in result.differences
        ]
        ax.axvline(0, color="gray", linewidth=0.8)
    else:
        entries = [(_shorten_label(row.method), *row[1:3], True) for row in result.rows]
    for index, (_, value, interval, is_filled) in enumerate(entries):
        ax.plot(interval, (index, index), "k|-")
        ax.plot(value, index, "ko", markerfacecolor="black" if is_filled else "white")
    ax.set_yticks(range(len(entries)), [entry[0] for entry in entries], **PLAIN_TEXT)
    ax.set_ylim(len(entries) - 0.5, -0.5)
    ax.set_xlabel("difference (filled: significant)" if differences else "accuracy")
    _format_percentages(ax.xaxis)
    return ax


def confusion(
    matrix: ArrayLike | AttributeResult,
    classes: Any = None,
    ax: Axes | None = None,
    *,
    normalize: bool = False,
) -> Axes:
    """Draw a confusion matrix, shaded by the fraction of each row.

    Parameters
    ----------
    matrix : array of shape (classes, classes), or AttributeResult
        Counts with the true class in rows and the predicted class in columns.
    classes : sequence, optional
        The labels; by default those of the result, or the indices.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.
    normalize : bool
        Write percentages of each row in place of counts.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    if isinstance(matrix, AttributeResult):
        classes = matrix.classes if classes is None else classes
        matrix = matrix.confusion
    counts, ax = check_matrix(matrix, "matrix"), resolve_axes(ax)
    totals = counts.sum(axis=1, keepdims=True)
    fractions = counts / np.where(totals > 0, totals, 1)
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1)
    ax.set(xlabel="predicted label", ylabel="true label")
    if len(counts) <= _MAX_LABELED_CLASSES:
        names = list(map(_shorten_label, range(len(counts)) if classes is None else classes))
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", **PLAIN_TEXT)
        ax.set_yticks(range(len(names)), names, **PLAIN_TEXT)
        for row, column in zip(*np.nonzero(counts), strict=True):
            fraction = fractions[row, column]
            text = f"{fraction:.0%}" if normalize else f"{counts[row, column]:g}"
            color = "white" if fraction > 0.5 else "black"
            ax.text(column, row, text, ha="center", va="center", color=color, **PLAIN_TEXT)
    return ax


def _get_named_series(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Comparison):
        if not all(isinstance(result, IdentityResult) for result in value.results.values()):
            raise ValueError("the comparison has no rankings: pass gallery to compare_methods")
        return value.results
    return value if isinstance(value, Mapping) else {None: value}


def _draw_legend(ax: Axes, lines: list[Any], names: list[Any]) -> None:
    if names != [None]:
        labels = [escape_text(name) for name in names]
        legend = ax.legend(lines, labels, loc="lower right", fontsize="small", handlelength=3)
        for text in legend.get_texts():
            text.set(**PLAIN_TEXT)


def _shorten_label(label: object) -> str:
    text = escape_text(label)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def _limit_rate_axis(ax: Axes) -> None:
    """End the axis just above 100%, since Matplotlib would centre a flat, perfect curve."""
    bottom, top = ax.get_ylim()
    ax.set_ylim(top=min(top, 1 + 0.05 * (1 - bottom)), auto=None)
    _format_percentages(ax.yaxis)


def _format_percentages(axis: Axis) -> None:
    axis.set_major_formatter(PercentFormatter(1))
