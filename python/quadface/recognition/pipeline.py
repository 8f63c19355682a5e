"""Extraction, matching and thresholds for face crops, without scikit-learn.

A pipeline is an immutable snapshot: each change returns a new one, and its matcher is built once.
`FaceRecognizer` is the scikit-learn adapter, and the commands use the pipeline directly.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..descriptors.multiscale_lbp import MultiScaleLbpExtractor
from ..descriptors.protocol import DescriptorExtractor, compute_embeddings
from ..imaging.featureless import is_featureless
from ..imaging.preprocessing import Preprocessing, get_preprocessing, merge_preprocessing
from ..imaging.validation import validate_probe_images, validate_training_images
from ..matching.calibration import Calibration, check_false_accept_rate, get_min_impostor_count
from ..matching.collaborative import CollaborativeConfig, CollaborativeMatcher
from ..matching.cosine_matcher import CosineMatcher
from ..matching.ranking import Matches, Verification
from ..support.arguments import Array, check_integer
from ..support.groups import compute_content_ids
from ..support.jobs import raise_if_cancelled
from ..support.labels import broadcast_labels, check_labels, encode_labels, find_class_indices
from ..support.model_checks import check_model_array
from ..support.specs import ComponentSpec, check_spec, get_spec
from .occlusion import compute_occlusion_map
from .open_set import CalibrationState, LeaveOneOutEstimator, Matcher, StrangerScores
from .templates import CHUNK_ROWS, EMPTY_TEMPLATES, RejectedImageError, TemplateSet
lazy from ..matching.subjects import count_effective_subjects, estimate_subjects

# The threshold of `verify` uses each stranger's scores for at most this many of the best classes.
_MAX_CLAIMS_PER_STRANGER = 64


@dataclass(frozen=True, eq=False)
class RecognitionPipeline:
    preprocessing: Preprocessing
    extractor: DescriptorExtractor
    matcher_config: CollaborativeConfig | None  # None is cosine similarity
    # The spec that a user's extractor had at first, since that object is mutable.
    custom_spec: ComponentSpec | None = None
    templates: TemplateSet = EMPTY_TEMPLATES
    # It may predate changes to `templates`: read `calibration`.
    calibration_state: CalibrationState | None = None

    @classmethod
    def create(
        cls,
        images: ArrayLike,
        labels: Any,
        extractor: DescriptorExtractor | None = None,
        thread_count: int = 1,
    ) -> Self:
        pixels, preprocessing = validate_training_images(images)
        if extractor is None:
            extractor = MultiScaleLbpExtractor()
        if isinstance(extractor, MultiScaleLbpExtractor):
            empty = cls(preprocessing, extractor, CollaborativeConfig())
        else:
            empty = cls(preprocessing, extractor, None, get_spec(extractor, "extractor"))
        return empty.enroll(pixels, labels, thread_count)

    @property
    def classes(self) -> Array:
        return self.templates.classes

    @property
    def calibration(self) -> Calibration | None:
        """The thresholds for the current templates."""
        state = self._updated_calibration_state
        return None if state is None else state.calibration

    def enroll(self, images: ArrayLike, labels: Any, thread_count: int = 1) -> Self:
        return self.add_templates(self.compute_templates(images, labels, thread_count), images)

    def compute_templates(self, images: ArrayLike, labels: Any, thread_count: int) -> TemplateSet:
        pixels = validate_probe_images(images, self.preprocessing)
        labels = broadcast_labels(labels, len(pixels)).copy()
        chunks: list[Array] = []
        for start in range(0, len(pixels), CHUNK_ROWS):
            raise_if_cancelled()
            batch = pixels[start : start + CHUNK_ROWS]
            if len(featureless := start + np.flatnonzero(is_featureless(batch))):
                raise RejectedImageError(
                    int(featureless[0]),
                    f"labelled {labels.item(featureless[0])!r}, is featureless, like a blank frame "
                    "or a covered lens: remove it",
                )
            chunks.append(self._compute_descriptors(batch, thread_count))
        lengths = {chunk.shape[1] for chunk in (*chunks, *self.templates.chunks[:1])}
        if len(lengths) > 1:
            raise ValueError(f"the extractor returned vectors of lengths {sorted(lengths)}")
        return TemplateSet(tuple(chunks), labels)

    def add_templates(self, added: TemplateSet, images: ArrayLike | None = None) -> Self:
        """`images`, the source of `added`, may name the detector that later images must share."""
        updated, stored = (
            self._replace_templates(self.templates.add_templates(added)),
            self.preprocessing,
        )
        if stored.aligned and (given := get_preprocessing(images, stored.size)) not in (
            None,
            stored,
        ):
            return replace(updated, preprocessing=merge_preprocessing([stored, given]) or stored)
        return updated

    def forget(self, label: Any) -> Self:
        (class_index,) = self._find_classes(check_labels([label]))
        return self._replace_templates(self.templates.remove_class(class_index))

    def identify(self, images: ArrayLike, top: int = 1, thread_count: int = 1) -> Matches:
        pixels = validate_probe_images(images, self.preprocessing)
        indices, scores = self._rank_classes(pixels, check_integer(top, "top"), thread_count)
        if (calibration := self.calibration) is None:
            return Matches(self.classes[indices], scores)
        known = _select_accepted(pixels, scores[:, 0], calibration.identify_threshold)
        return Matches(self.classes[indices], scores, known)

    def verify(self, images: ArrayLike, labels: Any, thread_count: int = 1) -> Verification:
        pixels = validate_probe_images(images, self.preprocessing)
        claims = self._find_classes(broadcast_labels(labels, len(pixels)))
        scores = self._get_matcher().verify(pixels, claims, thread_count)
        if (calibration := self.calibration) is None:
            return Verification(scores, None)
        return Verification(scores, _select_accepted(pixels, scores, calibration.verify_threshold))

    def explain(self, images: ArrayLike, labels: Any = None, thread_count: int = 1) -> Array:
        pixels = validate_probe_images(images, self.preprocessing)
        if len(self.classes) < 2:
            raise ValueError("explain compares a person with the runner-up: enroll a second person")
        pairs = self._rank_classes(pixels, 2, thread_count)[0]
        if labels is not None:
            claims = self._find_classes(broadcast_labels(labels, len(pixels)))
            pairs = np.column_stack(
                [claims, np.where(pairs[:, 0] == claims, pairs[:, 1], pairs[:, 0])]
            )
        config = self.matcher_config and self.matcher_config.disable_early_stops()
        matcher = self._build_matcher(config, self.templates.chunks, self.templates.class_indices)

        def compute_margins(pair: Array, crops: Array) -> Array:
            raise_if_cancelled()
            scores = matcher.verify(crops, np.tile(pair, len(crops)), thread_count)
            return scores[::2] - scores[1::2]

        maps = np.empty(pixels.shape, np.float32)
        for index, pair in enumerate(pairs):
            maps[index] = compute_occlusion_map(pixels[index], partial(compute_margins, pair))
        return maps

    def calibrate(
        self, strangers: ArrayLike | None, rate: float, groups: Any = None, thread_count: int = 1
    ) -> Self:
        rate, stranger_scores = check_false_accept_rate(rate), None
        if strangers is not None:
            stranger_scores = self._score_strangers(strangers, rate, groups, thread_count)
        elif groups is not None:
            raise ValueError("groups labels the images in strangers, which is None")
        state = CalibrationState.create(self._create_estimator(thread_count), rate, stranger_scores)
        calibrated = replace(self, calibration_state=state)
        if "_matcher" in vars(self):
            vars(calibrated)["_matcher"] = self._matcher
        return calibrated

    def to_state(self) -> dict[str, Any]:
        self._check_extractor()
        config, calibration = self.matcher_config, self._updated_calibration_state
        return {
            "preprocessing": self.preprocessing.to_state(),
            # A user's extractor is stored as a component, which loading must be given again.
            "extractor": self.extractor if config is None else self.extractor.spec.to_state(),
            "matcher": None if config is None else config.spec.to_state(),
            "descriptors": list(self.templates.chunks),
            "labels": self.templates.labels,
            "calibration": None if calibration is None else calibration.to_state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        chunks, extractor, config = tuple(state["descriptors"]), state["extractor"], None
        custom_spec, calibration = None, state["calibration"]
        dtype: type
        if state["matcher"] is None:
            custom_spec = get_spec(extractor, "extractor")
            length, dtype = chunks[0].shape[1] if chunks else 0, np.float32
        else:
            extractor = MultiScaleLbpExtractor.from_spec(ComponentSpec.from_state(extractor))
            config = CollaborativeConfig.from_spec(ComponentSpec.from_state(state["matcher"]))
            length, dtype = extractor.descriptor_size, np.uint8
        for chunk in chunks:
            check_model_array(chunk, (len(chunk), length), dtype, "descriptors")
        return cls(
            Preprocessing.from_state(state["preprocessing"]),
            extractor,
            config,
            custom_spec,
            TemplateSet(chunks, check_labels(state["labels"])),
            None if calibration is None else CalibrationState.from_state(calibration),
        )

    @cached_property
    def _matcher(self) -> Matcher:
        templates = self.templates
        return self._build_matcher(self.matcher_config, templates.chunks, templates.class_indices)

    @cached_property
    def _updated_calibration_state(self) -> CalibrationState | None:
        # Computed on first use, so that a run of enrolments estimates the thresholds once.
        state = self.calibration_state
        return state and state.update_thresholds(self._create_estimator())

    def _replace_templates(self, templates: TemplateSet) -> Self:
        state = vars(self).get("_updated_calibration_state", self.calibration_state)
        if state is not None:
            old_count, new_count = len(self.templates), len(templates)
            is_same_method = self._restrict_config(old_count) == self._restrict_config(new_count)
            state = state.record_change(
                abs(new_count - old_count) if is_same_method else max(old_count, new_count)
            )
        return replace(self, templates=templates, calibration_state=state)

    def _restrict_config(self, template_count: int) -> CollaborativeConfig | None:
        return self.matcher_config and self.matcher_config.restrict_to_size(template_count)

    def _build_matcher(
        self, config: CollaborativeConfig | None, chunks: Sequence[Array], class_indices: Array
    ) -> Matcher:
        if isinstance(self.extractor, MultiScaleLbpExtractor) and config:
            return CollaborativeMatcher(self.extractor, config, chunks, class_indices)
        return CosineMatcher(self.extractor, chunks, class_indices)

    def _get_matcher(self) -> Matcher:
        self._check_extractor()
        return self._matcher

    def _check_extractor(self) -> None:
        if self.custom_spec is not None:
            check_spec(self.extractor, self.custom_spec, "extractor")

    def _create_estimator(self, thread_count: int = 1) -> LeaveOneOutEstimator:
        config = self._restrict_config(len(self.templates))
        build_matcher = partial(self._build_matcher, config)
        return LeaveOneOutEstimator(self.templates, build_matcher, config, thread_count)

    def _rank_classes(self, pixels: Array, top: int, thread_count: int) -> tuple[Array, Array]:
        matcher, top = self._get_matcher(), min(top, len(self.classes))
        indices, scores = np.empty((len(pixels), top), np.int64), np.empty((len(pixels), top))
        for start in range(0, len(pixels), CHUNK_ROWS):
            raise_if_cancelled()
            batch = slice(start, start + CHUNK_ROWS)
            indices[batch], scores[batch] = matcher.identify(pixels[batch], top, thread_count)
        return indices, scores

    def _score_strangers(
        self, strangers: ArrayLike, rate: float, groups: Any, thread_count: int
    ) -> StrangerScores:
        pixels = validate_probe_images(strangers, self.preprocessing)
        rows = np.unique(compute_content_ids(pixels), return_index=True)[1]
        rows = rows[~is_featureless(pixels)[rows]]
        if len(rows) < (min_count := get_min_impostor_count(rate)):
            raise ValueError(
                f"false_accept_rate={rate:g} needs at least {min_count} different photos of "
                f"strangers, not {len(rows)}: add photos, raise the rate, or calibrate without them"
            )
        distinct = pixels[rows]
        if groups is None:
            subject_ids = estimate_subjects(distinct)
        else:
            subjects, subject_ids = encode_labels(check_labels(groups, len(pixels), "groups"))
            if enrolled := subjects[find_class_indices(self.classes, subjects) >= 0].tolist():
                raise ValueError(f"{enrolled[0]!r} is enrolled, so cannot be one of the strangers")
            subject_ids = subject_ids[rows]
        if self.templates.contains_any(self.compute_templates(distinct, 0, thread_count)):
            raise ValueError("one of the images in strangers is enrolled")
        scores = self._rank_classes(distinct, _MAX_CLAIMS_PER_STRANGER, thread_count)[1]
        return StrangerScores(scores, round(count_effective_subjects(subject_ids)))

    def _compute_descriptors(self, crops: Array, thread_count: int) -> Array:
        if isinstance(self.extractor, MultiScaleLbpExtractor):
            return self.extractor.compute_descriptors(crops, thread_count)
        self._check_extractor()
        return compute_embeddings(self.extractor, crops)

    def _find_classes(self, labels: Array) -> Array:
        class_indices = find_class_indices(self.classes, labels)
        if (class_indices < 0).any():
            raise ValueError(f"{labels[class_indices < 0].tolist()[0]!r} is not enrolled")
        return class_indices


def _select_accepted(pixels: Array, scores: Array, threshold: float) -> Array:
    accepted: Array = scores > threshold
    if accepted.any():
        accepted &= ~is_featureless(pixels)
    return accepted
