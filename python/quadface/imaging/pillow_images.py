"""The orientation and the colour mode of a Pillow image, wherever one is accepted."""

from PIL import ExifTags, Image

_ORIENTATION_KEYS = frozenset({"exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp"})
_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def get_orientation(image: Image.Image) -> int:
    """Return the EXIF or XMP orientation that remains to be applied, from 1 to 8."""
    if image.format == "TIFF":
        return 1  # Pillow applies it to the size and to the pixels.
    if _ORIENTATION_KEYS.isdisjoint(image.info) and getattr(image, "_exif", None) is None:
        return 1  # Building an empty Exif costs a tenth of reading a small image.
    try:
        # PngImageFile.getexif would decode the pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        return int(orientation) if orientation in _TRANSPOSES else 1
    except Exception:  # Invalid metadata never makes an image unusable.
        return 1


def apply_orientation(image: Image.Image, orientation: int) -> Image.Image:
    return image if orientation == 1 else image.transpose(_TRANSPOSES[orientation])


def is_deep_gray(image: Image.Image) -> bool:
    """Return whether `image` has one channel of more than 8 bits."""
    return image.mode[0] in "IF"


def convert_mode(image: Image.Image, gray: bool) -> Image.Image:
    """Return an 8-bit image in mode L or RGB, with any alpha composited over white."""
    mode = "L" if gray or image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        foreground = image.convert("LA" if image.mode == "La" else "RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(foreground, mask=foreground)
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def convert_to_upright(image: Image.Image) -> Image.Image:
    """Return `image` upright, and in mode L or RGB unless it has more than 8 bits."""
    image.load()
    converted = image
    if not is_deep_gray(image):
        converted = convert_mode(image, gray=image.mode not in ("RGB", "RGBA"))
    return apply_orientation(converted, get_orientation(image))
