"""Selecting one preprocessing for a set of images, and applying it to each."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..detection.protocol import Detector
from ..imaging.alignment import DEFAULT_SIZE, align_face
from ..imaging.preprocessing import (
    Preprocessing,
    get_preprocessing,
    merge_preprocessing,
    resize_preprocessing,
)
from ..imaging.resampling import resize
from ..support.arguments import Array, Shape, check_shape
from .aligned_images import get_recorded_alignment
from .detectors import (
    BUILTIN_DETECTORS,
    DetectArgument,
    EyeLocatorDetector,
    create_detector,
    is_detection_requested,
    locate_face,
)
from .entries import Entry
from .images import DecodedImage, UnusableImageError, read_image, read_image_header

# A longer image is rarely a crop. If it is one, the second size keeps enough detail.
MAX_CROP_SIDE, _REDUCED_CROP_SIDE = 1024, 256
DETECT_OPTION = "detect=True (--detect)"


class InspectedEntry(NamedTuple):
    """An entry with its upright size, and any alignment that it records or pixels already read."""

    entry: Entry
    shape: Shape
    recorded_alignment: Preprocessing | None
    decoded: DecodedImage | None


def inspect_entry(entry: Entry, max_decoded_pixels: int) -> InspectedEntry:
    """Return the inspected entry, or raise UnusableImageError. See `read_image_header`."""
    header = read_image_header(entry.source, 0 if entry.eyes else max_decoded_pixels)
    alignment = get_preprocessing(entry.source, header.shape)
    if alignment is None or not alignment.aligned:
        alignment = get_recorded_alignment(header)
    return InspectedEntry(entry, header.shape, alignment, header.decoded)


@dataclass(frozen=True)
class FacePreprocessor:
    """Converts an image to a crop, or raises UnusableImageError with the reason."""

    preprocessing: Preprocessing
    detector: Detector | None = None

    def create_crop(self, inspected: InspectedEntry) -> tuple[Array, DecodedImage]:
        entry, shape, recorded_alignment, image = inspected
        size = self.preprocessing.size
        if not self.preprocessing.aligned or recorded_alignment:
            max_reduction = min(shape) / (2 * max(size))
            # A reduced JPEG has other pixels, and a crop must not depend on what was read ahead.
            if image is None or max_reduction >= 2:
                image = read_image(entry.source, max_reduction, gray=True, keep_16_bits=True)
            return image.pixels if shape == size else resize(image.pixels, size), image
        if entry.eyes:
            eyes = np.array(entry.eyes)
            # Eyes outside the image are reported in full-size pixels.
            is_inside = (eyes >= 0).all() and (eyes < shape[::-1]).all()
            # The eyes end up at most half the width apart; twice that resolution is enough.
            max_reduction = math.dist(*entry.eyes) / size[1] if is_inside else 1
            image = read_image(entry.source, max_reduction, gray=True)
            landmarks = image.map_from_full_size(eyes)
        else:
            assert self.detector is not None
            image, landmarks = locate_face(self.detector, entry.source, size[1])
        aspect_ratio = self.preprocessing.aspect_ratio
        frame_size = size if aspect_ratio is None else (math.ceil(aspect_ratio * size[1]), size[1])
        try:
            crop = align_face(image.pixels, landmarks, frame_size, self.preprocessing.frame)
        except ValueError as error:
            raise UnusableImageError(str(error)) from None
        return crop if frame_size == size else resize(crop, size), image


def get_model_preprocessing(like: Any) -> Preprocessing | None:
    if like is None or isinstance(like, Preprocessing):
        return like
    if not hasattr(type(like), "preprocessing_"):
        raise ValueError(
            f"like must be a quadface model of images or a Preprocessing, not {type(like).__name__}"
        )
    return like.preprocessing_  # type: ignore[no-any-return]


def create_preprocessor(
    items: Sequence[InspectedEntry],
    size: Shape | None,
    detect: DetectArgument,
    min_face_size: int | None,
    model: Preprocessing | None,
) -> FacePreprocessor:
    """Return one preprocessing for all `items` that is compatible with `model`, or raise."""
    raw_entries = [item.entry for item in items if item.recorded_alignment is None]
    has_eyes = [entry.eyes is not None for entry in raw_entries]
    is_requested = is_detection_requested(detect)
    size = _select_size(items, size, model, is_requested or any(has_eyes))
    recorded = merge_preprocessing(
        resize_preprocessing(alignment, size)
        for alignment in {item.recorded_alignment for item in items}
        if alignment
    )
    if not (is_requested or recorded or any(has_eyes) or (model and model.aligned)):
        if min_face_size is not None:
            raise ValueError(f"min_face_size (--min-face-size) needs {DETECT_OPTION}")
        return FacePreprocessor(Preprocessing(size))
    if model is not None and model.alignment == "none":
        raise ValueError(
            f"the model's images were only {model}, so aligned ones would not match them: make "
            f"the model anew with {DETECT_OPTION}, or pass plain crops without eye positions"
        )

    # The new crops must match the model's, or else those that are already aligned.
    reference = model if model is not None and model.aligned else recorded
    detector = None
    if is_requested or not all(has_eyes):
        if not is_requested and (reference is None or reference.alignment != "detect"):
            path = raw_entries[has_eyes.index(False)].path
            subject = "the model's images" if reference is model and model else "other images"
            raise ValueError(
                f"{subject} were {reference or Preprocessing(size, 'eyes')}, so {path} must be "
                f"aligned too: give its eye positions in a CSV, or pass {DETECT_OPTION}"
            )
        if not all(has_eyes) or not isinstance(detect, bool):
            detector = create_detector(
                detect, reference.detector if reference else None, min_face_size
            )

    if reference is not None:
        frame = reference.frame
    elif model is None and not all(has_eyes) and not isinstance(detector, EyeLocatorDetector):
        frame = "head"
    else:
        frame = "paper"  # That of `align`, with which a model's own arrays were made.
    if isinstance(detector, EyeLocatorDetector):
        own = Preprocessing(size, "custom", None, frame)
    elif detector is not None:
        alignment = "detect" if detector.spec.name in BUILTIN_DETECTORS else "custom"
        own = Preprocessing(size, alignment, detector.spec, frame)
    else:
        own = Preprocessing(size, "detect" if is_requested else "eyes", None, frame)
    if reference is not None:
        own = replace(own, aspect_ratio=reference.aspect_ratio)
    preprocessing = merge_preprocessing([own if raw_entries else None, recorded]) or own
    if model is not None and not model.is_compatible(preprocessing):
        raise ValueError(
            f"the model's images were {model}, but these would be {preprocessing}: pass the "
            "original images without another detector, or make the model anew"
        )
    return FacePreprocessor(preprocessing, detector)


def _select_size(
    items: Sequence[InspectedEntry], size: Shape | None, model: Preprocessing | None, aligns: bool
) -> Shape:
    if size is not None:
        size = check_shape(size, "size")
        if model is not None and size != model.size:
            raise ValueError(f"size is {size} but the model's images are {model.size}")
        return size
    if model is not None:
        return model.size
    if aligned_shapes := [item.shape for item in items if item.recorded_alignment]:
        return _select_modal_size(aligned_shapes)
    return DEFAULT_SIZE if aligns else _select_modal_size(item.shape for item in items)


def _select_modal_size(shapes: Iterable[Shape]) -> Shape:
    counts = Counter(shapes)
    shape = max(counts, key=lambda shape: (counts[shape], shape), default=DEFAULT_SIZE)
    scale = _REDUCED_CROP_SIDE / max(shape) if max(shape) > MAX_CROP_SIDE else 1
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
