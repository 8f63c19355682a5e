"""The pose of a generic face surface, as face_pose.hpp defines it. Points are complex numbers."""

from typing import NamedTuple

import numpy as np

from .. import _core
from ..support.arguments import Array

# The eyes, the nose tip and the mouth corners.
MODEL_LANDMARKS = np.array(_core.MODEL_LANDMARKS)


class FacePose(NamedTuple):
    """The map from model coordinates to pixels."""

    origin: complex
    axis: complex
    parallax: complex = 0

    def project_points(self, points: Array) -> Array:
        """Return the pixel positions of a 1-D array of model points."""
        return np.array([_core.project_point(self, point) for point in points.tolist()])


def fit_pose(landmarks: Array) -> FacePose:
    """Return the least-squares pose for (2, 2) or (5, 2) landmarks. Two give no parallax."""
    return FacePose(*_core.fit_pose([complex(x, y) for x, y in landmarks.tolist()]))
