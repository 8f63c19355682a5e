"""Maps of where on the face the classes differ."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from .. import _core
from ..imaging.pixels import convert_to_gray
from ..support.arguments import Array, check_non_negative_array, get_thread_count
from ..support.labels import encode_classes

# A fixed map, a function of (images, labels) that returns one, or None for `relevance_map`.
type Relevance = ArrayLike | Callable[[Array, Any], ArrayLike] | None


def t_map(images: ArrayLike, y: Any, *, n_jobs: int | None = None) -> Array:
    """Compute the pooled two-sample t statistic of each pixel.

    Parameters
    ----------
    images : array of shape (n, height, width)
        Aligned face crops.
    y : sequence of length n
        Each image's label, of two classes.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    Returns
    -------
    array of shape (height, width)
        Positive where the first class, in sorted order, is brighter. Its absolute value is
        `relevance_map`.
    """
    return _compute_statistic(images, y, True, n_jobs)


def relevance_map(images: ArrayLike, y: Any, *, n_jobs: int | None = None) -> Array:
    """Compute the square root of each pixel's one-way ANOVA F, which for two classes is ``|t|``.

    Parameters
    ----------
    images : array of shape (n, height, width)
        Aligned face crops.
    y : sequence of length n
        Each image's label.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    Returns
    -------
    array of shape (height, width)
        A constant pixel scores 0. One that varies only between classes gets the largest finite
        value in the map, or 1 if there is none above 0.

    Examples
    --------
    >>> relevance_map([[[0, 7]], [[2, 7]], [[4, 7]], [[6, 7]]], list("aabb")).round(2).tolist()
    [[2.83, 0.0]]
    """
    return _compute_statistic(images, y, False, n_jobs)


def resolve_relevance(
    relevance: Relevance, pixels: Array, labels: Any, n_jobs: int | None = None
) -> Array:
    """Return the validated map that `relevance` stands for on these training images."""
    if relevance is None:
        return relevance_map(pixels, labels, n_jobs=n_jobs)
    name = "the result of relevance" if callable(relevance) else "relevance"
    values = check_non_negative_array(
        relevance(pixels, labels) if callable(relevance) else relevance, name
    )
    if values.shape != pixels.shape[1:]:
        raise ValueError(
            f"{name} has shape {values.shape} but the images have shape {pixels.shape[1:]}"
        )
    return values.copy()


def _compute_statistic(images: ArrayLike, y: Any, is_signed: bool, n_jobs: int | None) -> Array:
    pixels, _ = convert_to_gray(images)
    classes, class_indices = encode_classes(y, len(pixels))
    thread_count = get_thread_count(n_jobs)
    return _core.relevance_map(pixels, class_indices, len(classes), is_signed, thread_count)
