"""Conversion of users' arrays to the pixel formats of the core. The shape rule is here."""

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import Array, Shape, check_numeric_array
lazy from .pillow_images import convert_to_upright

_PIXEL_TYPES: frozenset[np.dtype[Any]] = frozenset(
    map(np.dtype, (np.uint8, np.uint16, np.float32, np.float64))
)
_BLOCK_PIXELS = 2**14
_CHANNEL_COUNTS = (1, 3, 4)
_LUMA_WEIGHTS = (19595, 38470, 7471)  # ITU-R 601 in 65536ths
_SUPPORTED_SCALES = "use uint8, full-range uint16, or floats in 0..1 or 0..255"
# Resampling leaves floats this far outside their range; it is under half a grey level.
_MAX_OVERSHOOT = 0.49 / 255
# Below these peaks a batch is more likely on another scale than almost black.
_MIN_FLOAT_PEAK, MIN_UINT16_PEAK = 16, 4096


def is_single_image(array: Array) -> bool:
    """Return whether `array` is (height, width) or (height, width, 1, 3 or 4)."""
    return array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNEL_COUNTS)


def check_single_image(image: ArrayLike, name: str = "image") -> Array:
    """Return one image as (height, width) or (height, width, 3), with any alpha composited."""
    array = check_numeric_array(_unwrap_containers(image), name)
    if not is_single_image(array):
        raise ValueError(
            f"{name} must be one image of shape (height, width) or (height, width, 1, 3 or 4), "
            f"not {array.shape}"
        )
    batch, _ = check_image_batch(array if array.ndim == 2 else array[None], name)
    return batch[0]  # type: ignore[no-any-return]


def check_image_batch(images: ArrayLike, name: str = "images") -> tuple[Array, bool]:
    """Return (n, height, width) or (n, height, width, 3), and whether `images` was one image."""
    if _is_pillow_image(images):
        return check_image_batch(np.asarray(_unwrap_containers(images))[None], name)[0], True
    images = _unwrap_containers(images)
    if isinstance(images, list):
        shapes = dict.fromkeys(image.shape for image in images if isinstance(image, np.ndarray))
        if len(shapes) > 1:
            first, second, *_ = shapes
            raise ValueError(
                f"{name} must all have one shape, but there are {first} and {second}: "
                "use quadface.resize or load_faces(size=...)"
            )
    array = check_numeric_array(images, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty (shape {array.shape}): pass at least one image")
    if array.ndim == 3 and is_single_image(array):
        if array.shape[2] != 1:
            raise ValueError(
                f"{name} of shape {array.shape} could be one colour image or a batch of grey ones: "
                f"pass {name}[None] for one colour image, or {name}[..., None] for a grey batch"
            )
        array = array[..., 0]
    if not (array.ndim in (2, 3) or (array.ndim == 4 and array.shape[3] in _CHANNEL_COUNTS)):
        raise ValueError(
            f"{name} must have shape (height, width), (n, height, width) or "
            f"(n, height, width, 3 or 4) with the channels last, not {array.shape}"
        )
    batch = array[None] if array.ndim == 2 else array
    _core.require_image_shape(batch.shape[1:3])
    if batch.ndim == 4 and batch.shape[3] != 3:
        batch = batch[..., 0] if batch.shape[3] == 1 else _composite_over_white(batch)
    return batch, array.ndim == 2


def _is_pillow_image(image: object) -> bool:
    return hasattr(image, "getbands")  # isinstance would import Pillow.


def _unwrap_containers(images: Any) -> Any:
    """Convert the containers that NumPy would reject or misread."""
    if type(images) is np.ndarray and images.dtype != object:
        return images
    if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "skipped"):
        raise ValueError("images must be arrays of pixels: pass load_faces(...).images")
    if isinstance(images, list | tuple) or (
        getattr(images, "dtype", None) == np.dtype(object) and images.ndim == 1
    ):
        return [item if isinstance(item, list) else _unwrap_containers(item) for item in images]
    if _is_pillow_image(images):
        return np.asarray(convert_to_upright(images))
    return images


def _composite_over_white(batch: Array) -> Array:
    """Return RGB from RGBA. Alpha is on the scale of the colour channels."""
    color, alpha = batch[..., :3], batch[..., 3:]
    # A constant fourth channel is opaque, or is padding as in RGBX.
    is_masked = alpha.min(axis=(1, 2, 3)) != alpha.max(axis=(1, 2, 3))
    if not is_masked.any():
        return color
    _check_allocation_size(batch, 3 * batch.itemsize)
    color = color.copy()
    for index in np.flatnonzero(is_masked):
        white_level = 255 / _compute_uint8_scales(batch[index : index + 1])[0]
        blended = white_level + (color[index] - white_level) * (alpha[index] / white_level)
        color[index] = blended if batch.dtype.kind == "f" else np.rint(blended)
    return color


def convert_to_gray(images: ArrayLike) -> tuple[Array, bool]:
    """Return a grey batch at its full precision, and whether `images` was one image."""
    batch, is_single = check_image_batch(images)
    if batch.dtype not in _PIXEL_TYPES:
        _check_allocation_size(batch, 1)
        batch = batch.astype(_select_lossless_pixel_type(batch))
    return _convert_to_core_layout(batch), is_single


def convert_to_gray_uint8(images: ArrayLike, shape: Shape | None = None) -> Array:
    """Return a grey uint8 batch, the scale of all models. `shape` is the expected one."""
    return convert_to_gray_uint8_batch(images, shape)[0]


def convert_to_gray_uint8_batch(
    images: ArrayLike, shape: Shape | None = None
) -> tuple[Array, bool]:
    """Return the result of `convert_to_gray_uint8`, and whether `images` was one image."""
    if isinstance(images, list | tuple) and len({getattr(i, "dtype", None) for i in images}) > 1:
        # Stacking first would put them all on the scale of the widest type.
        images = [convert_to_gray_uint8([image])[0] for image in images]
    batch, is_single = check_image_batch(images)
    if shape is not None and batch.shape[1:3] != shape:
        hint = "; height and width look swapped" if batch.shape[2:0:-1] == shape else ""
        raise ValueError(
            f"images have shape {batch.shape[1:3]} but the model was fitted on {shape}{hint}"
        )
    return _convert_to_core_layout(convert_to_uint8(batch)), is_single


def convert_to_uint8(batch: Array) -> Array:
    """Round a validated grey or RGB batch to uint8, keeping its channels."""
    if batch.dtype == np.uint8:
        return batch
    _check_allocation_size(batch, 1)
    rounded = np.empty(batch.shape, np.uint8)
    scales = _compute_uint8_scales(batch).reshape(-1, *[1] * (batch.ndim - 1))
    for block in _iterate_blocks(batch):
        rounded[block] = np.rint(batch[block] * scales[block[0]])
    return rounded


def _compute_uint8_scales(batch: Array) -> Array:
    """Return one factor per image, so that a result does not depend on the rest of the batch."""
    peaks = batch.max(axis=tuple(range(1, batch.ndim))).astype(np.float64)
    low, high = float(batch.min()), float(peaks.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("images must not contain NaN or infinity")
    if batch.dtype.kind == "u" and batch.dtype.itemsize == 2:
        is_known = not 255 < high < MIN_UINT16_PEAK or not (batch % 257).any()
        scales = np.where(peaks > 255, 1 / 257, 1.0)
    elif batch.dtype.kind == "f":
        is_known = not 1 + _MAX_OVERSHOOT < high < _MIN_FLOAT_PEAK or not (batch % 1).any()
        scales = np.where(peaks > 1 + _MAX_OVERSHOOT, 1.0, 255.0)
        is_known = is_known and low * scales.max() > -0.5 and high < 255.5
    else:
        is_known = low >= 0 and high <= 255
        scales = np.full(len(batch), 255.0 if batch.dtype == bool else 1.0)
    if not is_known:
        raise ValueError(
            f"images are {batch.dtype.name} in the range {low:g}..{high:g}, "
            f"which is not a known pixel scale: {_SUPPORTED_SCALES}"
        )
    return scales


def _select_lossless_pixel_type(batch: Array) -> type[Any]:
    if batch.dtype.kind == "f":
        return np.float32 if batch.dtype.itemsize <= 4 else np.float64
    low, high = int(batch.min()), int(batch.max())
    if low >= 0 and high <= 65535:
        return np.uint8 if high <= 255 and batch.dtype.char != "H" else np.uint16
    if max(-low, high) > 2**53:
        raise ValueError("images hold integers beyond 2**53, which cannot be compared exactly")
    return np.float64


def _convert_to_core_layout(batch: Array) -> Array:
    if batch.ndim == 3 and batch.strides[2] == batch.itemsize and batch.flags.aligned:
        return batch
    _check_allocation_size(batch, batch.itemsize)
    return _compute_luma(batch) if batch.ndim == 4 else batch.copy()


def _check_allocation_size(batch: Array, bytes_per_pixel: int) -> None:
    _core.require_result_fits(math.prod(batch.shape[:3]) * bytes_per_pixel)


def _iterate_blocks(batch: Array) -> Iterator[tuple[slice, slice]]:
    """Yield several small images or a band of a large one, so that temporaries stay in cache."""
    image_count, height, width = batch.shape[:3]
    rows_per_block = max(1, _BLOCK_PIXELS // width)
    images_per_block = max(1, rows_per_block // height)
    for first in range(0, image_count, images_per_block):
        for top in range(0, height, rows_per_block):
            yield slice(first, first + images_per_block), slice(top, top + rows_per_block)


def _compute_luma(color: Array) -> Array:
    gray = np.empty(color.shape[:3], color.dtype)
    is_integer = color.dtype.kind == "u"
    weights = np.array(_LUMA_WEIGHTS, np.uint32) if is_integer else np.array(_LUMA_WEIGHTS) / 65536
    for block in _iterate_blocks(color):
        image = color[block]
        with np.errstate(invalid="ignore"):  # The core reports values that are not finite.
            luma = (
                image[..., 0] * weights[0] + image[..., 1] * weights[1] + image[..., 2] * weights[2]
            )
        gray[block] = (luma + 32768) >> 16 if is_integer else luma
    return gray
