import itertools

import numpy as np
import pytest

from quadface.detection.protocol import Detection
from quadface.detection.selection import select_dominant_face

IMAGE_SHAPE = (600, 800)


def create_faces(*boxes):
    """Each box is (centre x, centre y, width)."""
    return [
        Detection((x - width / 2, y - width / 2, width, width), np.zeros((2, 2)))
        for x, y, width in boxes
    ]


@pytest.mark.parametrize(
    "boxes",
    [
        [(30, 30, 40)],
        [(250, 300, 300), (550, 300, 100)],
        [(400, 300, 200), (750, 200, 200), (50, 100, 80)],
    ],
    ids=["only face", "much larger", "central"],
)
def test_dominant_face_is_selected_in_any_order(boxes):
    faces = create_faces(*boxes)
    for permutation in itertools.permutations(faces):
        assert select_dominant_face(permutation, IMAGE_SHAPE) is faces[0]


@pytest.mark.parametrize(
    "boxes",
    [
        [(280, 300, 200), (520, 300, 170)],
        [(400, 300, 100), (700, 450, 200)],
        [(250, 300, 150), (400, 300, 150), (550, 300, 150)],
    ],
    ids=["couple", "small central face and large peripheral face", "group"],
)
def test_ambiguous_subject_raises(boxes):
    with pytest.raises(ValueError, match=f"{len(boxes)} faces were found"):
        select_dominant_face(create_faces(*boxes), IMAGE_SHAPE)


def test_no_detection_raises():
    with pytest.raises(ValueError, match="no face"):
        select_dominant_face([], IMAGE_SHAPE)
