import threading
import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import quadface as qf
from quadface.evaluation import evaluate_identity, identity
from quadface.support import jobs


@pytest.fixture
def noisy(faces, random):
    return (faces.images + random.normal(0, 45, faces.images.shape)).clip(0, 255).astype(np.uint8)


def test_copies_are_dropped_and_each_subject_keeps_a_probe(faces):
    rows, steps = [0, 1, 0, 2, 4, 5, 8, 12, 13, 14], []
    result = evaluate_identity(
        qf.FaceRecognizer(),
        faces.images[rows],
        faces.subjects[rows],
        progress=lambda *step: steps.append(step),
    )
    assert result.probes.tolist() == [3, 5, 9]
    assert_array_equal(result.predictions, faces.subjects[rows][result.probes])
    assert (result.accuracy, result.open_set.false_accept_rate, steps[-1]) == (1, 1 / 3, (3, 3))
    assert "copies" in result.notes[0]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize(
    "last_step",
    [
        qf.ChiSquareKNN(),
        RidgeClassifier(),
        KNeighborsClassifier(1),
        GridSearchCV(qf.ChiSquareKNN(), {"n_neighbors": [1]}, cv=2),
    ],
)
def test_any_pipeline_that_scores_classes_can_be_evaluated(faces, noisy, last_step):
    model, in_gallery = make_pipeline(qf.LBPFeatures(4), last_step), np.arange(48) % 4 < 2
    result = evaluate_identity(model, noisy, faces.subjects)
    model.fit(noisy[in_gallery], faces.subjects[in_gallery])
    assert_array_equal(result.predictions, model.predict(noisy[~in_gallery]))
    assert result.cmc[-1] == 1 > result.cmc[0]


def test_an_estimator_without_scores_is_refused(faces):
    with pytest.raises(ValueError, match="LinearRegression cannot rank"):
        evaluate_identity(make_pipeline(LinearRegression()), faces.images, faces.subjects)


def test_repeated_draws_are_seeded_and_pooled(faces, noisy):
    data = qf.QuadtreeLBPClassifier(), noisy, faces.subjects
    first, again, other = (evaluate_identity(*data, repeats=4, seed=seed) for seed in (3, 3, 4))
    assert first.to_json() == again.to_json()
    assert (first.probes != other.probes).any()
    assert len({tuple(first.probes[first.draws == draw]) for draw in range(4)}) == 4
    assert first.accuracy == pytest.approx(first.draw_accuracies.mean())
    with pytest.raises(ValueError, match="pass a number as gallery"):
        evaluate_identity(*data, gallery=[True] * 48, repeats=2)


def test_renaming_a_subject_changes_no_figure(faces, noisy):
    renamed, order = np.where(faces.subjects == "person1", "zoe", faces.subjects), np.r_[4:48, 0:4]
    first = evaluate_identity(qf.SubspaceClassifier(), noisy, faces.subjects)
    second = evaluate_identity(qf.SubspaceClassifier(), noisy[order], renamed[order])
    assert_array_equal(first.cmc, second.cmc)
    assert_allclose(first.open_set.roc, second.open_set.roc)


def test_sampled_claims_give_nearly_the_same_equal_error_rate(monkeypatch, random):
    images = random.normal(128, 10, (150, 1, 6, 6)) + random.normal(0, 14, (150, 4, 6, 6))
    data = qf.SubspaceClassifier(), images.reshape(-1, 6, 6), np.arange(600) // 4
    expected = evaluate_identity(*data).open_set
    monkeypatch.setattr(identity, "_MAX_CLAIMS_PER_PROBE", 10)
    sampled = evaluate_identity(*data).open_set
    assert sampled.equal_error_rate == pytest.approx(expected.equal_error_rate, abs=0.01)
    assert sampled.identification_rate == expected.identification_rate


def test_memory_is_linear_in_the_probes(monkeypatch, random):
    monkeypatch.setattr(jobs, "_BATCH_BYTES", 2**20)
    monkeypatch.setattr(identity, "_MAX_CLAIMS_PER_PROBE", 15)
    peaks = []
    for subject_count in (300, 900):
        images = random.integers(256, size=(2 * subject_count, 5, 5), dtype=np.uint8)
        tracemalloc.start()
        evaluate_identity(qf.SubspaceClassifier(), images, np.arange(len(images)) // 2)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4 * peaks[0]


def test_an_interrupt_stops_the_workers_at_their_next_batch(faces, monkeypatch):
    monkeypatch.setattr(jobs, "_BATCH_BYTES", 1)
    is_interrupted, worker_started, late_batches = threading.Event(), threading.Event(), []

    class BlockingClassifier(BaseEstimator):
        def fit(self, images, y):
            self.classes_ = np.unique(y)
            return self

        def decision_function(self, images):
            if len(self.classes_) < 12:
                worker_started.set()
                is_interrupted.wait(10)
                late_batches.append(len(images))
            return np.zeros((len(images), len(self.classes_)))

    def raise_interrupt(done, total):
        assert worker_started.wait(10)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate_identity(
            BlockingClassifier(), faces.images, faces.subjects, n_jobs=2, progress=raise_interrupt
        )
    is_interrupted.set()
    time.sleep(0.3)  # Long enough for workers that were not cancelled to rank their 24 batches.
    assert len(late_batches) <= 2
