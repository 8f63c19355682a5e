"""Resizing."""

from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import Array, Shape, check_shape, get_thread_count
from .pixels import convert_to_gray
from .preprocessing import propagate_preprocessing


def resize(images: ArrayLike, size: Shape, *, n_jobs: int | None = None) -> Array:
    """Resize images, by area means when shrinking and bilinearly when enlarging.

    Parameters
    ----------
    images : array of shape (height, width), (n, height, width) or (n, height, width, channels)
        One image or a batch. Colour is converted to grey.
    size : tuple of int
        The new (height, width) in pixels.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is one per core.

    Returns
    -------
    array of shape `size` or (n, height, width)
        Grey images on the same pixel scale. Crops from `load_faces` keep the record of their
        alignment.

    Raises
    ------
    ValueError
        If `images` or `size` has an invalid shape.

    Examples
    --------
    >>> resize([[0, 10], [20, 50]], (1, 1)).tolist()
    [[20]]
    """
    pixels, is_single = convert_to_gray(images)
    window = (0, 0, *pixels.shape[1:])
    resized = _core.resize(
        pixels, window, check_shape(size, "size"), pixels.dtype, get_thread_count(n_jobs)
    )
    return propagate_preprocessing(images, pixels.shape[1:], resized[0] if is_single else resized)
