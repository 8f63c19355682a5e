import math

import pytest

from quadface.matching.embedding_threshold import (
    SFACE_PRIOR,
    compute_threshold,
    estimate_impostor_distribution,
)


@pytest.mark.parametrize("label_count", [10, 300])
@pytest.mark.parametrize("mean", [0.1, 0.3])
def test_rate_per_face_holds_for_normal_scores(random, label_count, mean):
    observed = estimate_impostor_distribution(
        random.normal(mean, 0.09, 2000), label_count, SFACE_PRIOR
    )
    threshold = compute_threshold(0.02, label_count, SFACE_PRIOR, observed)
    best_scores = random.normal(mean, 0.09, (10_000, label_count)).max(axis=1)
    assert 0.005 < (best_scores > threshold).mean() < 0.035


def test_duplicated_people_do_not_raise_threshold(random):
    scores = random.normal(0.1, 0.08, 1000)
    scores[:20] = 0.9
    observed = estimate_impostor_distribution(scores, 30, SFACE_PRIOR)
    expected = compute_threshold(0.01, 30, SFACE_PRIOR)
    assert compute_threshold(0.01, 30, SFACE_PRIOR, observed) == pytest.approx(expected, abs=0.02)


def test_threshold_is_infinite_without_distribution():
    assert compute_threshold(0.01, 1, None, None) == math.inf
