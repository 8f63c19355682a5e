"""Histograms of many sets of regions from one pass over the codes."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from ..regions.geometry import Regions, check_regions
from ..support.arguments import Array, check_integer, check_numeric_array, get_thread_count
from .lbp import compute_counts


class IntegralHistogram:
    """Store cumulative counts, from which a rectangle's histogram costs four reads per bin.

    Parameters
    ----------
    codes : int array of shape (n, height, width) or (height, width)
        Codes from 0 to ``n_bins - 1``, such as those of `LBP.codes`.
    n_bins : int
        The number of distinct codes.
    cell : int
        The spacing of the stored counts, in pixels. Each takes ``4 * n_bins`` bytes. The edges of
        regions must lie on multiples of it, or on the image's edge.
    n_jobs : int, optional
        The number of threads. None is one and -1 is all cores.

    Raises
    ------
    ValueError
        If a code is outside its range, or the counts would exceed the memory limit.

    Examples
    --------
    >>> IntegralHistogram([[0, 1], [1, 1]], 2).histograms(Regions.grid((2, 2), 2, 1)).tolist()
    [[[1, 1], [0, 2]]]
    """

    def __init__(
        self, codes: ArrayLike, n_bins: int, cell: int = 1, *, n_jobs: int | None = None
    ) -> None:
        array, bins = check_numeric_array(codes, "codes"), check_integer(n_bins, "n_bins")
        if array.ndim not in (2, 3) or array.size == 0:
            raise ValueError(f"codes must have shape (n, height, width), not {array.shape}")
        if array.dtype.kind == "f":
            raise ValueError(f"codes must be integers, not {array.dtype}")
        if array.dtype not in (np.uint8, np.uint16):
            if array.min() < 0 or array.max() >= bins:
                raise ValueError(f"codes must be at least 0 and below n_bins ({bins})")
            array = array.astype(np.uint32)
        batch = np.require(array, requirements=("C", "A")).reshape(-1, *array.shape[-2:])
        self._native = _core.IntegralHistogram(
            batch, bins, check_integer(cell, "cell"), get_thread_count(n_jobs)
        )

    def histograms(
        self, regions: Regions, dtype: DTypeLike = np.int32, *, n_jobs: int | None = None
    ) -> Array:
        """Count the codes in each region.

        Parameters
        ----------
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
            If `regions` is for another shape, has an edge between two multiples of `cell`,
            or a count does not fit in `dtype`.
        """
        native_regions, thread_count = check_regions(regions)._native, get_thread_count(n_jobs)
        return compute_counts(
            dtype,
            lambda count_dtype: self._native.histograms(native_regions, count_dtype, thread_count),
        )
