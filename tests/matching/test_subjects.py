import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import protocols
import quadface as qf
from quadface.matching import subjects


def compute_same_subject_recall(groups, true_subjects):
    pairs = np.triu(true_subjects[:, None] == true_subjects, 1)
    return (pairs & (groups[:, None] == groups)).sum() / pairs.sum()


@pytest.mark.parametrize("max_sample_size", [1000, 60])
def test_split_groups_keep_subjects_together_in_any_order(max_sample_size, monkeypatch, random):
    monkeypatch.setattr(subjects, "_MAX_SAMPLE_SIZE", max_sample_size)
    faces = qf.datasets.make_faces(20, 8, size=(48, 40))
    pixels, classes = np.asarray(faces.images), np.arange(160) % 2
    groups = subjects.estimate_split_groups(pixels, classes)
    assert 5 <= groups.max() + 1 <= 20
    assert compute_same_subject_recall(groups, faces.subjects) > 0.9
    order = random.permutation(160)
    assert_array_equal(subjects.estimate_split_groups(pixels[order], classes[order]), groups[order])


@pytest.mark.parametrize("distinct_count", [1, 2, 6])
def test_identical_and_featureless_images_share_a_group(distinct_count):
    pixels = np.arange(distinct_count, dtype=np.uint8).repeat(2 * 64).reshape(-1, 8, 8)
    for ids in (
        subjects.estimate_split_groups(pixels, np.arange(len(pixels)) % 2),
        subjects.estimate_subjects(pixels),
    ):
        assert_array_equal(ids[::2], ids[1::2])


def test_subjects_outside_the_sample_stay_together(monkeypatch):
    monkeypatch.setattr(subjects, "_MAX_SAMPLE_SIZE", 150)
    faces = qf.datasets.make_faces(200, 2, size=(48, 40))
    groups = subjects.estimate_split_groups(np.asarray(faces.images), np.arange(400) % 2)
    assert groups.max() >= 4
    assert compute_same_subject_recall(groups, faces.subjects) > 0.75  # By chance it is under 0.2.


def test_memory_is_bounded_by_the_sample_size(monkeypatch, random):
    monkeypatch.setattr(subjects, "_MAX_SAMPLE_SIZE", 50)
    peaks = []
    for count in (400, 1200):
        pixels = random.integers(256, size=(count, 8, 8), dtype=np.uint8)
        tracemalloc.start()
        subjects.estimate_split_groups(pixels, np.arange(count) % 2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_frames_of_one_subject_count_once_on_orl():
    frames = np.concatenate([protocols.load_orl_images()[:1]] * 120)
    frames = frames + np.random.default_rng(0).normal(0, 2, frames.shape)
    ids = subjects.estimate_subjects(frames.clip(0, 255).astype(np.uint8))
    assert subjects.count_effective_subjects(ids) == 1
    ids = subjects.estimate_subjects(protocols.load_orl_images()[:200])
    assert 10 < subjects.count_effective_subjects(ids) <= 20
