"""Which figures a result gets. They show averages and maps, and single faces only on request."""

import base64
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plot
from ..evaluation import (
    AttributeResult,
    Comparison,
    IdentityResult,
    QuadtreeStudy,
    Result,
    StripsStudy,
)
from ..regions.geometry import Regions
from ..regions.relevance import relevance_map
from ..support.arguments import Array
from ..support.text import escape_text

_MAX_EXPLAINED_IMAGES = 200
_MAX_SHOWN_ERRORS = 12
# The leading basis images of a smaller set resemble the subjects in it.
_MIN_IMAGES_FOR_BASES = 50
# Matplotlib's style is global, so concurrent reports would restore each other's.
_STYLE_LOCK = threading.Lock()


class RenderedFigure(NamedTuple):
    caption: str
    png: str  # base64


def render_charts(result: Result) -> Iterator[RenderedFigure]:
    match result:
        case AttributeResult():
            yield _render_figure("Confusion matrix", plot.confusion, result)
        case IdentityResult():
            yield _render_figure("Cumulative match curve", plot.cmc, result)
            if result.open_set is not None:
                caption = "ROC per claim, with half of the people as strangers"
                yield _render_figure(caption, plot.roc, result)
        case QuadtreeStudy():
            caption = "Accuracy and the number of regions against the threshold"
            yield _render_figure(caption, plot.threshold_sweep, result)
        case StripsStudy():
            for method in dict.fromkeys(row.method for row in result.rows):
                caption = f"Cumulative match curves of {method.upper()}"
                yield _render_figure(caption, partial(plot.cmc, method=method), result)
        case Comparison():
            yield _render_figure("Accuracy, with 95% intervals", plot.comparison, result)
            draw = partial(plot.comparison, differences=True)
            yield _render_figure("Paired differences, with 95% intervals", draw, result)


def render_maps(
    result: Result, pixels: Array, labels: Array, mean_face: Array, model: Any, show_faces: bool
) -> Iterator[RenderedFigure]:
    if isinstance(result, QuadtreeStudy) and result.relevance.size:
        relevance, caption = result.relevance, "The study's relevance map"
    else:
        relevance, caption = relevance_map(pixels, labels), "Where the labels differ"
    yield _render_figure(caption, plot.relevance, relevance)
    if isinstance(result, QuadtreeStudy):
        min_size = result.provenance.parameters.get("min_size")
        for row in result.best():
            if row.family.startswith("split"):
                is_merged = row.family == "split-merge"
                regions = Regions.quadtree(relevance, row.setting, min_size, is_merged)
                layout, weights = regions.resize(mean_face.shape), regions.mean(relevance)
                caption = f"Regions and weights on the mean face: {row.family} at {row.setting:g}"
                yield _render_figure(caption, plot.regions, layout, mean_face, weights)
    elif isinstance(result, StripsStudy):
        best = max(result.rows, key=lambda row: (row.strips > 1, row.selection))
        orientation = "vertical" if "vertical" in best.kind else "horizontal"
        layout = Regions.strips(mean_face.shape, best.strips, orientation, best.overlap)
        caption = f"The strips selected for {best.method.upper()}, on the mean face"
        yield _render_figure(caption, plot.strips, layout, mean_face)
    elif hasattr(model, "explain"):
        maps = model.explain(pixels[:: max(1, len(pixels) // _MAX_EXPLAINED_IMAGES)])
        caption = "Mean evidence for the predictions, on the mean face"
        yield _render_figure(caption, plot.evidence, maps.mean(axis=0), mean_face)
    elif hasattr(model, "regions_"):
        arguments = model.regions_, mean_face, getattr(model, "weights_", None)
        yield _render_figure("The model's regions on the mean face", plot.regions, *arguments)
        has_bases = getattr(model, "method", "lbp") != "lbp" and len(bases := model.basis_images())
        if has_bases and (show_faces or len(pixels) >= _MIN_IMAGES_FOR_BASES):
            caption = "The first region's leading basis images"
            yield _render_figure(caption, plot.basis_images, bases)


def render_errors(
    result: AttributeResult | IdentityResult, pixels: Array, labels: Array
) -> Iterator[RenderedFigure]:
    for index in np.flatnonzero(result.predictions != labels[result.probes])[:_MAX_SHOWN_ERRORS]:
        row, prediction = result.probes[index], result.predictions[index]
        caption = f"An error: {escape_text(labels[row])} predicted as {escape_text(prediction)}"
        yield _render_figure(caption, _draw_image, pixels[row])


def _draw_image(pixels: Array, ax: Axes) -> None:
    ax.imshow(pixels, cmap="gray", vmin=0, vmax=255)
    ax.set_axis_off()


def _render_figure(caption: str, draw: Callable[..., object], *arguments: Any) -> RenderedFigure:
    png = io.BytesIO()
    with _STYLE_LOCK, style.context("default"), warnings.catch_warnings():
        # Labels in scripts that the figure's font lacks can be read in the page's table.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(4.6, 3.7), dpi=140, layout="constrained")
        draw(*arguments, ax=figure.subplots())
        figure.savefig(png, format="png", metadata={"Software": None})
    return RenderedFigure(caption, base64.b64encode(png.getvalue()).decode())
