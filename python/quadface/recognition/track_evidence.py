"""The label of a track, with a false accept rate that holds however long the track is.

Each test of a stranger's track against the gallery is another chance of a false accept. So the
rate is spent as in a sequential trial: test k of a series gets the fraction 1 / (k (k + 1)) of the
series' rate, and these fractions sum to 1. One series tests the weighted mean of the embeddings,
each time that its weight has doubled. The other tests each embedding alone, so that one clear view
names a person after any number of poor ones.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from ..matching.embedding_threshold import compute_threshold
from ..support.arguments import Array
from .components import normalize_rows
from .faces import DetectedFace
from .identification import Identifier

_MEAN_SERIES_FRACTION = 0.85
_MIN_WEIGHT_GROWTH = 1.9
_MIN_QUALITY_GAIN = 1.25

# The rates at which two people are taken for one: in continuous motion, and after an interruption.
_MAX_CONTINUITY_RATE = 0.01
_REASSOCIATION_RATE_RATIO = 0.01
# Whatever the track looked like, a view keeps its label only above the threshold of this rate.
_LABEL_SUPPORT_RATE = 0.25
# A match is certain from this fraction of the interval between the threshold and 1.
_CERTAIN_MARGIN = 0.6
# For an extractor whose impostor scores are unknown.
_FALLBACK_THRESHOLDS = (0.6, 0.7, 0.8)


class Sample(NamedTuple):
    """One run of the embedding network on a face."""

    face: DetectedFace
    # From 0 to 1. It must not depend on the gallery, or results would select the tests.
    quality: float
    # Compares a face with the gallery, at a rate per face.
    name_face: Callable[[DetectedFace, float], DetectedFace]


class Verdict(Enum):
    SAME_PERSON = auto()
    UNCERTAIN = auto()
    OTHER_PERSON = auto()


class TrackThresholds(NamedTuple):
    """The cosine similarities that tracking requires, at one revision of a gallery."""

    identifier: Identifier
    # A face above it would get the label in a new track too.
    first_test: float
    label_support: float
    continuity: float
    reassociation: float

    @classmethod
    def compute(cls, identifier: Identifier) -> Self:
        snapshot, rate = identifier.snapshot, identifier.false_accept_rate
        first_rate = _split_rate(rate * _MEAN_SERIES_FRACTION, 1)
        automatic = snapshot.compute_automatic_threshold(first_rate)
        if math.isinf(automatic):
            return cls(identifier, snapshot.compute_threshold(rate), *_FALLBACK_THRESHOLDS)
        first_test = snapshot.compute_threshold(first_rate)
        pair_rate = min(rate, _MAX_CONTINUITY_RATE)
        thresholds = (
            compute_threshold(value, 1, snapshot.prior, snapshot.impostor_distribution)
            + (first_test - automatic)  # The excess of a calibration.
            for value in (_LABEL_SUPPORT_RATE, pair_rate, pair_rate * _REASSOCIATION_RATE_RATIO)
        )
        return cls(identifier, first_test, *thresholds)

    def score_label(self, embedding: Array, label: str) -> tuple[float, float]:
        """Return the score of `label`, or 0 if it is not shortlisted, and the best of any label."""
        snapshot = self.identifier.snapshot
        label_ids, scores = snapshot.rank_labels(embedding)
        scores_by_label = dict(zip(map(snapshot.labels.get, label_ids), scores, strict=True))
        return scores_by_label.get(label, 0), max(scores, default=0)


@dataclass
class TrackEvidence:
    """The embeddings of one person in one track. `result` has their mean and its label."""

    result: DetectedFace
    weighted_sum: Array | float = 0
    weight: float = 0
    best_quality: float = 0
    tested_weight: float = 0
    mean_test_count: int = 0
    sample_test_count: int = 0
    # The embedding that earned the label, or else the clearest view. Unlike the mean, it cannot
    # drift to another person.
    reference: Array = field(default_factory=lambda: np.empty(0))

    @classmethod
    def describe_sample(cls, sample: Sample, thresholds: TrackThresholds) -> Self:
        """Return evidence that has the sample's nearest label and score, and no label."""
        named = sample.name_face(sample.face, thresholds.identifier.false_accept_rate)
        return cls(replace(named, label=None))

    def apply_gallery_change(self, thresholds: TrackThresholds) -> None:
        """Drop a label that no longer exists, and make the next sample test the mean."""
        self.tested_weight = 0
        snapshot, label = thresholds.identifier.snapshot, self.result.nearest_label
        if label is not None and snapshot.labels.get(snapshot.find_label_id(label) or 0) != label:
            self.result = replace(self.result, label=None, nearest_label=None, score=None)

    def restart(self, sample: Sample) -> TrackEvidence:
        """Return evidence without samples, for which the rate that was spent stays spent."""
        return TrackEvidence(sample.face, 0, 0, 0, 0, self.mean_test_count, self.sample_test_count)

    def add_sample(self, sample: Sample, thresholds: TrackThresholds) -> None:
        self.weighted_sum = self.weighted_sum + sample.quality * sample.face.embedding
        self.weight += sample.quality
        if self.result.label is None and sample.quality > _MIN_QUALITY_GAIN * self.best_quality:
            self.reference = sample.face.embedding
        self.best_quality = max(self.best_quality, sample.quality)
        mean = replace(sample.face, embedding=normalize_rows(self.weighted_sum))
        rate, label = thresholds.identifier.false_accept_rate, self.result.label

        if self.weight >= _MIN_WEIGHT_GROWTH * self.tested_weight:
            self.tested_weight, self.mean_test_count = self.weight, self.mean_test_count + 1
            spent_rate = _split_rate(rate * _MEAN_SERIES_FRACTION, self.mean_test_count)
            result = sample.name_face(mean, spent_rate)
            # A calibration without a model of impostor scores holds at its own rate only.
            if result.threshold == math.inf and self.mean_test_count == 1:
                result = sample.name_face(mean, rate)
        else:
            result = replace(
                sample.name_face(mean, rate), label=None, threshold=self.result.threshold
            )

        if result.label is None and label is not None and result.nearest_label == label:
            # Keeping a label is no new chance of a false accept.
            threshold = min(thresholds.continuity, self.result.threshold or math.inf)
            if result.score is not None and result.score > threshold:
                result = replace(result, label=label, threshold=threshold)
        if result.label is None and self.weight > sample.quality:
            self.sample_test_count += 1
            spent_rate = _split_rate(rate * (1 - _MEAN_SERIES_FRACTION), self.sample_test_count)
            if (single := sample.name_face(sample.face, spent_rate)).label is not None:
                self.weighted_sum = sample.quality * sample.face.embedding
                self.weight = self.tested_weight = sample.quality
                result = single
        if result.label != label:
            self.reference = result.embedding
        self.result = result

    def estimate_certainty(self, sample: Sample, thresholds: TrackThresholds) -> float:
        """Return 0 for a sample that barely matches this track, and up to 1 for a close match."""
        if self.result.label is None:
            return 1
        margin = float(sample.face.embedding @ self.result.embedding) - thresholds.continuity
        return min(1, max(0, margin / (_CERTAIN_MARGIN * max(1e-3, 1 - thresholds.continuity))))

    def compare_sample(
        self, sample: Sample, thresholds: TrackThresholds, is_continuous: bool
    ) -> Verdict:
        """Decide whether a sample shows this person. `is_continuous` means without interruption."""
        embedding, label = sample.face.embedding, self.result.label
        reference = self.result.embedding if label is None else self.reference
        similarity = float(embedding @ reference)
        required = thresholds.continuity if is_continuous else thresholds.reassociation
        if label is None:
            return Verdict.SAME_PERSON if similarity > required else Verdict.UNCERTAIN
        label_score, best_score = thresholds.score_label(embedding, label)
        if best_score > thresholds.first_test:
            if label_score == best_score:
                return Verdict.SAME_PERSON
            if similarity < best_score:
                return Verdict.OTHER_PERSON
        if is_continuous:
            is_supported = label_score > thresholds.label_support
            is_same = is_supported and (similarity + label_score) / 2 > required
        else:
            is_same = similarity > required and label_score > thresholds.continuity
        return Verdict.SAME_PERSON if is_same else Verdict.UNCERTAIN


def _split_rate(rate: float, test_number: int) -> float:
    return rate / (test_number * (test_number + 1))
