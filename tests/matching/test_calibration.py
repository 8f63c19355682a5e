import numpy as np
import pytest
from scipy import stats

from quadface.matching.calibration import (
    GumbelDistribution,
    estimate_tail_threshold,
    select_empirical_threshold,
)


@pytest.mark.parametrize("count", [100, 400, 20000])
def test_tail_threshold_holds_the_rate_with_a_bounded_margin(count, random):
    samples = random.exponential(size=(200, count))
    rates = np.exp([-estimate_tail_threshold(scores, 0.01, count) for scores in samples])
    assert 0.003 < rates.mean() < 0.01
    assert (rates > 0.02).mean() < 0.05


def test_tail_threshold_holds_the_rate_for_correlated_scores(random):
    samples = random.normal(size=(400, 13, 1)) + 0.6 * random.normal(size=(400, 13, 10))
    thresholds = [estimate_tail_threshold(scores, 0.01, 13) for scores in samples]
    assert (stats.norm.sf(thresholds, scale=np.hypot(1, 0.6)) > 0.02).mean() < 0.05


def test_gumbel_threshold_matches_scipy():
    expected = stats.gumbel_r(0.3, 0.02)
    threshold = GumbelDistribution(expected.mean(), expected.std()).compute_threshold(-np.log(0.99))
    assert threshold == pytest.approx(expected.isf(0.01))


def test_empirical_threshold_is_exceeded_at_the_rate(random):
    assert select_empirical_threshold(random.permutation(200), 0.01) == 197
    with pytest.raises(ValueError, match="needs 99"):
        select_empirical_threshold(np.arange(98), 0.01)
