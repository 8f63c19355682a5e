"""Version 1 of the cascade detector, which produced the templates of format 1 model files.

Any change to its output changes the predictions of those models.
"""

import numpy as np

from ..imaging.resampling import resize
from ..support.arguments import Array
from .cascade_eyes import FACE_SIDE, locate_eyes
from .haar import import_opencv, load_cascade
from .protocol import Detection

# The smallest face that it finds reliably is the image's longer side divided by this.
MIN_FACE_DIVISOR = 12
_MAX_IMAGE_SIDE = 480
_ROLL_ANGLES_DEGREES = (0, -15, 15)
# A box with few neighbours counts as a face only if eyes are detected inside it.
_MIN_DETECTION_SCORE, _SCORE_PER_EYE = 12, 4


def detect_faces_v1(pixels: Array) -> list[Detection]:
    """Return the faces of a grey uint8 image at the first roll angle that has any."""
    cv2 = import_opencv()
    height, width = pixels.shape
    scale = min(1.0, _MAX_IMAGE_SIDE / max(height, width))
    reduced = resize(pixels, (max(1, round(height * scale)), max(1, round(width * scale))))
    # The margin lets the cascade detect a face that fills the image.
    margin = min(reduced.shape) // 6
    padded = cv2.createCLAHE(2.0, (4, 4)).apply(np.pad(reduced, margin, mode="edge"))
    for angle in _ROLL_ANGLES_DEGREES:
        rotation = cv2.getRotationMatrix2D((padded.shape[1] / 2, padded.shape[0] / 2), angle, 1)
        rotated = cv2.warpAffine(
            padded, rotation, padded.shape[::-1], borderMode=cv2.BORDER_REPLICATE
        )
        detections = []
        for box, neighbor_count in _detect_face_boxes(rotated):
            eyes, eye_count = _locate_eyes(rotated, box)
            if (score := neighbor_count + _SCORE_PER_EYE * eye_count) >= _MIN_DETECTION_SCORE:
                eyes, centre = (
                    ((points - rotation[:, 2]) @ rotation[:, :2] - margin + 0.5) / scale - 0.5
                    for points in (eyes, box[:2] + box[2:] / 2)
                )
                side = box[2] / scale
                left, top = centre - side / 2
                detections.append(Detection((left, top, side, side), eyes, float(score)))
        if detections:
            return detections
    return []


def _detect_face_boxes(pixels: Array) -> list[tuple[Array, int]]:
    min_side = max(24, max(pixels.shape) // 16)
    boxes, neighbor_counts = load_cascade("frontalface_alt2").detectMultiScale2(
        pixels, 1.12, 3, minSize=(min_side, min_side)
    )
    kept: list[tuple[Array, int]] = []
    for index in np.argsort(-np.ravel(neighbor_counts), kind="stable"):
        x, y, side, _ = box = boxes[index]
        # Two boxes of which one contains the other's centre are one face.
        if not any(
            max(abs(x + side / 2 - u - other / 2), abs(y + side / 2 - v - other / 2))
            < max(side, other) / 2
            for (u, v, other, _), _ in kept
        ):
            kept.append((box, neighbor_counts[index]))
    return kept


def _locate_eyes(pixels: Array, box: Array) -> tuple[Array, int]:
    """Return both eyes in pixels, and how many were detected."""
    x, y, side, _ = box
    face = resize(pixels[y : y + side, x : x + side], (FACE_SIDE, FACE_SIDE))
    eyes, eye_count = locate_eyes(face)
    return eyes * side + (x, y) - 0.5, eye_count
