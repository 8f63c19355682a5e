"""Thresholds for a false-accept rate, from the scores of impostors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..support.arguments import Array, check_finite_float, check_integer


class TooFewPeopleError(ValueError):
    """Raised by `FaceRecognizer.calibrate` if too few people are enrolled for a safe threshold."""


@dataclass(frozen=True)
class Calibration:
    """The thresholds of a calibrated `FaceRecognizer`. A score above its threshold is accepted.

    Parameters
    ----------
    false_accept_rate : float
        The requested fraction of strangers' images that `identify` accepts, and of false claims
        that `verify` accepts.
    identify_threshold : float
        The threshold of `identify` and `predict`. It is 1e30, which accepts nobody, while too few
        people remain to estimate it.
    verify_threshold : float
        The threshold of `verify`, which is at most `identify_threshold`.
    strangers : int
        The number of distinct images of strangers that were used; 0 for the gallery alone.
    """

    false_accept_rate: float
    identify_threshold: float
    verify_threshold: float
    strangers: int

    def __post_init__(self) -> None:
        """Validate the fields."""
        check_false_accept_rate(self.false_accept_rate)
        check_finite_float(self.identify_threshold, "identify_threshold")
        check_finite_float(self.verify_threshold, "verify_threshold")
        check_integer(self.strangers, "strangers", 0)


class GumbelDistribution(NamedTuple):
    """The distribution of an impostor's best score, which is a maximum over the classes."""

    mean: float
    deviation: float

    def compute_threshold(self, expected_count: float) -> float:
        """Return the score that `expected_count` classes exceed per probe, on average."""
        scale = self.deviation * math.sqrt(6) / math.pi
        return self.mean - scale * (np.euler_gamma + math.log(expected_count))


def check_false_accept_rate(rate: float) -> float:
    if not 1e-9 <= check_finite_float(rate, "false_accept_rate") < 1:
        raise ValueError(f"false_accept_rate must be a fraction such as 0.01, not {rate}")
    return float(rate)


def get_min_impostor_count(rate: float) -> int:
    """Return the least number of scores whose maximum is exceeded at no more than `rate`."""
    return max(2, math.ceil(1 / check_false_accept_rate(rate) - 1e-9) - 1)


def select_empirical_threshold(scores: Array, rate: float) -> float:
    """Return the lowest of `scores` that at most the fraction `rate` of them exceed."""
    if scores.size < (min_count := get_min_impostor_count(rate)):
        raise ValueError(
            f"a rate of {rate:g} needs {min_count} strangers' scores, not {scores.size}"
        )
    return float(np.sort(scores, axis=None)[-1 - int(rate * scores.size + 1e-9)])


def estimate_tail_threshold(scores: Array, rate: float, independent_count: int) -> float:
    """Return a score that new impostors exceed at no more than `rate`, allowing for sampling error.

    The order statistic alone is unbiased, but from 100 scores it doubles a 1% rate one time in
    eight. So the rate is lowered by its standard error for `independent_count` independent scores,
    and its quantile is read from an exponential distribution fitted to the highest scores.
    """
    ordered = np.sort(scores, axis=None)[::-1]
    score_count = len(ordered)
    order_statistic = ordered[max(int((score_count + 1) * rate + 1e-9), 1) - 1]
    target_rate = rate / (1 + 1.64 / math.sqrt(independent_count * rate))
    # The scores of one subject are correlated, so the tail must span several subjects.
    min_tail_size = min(score_count // 2, 3 * score_count // independent_count)
    tail_size = min(score_count - 1, max(10, math.ceil(5 * rate * score_count), min_tail_size))
    mean_excess = (ordered[:tail_size] - ordered[tail_size]).mean()
    quantile = ordered[tail_size] + mean_excess * math.log(tail_size / score_count / target_rate)
    # An exponential fit overestimates the quantiles of a Gaussian tail. Use the empirical quantile
    # when at least 10 scores are expected above it.
    if score_count * target_rate >= 10 and independent_count * rate >= 1:
        quantile = ordered[int(score_count * target_rate) - 1]
    return float(max(order_statistic, quantile))
