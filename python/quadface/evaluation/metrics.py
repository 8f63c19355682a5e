"""Figures of merit. A higher score always means more similar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from ..matching.calibration import select_empirical_threshold
from ..support.arguments import Array, check_finite_array
from ..support.labels import check_labels, encode_labels, find_class_indices

_Z_95 = 1.959964


def accuracy_interval(correct: ArrayLike, groups: Any = None) -> tuple[float, float]:
    """Compute Wilson's 95% interval, widened by the design effect of errors within `groups`.

    Parameters
    ----------
    correct : bool array of shape (n,)
        Whether each prediction is right.
    groups : sequence of length n, optional
        Each prediction's subject.

    Returns
    -------
    (float, float)
        The lower and upper limits of the accuracy.

    Examples
    --------
    >>> [round(limit, 2) for limit in accuracy_interval([True] * 80 + [False] * 20)]
    [0.71, 0.87]
    """
    values = _check_scores(correct, "correct")
    accuracy, count = float(values.mean()), float(len(values))
    if groups is not None:
        group_ids = encode_labels(check_labels(groups, len(values), "groups"))[1]
        group_count = int(group_ids.max()) + 1
        if group_count > 1 and 0 < accuracy < 1:
            residuals = np.bincount(group_ids, values - accuracy)
            variance = (residuals**2).sum() * group_count / (group_count - 1)
            count /= max(1.0, variance / (count * accuracy * (1 - accuracy)))
        else:
            count = group_count  # The design effect cannot be measured, so assume its maximum.
    center = accuracy + _Z_95**2 / (2 * count)
    half_width = _Z_95 * np.sqrt(accuracy * (1 - accuracy) / count + _Z_95**2 / (4 * count**2))
    low, high = (np.array([-half_width, half_width]) + center) / (1 + _Z_95**2 / count)
    return float(np.clip(low, 0, accuracy)), float(np.clip(high, accuracy, 1))


def cumulative_match(ranked: ArrayLike, truth: Any) -> Array:
    """Compute the cumulative match curve.

    Parameters
    ----------
    ranked : array of shape (n, top)
        Each probe's candidate labels, best first.
    truth : sequence of length n
        Each probe's true label.

    Returns
    -------
    array of shape (top,)
        For each rank, the fraction of probes whose label is at that rank or a better one.
    """
    candidates = np.asarray(ranked)
    if candidates.ndim != 2 or candidates.size == 0:
        raise ValueError(f"ranked must be labels of shape (n, top), not {candidates.shape}")
    classes, class_indices = encode_labels(check_labels(truth, len(candidates)))
    candidate_indices = find_class_indices(classes, candidates.ravel()).reshape(candidates.shape)
    is_found = np.logical_or.accumulate(candidate_indices == class_indices[:, None], axis=1)
    return is_found.mean(axis=0)


def roc_curve(genuine: ArrayLike, impostor: ArrayLike) -> tuple[Array, Array]:
    """Compute the receiver operating characteristic.

    Parameters
    ----------
    genuine, impostor : array
        The scores of true and of false claims.

    Returns
    -------
    false_accept_rates : array
        The x coordinates of the curve, ascending.
    true_accept_rates : array
        Its y coordinates.
    """
    parts = _check_scores(genuine, "genuine"), _check_scores(impostor, "impostor")
    scores = np.concatenate(parts)
    false_accept_rates, true_accept_rates, _ = metrics.roc_curve(
        np.arange(len(scores)) < len(parts[0]), scores
    )
    return false_accept_rates, true_accept_rates


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """Compute the rate at which false accepts and false rejects are equally frequent.

    Parameters
    ----------
    genuine, impostor : array
        The scores of true and of false claims.

    Returns
    -------
    float
        The rate, interpolated between the points of the ROC.
    """
    false_accept_rates, true_accept_rates = roc_curve(genuine, impostor)
    return float(np.interp(1, false_accept_rates + true_accept_rates, false_accept_rates))


def identification_rate(
    scores: ArrayLike,
    correct: ArrayLike,
    stranger_scores: ArrayLike,
    false_accept_rate: float = 0.01,
) -> float:
    """Compute the fraction of enrolled probes that are identified correctly and accepted.

    Parameters
    ----------
    scores : array of shape (n,)
        The best score of each probe of an enrolled subject.
    correct : bool array of shape (n,)
        Whether that score belongs to the probe's own subject.
    stranger_scores : array
        The best score of each impostor probe.
    false_accept_rate : float
        The fraction of impostors that the threshold accepts.

    Returns
    -------
    float
        The detection and identification rate.

    Raises
    ------
    ValueError
        If there are too few `stranger_scores` for `false_accept_rate`.
    """
    best_scores = _check_scores(scores, "scores")
    impostor_scores = _check_scores(stranger_scores, "stranger_scores")
    if np.shape(correct) != best_scores.shape:
        raise ValueError(f"correct has shape {np.shape(correct)}; expected {best_scores.shape}")
    threshold = select_empirical_threshold(impostor_scores, false_accept_rate)
    return float(np.mean(np.asarray(correct, bool) & (best_scores > threshold)))


@dataclass(frozen=True, eq=False)
class OpenSet:
    """How well enrolled subjects are distinguished from impostors.

    Parameters
    ----------
    roc : (array, array)
        The false-accept and true-accept rates, per claim.
    equal_error_rate : float
        Per claim.
    false_accept_rate, identification_rate : float
        Per probe; see `identification_rate`.
    """

    roc: tuple[Array, Array]
    equal_error_rate: float
    false_accept_rate: float
    identification_rate: float


def _check_scores(values: ArrayLike, name: str) -> Array:
    array = check_finite_array(values, name).ravel()
    if not len(array):
        raise ValueError(f"{name} is empty")
    return array
