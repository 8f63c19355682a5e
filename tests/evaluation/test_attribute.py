import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, GroupShuffleSplit, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import oracles
import protocols
import quadface as qf
from quadface.evaluation import cross_validate, quadtree_study


class MemorizingClassifier(BaseEstimator):
    """Correct only for a subject it was fitted on, whose id is the first pixel."""

    def fit(self, images, y):
        self.labels_ = dict(zip(images[:, 0, 0], y, strict=True))
        return self

    def predict(self, images):
        return [self.labels_.get(subject, 0) for subject in images[:, 0, 0]]


class GroupCheckingClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, images, y, groups=None):
        assert_array_equal(np.unique(groups, return_counts=True)[1], 4)
        self.classes_ = np.unique(y)
        return self

    def predict(self, images):
        return self.classes_[:1].repeat(len(images))


@pytest.fixture
def tagged(random):
    subjects = np.arange(60) // 3
    images = random.integers(256, size=(60, 5, 5), dtype=np.uint8)
    images[:, 0, 0] = subjects
    return images, subjects % 2, subjects


def test_subjects_and_copies_stay_on_one_side(tagged):
    (images, y, subjects), model = tagged, MemorizingClassifier()
    result = cross_validate(model, *tagged)
    assert (result.confusion.tolist(), result.notes) == ([[30, 0], [30, 0]], ())
    for groups in (None, np.arange(60)):
        assert cross_validate(model, images[3 * subjects], y, groups).accuracy == 0.5
    for folds in (np.arange(60) % 2, KFold(7)):
        with pytest.raises(ValueError, match="several folds"):
            cross_validate(model, *tagged, folds=folds)
    with pytest.raises(ValueError, match="several subjects"):
        cross_validate(model, images, y, y)


def test_unknown_subjects_are_estimated_and_reported():
    faces = qf.datasets.make_faces(20, 6, size=(48, 40))
    images, subjects = faces.images.copy(), np.arange(120) // 6
    images[:, 0, 0] = subjects
    result = cross_validate(MemorizingClassifier(), images, subjects % 2)
    assert result.accuracy < 0.55
    assert "estimated subject group" in result.protocol
    assert "were estimated" in result.notes[0]


def test_random_labels_score_near_chance_on_orl():
    images, y = protocols.load_orl_images(), np.random.default_rng(0).permutation(40).repeat(10) % 2
    assert cross_validate(qf.FaceClassifier(), images, y, folds=5).accuracy < 0.65


def test_the_seed_shuffles_subjects_among_folds(tagged):
    folds = [
        cross_validate(MemorizingClassifier(), *tagged, folds=4, seed=seed).folds
        for seed in (1, 1, 2)
    ]
    assert_array_equal(folds[0], folds[1])
    assert (folds[0] != folds[2]).any()
    assert (np.ptp(folds[2].reshape(20, 3), axis=1) == 0).all()


@pytest.mark.parametrize(
    "splitter", [GroupKFold(3), GroupShuffleSplit(3, test_size=0.3, train_size=0.5, random_state=0)]
)
def test_a_splitter_gives_the_predictions_of_its_own_splits(faces, splitter):
    y, model = np.arange(48) % 3, qf.QuadtreeLBPClassifier()
    result = cross_validate(model, faces.images, y, faces.subjects, folds=splitter)
    for fold, (train, test) in enumerate(splitter.split(faces.images, y, faces.subjects)):
        assert_array_equal(result.probes[result.folds == fold], test)
        expected = model.fit(faces.images[train], y[train]).predict(faces.images[test])
        assert_array_equal(result.predictions[result.folds == fold], expected)


def test_a_given_split_drops_test_images_that_are_training_images(faces):
    rows, folds = np.append(np.arange(48), 0), [(np.arange(49) < 32, np.arange(49) >= 32)]
    result = cross_validate(DummyClassifier(), faces.images[rows], faces.labels[rows], folds=folds)
    assert result.probes.tolist() == list(range(32, 48))
    assert "1 test images were copies" in result.notes[0]


def test_folds_depend_on_neither_spelling_nor_order(faces, random):
    order, subjects = random.permutation(48), np.array([name[::-1] for name in faces.subjects])
    first = cross_validate(DummyClassifier(), faces.images, faces.labels, faces.subjects)
    second = cross_validate(
        DummyClassifier(), faces.images[order], faces.labels[order] == "neutral", subjects[order]
    )
    assert_array_equal(first.folds[order], second.folds)


@pytest.mark.parametrize(("routing", "n_jobs"), [(False, None), (True, None), (True, 2)])
@pytest.mark.parametrize(
    "model",
    [
        GroupCheckingClassifier(),
        make_pipeline(FunctionTransformer(), GroupCheckingClassifier()),
        VotingClassifier([("inner", make_pipeline(GroupCheckingClassifier()))]),
        GridSearchCV(GroupCheckingClassifier(), {}, cv=GroupKFold(2), error_score="raise"),
        make_pipeline(GridSearchCV(DummyClassifier(), {}, cv=GroupKFold(2))),
    ],
)
def test_groups_reach_wrapped_estimators(faces, model, routing, n_jobs):
    with sklearn.config_context(enable_metadata_routing=routing):
        result = cross_validate(
            model, faces.images, faces.labels, faces.subjects, folds=2, n_jobs=n_jobs
        )
    assert set(result.predictions) == {"neutral"}


def test_a_prediction_that_is_no_label_is_an_error(tagged):
    images, y, subjects = tagged
    with pytest.raises(ValueError, match="predicted 0, which is not a label"):
        cross_validate(MemorizingClassifier(), images, y + 1, subjects)


def test_the_optimistic_protocol_matches_the_oracle(faces):
    model = qf.QuadtreeLBPClassifier(0.5)
    result = cross_validate(model, faces.images, faces.labels, faces.subjects, optimistic=True)
    counts = qf.LBP().histograms(faces.images, model.fit(faces.images, faces.labels).regions_)
    distances = oracles.chi_square(counts, counts, model.weights_)
    distances[faces.subjects[:, None] == faces.subjects] = np.inf
    assert_array_equal(result.predictions, faces.labels[distances.argmin(axis=1)])
    assert "test images included" in result.protocol


@pytest.mark.filterwarnings("default")
def test_a_dask_cluster_gives_the_same_results(faces):
    from distributed import Client

    def run_experiments():
        data = faces.images, faces.labels, faces.subjects
        return (
            cross_validate(qf.FaceClassifier(), *data, folds=3, n_jobs=2).confusion.tolist(),
            quadtree_study(*data, thresholds=[0.5], grids=[2], folds=2, n_jobs=2),
        )

    expected = run_experiments()
    with (
        Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as client,
        joblib.parallel_config("dask"),
    ):
        assert run_experiments() == expected
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
