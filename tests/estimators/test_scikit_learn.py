import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import quadface as qf


@parametrize_with_checks([qf.ChiSquareKNN()])
def test_check_estimator(estimator, check):
    check(estimator)


def test_clone_pickle_pipeline_and_grid_search(classifier, faces):
    pipeline = make_pipeline(FunctionTransformer(qf.equalize), classifier)
    search = GridSearchCV(
        pipeline, {f"{pipeline.steps[1][0]}__n_jobs": [None, 2]}, cv=GroupKFold(3)
    )
    search.fit(faces.images, faces.labels, groups=faces.subjects)
    one, two = search.cv_results_["mean_test_score"]
    assert one == two > 0.6
    fitted, images = search.best_estimator_[-1], faces.images[:5]
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).rank(images, 2).scores, fitted.rank(images, 2).scores
    )
    with pytest.raises(NotFittedError):
        clone(fitted).predict(images)


@pytest.mark.parametrize(
    "pair",
    [
        (True, False),
        (1, "1"),
        ((1, "a"), (2, "b")),
        (0.5, -3.0),
        (b"x", b"y"),
        (2**70, 1),
        ("é\n", ""),
    ],
    ids=repr,
)
def test_labels_of_any_type_come_back_as_given_even_from_a_file(classifier, faces, pair, tmp_path):
    labels = list(pair) * 4
    qf.save(classifier.fit(faces.images[:8], labels), tmp_path / "model")
    for model in (classifier, qf.load(tmp_path / "model")):
        assert [(type(each), each) for each in model.predict(faces.images[:2]).tolist()] == [
            (type(each), each) for each in pair
        ]
        assert model.score(faces.images[:8], labels) == 1


def test_pandas_labels(classifier, faces):
    labels = pd.Series(faces.labels[:8], index=range(8, 0, -1), dtype="category")
    assert classifier.fit(faces.images[:8], labels).predict(faces.images[:2]).tolist() == [
        "neutral",
        "smiling",
    ]
    with pytest.raises(ValueError, match="None or NaN"):
        classifier.fit(faces.images[:3], pd.array(["a", "b", None], "string"))


def test_changes_after_fit_and_failed_fits_have_no_effect(classifier, faces):
    images, labels = faces.images.copy(), faces.labels.copy()
    before = classifier.fit(images, labels).rank(faces.images[:4], 2)
    images[:], labels[:] = 0, "x"
    classifier.set_params(
        **{name: "nonsense" for name in classifier.get_params() if name != "n_jobs"}
    )
    with pytest.raises(ValueError, match=r"labels|extractor"):
        classifier.fit(images, labels[1:])
    after = classifier.rank(faces.images[:4], 2)
    assert_array_equal(after.scores, before.scores)
    assert_array_equal(after.labels, before.labels)


def test_a_tied_vote_goes_to_the_nearest():
    model = qf.ChiSquareKNN(2).fit([[1.0], [5.0], [90.0]], ["b", "a", "c"])
    assert model.predict([[2.0], [4.0]]).tolist() == ["b", "a"]
    assert model.predict_proba(np.array([[2.0]])).tolist() == [[0.5, 0.5, 0]]
