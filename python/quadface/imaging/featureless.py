"""Recognizing images that show nothing; featureless.hpp describes the method."""

from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import Array
from .pixels import convert_to_gray_uint8


def is_featureless(images: ArrayLike) -> Array:
    """Return, for each image, whether it is flat apart from a gradient and sensor noise."""
    return _core.find_featureless(convert_to_gray_uint8(images)).view(bool)
