import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from quadface.descriptors import subspaces


def centred(rows):
    return rows - rows.mean(axis=0)


def matches(found, expected):
    """The absolute cosine between each found row and each expected one."""
    found, expected = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (found, expected)
    )
    return abs(found @ expected.T)


@pytest.mark.parametrize("shape", [(12, 50), (50, 12)])
def test_pca_agrees_with_scikit_learn(shape, random):
    rows = centred(random.normal(size=shape))
    basis = subspaces.compute_pca_basis(rows)
    assert len(basis) == min(shape[0] - 1, shape[1])
    assert_allclose(basis, PCA(len(basis), svd_solver="full").fit(rows).components_, atol=1e-9)


@pytest.mark.parametrize("shrinkage", [0.0, 0.5])
def test_lda_agrees_with_scikit_learn(shrinkage, random):
    codes = np.arange(70) % 4
    rows = centred(random.normal(size=(70, 9)) + 2 * random.normal(size=(4, 9))[codes])
    # With shrinkage scikit-learn moves the total scatter too, which adds a little of the sphere.
    peer = LinearDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage or None).fit(rows, codes)
    agreement = matches(
        subspaces.compute_lda_basis(rows, codes, None, shrinkage), peer.scalings_.T[:3]
    ).diagonal()
    assert agreement.min() > (0.99 if shrinkage else 1 - 1e-9)


def test_ica_recovers_known_sources_in_both_architectures(random):
    sources, mixing = random.laplace(size=(3, 4000)), random.normal(size=(3, 20))
    rows = centred(sources.T @ mixing)
    coefficients = rows @ subspaces.compute_ica_basis(rows, 3, "coefficients", 0).T
    assert matches(coefficients.T, sources).max(axis=0).min() > 0.99
    images = subspaces.compute_ica_basis(centred(mixing.T @ sources), 3, "images", 0)
    assert matches(images, sources).max(axis=0).min() > 0.99
