"""Sampling a rectangle of the face model from an image, without aliasing."""

from .. import _core
from ..support.arguments import Array, Shape
from .face_pose import FacePose
from .pixels import convert_to_gray_uint8


def sample_face_patch(
    pixels: Array, pose: FacePose, size: Shape, half_width: float, top: float, bottom: float
) -> Array:
    """Return the uint8 image of `size` that covers a rectangle given in model coordinates.

    Points outside the source region or the image take the value of the nearest edge pixel.
    """
    return _core.sample_face_patch(
        convert_to_gray_uint8(pixels), pose, size, half_width, top, bottom
    )
