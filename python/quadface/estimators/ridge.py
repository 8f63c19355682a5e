"""Ridge regression onto one-hot classes, tuned and calibrated on scores held out by group."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special

from ..support.arguments import Array

# Added to every dot product, this stands for an intercept that is hardly penalised.
_INTERCEPT = 10.0
# The prior of a calibration on few scores, and its weight.
_PRIOR_INVERSE_TEMPERATURE, _L2_PENALTY = 6.0, 0.1


@dataclass(frozen=True)
class RidgeSolution:
    dual: Array
    held_out: Array

    @property
    def intercept(self) -> Array:
        return _INTERCEPT * self.dual.sum(axis=0)


def solve_ridge(gram: Array, penalty: float, targets: Array, folds: Array) -> RidgeSolution:
    """Solve the dual problem, and score each row by the solution without its fold.

    Only the upper triangle of `gram` is read.
    """
    shifted = gram + _INTERCEPT
    shifted[np.diag_indices_from(shifted)] += penalty
    factor = linalg.cholesky(shifted, overwrite_a=True, check_finite=False)
    # The inverse of `shifted` is root @ root.T, and only its diagonal blocks are needed.
    root = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
    dual = root @ (root.T @ targets)
    held_out = targets.copy()
    for fold in np.unique(folds):
        in_fold = folds == fold
        held_out[in_fold] -= np.linalg.solve(root[in_fold] @ root[in_fold].T, dual[in_fold])
    return RidgeSolution(dual, held_out)


def fit_calibration(scores: Array, class_indices: Array, balanced: bool) -> tuple[float, Array]:
    """Return the factor and offsets that make the softmax of held-out scores a probability.

    A class with no row here takes no part, or it would be learned as one that never occurs.
    """
    offsets = np.zeros(scores.shape[1])
    present, class_indices, sizes = np.unique(
        class_indices, return_inverse=True, return_counts=True
    )
    scores, count, classes = scores[:, present], len(class_indices), len(present)
    if classes < 2:
        return _PRIOR_INVERSE_TEMPERATURE, offsets
    weights = (count / classes / sizes[class_indices] if balanced else np.ones(count))[:, None]
    # Soft targets keep a perfectly separated set from giving certainty.
    label_smoothing = 1 / (count + 2)
    targets = np.where(
        np.arange(classes) == class_indices[:, None],
        1 - label_smoothing,
        label_smoothing / (classes - 1),
    )

    def compute_loss(parameters: Array) -> tuple[float, Array]:
        inverse_temperature = _PRIOR_INVERSE_TEMPERATURE * np.exp(parameters[0])
        log_probabilities = special.log_softmax(
            inverse_temperature * scores + parameters[1:], axis=1
        )
        residuals = weights * (np.exp(log_probabilities) - targets)
        gradient = np.append(
            inverse_temperature * (residuals * scores).sum(), residuals.sum(axis=0)
        )
        penalty_gradient = _L2_PENALTY * parameters
        return penalty_gradient @ parameters / 2 - (
            weights * targets * log_probabilities
        ).sum(), gradient + penalty_gradient

    bounds = [(-8, 4)] + [(None, None)] * classes
    best = optimize.minimize(
        compute_loss, np.zeros(classes + 1), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    offsets[present] = best[1:]
    return float(_PRIOR_INVERSE_TEMPERATURE * np.exp(best[0])), offsets
