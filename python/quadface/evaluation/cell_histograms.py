"""LBP histograms of many layouts from one pass over the pixels.

The edges of all the layouts cut the image into a grid of cells. Every region is a union of those
cells, so its histogram is a sum of theirs.
"""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from .. import _core
from ..descriptors.lbp import LBP
from ..regions.geometry import Regions
from ..support.arguments import Array

# With more bins than this per pixel, summing the cells costs more than counting the pixels again.
_MAX_BINS_PER_PIXEL = 8
_MAX_TABLE_BYTES = 2**30


class CellHistograms:
    def __init__(self, lbp: LBP, pixels: Array, layouts: Collection[Regions]) -> None:
        self._lbp, self._pixels, self._table = lbp, pixels, None
        rectangles = np.concatenate([regions.rectangles for regions in layouts])
        self._edges = np.unique(rectangles[:, 1::2]), np.unique(rectangles[:, 2::2])
        self._dtype = np.min_scalar_type(max(regions.areas.max() for regions in layouts))
        rows, columns = np.indices([len(edges) - 1 for edges in self._edges]).reshape(2, -1)
        bin_count = len(rows) * lbp.n_bins
        if (
            len(layouts) > 1
            and len(rows) <= _core.MAX_REGIONS
            and bin_count <= _MAX_BINS_PER_PIXEL * pixels[0].size
            and bin_count * len(pixels) * self._dtype.itemsize <= _MAX_TABLE_BYTES
        ):
            y, x = self._edges
            table = [np.arange(len(rows)), y[rows], x[columns], y[rows + 1], x[columns + 1]]
            cells = Regions(pixels.shape[1:], np.stack(table, axis=1))
            counts = lbp.histograms(pixels, cells, self._dtype)
            self._table = counts.swapaxes(0, 1).reshape(len(rows), -1)

    def compute_histograms(self, regions: Regions) -> Array:
        """Return counts of shape (images, regions, bins) for one of the layouts."""
        if self._table is None:
            return self._lbp.histograms(self._pixels, regions, self._dtype)
        y, x = self._edges
        cell_rectangles = regions.rectangles
        cell_rectangles[:, 1::2] = np.searchsorted(y, cell_rectangles[:, 1::2])
        cell_rectangles[:, 2::2] = np.searchsorted(x, cell_rectangles[:, 2::2])
        masks = Regions((len(y) - 1, len(x) - 1), cell_rectangles).masks()
        sums: Array = (
            sparse.csr_array(masks.reshape(len(masks), -1), dtype=self._dtype) @ self._table
        )
        return sums.reshape(len(regions), len(self._pixels), -1).swapaxes(0, 1)
