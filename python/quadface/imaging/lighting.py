"""Illumination normalization."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import Array, check_finite_float, get_thread_count
from .pixels import convert_to_gray, convert_to_gray_uint8_batch
from .preprocessing import propagate_preprocessing


def equalize(images: ArrayLike, *, n_jobs: int | None = None) -> Array:
    """Spread each image's grey levels evenly over 0..255, as uint8.

    Pixels are first rounded to the scale that models use. A constant image is unchanged.

    Parameters
    ----------
    images : array of shape (height, width), (n, height, width) or (n, height, width, channels)
        One image or a batch. Colour is converted to grey.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is one per core.

    Returns
    -------
    uint8 array of shape (height, width) or (n, height, width)
        The equalized images. Crops from `load_faces` keep the record of their alignment.

    Raises
    ------
    ValueError
        If `images` has an invalid shape or an unknown pixel scale.

    Examples
    --------
    >>> equalize([[10, 20], [30, 40]]).tolist()
    [[0, 85], [170, 255]]
    """
    pixels, is_single = convert_to_gray_uint8_batch(images)
    equalized = _core.equalize(pixels, get_thread_count(n_jobs))
    return propagate_preprocessing(
        images, pixels.shape[1:], equalized[0] if is_single else equalized
    )


def tan_triggs(
    images: ArrayLike,
    gamma: float = 0.2,
    sigmas: tuple[float, float] = (1.0, 2.0),
    alpha: float = 0.1,
    tau: float = 10.0,
    *,
    n_jobs: int | None = None,
) -> Array:
    """Apply Tan and Triggs' illumination normalization.

    Parameters
    ----------
    images : array of shape (height, width), (n, height, width) or (n, height, width, channels)
        One image or a batch, with non-negative pixels. Colour is converted to grey.
    gamma : float
        The exponent of the gamma correction.
    sigmas : tuple of float
        The inner and outer standard deviations, in pixels, of the difference of Gaussians.
    alpha : float
        The exponent of the robust mean by which the contrast is normalized.
    tau : float
        The limit to which tanh compresses the result.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is one per core.

    Returns
    -------
    float32 array of shape (height, width) or (n, height, width)
        Values between -tau and tau. Crops from `load_faces` keep the record of their alignment.

    Raises
    ------
    ValueError
        If a pixel is negative or not finite, or a parameter is out of range.

    References
    ----------
    Tan and Triggs, "Enhanced Local Texture Feature Sets for Face Recognition Under Difficult
    Lighting Conditions", IEEE Transactions on Image Processing 19(6), 2010.
    """
    pixels, is_single = convert_to_gray(images)
    if np.shape(sigmas) != (2,):
        raise ValueError(f"sigmas must be (inner, outer), not {sigmas!r}")
    normalized = _core.tan_triggs(
        pixels,
        check_finite_float(gamma, "gamma"),
        (check_finite_float(sigmas[0], "sigmas"), check_finite_float(sigmas[1], "sigmas")),
        check_finite_float(alpha, "alpha"),
        check_finite_float(tau, "tau"),
        get_thread_count(n_jobs),
    )
    return propagate_preprocessing(
        images, pixels.shape[1:], normalized[0] if is_single else normalized
    )
