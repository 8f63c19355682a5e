"""One ranking from the distances of many voters, such as the strips of a face."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..support.arguments import Array, check_choice, check_finite_array, check_weights


def _compute_borda_points(distances: Array) -> Array:
    """Count the more distant candidates, with half a point for each equally distant one."""
    count = distances.shape[1]
    order = np.argsort(distances, axis=1)
    ordered = np.take_along_axis(distances, order, axis=1)
    ranks = np.broadcast_to(np.arange(count, dtype=np.float64), distances.shape)
    ties = ordered[:, 1:] == ordered[:, :-1]
    if ties.any():
        first, last = ranks.copy(), ranks.copy()
        first[:, 1:][ties], last[:, :-1][ties] = 0, count
        ranks = (
            np.maximum.accumulate(first, axis=1)
            + np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
        )
        ranks /= 2
    points = np.empty(distances.shape)
    np.put_along_axis(points, order, count - 1 - ranks, axis=1)
    return points


def _compute_votes(distances: Array) -> Array:
    nearest = distances == distances.min(axis=1, keepdims=True)
    fractions: Array = nearest / nearest.sum(axis=1, keepdims=True)
    return fractions


def _compute_min_max_similarity(distances: Array) -> Array:
    """1 for the nearest candidate, 0 for the furthest. A voter that sees no difference gives 0."""
    maxima = distances.max(axis=1, keepdims=True)
    ranges = maxima - distances.min(axis=1, keepdims=True)
    scaled: Array = (maxima - distances) / np.where(ranges > 0, ranges, 1)
    return scaled


FUSIONS: dict[str, Callable[[Array], Array]] = {
    "borda": _compute_borda_points,
    "vote": _compute_votes,
    "sum": _compute_min_max_similarity,
}


def fuse(distances: ArrayLike, fusion: str = "borda", weights: ArrayLike | None = None) -> Array:
    """Combine several voters' distances into one score per candidate.

    Parameters
    ----------
    distances : array of shape (voters, probes, candidates)
        Each voter's distances.
    fusion : {"borda", "vote", "sum"}
        Each voter gives Borda points, one vote to its nearest candidate, or its distances scaled
        so that the nearest scores 1 and the furthest 0. Equal distances share points and votes.
    weights : array of shape (voters,), optional
        Non-negative factors of the voters' scores.

    Returns
    -------
    array of shape (probes, candidates)
        Higher is more similar.
    """
    array = check_finite_array(distances, "distances")
    if array.ndim != 3 or array.size == 0:
        raise ValueError(
            f"distances must have shape (voters, probes, candidates), not {array.shape}"
        )
    factors = (
        np.ones(len(array)) if weights is None else check_weights(weights, len(array), "voters")
    )
    return _sum_weighted_scores(array, factors, [check_choice(fusion, "fusion", FUSIONS)])[0]


def borda(distances: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """Sum the voters' Borda points: C - 1 for the nearest of C candidates, 0 for the furthest.

    Parameters
    ----------
    distances : array of shape (voters, probes, candidates)
        Each voter's distances.
    weights : array of shape (voters,), optional
        Non-negative factors of the voters' points.

    Returns
    -------
    array of shape (probes, candidates)
        Higher is more similar.

    Examples
    --------
    >>> borda([[[1, 2, 3]], [[5, 5, 1]]]).tolist()
    [[2.5, 1.5, 2.0]]
    """
    return fuse(distances, "borda", weights)


def compute_fused_ranking(
    voters: Iterable[Array], fusion: str, weights: Array
) -> tuple[Array, Array]:
    """Return each probe's candidates from best to worst, and their scores in that order.

    Equal scores break by summed normalised distance. Voters come one at a time, so memory
    does not grow with their number. A single voter's scores are minus its distances.
    """
    if len(weights) == 1:
        (distances,) = voters
        order = np.argsort(distances, axis=1, kind="stable")
        return order, -np.take_along_axis(distances, order, axis=1)
    scores, similarities = _sum_weighted_scores(voters, weights, [fusion, "sum"])
    order = np.lexsort((-similarities, -scores), axis=1)
    return order, np.take_along_axis(scores, order, axis=1)


def _sum_weighted_scores(
    voters: Iterable[Array], weights: Array, fusions: list[str]
) -> list[Array]:
    totals = [np.zeros(()) for _ in fusions]
    for distances, weight in zip(voters, weights, strict=True):
        totals = [
            total + weight * FUSIONS[name](distances)
            for total, name in zip(totals, fusions, strict=True)
        ]
    return totals
