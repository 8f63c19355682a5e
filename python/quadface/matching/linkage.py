"""Average linkage on cosine similarity, in memory that is linear in the number of vectors.

The mean similarity between two clusters is the dot product of their means, so no matrix of pairs
is stored. Average linkage is reducible: merging every pair of reciprocal nearest neighbours at
once gives the same clusters as merging the closest pair repeatedly.
"""

import numpy as np

from ..support.arguments import Array
from ..support.jobs import iterate_batches


def cluster_embeddings(embeddings: Array, threshold: float) -> Array:
    """Return a cluster index for each unit vector, numbered from the largest cluster."""
    means, sizes = embeddings.astype(np.float32), np.ones(len(embeddings), np.float32)
    roots, active = np.arange(len(embeddings)), np.arange(len(embeddings))
    while len(active) > 1:
        neighbors, scores = _find_nearest_neighbors(means[active])
        indices = np.arange(len(active))
        is_merged = (
            (neighbors[neighbors] == indices) & (neighbors > indices) & (scores >= threshold)
        )
        # Rounding can make the best pair non-reciprocal, which must not stop the loop.
        if not is_merged.any():
            is_merged[scores.argmax()] = scores.max() >= threshold
        kept, absorbed = active[is_merged], active[neighbors[is_merged]]
        sizes[kept] += sizes[absorbed]
        means[kept] += (means[absorbed] - means[kept]) * (sizes[absorbed] / sizes[kept])[:, None]
        parents = np.arange(len(embeddings))
        parents[absorbed] = kept
        roots = parents[roots]
        # A cluster without a neighbour above the threshold never gains one.
        active = np.setdiff1d(active[scores >= threshold], absorbed)
    _, inverse, counts = np.unique(roots, return_inverse=True, return_counts=True)
    cluster_indices: Array = np.argsort(np.argsort(-counts, kind="stable"))[inverse]
    return cluster_indices


def _find_nearest_neighbors(vectors: Array) -> tuple[Array, Array]:
    neighbors, scores = np.empty(len(vectors), np.intp), np.empty(len(vectors), np.float32)
    for batch in iterate_batches(len(vectors), 4 * len(vectors)):
        similarities = vectors[batch] @ vectors.T
        np.fill_diagonal(similarities[:, batch.start :], -np.inf)
        neighbors[batch], scores[batch] = similarities.argmax(axis=1), similarities.max(axis=1)
    return neighbors, scores
