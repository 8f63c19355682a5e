"""Paired tests of a difference in accuracy, with the subject as the independent unit."""

import numpy as np
from scipy import signal, stats

from ..support.arguments import Array


def compute_sign_flip_p_value(differences: Array) -> float:
    """Return the exact two-sided p-value of a paired permutation test on integer `differences`.

    Under the null hypothesis each subject's difference is as likely to have either sign. The sum
    of the positive ones is a sum of scaled binomial variables, so its distribution is a
    convolution, and no random permutations are needed.
    """
    magnitudes, counts = np.unique(np.abs(differences[differences != 0]), return_counts=True)
    distribution = np.ones(1)
    for magnitude, count in zip(magnitudes.tolist(), counts.tolist(), strict=True):
        term = np.zeros(magnitude * count + 1)
        term[::magnitude] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        distribution = signal.convolve(distribution, term)
    smaller_sum = min(differences[differences > 0].sum(), -differences[differences < 0].sum())
    # An FFT convolution has an absolute error near the machine epsilon.
    return float(np.clip(2 * distribution[: smaller_sum + 1].sum(), np.finfo(float).eps, 1))


def compute_difference_interval(differences: Array, test_counts: Array) -> tuple[float, float]:
    """Return the cluster-robust 95% t interval of ``differences.sum() / test_counts.sum()``."""
    subject_count, total = len(differences), test_counts.sum()
    if subject_count < 2:
        return -1.0, 1.0
    mean = differences.sum() / total
    variance = ((differences - mean * test_counts) ** 2).sum() * subject_count / (subject_count - 1)
    half_width = stats.t.ppf(0.975, subject_count - 1) * np.sqrt(variance) / total
    return float(max(mean - half_width, -1)), float(min(mean + half_width, 1))


def adjust_p_values(p_values: Array) -> Array:
    """Apply Holm's step-down correction, which bounds the family-wise error rate."""
    order = np.argsort(p_values)
    scaled = p_values[order] * np.arange(len(p_values), 0, -1)
    adjusted: Array = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted[np.argsort(order)]
