"""Layouts of image regions: grids, strips, quadtrees and masks."""

import json
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import (
    Array,
    Shape,
    check_bool,
    check_choice,
    check_finite_array,
    check_finite_float,
    check_integer,
    check_numeric_array,
    check_shape,
)
from ..support.atomic_write import AnyPath, write_atomically

ORIENTATIONS = ("horizontal", "vertical")
_QUADTREE_BLOCKS_PER_SIDE = 16
_FILE_FORMAT = "quadface-regions-1"


class Regions:
    """An immutable list of regions. Each is a union of rectangles, and they may overlap.

    Parameters
    ----------
    shape : (height, width)
        The size of the images.
    rectangles : array of shape (n_rectangles, 5)
        Rows of (region, top, left, bottom, right), with bottom and right excluded.
        Regions count up from 0.

    Examples
    --------
    >>> pyramid = Regions.grid((64, 64), 2, 2) + Regions.grid((64, 64), 4, 4)
    >>> len(pyramid), pyramid.masks().shape
    (20, (20, 64, 64))
    """

    __slots__ = ("_native",)

    def __init__(self, shape: Shape, rectangles: ArrayLike) -> None:
        table = check_numeric_array(rectangles, "rectangles")
        if table.ndim != 2 or table.shape[1] != 5 or table.dtype.kind not in "iu":
            raise ValueError(
                "rectangles must be integer rows of (region, top, left, bottom, right)"
            )
        self._native = _core.Regions(check_shape(shape), table)

    @classmethod
    def _from_native(cls, native: _core.Regions) -> Self:
        regions = cls.__new__(cls)
        regions._native = native
        return regions

    @classmethod
    def grid(cls, shape: Shape, rows: int, cols: int) -> Self:
        """Build cells of equal size, to a pixel, in row-major order.

        Parameters
        ----------
        shape : (height, width)
            The size of the images.
        rows, cols : int
            The numbers of cells.

        Returns
        -------
        Regions
            One region per cell.
        """
        return cls._from_native(
            _core.Regions.grid(
                check_shape(shape),
                check_integer(rows, "grid rows"),
                check_integer(cols, "grid cols"),
            )
        )

    @classmethod
    def strips(
        cls, shape: Shape, n: int, orientation: str = "horizontal", overlap: float = 0.0
    ) -> Self:
        """Build strips of equal size, to a pixel, that cover the image.

        Parameters
        ----------
        shape : (height, width)
            The size of the images.
        n : int
            The number of strips.
        orientation : {"horizontal", "vertical"}
            The direction of the strips' long sides.
        overlap : float
            The fraction of a strip that it shares with the previous one, from 0 to below 1.

        Returns
        -------
        Regions
            One region per strip.
        """
        height, width = check_shape(shape)
        horizontal = check_choice(orientation, "orientation", ORIENTATIONS) == "horizontal"
        length = height if horizontal else width
        if check_integer(n, "the number of strips") > min(length, _core.MAX_REGIONS):
            raise ValueError(
                f"{n} {orientation} strips do not fit in {length} pixels: use fewer strips or "
                "larger images"
            )
        if not 0 <= check_finite_float(overlap, "overlap") < 1:
            raise ValueError(f"overlap must be at least 0 and below 1, not {overlap}")
        size = length / (1 + (n - 1) * (1 - overlap))
        starts = np.arange(n) * size * (1 - overlap)
        # The offset keeps an edge that is an integer in exact arithmetic from rounding down.
        edges = np.floor(np.stack([starts, starts + size], axis=1) + 1e-6).astype(np.int64)
        table = np.tile([0, 0, 0, height, width], (n, 1))
        table[:, 0] = np.arange(n)
        table[:, [1, 3] if horizontal else [2, 4]] = edges
        return cls((height, width), table)

    @classmethod
    def from_masks(cls, masks: ArrayLike) -> Self:
        """Build one region from each mask.

        Parameters
        ----------
        masks : bool array of shape (n, height, width)
            True inside the region.

        Returns
        -------
        Regions
            The regions, in the order of `masks`.
        """
        array = check_numeric_array(masks, "masks")
        if array.ndim not in (2, 3) or array.size == 0:
            raise ValueError(f"masks must have shape (n, height, width), not {array.shape}")
        if array.dtype != bool and not np.isin(array, (0, 1, 255)).all():
            raise ValueError(
                "masks must be boolean; for a label image pass one mask for each label"
            )
        inside = np.ascontiguousarray(array, bool).reshape(-1, *array.shape[-2:])
        return cls._from_native(_core.Regions.from_masks(inside.view(np.uint8)))

    @classmethod
    def quadtree(
        cls,
        relevance: ArrayLike,
        threshold: float,
        min_size: int | None = None,
        merge: bool = False,
    ) -> Self:
        """Build blocks that are small where a relevance map varies.

        Parameters
        ----------
        relevance : array of shape (height, width)
            A non-negative map, which is scaled to [0, 1].
        threshold : float
            A block is split in four if its range is at least this.
        min_size : int, optional
            A block is split only if both sides are at least twice this, in pixels. The default is
            a sixteenth of the shorter side, which is the paper's 8 at 128x128, and at least 2.
        merge : bool
            Then join neighbours, smallest range first, while that is at most `threshold`.

        Returns
        -------
        Regions
            A partition of the image.

        References
        ----------
        Amaral, Giraldi and Thomaz, "A Statistical Quadtree Decomposition to Improve Face Analysis".
        """
        values = check_numeric_array(relevance, "relevance")
        if values.ndim != 2:
            raise ValueError(f"relevance must have shape (height, width), not {values.shape}")
        if min_size is None:
            min_size = max(2, min(values.shape) // _QUADTREE_BLOCKS_PER_SIDE)
        return cls._from_native(
            _core.Regions.quadtree(
                values,
                check_finite_float(threshold, "threshold"),
                check_integer(min_size, "min_size"),
                check_bool(merge, "merge"),
            )
        )

    @property
    def shape(self) -> Shape:
        """Return the (height, width) of the images that these regions are for."""
        return self._native.shape()

    @property
    def rectangles(self) -> Array:
        """Return rows of (region, top, left, bottom, right)."""
        return self._native.table()

    @property
    def areas(self) -> Array:
        """Return the number of pixels in each region."""
        region, top, left, bottom, right = self.rectangles.T
        return np.bincount(region, (bottom - top) * (right - left)).astype(np.int64)

    def masks(self) -> Array:
        """Rasterize the regions.

        Returns
        -------
        bool array of shape (len, height, width)
            True inside each region.
        """
        _core.require_result_fits(len(self) * self.shape[0] * self.shape[1])
        masks = np.zeros((len(self), *self.shape), bool)
        for region, top, left, bottom, right in self.rectangles.tolist():
            masks[region, top:bottom, left:right] = True
        return masks

    def indices(self) -> list[Array]:
        """List the pixels of each region.

        Returns
        -------
        list of array
            Ascending indices into a flattened image.
        """
        width = self.shape[1]
        _core.require_result_fits(8 * float(self.areas.sum()))
        pieces: list[list[Array]] = [[] for _ in range(len(self))]
        for region, top, left, bottom, right in self.rectangles.tolist():
            pieces[region].append(
                (np.arange(top, bottom)[:, None] * width + np.arange(left, right)).ravel()
            )
        return [np.sort(np.concatenate(piece)) for piece in pieces]

    def mean(self, relevance: ArrayLike) -> Array:
        """Average a map over each region.

        Parameters
        ----------
        relevance : array of shape (height, width)
            The map.

        Returns
        -------
        array of shape (len,)
            The means.
        """
        values = check_finite_array(relevance, "relevance")
        if values.shape != self.shape:
            raise ValueError(
                f"relevance has shape {values.shape} but the regions are for {self.shape}"
            )
        return self._native.mean(values)

    def paint(self, values: ArrayLike) -> Array:
        """Draw a map on which each region adds its value to its pixels.

        Parameters
        ----------
        values : array of shape (len,)
            One value per region.

        Returns
        -------
        array of shape (height, width)
            The sums.
        """
        amounts = check_finite_array(values, "values")
        if amounts.shape != (len(self),):
            raise ValueError(f"values has shape {amounts.shape} for {len(self)} regions")
        painted = np.zeros(self.shape)
        for region, top, left, bottom, right in self.rectangles.tolist():
            painted[top:bottom, left:right] += amounts[region]
        return painted

    def resize(self, shape: Shape) -> Regions:
        """Scale the regions to images of another size.

        Edges are rounded to the nearest pixel, so a partition stays a partition.

        Parameters
        ----------
        shape : (height, width)
            The new size of the images.

        Returns
        -------
        Regions
            The same regions in the same order, so their weights still apply.

        Raises
        ------
        ValueError
            If a region would have no pixel.

        Examples
        --------
        >>> Regions.grid((64, 64), 2, 2).resize((48, 32)) == Regions.grid((48, 32), 2, 2)
        True
        """
        shape, table = check_shape(shape), self.rectangles.astype(np.int64)
        new_sides, old_sides = np.tile(shape, 2), np.tile(self.shape, 2)
        table[:, 1:] = (2 * table[:, 1:] * new_sides + old_sides) // (2 * old_sides)
        table = table[(table[:, 3:] > table[:, 1:3]).all(axis=1)]
        if len(empty := np.setdiff1d(np.arange(len(self)), table[:, 0])):
            raise ValueError(
                f"region {empty[0]} has no pixel at shape {shape}: use a larger shape, or larger "
                "regions"
            )
        return Regions(shape, table)

    def to_dict(self) -> dict[str, Any]:
        """Return the constructor's arguments as JSON values.

        Returns
        -------
        dict
            The `shape` and the `rectangles`.
        """
        return {"shape": list(self.shape), "rectangles": self.rectangles.tolist()}

    def save(self, path: AnyPath) -> None:
        """Write the regions as JSON.

        Parameters
        ----------
        path : path
            A file to write or replace.
        """
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps({"format": _FILE_FORMAT} | self.to_dict()))

    @classmethod
    def load(cls, path: AnyPath) -> Self:
        """Read regions that `save` wrote.

        Parameters
        ----------
        path : path
            The file.

        Returns
        -------
        Regions
            Equal to the saved regions.

        Raises
        ------
        ValueError
            If the file is of another kind, or is invalid.
        """
        try:
            document = json.loads(Path(path).expanduser().read_bytes())
            if not isinstance(document, dict) or document.get("format") != _FILE_FORMAT:
                raise ValueError(f"its format is not {_FILE_FORMAT!r}")
            return cls(check_shape(document.get("shape")), document.get("rectangles", []))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is not a valid regions file: {error}") from None

    def __len__(self) -> int:
        return len(self._native)

    def __add__(self, other: Regions) -> Regions:
        if check_regions(other).shape != self.shape:
            raise ValueError(f"regions for shapes {self.shape} and {other.shape} cannot be joined")
        renumbered = other.rectangles
        renumbered[:, 0] += len(self)
        return Regions(self.shape, np.concatenate([self.rectangles, renumbered]))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Regions)
            and self.shape == other.shape
            and np.array_equal(self.rectangles, other.rectangles)
        )

    def __hash__(self) -> int:
        return hash((self.shape, self.rectangles.tobytes()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Regions, (self.shape, self.rectangles)

    def __repr__(self) -> str:
        return f"<Regions: {len(self)} on {self.shape}>"


def check_regions(regions: object, shape: Shape | None = None) -> Regions:
    if not isinstance(regions, Regions):
        raise ValueError(
            "regions must be a Regions, such as Regions.grid(shape, 8, 8), not "
            f"{type(regions).__name__}"
        )
    if shape is not None and regions.shape != shape:
        raise ValueError(
            f"the images have shape {shape} but the regions are for shape {regions.shape}"
        )
    return regions
