import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import quadface as qf
from false_positive_rate import measure_false_positive_rate
from quadface.evaluation import compare_methods, cross_validate, evaluate_identity, significance


@pytest.mark.parametrize("seed", range(5))
def test_the_p_value_equals_scipys_exact_permutation_test(seed):
    differences = np.random.default_rng(seed).integers(-3, 6, 11)
    expected = stats.permutation_test((differences,), np.sum, permutation_type="samples").pvalue
    assert significance.compute_sign_flip_p_value(differences) == pytest.approx(expected)


def test_identical_predictions_have_a_p_value_of_one():
    assert significance.compute_sign_flip_p_value(np.zeros(9, int)) == 1


def test_holms_correction_on_a_literal_case():
    adjusted = significance.adjust_p_values(np.array([0.04, 0.01, 0.03, 0.6]))
    assert_allclose(adjusted, [0.09, 0.04, 0.09, 0.6])


def test_the_interval_is_the_paired_t_interval_for_subjects_of_equal_size(random):
    differences = random.integers(-3, 5, 15)
    expected = stats.ttest_1samp(differences / 4, 0).confidence_interval()
    assert_allclose(significance.compute_difference_interval(differences, np.full(15, 4)), expected)


def test_equally_good_methods_differ_in_about_five_percent_of_simulations():
    rates = measure_false_positive_rate("fixed", method_count=2, subject_count=60, run_count=200)
    assert 0.02 <= rates["by subject"] <= 0.08
    assert rates["McNemar by image"] > 0.12


def test_methods_share_folds_and_match_their_own_evaluation(faces):
    data = faces.images, faces.labels, faces.subjects
    methods = {
        "classifier": qf.FaceClassifier(),
        "constant": DummyClassifier(),
        "lambda": make_pipeline(FunctionTransformer(lambda images: images), DummyClassifier()),
    }
    comparison = compare_methods(methods, *data, folds=3, seed=1, n_jobs=2)
    for name, model in methods.items():
        expected = cross_validate(model, *data, folds=3, seed=1)
        assert comparison.results[name].to_json() == expected.to_json()
    assert [pair.is_significant for pair in comparison.differences] == [True, True, False]
    assert comparison.differences[0].adjusted_p_value == 3 * comparison.differences[0].p_value
    train = comparison.results["classifier"].folds != 0
    size = len(pickle.dumps(methods["classifier"].fit(faces.images[train], faces.labels[train])))
    assert comparison.rows[0].model_bytes == pytest.approx(size, rel=0.01)
    assert comparison.rows[2].model_bytes is None


def test_a_gallery_compares_at_identification(faces):
    methods = {"pca": qf.SubspaceClassifier(n_components=2), "lbp": qf.FaceRecognizer()}
    comparison = compare_methods(methods, faces.images, faces.subjects, gallery=1, repeats=2)
    expected = evaluate_identity(methods["pca"], faces.images, faces.subjects, gallery=1, repeats=2)
    assert_array_equal(comparison.results["pca"].cmc, expected.cmc)
    assert comparison.differences[0].difference == pytest.approx(expected.accuracy - 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"alpha": 5}, "alpha"), ({"repeats": 2}, "needs gallery"), ({"gallery": 1}, "neither")],
)
def test_conflicting_arguments_are_refused(faces, options, message):
    methods = dict.fromkeys("ab", DummyClassifier())
    with pytest.raises(ValueError, match=message):
        compare_methods(methods, faces.images, faces.labels, faces.subjects, **options)
