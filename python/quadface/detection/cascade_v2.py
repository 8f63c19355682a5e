"""Version 2 of the cascade detector: propose, verify, locate the eyes.

A sparse scan of an image pyramid at three roll angles proposes faces. A dense scan of each upright,
centred proposal then gives its score. The verification rejects false proposals, so a single window
is enough to propose a face.
"""

import cmath
import itertools
import math
from collections.abc import Iterator

import numpy as np

from ..imaging.face_pose import FacePose
from ..imaging.face_sampling import sample_face_patch
from ..imaging.resampling import resize
from ..support.arguments import Array
from .cascade_eyes import FACE_SIDE, MEAN_EYE_POSITIONS, locate_eyes
from .haar import import_opencv, load_cascade
from .protocol import Detection

_WINDOW_SIDE = 20
_PYRAMID_STEP = 1.2
# The margin lets a window extend past the image, around a face that fills it.
_MARGIN = 5
# A cascade tolerates about 15 degrees of roll. The finest levels hold most of the windows, so they
# are scanned only upright, and only the coarse ones at every pixel.
_ROLL_ANGLES_DEGREES = (0, -27, 27)
_FIRST_ROTATED_LEVEL, _FIRST_DENSE_LEVEL = 2, 5
# Tiles keep the rotated copy of an elongated image small.
_TILE_SIDE, _TILE_OVERLAP = 640, 30
# The eye distance as a fraction of a window's side, and the window's centre in model coordinates.
_EYE_DISTANCE_PER_SIDE, _WINDOW_CENTRE = 0.39, 0.28j
# Windows are one face if their centres and log sides differ by less than this.
_MAX_CLUSTER_OFFSET, _MAX_CLUSTER_LOG_RATIO = 0.3, 0.45
_VERIFICATION_SIDE, _VERIFICATION_RADIUS = 60, 1.65
_VERIFICATION_CASCADES = ("frontalface_alt2", "frontalface_alt")
_PROPOSAL_WEIGHT, _MIN_DETECTION_SCORE = 4, 36
# The eye cascades and the face windows err independently, so their estimates are averaged.
_EYE_CASCADE_WEIGHT = 0.6


def detect_faces_v2(pixels: Array, min_face_size: float) -> list[Detection]:
    """Return the faces of a grey uint8 image, by descending score."""
    scored_poses = [
        (_PROPOSAL_WEIGHT * window_count + _verify_pose(pixels, pose), pose)
        for pose, window_count in _propose_poses(pixels, min_face_size)
    ]
    detections, kept_poses = [], list[FacePose]()
    for score, pose in sorted(scored_poses, key=lambda pair: -pair[0]):
        if score >= _MIN_DETECTION_SCORE and not any(_overlaps(pose, kept) for kept in kept_poses):
            kept_poses.append(pose)
            centre, side = _get_window(pose)
            bbox = (centre.real - side / 2, centre.imag - side / 2, side, side)
            detections.append(Detection(bbox, _estimate_eyes(pixels, pose), score))
    # A face that the border cuts through an eye cannot be aligned.
    return [
        face
        for face in detections
        if (face.landmarks >= 0).all() and (face.landmarks < pixels.shape[::-1]).all()
    ]


def _propose_poses(pixels: Array, min_face_size: float) -> list[tuple[FacePose, int]]:
    """Return the mean pose and the window count of each cluster of accepted windows."""
    windows = np.reshape(list(_scan_pyramid(pixels, min_face_size)), (-1, 2))
    proposals = []
    while len(windows):
        is_member = _find_neighbors(windows, windows[_find_neighbors(windows, windows[0])].mean(0))
        is_member[0] = True
        centre, side = windows[is_member].mean(axis=0).tolist()
        axis = side * _EYE_DISTANCE_PER_SIDE
        proposals.append((FacePose(centre - axis * _WINDOW_CENTRE, axis), int(is_member.sum())))
        windows = windows[~is_member]
    return proposals


def _find_neighbors(windows: Array, window: Array) -> Array:
    (centres, sides), (centre, side) = windows.T, window
    return (abs(centres - centre) < _MAX_CLUSTER_OFFSET * abs(side)) & (  # type: ignore[no-any-return]
        abs(np.log(abs(sides / side))) < _MAX_CLUSTER_LOG_RATIO
    )


def _scan_pyramid(pixels: Array, min_face_size: float) -> Iterator[tuple[complex, complex]]:
    """Yield each accepted window's centre and its top edge, as complex numbers in pixels."""
    base = None
    for level in itertools.count():
        step = min_face_size / _WINDOW_SIDE * _PYRAMID_STEP**level
        height, width = (round(side / step) for side in pixels.shape)
        if min(height, width) + 2 * _MARGIN <= _WINDOW_SIDE:
            return
        if base is None:
            # OpenCV rejects windows of low variance, such as those of an underexposed face.
            base = import_opencv().createCLAHE(2.0, (4, 4)).apply(resize(pixels, (height, width)))
        reduced = resize(base, (height, width))
        for angle in _ROLL_ANGLES_DEGREES if level >= _FIRST_ROTATED_LEVEL else (0,):
            rotation = cmath.rect(1, math.radians(angle))
            for top, left in itertools.product(
                *(range(0, max(1, side - _TILE_OVERLAP), _TILE_SIDE) for side in (height, width))
            ):
                tile = reduced[top:, left:][
                    : _TILE_SIDE + _TILE_OVERLAP, : _TILE_SIDE + _TILE_OVERLAP
                ]
                for centre in _scan_tile(tile, rotation, level >= _FIRST_DENSE_LEVEL and not angle):
                    x = (left + centre.real + 0.5) * pixels.shape[1] / width - 0.5
                    y = (top + centre.imag + 0.5) * pixels.shape[0] / height - 0.5
                    yield complex(x, y), _WINDOW_SIDE * step * rotation


def _scan_tile(tile: Array, rotation: complex, is_dense: bool) -> Iterator[complex]:
    """Yield the centres of the accepted windows that are rotated by the unit `rotation`."""
    cv2, cascade = import_opencv(), load_cascade("frontalface_alt2")
    padded = np.pad(tile, _MARGIN, mode="edge")
    (height, width), cosine, sine = padded.shape, rotation.real, rotation.imag
    size = round(width * cosine + height * abs(sine)), round(height * cosine + width * abs(sine))
    origin = (complex(width - 1, height - 1) - rotation * complex(size[0] - 1, size[1] - 1)) / 2
    matrix = np.array([[cosine, -sine, origin.real], [sine, cosine, origin.imag]])
    rotated = cv2.warpAffine(
        padded, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=128
    )
    window_size = (_WINDOW_SIDE, _WINDOW_SIDE)
    # OpenCV's stride is 2 pixels.
    for dy, dx in ((0, 0), (0, 1), (1, 0), (1, 1)) if is_dense else ((0, 0),):
        boxes = cascade.detectMultiScale(
            rotated[dy:, dx:], 2, 0, minSize=window_size, maxSize=window_size
        )
        # Sorted, because the order of OpenCV's results depends on its threads.
        for x, y, _, _ in sorted(map(tuple, boxes)):
            centre = complex(x + dx, y + dy) + (_WINDOW_SIDE - 1) / 2 * (1 + 1j)
            yield origin + rotation * centre - complex(_MARGIN, _MARGIN)


def _verify_pose(pixels: Array, pose: FacePose) -> int:
    """Count the windows that the cascades accept on the upright face and its mirror image."""
    patch = import_opencv().equalizeHist(
        _sample_window(pixels, pose, _VERIFICATION_SIDE, _VERIFICATION_RADIUS)
    )
    return sum(
        len(load_cascade(name).detectMultiScale(view, 1.1, 0, minSize=(40, 40), maxSize=(54, 54)))
        for name in _VERIFICATION_CASCADES
        for view in (patch, patch[:, ::-1])
    )


def _estimate_eyes(pixels: Array, pose: FacePose) -> Array:
    face = _sample_window(pixels, pose, FACE_SIDE, 0.5 / _EYE_DISTANCE_PER_SIDE)
    fractions, _ = locate_eyes(import_opencv().createCLAHE(2.0, (2, 2)).apply(face))
    offsets = (fractions - MEAN_EYE_POSITIONS) @ (1, 1j) / _EYE_DISTANCE_PER_SIDE
    # The windows do not measure roll, so the eyes' difference in height keeps its full weight.
    offsets = _EYE_CASCADE_WEIGHT * offsets + (1 - _EYE_CASCADE_WEIGHT) * 1j * (
        offsets.imag - offsets.imag.mean()
    )
    eyes = pose.project_points(np.array([-0.5, 0.5]) + offsets)
    return np.column_stack([eyes.real, eyes.imag])


def _sample_window(pixels: Array, pose: FacePose, side: int, radius: float) -> Array:
    """Return the upright square within `radius` eye distances of the window's centre."""
    y = _WINDOW_CENTRE.imag
    return sample_face_patch(pixels, pose, (side, side), radius, y - radius, y + radius)


def _get_window(pose: FacePose) -> tuple[complex, float]:
    return pose.origin + pose.axis * _WINDOW_CENTRE, abs(pose.axis) / _EYE_DISTANCE_PER_SIDE


def _overlaps(first: FacePose, second: FacePose) -> bool:
    """Return whether either face's window contains the other's centre."""
    (first_centre, first_side), (second_centre, second_side) = map(_get_window, (first, second))
    return abs(first_centre - second_centre) < max(first_side, second_side) / 2
