import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from quadface import evaluation


def test_curves_and_rates_on_literal_cases():
    ranked = [list("abc"), list("bca"), list("bcb")]
    assert_allclose(evaluation.cumulative_match(ranked, list("aaa")), [1 / 3, 1 / 3, 2 / 3])
    assert evaluation.equal_error_rate([2, 5, 6, 7], [0, 1, 1, 3]) == 0.25
    assert evaluation.equal_error_rate([1, 1], [1, 1]) == 0.5
    correct = [True, True, False, True]
    assert evaluation.identification_rate([9, 8.5, 9, 7], correct, range(10), 0.1) == 0.5


def test_the_interval_is_wilsons_and_widens_for_clustered_errors():
    correct = np.arange(100) < 80
    expected = binomtest(80, 100).proportion_ci(method="wilson")
    assert evaluation.accuracy_interval(correct) == pytest.approx((expected.low, expected.high))
    assert evaluation.accuracy_interval(correct, np.arange(100) // 10)[0] < expected.low - 0.1
