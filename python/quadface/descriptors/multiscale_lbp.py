"""Multi-scale LBP: a descriptor that tolerates any crop size, lighting and small shifts.

A face is 24 x 24 units. The method is in docs/methods.md and cpp/include/quadface.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from ..support.arguments import Array
from ..support.native_parameters import flatten_spec
from ..support.specs import ComponentSpec, UnsupportedSpecError
from .protocol import DescriptorExtractor

FACE_UNITS = 24
_NO_REFERENCE = np.empty(0, np.uint8)


class Channel(NamedTuple):
    band_pass: bool
    radius: int
    smoothing: int


class CellGrid(NamedTuple):
    """A grid of cells. `shape`, `size` and the mirror permutation are for FACE_UNITS."""

    channel_count: int
    cell_size: int
    stride: int
    tiles_per_side: int = 1

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """(rows, columns, channels, bins), if it is one tile."""
        rows, columns, channels, bins = self._build_native().get_grid_shape(0)
        return rows, columns, channels, bins

    @property
    def size(self) -> int:
        return self._build_native().get_descriptor_size()

    def compute_mirror_permutation(self) -> Array:
        """Return the byte order that turns this grid's descriptor into the mirrored face's."""
        return self._build_native().compute_mirror_permutation()

    def _build_native(self) -> _core.MultiScaleLbpExtractor:
        # The geometry does not depend on the parameters of the channels.
        channels = (Channel(False, 1, 1),) * self.channel_count
        grid = self._replace(tiles_per_side=1)
        return build_native_extractor(MultiScaleLbpExtractor(channels, (grid,)))


@dataclass(frozen=True)
class MultiScaleLbpExtractor(DescriptorExtractor):
    """Describe a grey crop by square-rooted histograms of uniform LBP codes at several scales.

    The defaults are those of `FaceRecognizer`, whose matcher uses the three grids for its
    shortlist, its fine regression and its coarse regression.

    Parameters
    ----------
    channels : tuple of (band_pass, radius, smoothing)
        For each code image: whether it is of the band-pass filtered logarithm of the crop, the LBP
        radius, and the side of the box filter applied first, in pixels.
    grids : tuple of (channel_count, cell_size, stride, tiles_per_side)
        For each grid of cells: how many of the first channels it counts, the side and the stride
        of its cells in units, and the number of separately matched tiles per side.
    face_units : int, default 24
        The side of the resampled crop, in units.
    unit_pixels : int, default 4
        The side of a unit in pixels. Only 4 is implemented.
    margin_units : int, default 3
        The border around the crop, which is the largest shift.
    quantization_scale : float, default 120
        The L2 norm of each cell's histogram before it is rounded to bytes.
    inner_sigma, outer_sigma : float, default 1 and 2
        The deviations of the difference of Gaussians, in pixels.
    black_level : float, default 1.5
        Added to grey levels before the logarithm.
    zero_shift_bias : float, default 1.006
        The factor by which registration prefers no shift.

    References
    ----------
    .. [1] T. Ahonen, A. Hadid and M. Pietikainen, "Face description with local binary patterns:
       application to face recognition", IEEE TPAMI 28(12), 2006.

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> MultiScaleLbpExtractor().compute_descriptors(make_faces(2, 1).images).shape
    (2, 27136)
    """

    channels: tuple[Channel, ...] = (
        Channel(True, 2, 1),
        Channel(True, 5, 3),
        Channel(False, 2, 1),
        Channel(False, 4, 3),
    )
    grids: tuple[CellGrid, ...] = (CellGrid(2, 4, 4), CellGrid(2, 2, 2, 3), CellGrid(4, 6, 6))
    face_units: int = FACE_UNITS
    unit_pixels: int = 4
    margin_units: int = 3
    quantization_scale: float = 120
    inner_sigma: float = 1.0
    outer_sigma: float = 2.0
    black_level: float = 1.5
    zero_shift_bias: float = 1.006

    @property
    def spec(self) -> ComponentSpec:
        """Get the identity that is stored with templates."""
        parameters = {field.name: getattr(self, field.name) for field in fields(self)}
        parameters["channels"] = [channel._asdict() for channel in self.channels]
        parameters["grids"] = [grid._asdict() for grid in self.grids]
        return ComponentSpec("multiscale-lbp", 1, parameters)

    @classmethod
    def from_spec(cls, spec: ComponentSpec) -> Self:
        """Build the extractor that a stored spec describes.

        Parameters
        ----------
        spec : ComponentSpec
            The `spec` of an extractor of this class.

        Returns
        -------
        MultiScaleLbpExtractor
            An extractor with that spec.

        Raises
        ------
        ValueError
            If this version does not implement `spec`.
        """
        _core.MultiScaleLbpExtractor(flatten_spec(spec))  # validates every name and value
        parameters = dict(spec.parameters)
        parameters["channels"] = tuple(Channel(**channel) for channel in parameters["channels"])
        parameters["grids"] = tuple(CellGrid(**grid) for grid in parameters["grids"])
        extractor = cls(**parameters)
        if extractor.spec != spec:
            raise UnsupportedSpecError(spec)
        return extractor

    @property
    def descriptor_size(self) -> int:
        """Get the number of bytes in a descriptor."""
        return build_native_extractor(self).get_descriptor_size()

    def compute_descriptors(self, crops: Array, thread_count: int = 1) -> Array:
        """Describe a batch of crops.

        Parameters
        ----------
        crops : uint8 array of shape (n, height, width)
            Grey faces of any one size.
        thread_count : int, default 1
            The number of threads.

        Returns
        -------
        uint8 array of shape (n, descriptor_size)
            The histograms of each grid in turn.
        """
        return self.compute_registered_descriptors(crops, _NO_REFERENCE, thread_count)[0]

    def compute_registered_descriptors(
        self, crops: Array, reference: Array, thread_count: int = 1
    ) -> tuple[Array, Array]:
        """Describe each crop at the shift that is most similar to a reference.

        Parameters
        ----------
        crops : uint8 array of shape (n, height, width)
            Grey faces of any one size.
        reference : uint8 array
            The first grid's part of a descriptor. If it is empty, every shift is zero.
        thread_count : int, default 1
            The number of threads.

        Returns
        -------
        descriptors : uint8 array of shape (n, descriptor_size)
            The histograms of each grid in turn.
        shifts : int32 array of shape (n, 2)
            The shift (dy, dx) of each crop, in units.
        """
        return build_native_extractor(self).compute_descriptors(crops, reference, thread_count)


@cache
def build_native_extractor(extractor: MultiScaleLbpExtractor) -> _core.MultiScaleLbpExtractor:
    return _core.MultiScaleLbpExtractor(flatten_spec(extractor.spec))
