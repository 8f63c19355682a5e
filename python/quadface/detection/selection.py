"""Choosing the subject of a photo that has one label and several faces."""

import math
from collections.abc import Sequence

from ..support.arguments import Shape
from .protocol import Detection

# A face's prominence is its width times a Gaussian of its distance from the image's centre.
# The standard deviation is a fraction of each side of the image.
_CENTRALITY_SIGMA = 0.3
_MIN_PROMINENCE_RATIO = 1.8
# Position alone cannot make a face dominant over a clearly larger one.
_MIN_WIDTH_RATIO = 0.9


def select_dominant_face(detections: Sequence[Detection], image_shape: Shape) -> Detection:
    """Return the only face, or the one that is clearly larger or more central than all others.

    Parameters
    ----------
    detections : sequence of Detection
        The faces of one image.
    image_shape : (height, width)
        The size of that image in pixels.

    Returns
    -------
    Detection
        One of `detections`.

    Raises
    ------
    ValueError
        If there is no face, or no face is dominant.
    """
    if not detections:
        raise ValueError("no face was found")
    best, *others = sorted(detections, key=lambda face: -_compute_prominence(face, image_shape))
    if others and (
        _compute_prominence(best, image_shape)
        < _MIN_PROMINENCE_RATIO * _compute_prominence(others[0], image_shape)
        or best.bbox[2] < _MIN_WIDTH_RATIO * max(face.bbox[2] for face in others)
    ):
        raise ValueError(
            f"{len(detections)} faces were found and none is clearly the largest and most "
            "central: crop it to one"
        )
    return best


def _compute_prominence(face: Detection, image_shape: Shape) -> float:
    left, top, width, height = face.bbox
    distance = math.hypot(
        (left + width / 2) / image_shape[1] - 0.5, (top + height / 2) / image_shape[0] - 0.5
    )
    return width * math.exp(-((distance / _CENTRALITY_SIGMA) ** 2) / 2)
