"""PNG files that record their alignment, so that they are not aligned twice or mixed."""

import json
from pathlib import Path

from PIL import Image
lazy from PIL import PngImagePlugin

from ..imaging.preprocessing import Preprocessing, resize_preprocessing
from ..support.arguments import Array
from .images import ImageHeader, UnusableImageError

_MARKER_KEY, _MARKER_VALUE = "quadface", "aligned"
_STATE_KEY = "quadface:preprocessing"


def write_aligned_image(face: Array, preprocessing: Preprocessing, path: Path) -> None:
    text_chunks = PngImagePlugin.PngInfo()
    text_chunks.add_text(_MARKER_KEY, _MARKER_VALUE)
    text_chunks.add_text(_STATE_KEY, json.dumps(preprocessing.to_state()))
    Image.fromarray(face).save(path, "PNG", pnginfo=text_chunks)


def get_recorded_alignment(header: ImageHeader) -> Preprocessing | None:
    """Return the preprocessing that an aligned image records, or None for any other image."""
    if header.metadata.get(_MARKER_KEY) != _MARKER_VALUE:
        return None
    if _STATE_KEY not in header.metadata:  # It was written by quadface 0.1.0.
        return Preprocessing(header.shape, "detect")
    try:
        preprocessing = Preprocessing.from_state(json.loads(header.metadata[_STATE_KEY]))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnusableImageError(f"its record of the alignment is invalid: {error}") from None
    return resize_preprocessing(preprocessing, header.shape)
