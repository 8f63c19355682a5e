"""Following one face from frame to frame without the networks.

Normalized cross-correlation gives the position. The LBP histograms at that position then show
whether this is still the face that the embedding network saw.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from .. import _core
from ..descriptors.lbp import LBP
from ..detection.yunet_outputs import Candidate
from ..io.video import VideoFrame
from ..regions.geometry import Regions
from ..support.arguments import Array
from .frame_search import FramePyramid, FrameSearch, is_in_frame

# The patch is a square as wide as the face. The search extends this far around its prediction.
_PATCH_SIDE = 32
_SEARCH_RADIUS = 10
_LBP = LBP(radius=2)._native
_LBP_GRID = Regions.grid((_PATCH_SIDE, _PATCH_SIDE), 4, 4)._native
# These weights scale the chi-square distance to 0..1.
_REGION_WEIGHTS = np.full(len(_LBP_GRID), 0.5 / _PATCH_SIDE**2)
_COUNT_TYPE = np.dtype(np.uint8)

# Aligned faces of two people are closer than this in under 1 pair of 1,000, on the LFW people
# outside the benchmark's protocols.
_MAX_LBP_DISTANCE = 0.26
_MAX_APPEARANCE_COUNT = 12
# Below this correlation, or after this time, the detector corrects the box and the landmarks.
_MIN_CORRELATION = 0.85
_MAX_DETECTION_AGE_SECONDS = 0.5


class Continuity(Enum):
    """The relation between the face in this frame and the one that was followed."""

    SAME = auto()
    # It differs from every verified appearance, but not from the previous frame.
    CHANGED = auto()
    # It differs from the previous frame too.
    REPLACED = auto()
    LOST = auto()


@dataclass
class FaceFollower:
    """The position and appearance of one face. A shallow copy is independent of the original."""

    face: Candidate
    template: Array
    histograms: Array
    detection_seconds: float
    # The histograms at the times when the embedding was verified, and the LBP distance within which
    # each one counts as the same face.
    appearances: Array
    max_distances: Array
    velocity: complex = 0

    @classmethod
    def start(cls, frame: VideoFrame, face: Candidate) -> Self:
        patch = _sample_patch(frame, face)
        histograms = _compute_histograms(patch)
        max_distances = np.array([_MAX_LBP_DISTANCE])
        return cls(face, patch, histograms, frame.timestamp_seconds, histograms, max_distances)

    def follow_face(self, pyramid: FramePyramid, search: FrameSearch) -> Continuity:
        """Move to an adjacent frame. After CHANGED or REPLACED, `face` was detected in it."""
        frame, previous_histograms, previous_center = (
            pyramid.frame,
            self.histograms,
            self.face.center,
        )
        predicted = _move_face(self.face, self.velocity)
        region = _sample_patch(frame, predicted, _PATCH_SIDE + 2 * _SEARCH_RADIUS)
        x, y, correlation = _core.match_patch(region, self.template)
        offset = complex(x - _SEARCH_RADIUS, y - _SEARCH_RADIUS) * predicted.width / _PATCH_SIDE
        face = _move_face(predicted, offset)
        if not is_in_frame(face, frame.shape):
            return Continuity.LOST
        histograms = _compute_histograms(_sample_patch(frame, face))
        is_same = _is_similar(histograms, self.appearances, self.max_distances)
        is_gradual = is_same or _is_similar(histograms, previous_histograms, _MAX_LBP_DISTANCE)
        age = abs(frame.timestamp_seconds - self.detection_seconds)
        if not is_same or correlation < _MIN_CORRELATION or age > _MAX_DETECTION_AGE_SECONDS:
            if detected := search.relocate_face(pyramid, face):
                self.set_detection(frame, face := detected)
                histograms = self.histograms
                is_same = _is_similar(histograms, self.appearances, self.max_distances) or (
                    is_same and abs(face.center - predicted.center - offset) < 0.1 * face.width
                )
            elif not is_same or age > 2 * _MAX_DETECTION_AGE_SECONDS:
                return Continuity.LOST
        self.face, self.histograms = face, histograms
        self.velocity = face.center - previous_center if is_gradual else 0
        if is_same:
            return Continuity.SAME
        return Continuity.CHANGED if is_gradual else Continuity.REPLACED

    def set_detection(self, frame: VideoFrame, face: Candidate) -> None:
        self.face, self.detection_seconds = face, frame.timestamp_seconds
        self.template = _sample_patch(frame, face)
        self.histograms = _compute_histograms(self.template)

    def add_appearance(self, certainty: float = 1, keep_earlier: bool = True) -> None:
        """Record that the current appearance was verified, with a `certainty` from 0 to 1.

        A weak match may be a blend of two people, as in a dissolve or behind another head. It gets
        a smaller distance, which does not reach the second person.
        """
        count = (_MAX_APPEARANCE_COUNT - 1) * keep_earlier
        max_distance = _MAX_LBP_DISTANCE * (1 + certainty) / 2
        self.appearances = np.concatenate([self.histograms, self.appearances[:count]])
        self.max_distances = np.concatenate([[max_distance], self.max_distances[:count]])


def _move_face(face: Candidate, offset: complex) -> Candidate:
    score, center, width, height, landmarks = face
    return Candidate(score, center + offset, width, height, landmarks + offset)


def _sample_patch(frame: VideoFrame, face: Candidate, side: int = _PATCH_SIDE) -> Array:
    x, y, half = face.center.real, face.center.imag, face.width * side / _PATCH_SIDE / 2
    return _core.sample_gray(frame.pixels, (y - half, x - half, y + half, x + half), (side, side))


def _compute_histograms(patch: Array) -> Array:
    return _LBP.histograms(patch[None], _LBP_GRID, _COUNT_TYPE, 1)


def _is_similar(histograms: Array, others: Array, max_distances: Array | float) -> bool:
    return bool((_core.chi_square(histograms, others, _REGION_WEIGHTS, 1) < max_distances).any())
