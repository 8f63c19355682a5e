"""Checks of the images that a model is fitted on or applied to."""

from numpy.typing import ArrayLike

from ..support.arguments import Array, Shape
from .pixels import convert_to_gray_uint8
from .preprocessing import Preprocessing, get_preprocessing


def validate_training_images(images: ArrayLike) -> tuple[Array, Preprocessing]:
    pixels = convert_to_gray_uint8(images)
    shape: Shape = pixels.shape[1], pixels.shape[2]
    if len(pixels) == 1 and shape[1] > 8 * shape[0]:
        raise ValueError(
            f"images of shape {shape} look like flattened rows: reshape them to (n, height, width)"
        )
    return pixels, get_preprocessing(images, shape) or Preprocessing(shape, "unknown")


def validate_probe_images(images: ArrayLike, expected: Preprocessing) -> Array:
    pixels = convert_to_gray_uint8(images, expected.size)
    given = get_preprocessing(images, expected.size)
    if given is not None and not expected.is_compatible(given):
        raise ValueError(
            f"these images were {given} but the model's were {expected}: use load_faces(..., "
            "like=model)"
        )
    return pixels
