"""Plots in image coordinates: maps, regions and basis images."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from ..regions.geometry import Regions, check_regions
from ..support.arguments import Array, check_finite_array, check_integer
from .axes import check_matrix, get_series_style, resolve_axes

# Evidence below this fraction of the largest magnitude gets no contour.
_CONTOUR_FRACTION = 0.3


def relevance(values: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw a relevance map with its scale.

    Parameters
    ----------
    values : array of shape (height, width)
        The map.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = resolve_axes(ax)
    image = ax.imshow(check_matrix(values, "relevance"), cmap="magma")
    ax.figure.colorbar(image, ax=ax, label="relevance", shrink=0.8)
    ax.set_axis_off()
    return ax


def evidence(values: ArrayLike, face: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw a map from `explain`: red with solid contours is for the label, blue dashed against.

    Parameters
    ----------
    values : array of shape (height, width) or (1, height, width)
        The signed evidence per pixel, from `FaceClassifier` or `FaceRecognizer`.
    face : array of shape (height, width) or (n, height, width), optional
        The background: one face, or several whose mean is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    array = np.asarray(values)
    signed = check_matrix(array[0] if array.shape[:-2] == (1,) else array, "values")
    ax = _draw_background(face, signed.shape, ax)
    limit = float(np.abs(signed).max()) or 1
    image = ax.imshow(
        signed, cmap="RdBu_r", vmin=-limit, vmax=limit, alpha=1 if face is None else 0.6
    )
    colorbar = ax.figure.colorbar(image, ax=ax, label="evidence per pixel", shrink=0.8)
    levels = [-_CONTOUR_FRACTION * limit, _CONTOUR_FRACTION * limit]
    if min(signed.shape) > 1:
        ax.contour(signed, levels, colors="black", linewidths=0.9, linestyles=["--", "-"])
        for level, line_style in zip(levels, ("--", "-"), strict=True):
            colorbar.ax.axhline(level, color="black", linewidth=0.9, linestyle=line_style)
    return ax


def regions(
    layout: Regions,
    face: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the outlines of regions, and their weights as colour.

    Parameters
    ----------
    layout : Regions
        The regions.
    face : array of shape (height, width) or (n, height, width), optional
        The background: one face, or several whose mean is drawn.
    weights : array of shape (len(layout),), optional
        One value per region.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = _draw_background(face, check_regions(layout).shape, ax)
    if weights is not None:
        image = ax.imshow(layout.paint(weights), cmap="magma", alpha=1 if face is None else 0.55)
        ax.figure.colorbar(image, ax=ax, label="weight", shrink=0.8)
    outlines = _compute_outlines(layout)
    ax.add_collection(LineCollection(outlines, colors="white", linewidths=0.7, zorder=3))
    ax.add_collection(LineCollection(outlines, colors="black", linewidths=1.4, zorder=2))
    return ax


def strips(layout: Regions, face: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw each region as a numbered, tinted band, so that overlaps are visible.

    Parameters
    ----------
    layout : Regions
        The strips.
    face : array of shape (height, width) or (n, height, width), optional
        The background: one face, or several whose mean is drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = _draw_background(face, check_regions(layout).shape, ax)
    for region, top, left, bottom, right in layout.rectangles.tolist():
        style = get_series_style(region)
        corners = np.array([[left, right, right, left], [top, top, bottom, bottom]]) - 0.5
        ax.fill(*corners, fill=False, edgecolor="white", linewidth=3.5)
        ax.fill(
            *corners,
            facecolor=(style["color"], 0.2),
            edgecolor=style["color"],
            linestyle=style["linestyle"],
            linewidth=2,
        )
        box = {"boxstyle": "circle", "facecolor": "white"}
        x, y = corners.mean(axis=1)
        ax.text(x, y, str(region + 1), ha="center", va="center", bbox=box)
    return ax


def basis_images(images: ArrayLike, count: int = 12, ax: Axes | None = None) -> Axes:
    """Draw basis images in a grid, each at its own contrast.

    Parameters
    ----------
    images : array of shape (components, height, width)
        The result of `SubspaceClassifier.basis_images`.
    count : int
        How many of the first components are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    bases = check_finite_array(images, "images")[: check_integer(count, "count")]
    if bases.ndim != 3 or bases.size == 0:
        raise ValueError(f"images must have shape (components, height, width), not {bases.shape}")
    columns = int(np.ceil(np.sqrt(len(bases))))
    scaled = bases / np.abs(bases).max(axis=(1, 2), keepdims=True).clip(1e-300)
    tiles = np.pad(scaled, ((0, -len(bases) % columns), (1, 1), (1, 1)), constant_values=np.nan)
    mosaic = np.block([list(row) for row in tiles.reshape(-1, columns, *tiles.shape[1:])])
    ax = resolve_axes(ax)
    ax.imshow(mosaic, cmap="gray", vmin=-1, vmax=1)
    ax.set_axis_off()
    return ax


def _draw_background(face: ArrayLike | None, shape: tuple[int, ...], ax: Axes | None) -> Axes:
    image = np.zeros(shape) if face is None else np.asarray(face)
    if image.shape[-2:] != shape:
        raise ValueError(f"face has shape {image.shape} where {shape} is expected")
    ax = resolve_axes(ax)
    ax.imshow(image.mean(axis=0) if image.ndim == 3 else image, cmap="gray")
    ax.set_axis_off()
    return ax


def _compute_outlines(layout: Regions) -> list[Array]:
    """One-pixel edges. An edge that two rectangles of a region share is interior, and cancels."""
    edges: set[tuple[int, int, int, int, int]] = set()
    for region, top, left, bottom, right in layout.rectangles.tolist():
        edges ^= {(region, x, y, x + 1, y) for y in (top, bottom) for x in range(left, right)}
        edges ^= {(region, x, y, x, y + 1) for x in (left, right) for y in range(top, bottom)}
    return list(np.array(sorted({edge[1:] for edge in edges})).reshape(-1, 2, 2) - 0.5)
