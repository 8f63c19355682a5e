"""Boxes and labels on a copy of an image, with Pillow alone."""

import importlib.util
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..io.images import ImageLike, read_image
from ..support.text import escape_text
from .faces import DetectedFace

# Blue and orange stay distinct under the common colour vision deficiencies.
_KNOWN_COLOR = (0, 114, 178)
_UNKNOWN_COLOR = (213, 94, 0)
_MAX_CAPTION_LENGTH = 40
_MIN_FONT_SIZE = 11


def annotate_image(image: ImageLike, faces: Iterable[DetectedFace]) -> Image.Image:
    """Draw each face's box and label on an upright RGB copy of an image.

    Parameters
    ----------
    image : path, bytes, file object, Pillow image, or grey or RGB array
        The image in which the faces were found. It is not changed.
    faces : iterable of DetectedFace
        A face that was compared with a gallery and has no `label` is captioned "unknown".

    Returns
    -------
    PIL.Image.Image
        The copy, without metadata.
    """
    canvas = Image.fromarray(read_image(image).pixels).convert("RGB")
    draw, faces = ImageDraw.Draw(canvas), list(faces)
    line_width = max(2, round(max(canvas.size) / 400))
    for face in faces:
        left, top, width, height = face.bbox
        corners = left, top, left + width - 1, top + height - 1
        draw.rectangle(corners, outline=_get_color(face), width=line_width)
    # Captions come second, so that no box crosses one.
    for face in faces:
        if caption := _build_caption(face):
            left, top, width, height = face.bbox
            size = max(
                _MIN_FONT_SIZE, max(canvas.size) // 80, min(width // 7, max(canvas.size) // 30)
            )
            font, padding = _load_font(size), size // 4
            box_width, box_height = round(font.getlength(caption)) + 2 * padding, size + 2 * padding
            x = max(0, min(left, canvas.width - box_width))
            y = (
                top - box_height
                if top >= box_height
                else min(top + height, canvas.height - box_height)
            )
            draw.rectangle((x, y, x + box_width, y + box_height), _get_color(face))
            draw.text((x + padding, y + box_height / 2), caption, "white", font, anchor="lm")
    return canvas


def _get_color(face: DetectedFace) -> tuple[int, int, int]:
    is_unknown = face.label is None and face.nearest_label is not None
    return _UNKNOWN_COLOR if is_unknown else _KNOWN_COLOR


def _build_caption(face: DetectedFace) -> str:
    caption = ""
    if face.label is not None:
        caption = escape_text(face.label)
    elif face.nearest_label is not None:
        caption = "unknown"
    elif face.cluster_id is not None:
        caption = f"cluster {face.cluster_id}"
    if len(caption) > _MAX_CAPTION_LENGTH:
        caption = caption[: _MAX_CAPTION_LENGTH - 1] + "\N{HORIZONTAL ELLIPSIS}"
    return caption if face.track_id is None else f"{caption} #{face.track_id}".lstrip()


@lru_cache(maxsize=32)
def _load_font(size: int) -> ImageFont.FreeTypeFont:
    """Return Matplotlib's DejaVu Sans, which has many more scripts than Pillow's own font."""
    # Importing Matplotlib for the path would take longer than identifying a photo.
    spec = importlib.util.find_spec("matplotlib")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("drawing labels needs the font that comes with matplotlib")
    return ImageFont.truetype(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)
