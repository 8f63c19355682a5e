"""Synthetic scenes, and the marker for tests that need the pretrained weights."""

import numpy as np
import pytest
from PIL import Image

from quadface.datasets import make_faces
from quadface.inference.weights import SFACE_WEIGHTS, YUNET_WEIGHTS, WeightsError, find_weights


def find_missing_weights():
    try:
        for weights in (YUNET_WEIGHTS, SFACE_WEIGHTS):
            find_weights(weights, download=False)
    except WeightsError as error:
        return str(error)
    return ""


_REASON = find_missing_weights()
requires_weights = pytest.mark.skipif(bool(_REASON), reason=_REASON)


def draw_face(person=0, photo=0):
    return make_faces(person + 1, photo + 1).images[-1]


def compose_scene(size, *placements):
    """Return an RGB image of `size` (height, width) with each (face, left, top, width) on it."""
    scene = Image.new("RGB", size[::-1], (90, 80, 70))
    for face, left, top, width in placements:
        height = round(width * face.shape[0] / face.shape[1])
        scene.paste(Image.fromarray(face).resize((width, height)), (left, top))
    return np.array(scene)
