"""Minimum accuracies on the real benchmark sets. Each test skips if its set is absent."""

import numpy as np
import pytest

import protocols
import quadface as qf


def measure_accuracy(model, task):
    return model.fit(task.gallery, task.gallery_labels).score(task.probes, task.probe_labels)


@pytest.mark.parametrize(
    ("model", "min_accuracy"),
    [
        (qf.SubspaceClassifier("pca"), 0.81),
        (qf.SubspaceClassifier("lda"), 0.78),
        (qf.SubspaceClassifier("ica"), 0.74),
        (qf.SubspaceClassifier("pca", qf.Regions.strips((45, 35), 3, "vertical", 0.5)), 0.77),
    ],
)
def test_subspaces_on_orl(model, min_accuracy):
    assert (
        measure_accuracy(
            model, protocols.load_orl_identity(qf.resize(protocols.load_orl_images(), (45, 35)))
        )
        >= min_accuracy
    )


@pytest.mark.parametrize(
    ("task", "min_accuracy"),
    [
        (protocols.load_orl_identity, 0.975),
        (protocols.load_orl_imbalanced, 0.93),
        (protocols.load_fei_identity, 0.98),
        (protocols.load_yale_identity, 0.985),
        (
            lambda: protocols.transform_probes(
                protocols.load_fei_identity(), protocols.apply_random_similarity
            ),
            0.96,
        ),
    ],
)
def test_recognizer_accuracy(task, min_accuracy):
    assert measure_accuracy(qf.FaceRecognizer(n_jobs=-1), task()) >= min_accuracy


@pytest.mark.parametrize(
    ("name", "threshold", "paper", "min_accuracy"),
    [("gender", 0.9, 0.935, 0.97), ("expression", 0.75, 0.95, 0.975)],
)
def test_attributes_on_fei(name, threshold, paper, min_accuracy):
    task, model = protocols.load_fei_attribute(name), qf.QuadtreeLBPClassifier(threshold)
    assert qf.evaluation.cross_validate(model, *task, optimistic=True).accuracy == pytest.approx(
        paper, abs=0.02
    )
    assert len(model.fit(task.images, task.labels).regions_) < 60
    assert (
        qf.evaluation.cross_validate(
            qf.FaceClassifier(), *task, folds=task.folds, n_jobs=-1
        ).accuracy
        >= min_accuracy
    )


def test_accuracy_with_imbalanced_gallery():
    photos = protocols.load_orl_images().reshape(40, 10, 112, 92)
    model = qf.FaceRecognizer().enroll(photos[0], 0).enroll(photos[1:3, 0], [1, 2])
    assert model.score(np.concatenate(photos[1:3, 1:]), np.repeat([1, 2], 9)) >= 0.85
