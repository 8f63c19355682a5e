"""The YuNet face detector, extended to any face size, tilted heads and poor lighting.

One run of the network finds roughly upright faces from 20 to 300 pixels wide. So the image is
scanned at a few scales with a low threshold, and each candidate is then detected again in a small
window in which it is upright and of the size at which the landmarks are most accurate. An image
without a face is tried again rotated, and with its lighting normalized.
"""

import cmath
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _core
from ..imaging.pixels import convert_to_gray_uint8
from ..imaging.pyramid import ImagePyramid
from ..imaging.rgb_warp import Similarity
from ..inference.weights import YUNET_WEIGHTS
from ..support.arguments import Array, Shape, check_integer
from ..support.specs import ComponentSpec
from .protocol import Detection
from .yunet_outputs import Candidate, find_candidates, group_candidates

_MIN_CANDIDATE_SCORE = 0.3
_MIN_FACE_SCORE = 0.7
_CONFIDENT_SCORE = 0.86

# Sizes in pixels of the network's input.
_MIN_SCANNED_FACE = 20
_MAX_SCANNED_FACE = 300
_MIN_UNREFINED_FACE = 48
# (side, face width). The large window costs three times as much, but its landmarks follow the roll.
_SMALL_WINDOW = (128, 72)
_LARGE_WINDOW = (224, 150)
_FIRST_SCAN_SIDE = 640
_RETRY_SCAN_SIDE = 320
_TILE_SIDE = 1536
_TILE_OVERLAP = 192
_MAX_UNTILED_PIXELS = 1920 * 1088

_MIN_FACE_SIZE = 8
_LEVEL_RATIO = 4

# The landmarks show only a part of a head's roll, so each correction is amplified.
_ROLL_GAIN = 1.4
_ROLL_TOLERANCE = math.radians(5)
_MAX_ROLL_CORRECTIONS = 4
_TRIAL_ROLLS = tuple(map(math.radians, (45, -45, 180)))
_RETRY_ROLLS = tuple(map(math.radians, (45, -45, 90, -90, 180)))

# The mean landmarks of an upright face, in box widths from the centre of its box.
_MEAN_LANDMARKS = np.array([-0.23 - 0.15j, 0.23 - 0.15j, 0.11j, -0.2 + 0.32j, 0.2 + 0.32j])


@dataclass(frozen=True)
class YuNetDetector:
    """Find faces and five landmarks with the pretrained YuNet network.

    The weights are downloaded on first use, or read from the directory in ``QUADFACE_MODELS``.

    Parameters
    ----------
    min_face_size : int, optional
        The size in pixels, at least 8, of the smallest face to search for and report. By default
        it is 20 in images of up to 1920x1080 pixels. In a larger image the search starts at 1/32
        of the longer side, and continues towards 20 while it finds no face, or a face that
        is smaller than the size that it searched for.

    References
    ----------
    Wu, Peng and Yu, "YuNet: A Tiny Millisecond-level Face Detector", Machine Intelligence
    Research 20, 2023.
    """

    min_face_size: int | None = None

    def __post_init__(self) -> None:
        if self.min_face_size is not None:
            check_integer(self.min_face_size, "min_face_size", _MIN_FACE_SIZE)

    @property
    def spec(self) -> ComponentSpec:
        """The identity that is stored with templates. `min_face_size` is not part of it."""
        return ComponentSpec("yunet", 1, {}, YUNET_WEIGHTS.sha256)

    def detect_faces(self, image: Array) -> list[Detection]:
        """Find every face in an image.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            A grey or RGB image.

        Returns
        -------
        list of Detection
            From left to right, with boxes clipped to the image and scores from 0.7 to 1. The
            landmarks of a rotated face are in the order that they have when it is upright.

        Raises
        ------
        WeightsError
            If the weights are neither present nor downloadable.
        """
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)):
            raise ValueError(
                f"image is {image.dtype} of shape {image.shape}; expected uint8 of shape "
                "(height, width) or (height, width, 3)"
            )
        return self.search_pyramid(ImagePyramid.from_array(np.ascontiguousarray(image)))

    def search_pyramid(self, pyramid: ImagePyramid, *, retry: bool = True) -> list[Detection]:
        """Find every face in an image that is decoded on demand.

        Parameters
        ----------
        pyramid : ImagePyramid
            The image.
        retry : bool
            Whether to try rotations and normalized lighting if no face is found.

        Returns
        -------
        list of Detection
            As for `detect_faces`.
        """
        min_size = self.min_face_size or _MIN_SCANNED_FACE
        if min(pyramid.shape) < _MIN_FACE_SIZE:
            return []
        max_scale, scale = _MIN_SCANNED_FACE / min_size, self.compute_first_scale(pyramid.shape)
        faces = _add_faces([], pyramid, scale)
        coarse_scale = scale
        while coarse_scale * min(pyramid.shape) > _MAX_SCANNED_FACE:
            coarse_scale /= _LEVEL_RATIO
            faces = _add_faces(faces, pyramid, coarse_scale)
        # A scan also finds some faces below its limit, which suggest that it missed others.
        while scale < max_scale and (
            min((face.width for face in faces), default=0) * scale < _MIN_SCANNED_FACE
        ):
            scale = min(2 * scale, max_scale)
            faces = _add_faces(faces, pyramid, scale)
        if retry and not faces:
            faces = next(filter(None, _retry_search(pyramid)), [])
        return [
            detection
            for face in sorted(faces, key=lambda face: face.center.real)
            if max(face.width, face.height) >= min_size
            and (detection := convert_to_detection(face, pyramid.shape))
        ]

    def compute_first_scale(self, shape: Shape) -> float:
        """Return the scale of the first scan, at which a JPEG can be decoded.

        Parameters
        ----------
        shape : (height, width)
            The full size of the image.

        Returns
        -------
        float
            A fraction of `shape`. It exceeds 1 if `min_face_size` is below 20.
        """
        if self.min_face_size is None and math.prod(shape) > _MAX_UNTILED_PIXELS:
            return _FIRST_SCAN_SIDE / max(shape)
        return _MIN_SCANNED_FACE / (self.min_face_size or _MIN_SCANNED_FACE)

    def describe_min_face_size(self, shape: Shape) -> str:
        """Return the text that follows "no face was found" in a message.

        Parameters
        ----------
        shape : (height, width)
            The size of the image, which does not affect the text.

        Returns
        -------
        str
            The smallest size that was searched for, and the option that sets it.
        """
        return f"min_face_size is {self.min_face_size or _MIN_SCANNED_FACE} pixels"


def _add_faces(faces: list[Candidate], pyramid: ImagePyramid, scale: float) -> list[Candidate]:
    """Return `faces` and the others that a scan at `scale` finds."""
    faces = list(faces)
    for candidate in _scan_image(pyramid, scale):
        if any(candidate.is_same_face(face) for face in faces):
            continue
        if not _is_accurate(candidate, pyramid.shape, scale):
            candidate = refine_candidate(pyramid, candidate)
        if candidate.score >= _MIN_FACE_SCORE:
            faces.append(candidate)
    return _remove_duplicates(faces)


def _remove_duplicates(faces: list[Candidate]) -> list[Candidate]:
    return [group[0] for group in group_candidates(faces)]


def _scan_image(pyramid: ImagePyramid, scale: float) -> Iterator[Candidate]:
    """Yield the candidates at one scale. A large image is scanned in tiles to bound the memory."""
    level = pyramid.read_level(scale)
    level_scale = pyramid.get_scale(level)
    ratio = scale / level_scale
    is_tiled = math.prod(pyramid.shape) * scale**2 > _MAX_UNTILED_PIXELS
    side = int(_TILE_SIDE / ratio) if is_tiled else max(level.shape)
    overlap = int(_TILE_OVERLAP / ratio) if is_tiled else 0
    starts = (range(0, max(1, length - overlap), side - overlap) for length in level.shape[:2])
    for top, left in itertools.product(*starts):
        tile = level[top : top + side, left : left + side]
        height, width = (round(length * ratio) for length in tile.shape[:2])
        if min(height, width, *tile.shape[:2]) >= _MIN_FACE_SIZE:
            origin = complex(left, top) / level_scale + (1 / scale - 1) * (0.5 + 0.5j)
            for candidate in find_candidates(tile, _MIN_CANDIDATE_SCORE, (height, width)):
                yield candidate.transform(Similarity(origin, 1 / scale))


def _estimate_roll(landmarks: Array) -> float:
    return cmath.phase(landmarks[1] - landmarks[0] + landmarks[4] - landmarks[3])


def _is_accurate(candidate: Candidate, shape: Shape, scale: float) -> bool:
    """Return whether refinement would not improve the candidate."""
    return (
        candidate.score >= _CONFIDENT_SCORE
        and scale > 0.5
        and math.prod(shape) * scale**2 <= _MAX_UNTILED_PIXELS
        and _MIN_UNREFINED_FACE <= candidate.width * scale <= _MAX_SCANNED_FACE
        and abs(_estimate_roll(candidate.landmarks)) <= _ROLL_TOLERANCE
        and 0.6 * candidate.width < candidate.center.real < shape[1] - 0.6 * candidate.width
        and 0.5 * candidate.height < candidate.center.imag < shape[0] - 0.5 * candidate.height
    )


def detect_in_window(
    pyramid: ImagePyramid,
    candidate: Candidate,
    roll: float,
    window_size: tuple[int, int] = _SMALL_WINDOW,
) -> Candidate:
    """Detect the candidate again in a window rotated by `roll`. Its score is 0 if it is absent."""
    side, face_width = window_size
    width = max(candidate.width, candidate.height / 1.4)
    step, center = cmath.rect(width / face_width, roll), (side - 1) * (0.5 + 0.5j)
    similarity = Similarity(candidate.center - step * center, step)
    window = pyramid.warp(similarity, (side, side), _MIN_UNREFINED_FACE / width)
    for face in find_candidates(window, _MIN_CANDIDATE_SCORE):
        if abs(face.center - center) < 0.4 * face_width and face.width > 0.4 * face_width:
            return face.transform(similarity)
    return candidate._replace(score=0)


def _correct_roll(face: Candidate, roll: float) -> float:
    """Return the estimated roll of a face that was detected in an image rotated by `roll`."""
    return roll + _ROLL_GAIN * math.remainder(_estimate_roll(face.landmarks) - roll, math.tau)


def refine_candidate(pyramid: ImagePyramid, candidate: Candidate, roll: float = 0) -> Candidate:
    """Return the face as detected in the window whose rotation matches its roll."""
    roll = _correct_roll(candidate, roll)
    face = detect_in_window(pyramid, candidate, roll)
    # The roll of a tiny face cannot be estimated.
    if candidate.width < 1.5 * _MIN_SCANNED_FACE:
        return face
    if face.score < _CONFIDENT_SCORE and (face.score > 0 or candidate.score >= _MIN_FACE_SCORE):
        for trial_roll in [roll + offset for offset in _TRIAL_ROLLS]:
            trial = detect_in_window(pyramid, candidate, trial_roll)
            if trial.score >= max(face.score + 0.03, _CONFIDENT_SCORE - 0.06):
                face, roll = trial, trial_roll
    if face.score < _MIN_FACE_SCORE or abs(_estimate_roll(face.landmarks)) <= 2 * _ROLL_TOLERANCE:
        return face
    for _ in range(_MAX_ROLL_CORRECTIONS):
        roll = _correct_roll(face, roll)
        trial = detect_in_window(pyramid, face, roll, _LARGE_WINDOW)
        if trial.score < max(face.score - 0.05, _MIN_FACE_SCORE):
            break
        face = trial
        if abs(_correct_roll(face, roll) - roll) <= _ROLL_TOLERANCE:
            break
    return face


def _retry_search(pyramid: ImagePyramid) -> Iterator[list[Candidate]]:
    """Yield the faces found by each further attempt, from the cheapest."""
    yield _detect_tight_crop(pyramid)
    scale = min(1, _RETRY_SCAN_SIDE / max(pyramid.shape))
    height, width = pyramid.shape
    level = pyramid.read_level(scale)
    if level.min() == level.max():
        return
    equalized = ImagePyramid(
        pyramid.shape,
        lambda min_scale: _equalize_image(pyramid.read_level(min_scale)),
    )
    yield _add_faces([], equalized, scale) or _detect_tight_crop(equalized)
    faces = []
    for roll in _RETRY_ROLLS:
        step = cmath.rect(1 / scale, roll)
        cosine, sine = abs(math.cos(roll)) * scale, abs(math.sin(roll)) * scale
        size = math.ceil(height * cosine + width * sine), math.ceil(width * cosine + height * sine)
        origin = complex(width - 1, height - 1) / 2 - step * complex(size[1] - 1, size[0] - 1) / 2
        similarity = Similarity(origin, step)
        for candidate in find_candidates(pyramid.warp(similarity, size, scale), _MIN_FACE_SCORE):
            faces.append(refine_candidate(pyramid, candidate.transform(similarity), roll))
    yield _remove_duplicates([face for face in faces if face.score >= _CONFIDENT_SCORE])


def _equalize_image(image: Array) -> Array:
    equalized: Array = _core.equalize(convert_to_gray_uint8(image[None]), 1)[0]
    return equalized


def _build_frame_candidate(shape: Shape) -> Candidate:
    """Return the mean face of an image that is a tight crop."""
    height, width = shape
    center, side = complex(width - 1, height - 1) / 2, min(width, height)
    return Candidate(0, center, side, side, center + side * _MEAN_LANDMARKS)


def _detect_tight_crop(pyramid: ImagePyramid) -> list[Candidate]:
    face = refine_candidate(pyramid, _build_frame_candidate(pyramid.shape))
    return [face] if face.score >= _MIN_FACE_SCORE else []


def convert_to_detection(face: Candidate, shape: Shape) -> Detection | None:
    width, height = face.width, face.height
    if abs(math.sin(_estimate_roll(face.landmarks))) > math.sqrt(0.5):
        width, height = height, width
    left, top = max(0, face.center.real - width / 2), max(0, face.center.imag - height / 2)
    right = min(shape[1], face.center.real + width / 2)
    bottom = min(shape[0], face.center.imag + height / 2)
    if right - left < 1 or bottom - top < 1:
        return None
    landmarks = np.column_stack([face.landmarks.real, face.landmarks.imag])
    return Detection((left, top, right - left, bottom - top), landmarks, min(face.score, 1))
