"""Local binary patterns."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from ..imaging.pixels import convert_to_gray
from ..regions.geometry import Regions, check_regions
from ..support.arguments import (
    Array,
    check_choice,
    check_finite_float,
    check_integer,
    get_thread_count,
)

_COUNT_TYPES: frozenset[np.dtype[Any]] = frozenset(map(np.dtype, (np.uint8, np.uint16, np.int32)))


@dataclass(frozen=True)
class LBP:
    """Compute local binary patterns [1]_ and their histograms.

    A bit is 1 where the neighbour is at least the centre. Bit 0 is east, then anticlockwise.
    Borders repeat the edge pixel. Pixels are compared at their own precision.

    Parameters
    ----------
    points : int
        The number of neighbours, from 1 to 32.
    radius : float
        Their distance from the centre, from 0.01 to 256 pixels.
    sampling : {"square", "circle"}
        The square is the 8 points of a 3x3 ring, at any integer radius. The circle interpolates.
    mapping : {"u2", "none", "ri", "riu2"}
        Uniform patterns, every pattern, rotation-invariant patterns, or uniform and
        rotation-invariant ones. "none" and "ri" take at most 24 points.

    Raises
    ------
    ValueError
        If a parameter is outside its range, or `sampling` or `mapping` does not support it.

    References
    ----------
    .. [1] T. Ojala, M. Pietikäinen and T. Mäenpää, "Multiresolution Gray-Scale and Rotation
       Invariant Texture Classification with Local Binary Patterns", IEEE TPAMI, 2002.

    Examples
    --------
    >>> int(LBP(mapping="none").codes([[0, 9, 0], [0, 5, 9], [0, 0, 0]])[1, 1])
    5
    """

    points: int = 8
    radius: float = 1
    sampling: str = "square"
    mapping: str = "u2"

    def __post_init__(self) -> None:
        if isinstance(self.mapping, str) and self.mapping == "uniform":
            raise ValueError(
                "mapping 'uniform' is ambiguous: use 'u2' for the papers' uniform patterns "
                "(59 bins at 8 points) or 'riu2' for scikit-image's (10 bins)"
            )
        native = _core.Lbp(
            check_integer(self.points, "points"),
            check_finite_float(self.radius, "radius"),
            check_choice(self.sampling, "sampling", ("square", "circle")),
            check_choice(self.mapping, "mapping", ("none", "u2", "ri", "riu2")),
        )
        self.__dict__["native"] = native

    @property
    def _native(self) -> _core.Lbp:
        native: _core.Lbp = self.__dict__["native"]
        return native

    @property
    def n_bins(self) -> int:
        """Return the number of distinct codes."""
        return self._native.bins()

    def codes(self, images: ArrayLike, *, n_jobs: int | None = None) -> Array:
        """Compute the code of each pixel.

        Parameters
        ----------
        images : array of shape (height, width) or (n, height, width)
            Grey images. Colour images of shape (n, height, width, 3 or 4) are converted.
        n_jobs : int, optional
            The number of threads. None is one and -1 is all cores.

        Returns
        -------
        array of shape (height, width) or (n, height, width)
            Codes below `n_bins`, in the smallest unsigned type that holds them.

        Raises
        ------
        ValueError
            If `images` is empty, has another shape, or contains NaN or infinity.
        """
        pixels, is_single = convert_to_gray(images)
        codes = self._native.codes(pixels, get_thread_count(n_jobs))
        return codes[0] if is_single else codes

    def histograms(
        self,
        images: ArrayLike,
        regions: Regions,
        dtype: DTypeLike = np.int32,
        *,
        n_jobs: int | None = None,
    ) -> Array:
        """Count the codes in each region.

        Parameters
        ----------
        images : array of shape (height, width) or (n, height, width)
            As for `codes`.
        regions : Regions
            The regions to count in. Their shape is that of the images.
        dtype : data type
            An integer or floating-point type for the counts.
        n_jobs : int, optional
            The number of threads. None is one and -1 is all cores.

        Returns
        -------
        array of shape (n, len(regions), n_bins)
            The counts. One image gives n = 1.

        Raises
        ------
        ValueError
            If `regions` is for another shape, or a count does not fit in `dtype`.
        """
        pixels, _ = convert_to_gray(images)
        native_regions, thread_count = check_regions(regions)._native, get_thread_count(n_jobs)
        return compute_counts(
            dtype,
            lambda count_dtype: self._native.histograms(
                pixels, native_regions, count_dtype, thread_count
            ),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return LBP, astuple(self)


def compute_counts(dtype: DTypeLike, count: Callable[[np.dtype[Any]], Array]) -> Array:
    """Call `count` with `dtype`, or with int32 and convert if the core does not write `dtype`."""
    requested_dtype: np.dtype[Any] = np.dtype(dtype)
    if requested_dtype in _COUNT_TYPES:
        return count(requested_dtype)
    if requested_dtype.kind not in "uif":
        raise ValueError(f"dtype must be an integer or float type, not {requested_dtype}")
    counts = count(np.dtype(np.int32))
    max_count = (
        2 ** (np.finfo(requested_dtype).nmant + 1)
        if requested_dtype.kind == "f"
        else np.iinfo(requested_dtype).max
    )
    if int(counts.max()) > max_count:
        raise ValueError(
            f"a count of {counts.max()} does not fit in {requested_dtype}: use a wider dtype"
        )
    return counts.astype(requested_dtype)
