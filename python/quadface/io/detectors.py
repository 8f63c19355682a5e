"""From the `detect` argument of `load_faces` to a detector, and from an image to one face."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..detection.protocol import Detection, Detector
from ..detection.selection import select_dominant_face
from ..support.arguments import Array, Shape, check_choice, check_finite_array
from ..support.specs import ComponentSpec, get_spec
from .images import DecodedImage, ImageSource, UnusableImageError, read_image
lazy from ..detection.cascade import CascadeDetector
lazy from ..detection.yunet import YuNetDetector

type DetectArgument = bool | str | Detector | Callable[[Array], Sequence[ArrayLike] | Array] | None

BUILTIN_DETECTORS = ("cascade", "yunet")
_MIN_DETECTION_SIDE = 600
_MIN_DETECTION_SIDE_IN_CROP_WIDTHS = 4


@dataclass(frozen=True)
class EyeLocatorDetector:
    """A function from a grey uint8 image to the eyes of each face, as a `Detector`."""

    locate_eyes: Callable[[Array], Any]

    @property
    def spec(self) -> ComponentSpec:
        """Return a constant: a function has no identity that could be stored."""
        return ComponentSpec("eye-locator")

    def detect_faces(self, image: Array) -> list[Detection]:
        """Return one detection for each pair of eyes, with a box of the usual proportions."""
        gray = read_image(image, gray=True).pixels
        detections = []
        for result in self.locate_eyes(gray):
            eyes = check_finite_array(result, "the eyes that detect returned")
            if eyes.shape != (2, 2):
                raise ValueError(
                    "detect must return ((x, y), (x, y)) for each face, but one item has shape "
                    f"{eyes.shape}"
                )
            side = 2.5 * max(1, math.dist(*eyes))
            left, top = eyes.mean(axis=0) - (0.5 * side, 0.4 * side)
            detections.append(Detection((left, top, side, side), eyes))
        return detections


def is_detection_requested(detect: DetectArgument) -> bool:
    return not (detect is None or (isinstance(detect, int | np.bool_) and not detect))


def create_detector(
    detect: DetectArgument, stored_spec: ComponentSpec | None, min_face_size: int | None
) -> Detector:
    """Return the detector that `detect` denotes. A name or True rebuilds a matching stored one."""
    if hasattr(detect, "detect_faces") or callable(detect):
        if min_face_size is not None:
            raise ValueError("min_face_size is for detect=True or a name: set it on the detector")
        if not hasattr(detect, "detect_faces"):
            return EyeLocatorDetector(detect)  # type: ignore[arg-type]
        get_spec(detect, "detect")
        return detect  # type: ignore[return-value]
    if isinstance(detect, str):
        name = check_choice(detect, "detect", BUILTIN_DETECTORS)
    elif detect is not None and not isinstance(detect, int | np.bool_):
        raise ValueError(
            f"detect must be a bool, 'cascade', 'yunet', a Detector or a function, not {detect!r}"
        )
    elif stored_spec is None or stored_spec.name in BUILTIN_DETECTORS:
        name = stored_spec.name if stored_spec else "cascade"
    else:
        raise ValueError(
            f"the faces were located by the custom detector {stored_spec.name!r}: pass the same "
            "one as detect="
        )
    if name == "yunet":
        return YuNetDetector(min_face_size)
    if stored_spec is None or stored_spec.name != name:
        return CascadeDetector(min_face_size)
    if min_face_size is None:
        return CascadeDetector.from_spec(stored_spec)
    if stored_spec.version == 1:
        raise ValueError(
            "the model's detector, cascade version 1, has no min_face_size: crop the images, or "
            "enroll them again in a new model"
        )
    parameters = {**stored_spec.parameters, "min_face_size": min_face_size}
    return CascadeDetector.from_spec(ComponentSpec(name, stored_spec.version, parameters))


def locate_face(
    detector: Detector, source: ImageSource, crop_width: int
) -> tuple[DecodedImage, Array]:
    """Return the decoded image, and the landmarks of its one or dominant face in those pixels."""
    spec = detector.spec
    is_eye_locator = isinstance(detector, EyeLocatorDetector)
    # Stored models depend on the exact inputs of these two, and on their rule for several faces.
    is_frozen = is_eye_locator or (spec.name, spec.version) == ("cascade", 1)
    # A size limit, or a custom detector's own parameters, are in full-size pixels.
    is_reducible = is_eye_locator or (
        spec.name in BUILTIN_DETECTORS and getattr(detector, "min_face_size", None) is None
    )
    min_side = max(_MIN_DETECTION_SIDE, _MIN_DETECTION_SIDE_IN_CROP_WIDTHS * crop_width)
    gray = is_eye_locator or spec.name == "cascade"

    def get_max_reduction(shape: Shape) -> float:
        return min(shape) / min_side if is_reducible else 1

    image = read_image(source, get_max_reduction, gray=gray)
    detections = run_detector(detector, image.pixels)
    if not detections and image.reduction > 1 and spec.name == "yunet":
        image = read_image(source)
        detections = run_detector(detector, image.pixels)
    if not detections:
        describe_limit = getattr(detector, "describe_min_face_size", None)
        suffix = f"; {describe_limit(image.full_shape)}" if describe_limit else ""
        raise UnusableImageError(f"no face was found{suffix}")
    if is_frozen and len(detections) > 1:
        raise UnusableImageError(f"{len(detections)} faces were found: crop it to one")
    try:
        face = select_dominant_face(detections, image.pixels.shape[:2])
    except ValueError as error:
        raise UnusableImageError(str(error)) from None
    if is_frozen or image.reduction == 1 or face.bbox[2] >= crop_width:
        return image, face.landmarks
    finer = read_image(source, image.reduction * face.bbox[2] / crop_width, gray=True)
    return finer, finer.map_from_full_size(image.map_to_full_size(face.landmarks))


def run_detector(detector: Detector, pixels: Array) -> list[Detection]:
    detections = list(detector.detect_faces(pixels))
    for detection in detections:
        if not isinstance(detection, Detection):
            raise ValueError(
                f"{type(detector).__name__}.detect_faces must return Detection objects, not "
                f"{type(detection).__name__}"
            )
    return detections
