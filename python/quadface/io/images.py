"""The one reader of an image argument: a path, bytes, a file, a Pillow image or an array."""

import io
import math
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, UnidentifiedImageError

from ..imaging.pillow_images import apply_orientation, convert_mode, get_orientation, is_deep_gray
from ..imaging.pixels import (
    MIN_UINT16_PEAK,
    check_single_image,
    convert_to_gray,
    convert_to_uint8,
)
from ..imaging.preprocessing import attach_preprocessing, get_preprocessing
from ..support.arguments import Array, Shape
from . import file_types, image_containers

type ImageLike = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | ArrayLike
# An image that can be read repeatedly.
type ImageSource = Path | bytes | Image.Image | Array
type MaxReduction = float | Callable[[Shape], float]

# Pillow imports all of its plugins if the search passes the first five.
_FORMATS = ("JPEG", "PNG", "PPM", "GIF", "BMP", "TIFF", "WEBP", "AVIF")
_JPEG_FORMATS = ("JPEG", "MPO")
# The EXIF orientations that reverse the upright x axis and the upright y axis.
_REVERSING_ORIENTATIONS = ((2, 3, 6, 7), (3, 4, 7, 8))
_RESCALE_ADVICE = "scale it to 8 bits or to the full 16-bit range"
_JPEG_PADDINGS = (b"\x00" * 32, b"\xaa" * 32)


class UnusableImageError(ValueError):
    """An image cannot be decoded, or gives no face. The message is the reason.

    Calls that take many images skip an image on this exception only.
    """


class ImageHeader(NamedTuple):
    """The upright (height, width) of an image, Pillow's `info`, and any grey pixels decoded."""

    shape: Shape
    metadata: Mapping[Any, Any]
    decoded: DecodedImage | None = None


class DecodedImage(NamedTuple):
    """Upright pixels, possibly at a reduced size.

    Attributes
    ----------
    pixels : array of shape (height, width) or (height, width, 3)
        Grey or RGB. It may be read-only, or a view of the caller's array.
    full_shape : (height, width)
        The upright size without reduction.
    reduction : {1, 2, 4, 8}
        The side of one decoded pixel, in full-size pixels.
    offset : (x, y)
        The full-size position of the top left corner of `pixels`. It is negative where the
        orientation moves a partial pixel to that side.
    page_count : int
        The number of pages or frames in the file. Only the first is decoded.
    """

    pixels: Array
    full_shape: Shape
    reduction: int = 1
    offset: tuple[int, int] = (0, 0)
    page_count: int = 1

    def map_to_full_size(self, points: ArrayLike) -> Array:
        """Return the full-size (x, y) of `points`, which are pixel centres of `pixels`."""
        return (np.asarray(points) + 0.5) * self.reduction + self.offset - 0.5  # type: ignore[no-any-return]

    def map_from_full_size(self, points: ArrayLike) -> Array:
        """Return the inverse of `map_to_full_size`."""
        return (np.asarray(points) + 0.5 - self.offset) / self.reduction - 0.5  # type: ignore[no-any-return]

    def describe_unread_pages(self) -> str | None:
        """Return the reason to list among the skipped files, or None for a single page."""
        if self.page_count == 1:
            return None
        return (
            f"only the first of its {self.page_count} pages or frames was read: save each one as "
            "a separate file"
        )


def resolve_image_source(image: ImageLike) -> ImageSource:
    """Return `image` in a form that can be read repeatedly. A file object is read here, once."""
    if isinstance(image, Path | bytes | Image.Image):
        return image
    if isinstance(image, str | os.PathLike):
        return Path(image).expanduser()
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    if hasattr(image, "read"):
        if isinstance(image, io.TextIOBase):
            raise ValueError("image is a file object in text mode: open it with mode 'rb'")
        # As in Pillow, the image starts at offset 0, so a buffer that was just written works.
        with suppress(AttributeError, io.UnsupportedOperation):
            image.seek(0)  # type: ignore[union-attr]
        if not isinstance(data := image.read(), bytes):
            raise ValueError(f"image.read() must return bytes, not {type(data).__name__}")
        return data
    if not isinstance(image, list | tuple) and not hasattr(image, "__array__"):
        hint = " (cv2.imread returns None for a file that it cannot read)" if image is None else ""
        raise ValueError(
            "image must be a path, bytes, a binary file object, a Pillow image or an array, not "
            f"{type(image).__name__}{hint}"
        )
    array = check_single_image(image)
    preprocessing = get_preprocessing(image, array.shape[:2])
    return array if preprocessing is None else attach_preprocessing(array, preprocessing)


def read_image_header(image: ImageLike, max_decoded_pixels: int = 0) -> ImageHeader:
    """Return the upright size and the metadata.

    Opening a small file costs as much as decoding it, so a file of at most `max_decoded_pixels`
    pixels is decoded too.
    """
    source = resolve_image_source(image)
    if isinstance(source, np.ndarray):
        return ImageHeader(check_single_image(source).shape[:2], {})

    def read_header(opened: Image.Image, file: IO[bytes] | None) -> ImageHeader:
        if file is not None and opened.width * opened.height <= max_decoded_pixels:
            decoded = _decode_image(opened, file, 1, gray=True)
            return ImageHeader(decoded.full_shape, opened.info, decoded)
        if opened.format == "PNG" and (
            file is None or image_containers.has_trailing_png_metadata(file)
        ):
            opened.load()
        return ImageHeader(_get_upright_shape(opened, get_orientation(opened)), opened.info)

    return _apply_to_opened_image(source, read_header)


def read_image(
    image: ImageLike,
    max_reduction: MaxReduction = 1,
    *,
    gray: bool = False,
    keep_16_bits: bool = False,
) -> DecodedImage:
    """Decode an image, apply its orientation, and composite its alpha channel over white.

    Parameters
    ----------
    image : path, bytes, file object, Pillow image or array
        To decode again at a finer scale, pass the result of `resolve_image_source` both times.
    max_reduction : float or callable
        An encoded JPEG is reduced by the largest of 1, 2, 4 and 8 that does not exceed this. A
        callable computes the bound from the full upright (height, width).
    gray : bool
        Whether to convert colour to grey. A grey image is two-dimensional in either case.
    keep_16_bits : bool
        Whether a grey image of more than 8 bits gives full-range uint16 instead of uint8.

    Returns
    -------
    DecodedImage
        The pixels and their geometry.

    Raises
    ------
    UnusableImageError
        If the file is missing, damaged, of an unsupported format or of an unknown bit depth.
    ValueError
        If `image` has an invalid type, or is an array of an invalid shape or range.
    """
    source = resolve_image_source(image)
    if isinstance(source, np.ndarray):
        batch = check_single_image(source)[None]
        pixels = convert_to_uint8(batch)  # This also validates the range of 16-bit pixels.
        if keep_16_bits and batch.dtype == np.uint16 and batch.ndim == 3 and batch.max() > 255:
            pixels = batch
        if gray and pixels.ndim == 4:
            pixels, _ = convert_to_gray(pixels)
        return DecodedImage(pixels[0], pixels.shape[1:3])

    def decode(opened: Image.Image, file: IO[bytes] | None) -> DecodedImage:
        return _decode_image(opened, file, max_reduction, gray)

    decoded = _apply_to_opened_image(source, decode)
    if decoded.pixels.dtype != np.uint8 and not keep_16_bits:
        return decoded._replace(pixels=convert_to_uint8(decoded.pixels[None])[0])
    return decoded


def _apply_to_opened_image[Result](
    source: Path | bytes | Image.Image, function: Callable[[Image.Image, IO[bytes] | None], Result]
) -> Result:
    # Pillow's parsers raise many exception types on damaged data, so all are translated.
    try:
        if isinstance(source, Image.Image):
            return function(source, None)
        with _open_file(source) as file:
            return _apply_to_file(file, function)
    except UnusableImageError, MemoryError:
        raise
    except FileNotFoundError:
        raise UnusableImageError("no such file") from None
    except Image.DecompressionBombError as error:
        raise UnusableImageError(f"too large: {error}") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise UnusableImageError(f"unreadable: {error.strerror}") from None
        raise UnusableImageError(f"damaged: {error}") from None


def _apply_to_file[Result](
    file: IO[bytes], function: Callable[[Image.Image, IO[bytes] | None], Result]
) -> Result:
    try:
        return function(_open_image(file), file)
    except UnusableImageError, MemoryError, Image.DecompressionBombError:
        raise
    except Exception:
        # Pillow fails on some invalid metadata, which does not affect the pixels.
        file.seek(0)
        prefix = file.read(8)
        if prefix.startswith(image_containers.JPEG_SIGNATURE):
            data, exif = image_containers.strip_jpeg_metadata(file)
        elif prefix == image_containers.PNG_SIGNATURE:
            data, exif = image_containers.strip_png_metadata(file)
        else:
            raise
    opened = _open_image(stripped_file := io.BytesIO(data))
    if exif:
        opened.info["exif"] = exif
    return function(opened, stripped_file)


def _open_file(source: Path | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not stat.S_ISREG(source.stat().st_mode):  # Opening a named pipe would block.
        raise UnusableImageError("not a regular file")
    if source.suffix.casefold() in file_types.RAW_SUFFIXES:
        raise UnusableImageError(
            "a camera raw file, which is an unsupported format: convert it to JPEG or PNG"
        )
    return source.open("rb")


def _open_image(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        prefix = file.read(file_types.SIGNATURE_BYTES)
    if prefix.startswith((image_containers.JPEG_SIGNATURE, image_containers.PNG_SIGNATURE)):
        raise SyntaxError("the image header is invalid")  # The caller retries without metadata.
    if not file_types.HEIF_SIGNATURE.match(prefix):
        raise UnusableImageError(file_types.describe_undecodable_file(prefix))
    try:
        import pillow_heif
    except ImportError:
        raise UnusableImageError(
            "a HEIC image, which is an unsupported format without pillow-heif: install quadface "
            "with its [heic] extra"
        ) from None
    file.seek(0)
    opened: Image.Image = pillow_heif.HeifImageFile(file)  # type: ignore[no-untyped-call]
    Image._decompression_bomb_check(opened.size)
    return opened


def _get_upright_shape(opened: Image.Image, orientation: int) -> Shape:
    width, height = opened.size
    return (width, height) if orientation >= 5 else (height, width)


def _decode_image(
    opened: Image.Image, file: IO[bytes] | None, max_reduction: MaxReduction, gray: bool
) -> DecodedImage:
    """`file` is None for the caller's own Pillow image, which must not be modified."""
    encoded_jpeg = file if opened.format in _JPEG_FORMATS else None
    # The further images of a JPEG are previews and gain maps of the first.
    is_sequence = opened.format not in _JPEG_FORMATS and not (file is None and opened.tell())
    page_count = _count_pages(opened) if is_sequence else 1
    if encoded_jpeg is None:
        is_truncated_to_8_bits = _has_16_bit_color(opened)
        opened.load()
        if is_truncated_to_8_bits and np.asarray(opened)[..., :3].max() < MIN_UINT16_PEAK >> 8:
            raise UnusableImageError(
                f"it declares 16 bits per channel but its maximum is under {MIN_UINT16_PEAK}: "
                f"{_RESCALE_ADVICE}"
            )
    orientation = get_orientation(opened)
    full_shape = _get_upright_shape(opened, orientation)
    reduction = 1
    if encoded_jpeg is not None:
        bound = max_reduction(full_shape) if callable(max_reduction) else max_reduction
        opened, reduction = _load_jpeg(opened, encoded_jpeg, bound, gray)

    if is_deep_gray(opened):
        opened = Image.fromarray(_scale_by_declared_depth(opened, file))
    else:
        opened = convert_mode(opened, gray)
    opened = apply_orientation(opened, orientation)
    if reduction == 1:
        return DecodedImage(np.asarray(opened), full_shape, page_count=page_count)
    x_offset, y_offset = (
        full_side - side * reduction if orientation in reversing else 0
        for full_side, side, reversing in zip(
            full_shape[::-1], opened.size, _REVERSING_ORIENTATIONS, strict=True
        )
    )
    return DecodedImage(np.asarray(opened), full_shape, reduction, (x_offset, y_offset), page_count)


def _has_16_bit_color(opened: Image.Image) -> bool:
    """Return whether Pillow will keep only the high byte of each channel when it loads `opened`."""
    if opened.mode not in ("RGB", "RGBA") or not (tiles := getattr(opened, "tile", None)):
        return False
    arguments = tiles[0].args if isinstance(tiles[0].args, tuple) else (tiles[0].args,)
    # The first is the raw mode. A PPM file's last is its maximum value.
    return str(arguments[0]).endswith((";16B", ";16L", ";16N")) or (
        opened.format == "PPM" and arguments[-1] == 65535
    )


def _count_pages(opened: Image.Image) -> int:
    try:
        return int(getattr(opened, "n_frames", 1))
    except Exception:  # A later page is damaged, so there are at least two.
        opened.seek(0)
        return 2


def _load_jpeg(
    opened: Image.Image, file: IO[bytes], max_reduction: float, gray: bool
) -> tuple[Image.Image, int]:
    width, height = opened.size
    requested_reduction = 2 ** int(math.log2(max(1, min(max_reduction, 8, width, height))))

    def load(jpeg: Image.Image) -> tuple[Image.Image, int]:
        size = width // requested_reduction, height // requested_reduction
        is_reduced = requested_reduction > 1 and jpeg.draft("L" if gray else None, size)
        jpeg.load()
        return jpeg, round(width / is_reduced[1][2]) if is_reduced else 1

    try:
        return load(opened)
    except OSError:
        # If only the end marker is missing, appended bytes do not change the pixels.
        file.seek(0)
        data = file.read()
        end_marker = b"\xff\xd9" if opened.info.get("progressive") else b""
        with suppress(OSError):
            first, second = (
                load(_open_image(io.BytesIO(data + padding + end_marker)))
                for padding in _JPEG_PADDINGS
            )
            if first[0].tobytes() == second[0].tobytes():
                return first
        raise


def _scale_by_declared_depth(opened: Image.Image, file: IO[bytes] | None) -> Array:
    """Return full-range uint16, or uint8, from a grey image of more than 8 bits per pixel."""
    values = np.asarray(opened)
    tags = getattr(opened, "tag_v2", {})
    is_inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == 0  # WhiteIsZero
    if opened.mode == "F":
        try:
            rounded: Array = convert_to_uint8(values[None])[0]
        except ValueError as error:
            raise UnusableImageError(str(error)) from None
        return ~rounded if is_inverted else rounded

    peak = int(values.max())
    if values.min() < 0 or peak > 65535:
        raise UnusableImageError(f"its pixels span {values.min()}..{peak}, outside 0..65535")
    declared_maxima = [
        *np.ravel(tags.get(ExifTags.Base.MaxSampleValue, ())).tolist(),
        *(2**bit_count - 1 for bit_count in tags.get(ExifTags.Base.BitsPerSample, ())),
    ]
    if opened.format == "PNG" and file is not None:
        declared_maxima.append(2 ** (image_containers.read_png_significant_bits(file) or 16) - 1)
    # Many writers declare the significant bits and also scale the values to 16 bits.
    white_level = min([65535, *(value for value in declared_maxima if value >= max(peak, 1))])
    if white_level < 65535:
        values = np.rint(values * (65535 / white_level))
    pixels: Array = values.astype(np.uint16)
    if is_inverted:
        pixels = ~pixels
    peak = int(pixels.max())
    if peak <= 255:
        return pixels.astype(np.uint8)
    if peak < MIN_UINT16_PEAK and (pixels % 257).any():
        if white_level < 65535:
            return np.rint(pixels / 257).astype(np.uint8)  # type: ignore[no-any-return]
        raise UnusableImageError(
            f"it declares 16 bits per pixel but its maximum is {peak}, so its bit depth is "
            f"unknown: {_RESCALE_ADVICE}"
        )
    if "transparency" in opened.info:
        pixels[np.asarray(opened) == opened.info["transparency"]] = 65535
    return pixels
