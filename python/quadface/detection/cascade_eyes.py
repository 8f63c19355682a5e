"""Locating the eyes in an upright face box. Every version of the cascade detector depends on it."""

import numpy as np

from ..support.arguments import Array
from .haar import load_cascade

FACE_SIDE = 160
# As fractions of the side of the face cascade's box.
MEAN_EYE_POSITIONS = np.array([[0.305, 0.39], [0.695, 0.39]])
_MAX_EYE_OFFSET = 0.11
_EYE_CASCADES = ("righteye_2splits", "lefteye_2splits")


def locate_eyes(face: Array) -> tuple[Array, int]:
    """Return both eyes as fractions of a square of `FACE_SIDE` pixels, and how many were detected.

    An undetected eye gets its mean position.
    """
    eyes, eye_count = MEAN_EYE_POSITIONS.copy(), 0
    for eye, side_cascade in zip(eyes, _EYE_CASCADES, strict=True):
        left, top = ((eye - 0.22) * FACE_SIDE).astype(int)
        patch = face[top : top + 70, left : left + 70]
        for name, y_fraction in (("eye", 0.5), (side_cascade, 0.6)):
            hits = np.reshape(
                load_cascade(name).detectMultiScale(
                    patch, 1.08, 0, minSize=(22, 22), maxSize=(48, 48)
                ),
                (-1, 4),
            )
            centres = (hits[:, :2] + hits[:, 2:] * (0.5, y_fraction) + (left, top)) / FACE_SIDE
            inliers = centres[np.abs(centres - eye).max(axis=1) < _MAX_EYE_OFFSET]
            if len(inliers) >= 3:
                eye[:], eye_count = np.median(inliers, axis=0), eye_count + 1
                break
    return eyes, eye_count
