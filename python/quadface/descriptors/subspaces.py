"""Linear subspaces of pixel rows. Each function takes centred rows and returns a basis, one
vector per row, so that the coordinates of `rows` are ``rows @ basis.T``."""

import numpy as np
from scipy import linalg
lazy from sklearn.decomposition import FastICA

from ..support.arguments import Array

_NEGLIGIBLE_VARIANCE = 1e-11  # relative to the largest
_MAX_ICA_COMPONENTS = 40


class _PcaDecomposition:
    """Principal components, computed in the smaller of the rows' two dimensions."""

    def __init__(self, rows: Array, count: int | None) -> None:
        self._rows, self._uses_gram_matrix = rows, len(rows) < rows.shape[1]
        products = rows @ rows.T if self._uses_gram_matrix else rows.T @ rows
        size = len(products)
        if count is not None and 0 < 8 * count < size:
            variances, vectors = linalg.eigh(products, subset_by_index=(size - count, size - 1))
        else:
            variances, vectors = linalg.eigh(products, driver="evd")
        kept = np.flatnonzero(variances > _NEGLIGIBLE_VARIANCE * max(variances[-1], 1))[::-1][
            :count
        ]
        self._vectors, self._singular_values = vectors[:, kept], np.sqrt(variances[kept])
        self.count = len(kept)

    def compute_coordinates(self) -> Array:
        points: Array = (
            self._vectors * self._singular_values
            if self._uses_gram_matrix
            else self._rows @ self._vectors
        )
        return points

    def compute_basis(self, combinations: Array) -> Array:
        """Return linear combinations of the components, as rows of pixels."""
        if self._uses_gram_matrix:
            return _normalize_signs(
                combinations @ (self._vectors / self._singular_values).T @ self._rows
            )
        return _normalize_signs(combinations @ self._vectors.T)


def compute_pca_basis(rows: Array, count: int | None = None) -> Array:
    """Orthonormal directions of greatest variance, never more than the rows' rank."""
    decomposition = _PcaDecomposition(rows, count)
    return decomposition.compute_basis(np.eye(decomposition.count))


def compute_lda_basis(
    rows: Array, class_indices: Array, count: int | None, shrinkage: float
) -> Array:
    """Fisher's discriminants after PCA, with the within-class scatter shrunk to the identity."""
    sizes = np.bincount(class_indices)
    # Unshrunk, the within-class scatter has this rank at most.
    decomposition = _PcaDecomposition(rows, None if shrinkage else len(rows) - len(sizes))
    if not decomposition.count:
        return rows[:0]
    points = decomposition.compute_coordinates()
    means = np.zeros((len(sizes), points.shape[1]))
    np.add.at(means, class_indices, points / sizes[class_indices, None])
    deviations = points - means[class_indices]
    within, between = deviations.T @ deviations / len(rows), (means.T * sizes) @ means / len(rows)
    # The floor serves classes whose images are all identical.
    shrinkage_target_scale = max(np.trace(within), _NEGLIGIBLE_VARIANCE * np.trace(between)) / len(
        within
    )
    try:
        ratios, vectors = linalg.eigh(
            between,
            (1 - shrinkage) * within + shrinkage * shrinkage_target_scale * np.eye(len(within)),
        )
    except linalg.LinAlgError:
        raise ValueError("the within-class scatter is singular: use a shrinkage above 0") from None
    kept = np.flatnonzero(ratios > _NEGLIGIBLE_VARIANCE * ratios[-1])[::-1][: len(sizes) - 1][
        :count
    ]
    return decomposition.compute_basis(vectors[:, kept].T)


def compute_ica_basis(rows: Array, count: int | None, architecture: str, seed: int) -> Array:
    """FastICA after PCA, for independent "coefficients" or independent basis "images"."""
    # Whitening gives noise the weight of signal, so only the leading components are kept.
    reduction = compute_pca_basis(rows, count or min(_MAX_ICA_COMPONENTS, max(2, len(rows) // 2)))
    if len(reduction) < 2:
        return reduction
    if architecture == "coefficients":
        reduction = reduction / (rows @ reduction.T).std(axis=0)[:, None]
        whitened = rows @ reduction.T
    else:
        # Pixels are the samples. Left uncentred they are white already, and stay in the subspace.
        whitened = reduction.T * np.sqrt(reduction.shape[1])
    solver = FastICA(
        algorithm="deflation", fun="cube", whiten=False, max_iter=1000, random_state=seed
    )
    return _normalize_signs(solver.fit(whitened).components_ @ reduction)


def _normalize_signs(basis: Array) -> Array:
    """Make each vector's largest entry positive, since solvers leave the sign open."""
    basis *= np.where(basis.max(axis=1) < -basis.min(axis=1), -1, 1)[:, None]
    return basis
