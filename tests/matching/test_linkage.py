import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

from quadface.matching.linkage import cluster_embeddings


@pytest.mark.parametrize("threshold", [0.1, 0.4, 0.7])
def test_matches_scipy_average_linkage(random, threshold):
    vectors = random.normal(size=(30, 12))[random.integers(30, size=300)]
    vectors += 0.6 * random.normal(size=vectors.shape)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tree = hierarchy.linkage(vectors, "average", "cosine")
    cluster_ids = cluster_embeddings(vectors, threshold)
    assert (
        adjusted_rand_score(hierarchy.fcluster(tree, 1 - threshold, "distance"), cluster_ids) == 1
    )
    assert (np.diff(np.bincount(cluster_ids)) <= 0).all()


def test_identical_and_single_vectors():
    assert cluster_embeddings(np.eye(2)[[0, 1, 1, 1, 1]], 0.5).tolist() == [1, 0, 0, 0, 0]
    assert cluster_embeddings(np.ones((1, 1)), 0.5).tolist() == [0]
