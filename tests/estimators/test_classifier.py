import numpy as np
import pytest
from numpy.testing import assert_allclose

import protocols
import quadface as qf
from quadface.estimators import classifier_training, ridge


@pytest.fixture(scope="module")
def large_face_dataset():
    return qf.datasets.make_faces(90, 2, size=(48, 48), seed=1)


def test_held_out_scores_equal_refitting_without_the_fold(random):
    rows, targets, folds = (
        random.normal(size=(20, 30)),
        random.normal(size=(20, 3)),
        np.arange(20) % 4,
    )
    gram, out = rows @ rows.T, folds == 1
    rest = ridge.solve_ridge(gram[~out][:, ~out], 0.3, targets[~out], folds[~out])
    assert_allclose(
        ridge.solve_ridge(gram, 0.3, targets, folds).held_out[out],
        gram[out][:, ~out] @ rest.dual + rest.intercept,
    )


def test_probabilities_match_class_prior_for_random_labels(large_face_dataset, random):
    labels = (random.random(90) < 0.25).repeat(2)
    model = qf.FaceClassifier().fit(
        large_face_dataset.images[:140], labels[:140], large_face_dataset.subjects[:140]
    )
    probabilities = model.predict_proba(large_face_dataset.images[140:])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(probabilities[:, 1], labels[:140].mean(), atol=0.2)
    model.set_params(class_weight="balanced").fit(
        large_face_dataset.images[:140], labels[:140], large_face_dataset.subjects[:140]
    )
    assert model.predict_proba(large_face_dataset.images[140:])[:, 1].mean() == pytest.approx(
        0.5, abs=0.1
    )


@pytest.mark.parametrize(("class_weight", "min_accuracy"), [(None, 0.75), ("balanced", 0.85)])
def test_a_rare_class_is_found(large_face_dataset, class_weight, min_accuracy):
    kept = np.flatnonzero((large_face_dataset.labels[:120] == "neutral") | (np.arange(120) < 8))
    model = qf.FaceClassifier(class_weight=class_weight).fit(
        large_face_dataset.images[kept], large_face_dataset.labels[kept]
    )
    assert (
        model.score(large_face_dataset.images[120:], large_face_dataset.labels[120:]) > min_accuracy
    )


@pytest.mark.parametrize("sample_size", [600, 39], ids=["all images", "a sample"])
def test_left_and_right_are_distinguished_when_they_matter(
    large_face_dataset, sample_size, monkeypatch
):
    monkeypatch.setattr(classifier_training, "_SELECTION_SAMPLE_SIZE", sample_size)
    monkeypatch.setattr(classifier_training, "_MIN_SAMPLED_IMAGES_PER_CLASS", 5)
    sides = np.arange(180) // 2 % 2
    images = large_face_dataset.images.copy()
    images[sides == 0, 8:18, 6:18] = images[sides == 1, 8:18, 30:42] = 30
    labels = 2 * sides + (large_face_dataset.labels == "smiling")
    assert (
        qf.FaceClassifier().fit(images[:120], labels[:120]).score(images[120:], labels[120:]) > 0.9
    )


def test_faces_well_off_centre_are_registered(large_face_dataset):
    model = qf.FaceClassifier().fit(
        large_face_dataset.images[:120], large_face_dataset.labels[:120]
    )
    assert (
        model.score(
            protocols.apply_random_similarity(large_face_dataset.images[120:], 0, 0, 0.12),
            large_face_dataset.labels[120:],
        )
        > 0.95
    )


def test_a_large_set_is_fitted_in_shards(large_face_dataset, monkeypatch):
    monkeypatch.setattr(classifier_training, "_MAX_SHARD_SIZE", 40)
    model = qf.FaceClassifier().fit(
        large_face_dataset.images[:120], large_face_dataset.labels[:120]
    )
    assert model.predict_proba(large_face_dataset.images[121::2])[:, 1].mean() > 0.9
    assert model.predict_proba(large_face_dataset.images[120::2])[:, 0].mean() > 0.9


def test_an_explanation_sums_to_the_log_odds_and_peaks_at_the_mouth(large_face_dataset):
    model = qf.FaceClassifier().fit(
        large_face_dataset.images[:120], large_face_dataset.labels[:120]
    )
    images = large_face_dataset.images[120:130]
    logs = np.log(model.predict_proba(images))
    maps = model.explain(images, ["smiling"] * 10)
    assert np.ptp(maps.sum(axis=(1, 2)) - (logs[:, 1] - logs[:, 0])) < 1e-3
    assert 30 < model.explain(images).mean(axis=(0, 2)).argmax() < 42


@pytest.mark.parametrize("others", [["other"], ["a", "b"]])
def test_a_class_shown_by_one_subject_can_be_predicted(faces, others):
    y = np.where(faces.subjects == faces.subjects[0], "me", np.resize(others, 48))
    model = qf.FaceClassifier().fit(faces.images[1:], y[1:], faces.subjects[1:])
    assert model.predict(faces.images[1:4]).tolist() == ["me"] * 3


def test_balanced_weights_apply_to_a_class_with_one_subject(faces):
    y = faces.subjects == faces.subjects[0]
    plain, balanced = (
        qf.FaceClassifier(class_weight=weight).fit(faces.images, y, faces.subjects)
        for weight in (None, "balanced")
    )
    odds = [np.divide(*model.predict_proba(faces.images).T[::-1]) for model in (plain, balanced)]
    assert_allclose(odds[1] / odds[0], 44 / 4, rtol=1e-4)


def test_unknown_subjects_do_not_make_probabilities_overconfident_on_orl():
    images, y = protocols.load_orl_images(), np.random.default_rng(0).permutation(40).repeat(10) % 2
    probabilities = qf.FaceClassifier().fit(images[:300], y[:300]).predict_proba(images[300:])
    assert (probabilities[np.arange(100), 1 - y[300:]] > 0.9).mean() <= 0.1
