"""A detector and its extractors, applied to images. Nothing here depends on enrolled faces."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..descriptors.multiscale_lbp import MultiScaleLbpExtractor
from ..descriptors.protocol import DescriptorExtractor, compute_embeddings
from ..descriptors.sface import SFaceExtractor
from ..detection.protocol import Detection, Detector
from ..detection.yunet import YuNetDetector
from ..imaging.alignment import align_face
from ..imaging.pixels import convert_to_gray_uint8
from ..imaging.pyramid import ImagePyramid
from ..io.detectors import run_detector
from ..io.images import ImageSource, read_image
from ..matching.collaborative import CollaborativeConfig
from ..matching.embedding_threshold import SFACE_PRIOR, ImpostorDistribution
from ..support.arguments import Array, Shape
from ..support.specs import ComponentSpec, check_spec, get_spec
lazy from ..detection.cascade import CascadeDetector

# SFace's crop shows a face at about this width, so a JPEG is decoded no finer than that.
_MIN_DECODED_FACE_WIDTH = 72
# A second decoding costs as much as a few embeddings, so this width suffices for a few probes.
_MIN_PROBE_FACE_WIDTH = 48
_MAX_COARSE_PROBE_COUNT = 3
# An image is a tight crop if its only face covers this fraction of it.
_MIN_CROP_COVERAGE = 0.55
_EMBEDDING_BATCH_SIZE = 64


@dataclass(frozen=True)
class Components:
    """Immutable and picklable, so jobs can carry it to any joblib backend."""

    detector: Detector
    embedding_extractors: tuple[DescriptorExtractor, ...]
    lbp_extractor: MultiScaleLbpExtractor | None
    lbp_matcher_config: CollaborativeConfig

    @classmethod
    def create(
        cls,
        detector: Detector | None = None,
        extractors: Iterable[DescriptorExtractor] | DescriptorExtractor | None = None,
    ) -> Self:
        """Validate the user's components, and supply the defaults."""
        detector = YuNetDetector() if detector is None else detector
        _check_component(detector, "detector", ["detect_faces"])
        if extractors is None:
            extractors = SFaceExtractor(), MultiScaleLbpExtractor()
        listed = list(extractors) if isinstance(extractors, Iterable) else [extractors]
        for extractor in listed:
            _check_component(extractor, "extractors", ["align_face", "compute_descriptors"])
        lbp = [item for item in listed if isinstance(item, MultiScaleLbpExtractor)]
        others = tuple(item for item in listed if not isinstance(item, MultiScaleLbpExtractor))
        if not others or len(lbp) > 1:
            raise ValueError(
                "extractors must have at least one extractor of embeddings, such as "
                "SFaceExtractor(), and at most one MultiScaleLbpExtractor, which only re-ranks: "
                "for LBP alone use FaceRecognizer"
            )
        return cls(detector, others, lbp[0] if lbp else None, CollaborativeConfig())

    @classmethod
    def from_state(
        cls,
        state: Mapping[str, Any],
        detector: Detector | None,
        extractors: Sequence[DescriptorExtractor] | None,
    ) -> Self:
        """Rebuild the built-in components of `to_state`, and check those that the user passed."""
        detector_spec = ComponentSpec.from_state(state["detector"])
        specs = [ComponentSpec.from_state(item) for item in state["extractors"]]
        if detector is None:
            detector = _rebuild_component(detector_spec, "detector")
        check_spec(detector, detector_spec, "detector")
        if extractors is None:
            extractors = [_rebuild_component(spec, "extractors") for spec in specs]
        if len(extractors) != len(specs):
            raise ValueError(
                f"the stored templates were produced by {[spec.name for spec in specs]}, but "
                f"extractors has {len(extractors)} items: pass the original extractors"
            )
        for extractor, spec in zip(extractors, specs, strict=True):
            check_spec(extractor, spec, "extractors")
        created = cls.create(detector, extractors)
        config = CollaborativeConfig.from_spec(ComponentSpec.from_state(state["lbp_matcher"]))
        return cls(detector, created.embedding_extractors, created.lbp_extractor, config)

    @property
    def extractors(self) -> tuple[DescriptorExtractor, ...]:
        return *self.embedding_extractors, *filter(None, [self.lbp_extractor])

    def to_state(self) -> dict[str, Any]:
        return {
            "detector": self.detector.spec.to_state(),
            "extractors": [extractor.spec.to_state() for extractor in self.extractors],
            "lbp_matcher": self.lbp_matcher_config.spec.to_state(),
        }

    @property
    def prior(self) -> ImpostorDistribution | None:
        return SFACE_PRIOR if self._is_sface_only else None

    @property
    def _is_sface_only(self) -> bool:
        return [type(item) for item in self.embedding_extractors] == [SFaceExtractor]

    def read_pyramid(self, source: ImageSource) -> tuple[ImagePyramid, str | None]:
        """Decode at the scale that the detector needs, and describe any pages that are not read."""
        first = read_image(source, lambda shape: 1 / self._compute_first_scale(shape))

        def decode(scale: float) -> Array:
            is_enough = scale * first.reduction <= 1
            return np.ascontiguousarray(
                (first if is_enough else read_image(source, 1 / scale)).pixels
            )

        return ImagePyramid(first.full_shape, decode), first.describe_unread_pages()

    def _compute_first_scale(self, shape: Shape) -> float:
        # A subclass may override detect_faces, which takes the full image.
        if type(self.detector) is YuNetDetector:
            return self.detector.compute_first_scale(shape)
        return 1

    def detect_faces(self, pyramid: ImagePyramid, *, retry: bool = True) -> list[Detection]:
        if type(self.detector) is YuNetDetector:
            return self.detector.search_pyramid(pyramid, retry=retry)
        return run_detector(self.detector, pyramid.read_level())

    def describe_no_face(self, shape: Shape) -> str:
        describe = getattr(self.detector, "describe_min_face_size", None)
        return "no face was found" + (f" ({describe(shape)})" if describe else "")

    def compute_embeddings(
        self, pyramid: ImagePyramid, detections: Sequence[Detection], *, mirror: bool = False
    ) -> Array:
        """Return one unit vector for each of at least one detection.

        The vectors of several extractors are concatenated, so their cosines are averaged.
        `mirror` averages SFace over a crop and its reflection, at twice the cost.
        """
        is_coarse = not mirror and len(detections) <= _MAX_COARSE_PROBE_COUNT
        face_width = _MIN_PROBE_FACE_WIDTH if is_coarse else _MIN_DECODED_FACE_WIDTH
        level, scaled = self._read_faces(pyramid, detections, face_width)
        columns = []
        for extractor in self.embedding_extractors:
            rows = []
            for start in range(0, len(scaled), _EMBEDDING_BATCH_SIZE):
                batch = scaled[start : start + _EMBEDDING_BATCH_SIZE]
                crops = np.stack([extractor.align_face(level, detection) for detection in batch])
                rows.append(compute_embeddings(extractor, crops))
                if mirror and type(extractor) is SFaceExtractor:
                    rows[-1] = normalize_rows(
                        rows[-1] + compute_embeddings(extractor, crops[:, :, ::-1])
                    )
            columns.append(np.concatenate(rows))
        return np.hstack(columns) / math.sqrt(len(columns))

    def crop_for_lbp(
        self, pyramid: ImagePyramid, detection: Detection, is_crop: bool
    ) -> Array | None:
        """Return the grey face, or None if the landmarks give no frame for it.

        A tight crop is better aligned already than landmarks make it.
        """
        level, (scaled,) = self._read_faces(pyramid, [detection], _MIN_DECODED_FACE_WIDTH)
        if is_crop:
            gray: Array = convert_to_gray_uint8(level[None])[0]
            return gray
        margin = max(scaled.bbox[2:])
        left, top = np.maximum(0, scaled.landmarks.min(axis=0) - margin).astype(int)
        right, bottom = np.maximum(0, scaled.landmarks.max(axis=0) + margin).astype(int) + 1
        try:
            return align_face(level[top:bottom, left:right], scaled.landmarks - (left, top))
        except ValueError:
            return None

    def _read_faces(
        self, pyramid: ImagePyramid, detections: Sequence[Detection], face_width: int
    ) -> tuple[Array, Sequence[Detection]]:
        """Return a level that resolves every face, and the detections in its pixels."""
        min_width = min(detection.bbox[2] for detection in detections)
        level = pyramid.read_level(face_width / min_width if self._is_sface_only else 1)
        if (scale := pyramid.get_scale(level)) == 1:
            return level, detections
        return level, [transform_detection(detection, scale) for detection in detections]


def transform_detection(
    detection: Detection, scale: float = 1, offset: tuple[float, float] = (0, 0)
) -> Detection:
    """Return the detection in an image that is scaled, then moved by `offset` (x, y)."""
    left, top, width, height = (value * scale for value in detection.bbox)
    landmarks = (detection.landmarks + 0.5) * scale - 0.5 + offset
    return Detection((left + offset[0], top + offset[1], width, height), landmarks, detection.score)


def is_tight_crop(shape: Shape, detections: Sequence[Detection]) -> bool:
    if len(detections) != 1:
        return False
    return math.prod(detections[0].bbox[2:]) >= _MIN_CROP_COVERAGE * math.prod(shape)


def normalize_rows(vectors: Array) -> Array:
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    normalized: Array = vectors / np.maximum(norms, np.float32(1e-12))
    return normalized


def _check_component(component: object, parameter_name: str, method_names: list[str]) -> None:
    get_spec(component, parameter_name)
    for name in method_names:
        if not callable(getattr(component, name, None)):
            raise ValueError(
                f"{parameter_name} must have the method {name}, but {type(component).__name__} "
                "does not: subclass Detector or DescriptorExtractor"
            )


def _rebuild_component(spec: ComponentSpec, parameter_name: str) -> Any:
    match spec.name:
        case "yunet":
            return YuNetDetector()
        case "sface":
            return SFaceExtractor()
        case "cascade":
            return CascadeDetector.from_spec(spec)
        case "multiscale-lbp":
            return MultiScaleLbpExtractor.from_spec(spec)
    raise ValueError(
        f"the stored templates were produced by the custom component {spec.name!r}: pass it again "
        f"in {parameter_name}="
    )
