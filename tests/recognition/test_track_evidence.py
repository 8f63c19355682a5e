"""The false accept rate per track, on embeddings whose impostor scores are known."""

from dataclasses import replace
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np
import pytest

from quadface.recognition.faces import DetectedFace
from quadface.recognition.track_evidence import Sample, TrackEvidence, TrackThresholds

DIMENSION, RATE = 256, 0.2
THRESHOLDS = TrackThresholds(SimpleNamespace(false_accept_rate=RATE), 0.1, 0, 0.1, 0.2)


def name_face(face, rate):
    """Compare with one label on the first axis. Random unit vectors pass at `rate`."""
    score, threshold = float(face.embedding[0]), -NormalDist(0, DIMENSION**-0.5).inv_cdf(rate)
    label = "ana" if score > threshold else None
    return replace(face, label=label, nearest_label="ana", score=score, threshold=threshold)


def iterate_labels(vectors):
    evidence = None
    for vector in vectors:
        face = DetectedFace((0, 0, 1, 1), None, 1, vector / np.linalg.norm(vector))
        evidence = evidence or TrackEvidence(face)
        evidence.add_sample(Sample(face, 1, name_face), THRESHOLDS)
        yield evidence.result.label


@pytest.mark.parametrize("sample_count", [1, 8, 64])
def test_rate_holds_for_any_number_of_independent_samples(random, sample_count):
    # Testing each sample at RATE would name 83% of the tracks of 8 samples.
    tracks = random.normal(size=(300, sample_count, DIMENSION))
    assert 0.25 * RATE < np.mean([any(iterate_labels(track)) for track in tracks]) < RATE


def test_weak_samples_accumulate_to_a_label(random):
    vectors = random.normal(size=(8, DIMENSION))
    vectors[:, 0] = 1.2
    labels = list(iterate_labels(vectors))
    assert (labels[0], labels[-1]) == (None, "ana")


def test_one_clear_sample_gives_a_label_after_many_poor_ones(random):
    vectors = random.normal(size=(100, DIMENSION))
    vectors[:, 0] = [0] * 99 + [12]
    assert list(iterate_labels(vectors)) == [None] * 99 + ["ana"]
