import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import oracles
import quadface as qf


@pytest.mark.parametrize("many", [False, True])
def test_the_classifier_is_its_stages(faces, many):
    train, test, y = (
        faces.images[::2],
        faces.images[1::2],
        faces.subjects[::2] if many else np.arange(24) // 2 % 2,
    )
    model = qf.QuadtreeLBPClassifier(0.4, True, min_size=4).fit(train, y)
    relevance = qf.relevance_map(train, y)
    regions = qf.Regions.quadtree(relevance, 0.4, 4, True)
    assert model.regions_ == regions
    assert_array_equal(model.weights_, regions.mean(relevance))
    distances = oracles.chi_square(
        *(qf.LBP().histograms(each, regions) for each in (test, train)), model.weights_
    )
    assert_array_equal(model.predict(test), y[distances.argmin(axis=1)])
    ranked = model.rank(test, 99)
    for labels, scores, row in zip(ranked.labels, ranked.scores, distances, strict=True):
        assert_allclose(-scores, [row[y == label].min() for label in labels], rtol=1e-6)
        assert (np.diff(scores) <= 0).all()
    features = qf.LBPFeatures("quadtree", threshold=0.4, merge=True, min_size=4, weighted=True)
    assert_array_equal(
        make_pipeline(features, qf.ChiSquareKNN()).fit(train, y).predict(test), model.predict(test)
    )


def test_a_users_map_replaces_the_learned_one(faces):
    heat = np.zeros((48, 40))
    heat[24:, 20:] = 5
    model = qf.QuadtreeLBPClassifier(relevance=heat).fit(faces.images, faces.labels)
    assert model.weights_.tolist() == [0, 0, 0, 5]
    with pytest.raises(ValueError, match=r"\(40, 48\).*\(48, 40\)"):
        model.set_params(relevance=heat.T).fit(faces.images, faces.labels)


def test_fixed_regions_need_no_labels(faces):
    features = qf.LBPFeatures((2, 3), lbp=qf.LBP(mapping="riu2"))
    rows = features.fit_transform(faces.images)
    assert rows.shape == (48, 60) == (len(faces), len(features.get_feature_names_out()))
    with pytest.raises(ValueError, match="labels are needed"):
        qf.LBPFeatures("quadtree").fit(faces.images)


def test_the_first_rank_is_the_prediction_with_several_neighbours(faces):
    model = qf.QuadtreeLBPClassifier(n_neighbors=6).fit(faces.images[:24], np.arange(24) % 5)
    ranked = model.rank(faces.images[24:], 5)
    assert ranked.labels[:, 0].tolist() == model.predict(faces.images[24:]).tolist()
    assert (ranked.scores == -np.sort(-model.predict_proba(faces.images[24:]))).all()


def compute_class_difference(images, y):
    return np.abs(images[y == "smiling"].mean(axis=0) - images[y == "neutral"].mean(axis=0))


def test_a_relevance_function_is_called_by_fit_and_survives_pickling(faces):
    model = qf.QuadtreeLBPClassifier(relevance=compute_class_difference)
    copy = pickle.loads(pickle.dumps(model.fit(faces.images, faces.labels)))
    assert_array_equal(copy.relevance_, compute_class_difference(faces.images, faces.labels))
    assert copy.relevance is compute_class_difference
    with pytest.raises(ValueError, match="the result of relevance has shape"):
        model.set_params(relevance=lambda images, y: np.ones(3)).fit(faces.images, faces.labels)


def test_lbp_fields_are_nested_parameters(faces):
    model = qf.QuadtreeLBPClassifier()
    assert qf.LBPFeatures(lbp=qf.LBP(radius=3)).get_params()["lbp__radius"] == 3
    grid = {"lbp__radius": [2], "lbp__points": [12], "lbp__sampling": ["circle"]}
    search = GridSearchCV(model, grid, cv=2).fit(faces.images, faces.labels)
    assert (search.best_estimator_.lbp, model.lbp) == (qf.LBP(12, 2, "circle"), None)
    pipeline = make_pipeline(qf.LBPFeatures(lbp=qf.LBP(mapping="ri")))
    assert pipeline.set_params(lbpfeatures__lbp__radius=3)[0].lbp == qf.LBP(radius=3, mapping="ri")
    with pytest.raises(ValueError, match="lbp__size is invalid"):
        model.set_params(lbp__size=3)


def test_voting_needs_no_array_of_probes_by_classes(random):
    rows = random.integers(50, size=(3000, 8))
    model = qf.ChiSquareKNN(3).fit(rows, np.arange(3000))
    tracemalloc.start()
    predictions = model.predict(rows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predictions, np.arange(3000))
    assert peak_bytes < 3000 * 3000 // 2
