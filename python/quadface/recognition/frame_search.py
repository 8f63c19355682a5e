"""Detection in video frames: scans of what has changed, windows around known faces, and cuts."""

import cmath
import math

import numpy as np

from .. import _core
from ..detection.protocol import Detection
from ..detection.yunet import (
    YuNetDetector,
    convert_to_detection,
    detect_in_window,
    refine_candidate,
)
from ..detection.yunet_outputs import Candidate, find_candidates
from ..imaging.pyramid import ImagePyramid
from ..imaging.rgb_warp import Similarity, convert_to_complex
from ..io.video import VideoFrame
from ..support.arguments import Array, Shape
from .components import Components

_SCAN_WIDTH = 640
_MIN_CANDIDATE_SCORE = 0.55
_MIN_NEW_FACE_SCORE = 0.7
_MIN_FOLLOWED_FACE_SCORE = 0.55
_FULL_SCAN_INTERVAL_SECONDS = 2.0
_EMPTY_SEARCH_INTERVAL_SECONDS = 10.0

# Sizes in pixels of the network's input.
_MIN_SCANNED_FACE = 20
_SMALL_FACE = 24
_COARSE_SCAN_SIDE = 160
# The detector divides a larger scan into tiles.
_MAX_SCANNED_PIXELS = 1920 * 1088
_CELL_SIDE = 8
# A margin around the changed cells. The coarse scan finds the faces that it would cut.
_MARGIN_CELLS = 4
# A cell has changed if its mean grey level differs by more than this.
_MAX_CELL_NOISE = 8

_THUMBNAIL_SHAPE = (24, 32)
# The camera may move this many thumbnail pixels between two frames of one shot.
_MAX_CAMERA_SHIFT = 3
_MIN_SHOT_CORRELATION = 0.75


class FramePyramid(ImagePyramid):
    """A frame that is converted to RGB only if all of it is read."""

    def __init__(self, frame: VideoFrame) -> None:
        super().__init__(frame.shape, lambda _: frame.convert_to_rgb())
        self.frame = frame

    def warp(self, similarity: Similarity, size: Shape, min_scale: float) -> Array:
        window = ImagePyramid.from_array(self.frame.pixels).warp(similarity, size, min_scale)
        return self.frame._replace(pixels=window).convert_to_rgb()


class CutDetector:
    """Compares thumbnails of successive frames, ignoring brightness and small camera motion."""

    def __init__(self) -> None:
        self._shape: Shape | None = None
        self._previous = np.empty(0, np.uint8)

    def detect_cut(self, frame: VideoFrame) -> bool:
        previous, previous_shape = self._previous, self._shape
        thumbnail = _core.sample_gray(frame.pixels, (0, 0, *frame.shape), _THUMBNAIL_SHAPE)
        self._previous, self._shape = thumbnail, frame.shape
        if frame.shape != previous_shape:
            return True
        center = previous[(slice(_MAX_CAMERA_SHIFT, -_MAX_CAMERA_SHIFT),) * 2]
        if _core.match_patch(thumbnail, center)[2] >= _MIN_SHOT_CORRELATION:
            return False
        # Two featureless frames do not correlate either.
        return bool(np.abs(thumbnail.astype(np.int16) - previous).max() > _MAX_CELL_NOISE)


class YuNetSearch:
    """YuNet on the changed part of a reduced frame, and on small windows of the full frame."""

    def __init__(self, detector: YuNetDetector) -> None:
        self._detector, self._min_face_size = detector, detector.min_face_size
        # The cell means as of each cell's last scan.
        self._scanned_cells: Array = np.empty(0, np.int16)
        self._full_scan_seconds = self._thorough_search_seconds = -math.inf
        self.scanned_fraction = 1.0

    def find_new_faces(
        self, pyramid: FramePyramid, known_faces: list[Candidate], is_full: bool
    ) -> list[Candidate]:
        """Return the faces that overlap none of `known_faces`."""
        frame, faces = pyramid.frame, list(known_faces)
        height, width = frame.shape
        scale = min(1, _SCAN_WIDTH / width)
        if self._min_face_size is not None:
            scale = _MIN_SCANNED_FACE / self._min_face_size
        if is_full or frame.timestamp_seconds >= self._full_scan_seconds:
            self._full_scan_seconds = frame.timestamp_seconds + _FULL_SCAN_INTERVAL_SECONDS
            is_full = True
        if (bounds := self._find_changed_bounds(frame, scale, is_full)) is None:
            self.scanned_fraction = 0
            return []
        self.scanned_fraction = (bounds[2] - bounds[0]) * (bounds[3] - bounds[1]) / (height * width)
        is_thorough = height * width * scale**2 > _MAX_SCANNED_PIXELS
        if not is_thorough:
            self._add_faces(faces, pyramid, scale, bounds)
            if (coarse_scale := _COARSE_SCAN_SIDE / max(height, width)) < scale / 2:
                self._add_faces(faces, pyramid, coarse_scale, (0, 0, height, width))
        if is_full and self._min_face_size is None and scale < 1:
            is_thorough |= self._schedule_thorough_search(frame, faces, scale)
        if is_thorough:
            found = map(_convert_to_candidate, self._detector.search_pyramid(pyramid, retry=False))
            faces += [face for face in found if not any(map(face.is_same_face, faces))]
        return faces[len(known_faces) :]

    def relocate_face(self, pyramid: FramePyramid, face: Candidate) -> Candidate | None:
        """Return the face that is at about the position of `face`, if there is one."""
        # In profile the eyes almost coincide, and the direction to the mouth gives the roll.
        left_eye, right_eye, _, left_corner, right_corner = face.landmarks.tolist()
        across = right_eye - left_eye + right_corner - left_corner
        roll = cmath.phase(across - 1j * (left_corner + right_corner - left_eye - right_eye))
        found = detect_in_window(pyramid, face, roll)
        return found if self._is_valid(found, pyramid.shape, _MIN_FOLLOWED_FACE_SCORE) else None

    def build_detection(self, face: Candidate, shape: Shape) -> Detection:
        # Only a box of under one pixel in the frame has no clipped form.
        return convert_to_detection(face, shape) or _convert_to_unclipped_detection(face)

    def get_confidence(self, face: Candidate) -> float:
        """Return 1 for a clear face, and less for one that is blurred, turned or covered."""
        return min(1, max(0.1, (face.score - 0.6) / 0.28))

    def _schedule_thorough_search(
        self, frame: VideoFrame, faces: list[Candidate], scale: float
    ) -> bool:
        """Return whether to search as in a photo, for faces too small for a scan at `scale`."""
        # No face, or one that is only just large enough, suggests that there are smaller ones.
        if faces and min(face.width for face in faces) * scale > _SMALL_FACE:
            return False
        interval = _FULL_SCAN_INTERVAL_SECONDS if faces else _EMPTY_SEARCH_INTERVAL_SECONDS
        if is_due := frame.timestamp_seconds - self._thorough_search_seconds >= interval:
            self._thorough_search_seconds = frame.timestamp_seconds
        return is_due

    def _is_valid(self, face: Candidate, shape: Shape, min_score: float) -> bool:
        return face.score >= min_score and is_in_frame(face, shape)

    def _find_changed_bounds(
        self, frame: VideoFrame, scale: float, is_full: bool
    ) -> tuple[int, int, int, int] | None:
        """Return (top, left, bottom, right) around all that changed since it was last scanned."""
        height, width = frame.shape
        grid_shape = math.ceil(height * scale / _CELL_SIDE), math.ceil(width * scale / _CELL_SIDE)
        cells = _core.sample_gray(frame.pixels, (0, 0, height, width), grid_shape).astype(np.int16)
        if is_full:
            self._scanned_cells = cells
            return 0, 0, height, width
        rows, columns = np.nonzero(np.abs(cells - self._scanned_cells) > _MAX_CELL_NOISE)
        if len(rows) == 0:
            return None
        changed = np.s_[rows[0] : rows[-1] + 1, columns.min() : columns.max() + 1]
        self._scanned_cells[changed] = cells[changed]
        (top, bottom), (left, right) = (
            (
                max(0, int(span.start - _MARGIN_CELLS) * length // count),
                min(length, int(span.stop + _MARGIN_CELLS) * length // count),
            )
            for span, length, count in zip(changed, frame.shape, grid_shape, strict=True)
        )
        return top, left, bottom, right

    def _add_faces(
        self,
        faces: list[Candidate],
        pyramid: FramePyramid,
        scale: float,
        bounds: tuple[int, int, int, int],
    ) -> None:
        top, left, bottom, right = bounds
        size = max(1, round((bottom - top) * scale)), max(1, round((right - left) * scale))
        if min(*size, bottom - top, right - left) < _CELL_SIDE:
            return
        to_frame = Similarity(complex(left, top) + (1 / scale - 1) * (0.5 + 0.5j), 1 / scale)
        region = pyramid.read_level()[top:bottom, left:right]
        for candidate in find_candidates(region, _MIN_CANDIDATE_SCORE, size):
            face = candidate.transform(to_frame)
            if any(map(face.is_same_face, faces)):
                continue
            face = refine_candidate(pyramid, face)
            if (
                self._is_valid(face, pyramid.shape, _MIN_NEW_FACE_SCORE)
                and max(face.width, face.height) >= (self._min_face_size or _MIN_SCANNED_FACE)
                and not any(map(face.is_same_face, faces))
            ):
                faces.append(face)


class DetectorSearch:
    """Any other detector. It runs on entire frames, at most once for each."""

    scanned_fraction = 1.0

    def __init__(self, components: Components) -> None:
        self._components = components
        self._pyramid: FramePyramid | None = None
        self._faces: list[Candidate] = []

    def find_new_faces(
        self, pyramid: FramePyramid, known_faces: list[Candidate], is_full: bool
    ) -> list[Candidate]:
        faces = self._detect_faces(pyramid)
        return [face for face in faces if not any(map(face.is_same_face, known_faces))]

    def relocate_face(self, pyramid: FramePyramid, face: Candidate) -> Candidate | None:
        overlapping = filter(face.is_same_face, self._detect_faces(pyramid))
        return min(overlapping, key=lambda other: abs(other.center - face.center), default=None)

    def build_detection(self, face: Candidate, shape: Shape) -> Detection:
        return _convert_to_unclipped_detection(face)

    def get_confidence(self, face: Candidate) -> float:
        # The scale of this detector's scores is unknown.
        return 1

    def _detect_faces(self, pyramid: FramePyramid) -> list[Candidate]:
        if pyramid is not self._pyramid:
            detections = self._components.detect_faces(pyramid)
            self._pyramid, self._faces = pyramid, list(map(_convert_to_candidate, detections))
        return self._faces


type FrameSearch = YuNetSearch | DetectorSearch


def create_frame_search(components: Components) -> FrameSearch:
    # A subclass may override detect_faces.
    if type(components.detector) is YuNetDetector:
        return YuNetSearch(components.detector)
    return DetectorSearch(components)


def is_in_frame(face: Candidate, shape: Shape) -> bool:
    return 0 <= face.center.real < shape[1] and 0 <= face.center.imag < shape[0]


def _convert_to_candidate(detection: Detection) -> Candidate:
    left, top, width, height = detection.bbox
    center = complex(left + width / 2, top + height / 2)
    return Candidate(
        detection.score, center, width, height, convert_to_complex(detection.landmarks)
    )


def _convert_to_unclipped_detection(face: Candidate) -> Detection:
    corner = face.center - complex(face.width, face.height) / 2
    landmarks = np.column_stack([face.landmarks.real, face.landmarks.imag])
    return Detection((corner.real, corner.imag, face.width, face.height), landmarks, face.score)
