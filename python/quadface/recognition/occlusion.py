"""Occlusion sensitivity (Zeiler and Fergus, 2014): where the evidence for a match lies.

It needs only scores, so it explains every matcher and every extractor in the same way.
"""

from collections.abc import Callable

import numpy as np

from ..support.arguments import Array

# The image is a grid of this many cells per side. A window is 2 x 2 cells, and is clipped at the
# border so that four windows cover every cell.
_CELLS_PER_SIDE = 6


def compute_occlusion_map(image: Array, compute_margins: Callable[[Array], Array]) -> Array:
    """Return how much the margin falls, per pixel, when the pixel's windows are occluded.

    `image` is uint8 of shape (height, width). `compute_margins` maps (n, height, width) to (n,).
    """
    rows, columns = (_list_windows(length) for length in image.shape)
    evidence = np.zeros(image.shape, np.float32)
    (margin,) = compute_margins(image[None])
    for row_window in rows:
        windows = [(row_window, column_window) for column_window in columns]
        occluded = np.repeat(image[None], len(windows), axis=0)
        for copy, window in zip(occluded, windows, strict=True):
            copy[window] = image[window].mean().round()
        for window, occluded_margin in zip(windows, compute_margins(occluded), strict=True):
            evidence[window] += (margin - occluded_margin) / (4 * image[window].size)
    return evidence


def _list_windows(length: int) -> list[slice]:
    bounds = [0, *(np.arange(_CELLS_PER_SIDE + 1) * length // _CELLS_PER_SIDE), length]
    windows = map(slice, bounds, bounds[2:], strict=False)
    return [window for window in windows if window.start < window.stop]
