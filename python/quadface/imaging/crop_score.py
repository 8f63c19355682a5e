"""A score for whether a face fills an image, which tells a crop from a scene without a detector.

A linear template over histograms of oriented gradients (Dalal and Triggs, CVPR 2005) is evaluated
near the centre of a few thumbnails. Their scales admit only a face that is large in the image.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import _core
from ..support.arguments import Array
from .crop_template import TEMPLATE_BIAS, TEMPLATE_WEIGHTS

_CELL_SIDE, _WINDOW_CELLS, _PADDING_CELLS, _DIRECTION_COUNT = 4, 8, 2, 8
_WINDOW_EYE_DISTANCE = 0.4 * _WINDOW_CELLS * _CELL_SIDE
# The eye distances that are searched, as fractions of the geometric mean of the image's sides.
_EYE_DISTANCE_FRACTIONS = (0.6, 0.5, 0.42, 0.35, 0.29, 0.24, 0.2, 0.168)
# Data sets of small images often leave a wide margin around each face, but cameras record more
# pixels. Beyond each of these mean sides, one more of the smallest faces is not searched.
_LOOSE_CROP_SIDES = (256, 320)
_MAX_CENTER_OFFSET = 0.2
_MIN_GRADIENT_NORM = 0.01

_ANGLES = np.arange(_DIRECTION_COUNT, dtype=np.float32) * (2 * math.pi / _DIRECTION_COUNT)
_DIRECTIONS = np.array([np.sin(_ANGLES), np.cos(_ANGLES)])


def compute_crop_score(pixels: Array, mean_side: float) -> float:
    """Return the log-odds that a grey image is a crop of one face.

    `mean_side` is the geometric mean of its height and width before any reduction.
    """
    weights = np.array(TEMPLATE_WEIGHTS.split(), np.float32)
    return TEMPLATE_BIAS + max(
        float((windows @ weights).max()) for windows in iterate_window_features(pixels, mean_side)
    )


def iterate_window_features(pixels: Array, mean_side: float) -> Iterator[Array]:
    """Yield, for each scale, one row of features for each window near the centre."""
    scale_count = len(_EYE_DISTANCE_FRACTIONS) - sum(mean_side > side for side in _LOOSE_CROP_SIDES)
    for fraction in reversed(_EYE_DISTANCE_FRACTIONS[:scale_count]):
        scale = _WINDOW_EYE_DISTANCE / fraction / math.sqrt(pixels.size) / _CELL_SIDE
        grid = [max(_WINDOW_CELLS // 2, round(side * scale)) for side in pixels.shape]
        thumbnail = _core.resize(
            pixels[None],
            (0, 0, *pixels.shape),
            (grid[0] * _CELL_SIDE, grid[1] * _CELL_SIDE),
            np.dtype(np.float32),
            1,
        )[0]
        windows = sliding_window_view(
            _compute_cell_histograms(thumbnail), (_WINDOW_CELLS, _WINDOW_CELLS), axis=(0, 1)
        )
        rows, columns = (
            np.abs(np.arange(count) - (count - 1) / 2) <= _MAX_CENTER_OFFSET * cell_count
            for count, cell_count in zip(windows.shape, grid, strict=False)
        )
        yield windows[np.ix_(rows, columns)].reshape(-1, _DIRECTION_COUNT * _WINDOW_CELLS**2)


def _compute_cell_histograms(thumbnail: Array) -> Array:
    """Return contrast-normalized histograms of signed gradient directions, padded with zeros."""
    # The logarithm gives the shadowed side of a face the same gradients as the lit side.
    gradients = np.stack(np.gradient(np.log(thumbnail + 0.1 * thumbnail.mean() + 1)), axis=-1)
    magnitudes = np.hypot(gradients[..., :1], gradients[..., 1:])
    votes = np.maximum(gradients @ _DIRECTIONS - _DIRECTIONS[1, 1] * magnitudes, 0)
    row_count, column_count = (side // _CELL_SIDE for side in thumbnail.shape)
    cells = votes.reshape(row_count, _CELL_SIDE, column_count, _CELL_SIDE, -1).sum(axis=(1, 3))
    cells /= cells.sum(axis=2, keepdims=True) + _MIN_GRADIENT_NORM * _CELL_SIDE**2
    padded = np.zeros(np.add(cells.shape, [2 * _PADDING_CELLS] * 2 + [0]), np.float32)
    padded[_PADDING_CELLS:-_PADDING_CELLS, _PADDING_CELLS:-_PADDING_CELLS] = np.sqrt(cells)
    return padded
