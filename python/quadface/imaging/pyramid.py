"""An image that is decoded at no higher a resolution than its readers need."""

from collections.abc import Callable

from ..support.arguments import Array, Shape
from .rgb_warp import Similarity, warp_rgb


class ImagePyramid:
    """Copies of one grey or RGB uint8 image at several scales, each decoded on first use.

    `shape` is the full (height, width). ``decode(scale)`` returns the image at that fraction of
    `shape` or larger. Points are complex numbers, in pixels of the full image.
    """

    def __init__(self, shape: Shape, decode: Callable[[float], Array]) -> None:
        self.shape = shape
        self._decode = decode
        self._levels: list[Array] = []

    @classmethod
    def from_array(cls, image: Array) -> ImagePyramid:
        return cls((image.shape[0], image.shape[1]), lambda _: image)

    def read_level(self, min_scale: float = 1) -> Array:
        """Return the smallest decoded copy of at least `min_scale`, or decode one."""
        min_scale = min(min_scale, 1)
        for level in self._levels:
            if level.shape[1] >= int(min_scale * self.shape[1]):
                return level
        self._levels.append(self._decode(min_scale))
        return self._levels[-1]

    def get_scale(self, level: Array) -> float:
        return float(max(level.shape[:2]) / max(self.shape))

    def warp(self, similarity: Similarity, size: Shape, min_scale: float) -> Array:
        level = self.read_level(min_scale)
        scale = self.get_scale(level)
        origin = (similarity.origin + 0.5 + 0.5j) * scale - 0.5 - 0.5j
        return warp_rgb(level, Similarity(origin, similarity.step * scale), size)
