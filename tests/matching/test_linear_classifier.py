import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from quadface import _core


@pytest.mark.parametrize("feature_count", [3, 512, 5001])
def test_probabilities_match_the_oracle_in_any_batch(feature_count, random):
    features = random.integers(121, size=(9, 7 + feature_count), dtype="u1")[:, 7:]
    mean = random.uniform(0, 120, feature_count).astype("f4")
    coefficients = random.normal(0, 5e-4, (4, feature_count)).astype("f4")
    model = mean, coefficients, random.normal(1000, 1, 4)
    probabilities = _core.compute_class_probabilities(features, *model, 2)
    expected = softmax((features - mean.astype(float)) @ coefficients.T + model[2], axis=1)
    assert_allclose(probabilities, expected, rtol=1e-5)
    assert_array_equal(
        _core.compute_class_probabilities(features[4:5], *model, 1), probabilities[4:5]
    )
