"""The cosine threshold for a false accept rate, without a calibration step.

Impostor scores are modelled as normal. A face is compared with every label, so a rate per face is
divided by the number of labels to give the rate per pair. The distribution is the extractor's
prior, or the one among the gallery's own labels if that gives a higher threshold, as it does when
all images come from one camera.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..support.arguments import Array, check_finite_float


class ImpostorDistribution(NamedTuple):
    mean: float
    deviation: float


# Fitted on the LFW people outside the benchmark's identity and strangers protocols, to the
# quantiles at rates per pair from 1e-3 to 1e-5.
SFACE_PRIOR = ImpostorDistribution(0.1, 0.092)

# Impostor scores elsewhere have a longer tail than LFW's, which matters most for a few labels.
_MIN_COMPARISON_COUNT = 5
# A few labels underestimate the deviation. Its lower bound is a fraction of 1 - mean.
_MIN_RELATIVE_DEVIATION = 0.12
# The prior counts as this many labels, so one pair of relatives cannot set the mean alone.
_PRIOR_LABEL_COUNT = 0.3
# The fraction of the interval from the mean to 1 that a threshold may cover.
_MAX_RELATIVE_THRESHOLD = 0.9
_INTERQUARTILE_DEVIATIONS = 1.349

# Chosen on the same people as SFACE_PRIOR.
_CLUSTER_THRESHOLD = 0.4
_MAX_CLUSTER_SHIFT = 0.15
_MAX_SAMPLE_SIZE = 512
_MIN_PAIR_COUNT = 10


def check_false_accept_rate(value: object) -> float:
    rate = check_finite_float(value, "false_accept_rate")
    if not 1e-9 <= rate < 1:
        raise ValueError(f"false_accept_rate must be a fraction such as 0.01, not {value}")
    return rate


def estimate_impostor_distribution(
    scores: Array, label_count: int, prior: ImpostorDistribution | None
) -> ImpostorDistribution:
    """Fit the scores between `label_count` labels. Quartiles ignore duplicated people."""
    lower, mean, upper = np.quantile(scores, (0.25, 0.5, 0.75)).tolist()
    if prior is not None:
        mean += (prior.mean - mean) * _PRIOR_LABEL_COUNT / (label_count - 1 + _PRIOR_LABEL_COUNT)
    deviation = (upper - lower) / _INTERQUARTILE_DEVIATIONS
    min_deviation = _MIN_RELATIVE_DEVIATION * (1 - mean)
    if prior is not None:
        min_deviation = min(min_deviation, prior.deviation)
    # A prediction interval is wider than the distribution, because the mean is an estimate.
    inflation = math.sqrt(1 + 1 / max(label_count, _MIN_COMPARISON_COUNT))
    return ImpostorDistribution(mean, max(deviation, min_deviation) * inflation)


def compute_threshold(
    false_accept_rate: float, comparison_count: float, *distributions: ImpostorDistribution | None
) -> float:
    """Return the score that the best of `comparison_count` impostor scores exceeds at this rate.

    It is infinite if no distribution is known.
    """
    quantile = -NormalDist().inv_cdf(
        false_accept_rate / max(comparison_count, _MIN_COMPARISON_COUNT)
    )
    return max(
        (
            mean + min(deviation * quantile, _MAX_RELATIVE_THRESHOLD * (1 - mean))
            for mean, deviation in filter(None, distributions)
        ),
        default=math.inf,
    )


def estimate_cluster_threshold(embeddings: Array) -> float:
    """Return the cut for average linkage on SFace: the prior's, shifted by the median pair's score.

    The shift is bounded, because the median pair is not an impostor if one person predominates.
    """
    sample = embeddings[:: math.ceil(len(embeddings) / _MAX_SAMPLE_SIZE)]
    scores = (sample @ sample.T)[np.triu_indices(len(sample), 1)]
    scores = scores[scores < _CLUSTER_THRESHOLD]
    shift = float(np.median(scores)) - SFACE_PRIOR.mean if len(scores) >= _MIN_PAIR_COUNT else 0
    return _CLUSTER_THRESHOLD + min(max(shift, 0), _MAX_CLUSTER_SHIFT)
