"""A replacement for scikit-image's `local_binary_pattern`."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .descriptors.lbp import LBP
from .support.arguments import (
    Array,
    check_choice,
    check_finite_array,
    check_integer,
    check_numeric_array,
)

__all__ = ["local_binary_pattern"]

_MAPPINGS = {"default": "none", "ror": "ri", "uniform": "riu2", "nri_uniform": "u2", "var": "riu2"}
_create_operator = lru_cache(maxsize=8)(LBP)


def local_binary_pattern(image: ArrayLike, P: int, R: float, method: str = "default") -> Array:
    """Compute the codes of ``skimage.feature.local_binary_pattern``, with its conventions.

    Pixels outside the image are 0. The result differs only where a sample is within rounding
    error of the centre: scikit-image decides exact ties by their position, and here they are 1.

    Parameters
    ----------
    image : array of shape (height, width)
        One grey image.
    P : int
        The number of neighbours: at most 32, or 24 for "default" and "ror".
    R : float
        The radius of their circle, in pixels.
    method : {"default", "ror", "uniform", "nri_uniform", "var"}
        The bit pattern, its smallest rotation, the rotation-invariant uniform code, the uniform
        code, or the variance of the neighbours, which is NaN where they are all equal.

    Returns
    -------
    float64 array of shape (height, width)
        The code of each pixel.

    Raises
    ------
    ValueError
        If `image` is not 2-D or contains NaN or infinity, or a parameter is outside its range.

    Examples
    --------
    >>> float(local_binary_pattern([[0, 9, 0], [0, 5, 9], [0, 0, 0]], 4, 1)[1, 1])
    3.0
    """
    pixels = check_numeric_array(image, "image")
    if pixels.ndim != 2 or pixels.size == 0:
        raise ValueError(f"image must be a 2-D array that is not empty, not shape {pixels.shape}")
    method = check_choice(
        method.lower() if isinstance(method, str) else method, "method", _MAPPINGS
    )
    lbp = _create_operator(check_integer(P, "P"), R, "circle", _MAPPINGS[method])
    margin, (height, width) = math.ceil(R), pixels.shape
    padded = np.zeros((height + 2 * margin + 1, width + 2 * margin + 1), pixels.dtype)
    inside = np.s_[margin : margin + height, margin : margin + width]
    padded[inside] = pixels
    if method == "var":
        return _compute_variance(check_finite_array(padded, "image"), P, R, margin)
    codes = lbp.codes(padded)[inside]
    return (_get_smallest_rotations(lbp).take(codes) if method == "ror" else codes).astype(
        np.float64
    )


@lru_cache(maxsize=2)
def _get_smallest_rotations(lbp: LBP) -> Array:
    return lbp._native.smallest_rotations()


def _compute_variance(padded: Array, points: int, radius: float, margin: int) -> Array:
    height, width = (side - 2 * margin - 1 for side in padded.shape)
    angles = 2 * np.pi * np.arange(points) / points
    total, squares, first = np.zeros((height, width)), np.zeros((height, width)), None
    for y, x in np.round([-radius * np.sin(angles), radius * np.cos(angles)], 5).T + margin:
        (top, dy), (left, dx) = divmod(y, 1), divmod(x, 1)
        sample = padded[int(top) :, int(left) :][: height + 1, : width + 1]
        sample = sample[:, :-1] + dx * np.diff(sample, axis=1) if dx else sample[:, :-1]
        sample = sample[:-1] + dy * np.diff(sample, axis=0) if dy else sample[:-1]
        # Measured from the first sample, so that equal samples give exactly 0.
        first = sample if first is None else first
        deviation = sample - first
        total += deviation
        squares += deviation * deviation
    variance = (squares - total * total / points) / points
    return np.where(variance > 0, variance, np.nan)  # type: ignore[no-any-return]
