"""Identical images, and the groups of images that must stay on one side of a split."""

import hashlib
from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse.csgraph import connected_components

from .arguments import Array
from .labels import check_labels, encode_labels


def compute_content_ids(pixels: Array) -> Array:
    """Return ids from 0, equal for identical images: the ranks of their SHA-1 digests."""
    digests = [
        hashlib.sha1(np.ascontiguousarray(image).data, usedforsecurity=False).hexdigest()
        for image in pixels
    ]
    return encode_labels(np.array(digests))[1]


def compute_first_occurrence_ids(ids: Array, content_ids: Array | None = None) -> Array:
    """Renumber `ids` from 0 in the order of their first images, or of their lowest `content_ids`.

    Either order is independent of the labels' spelling, and the second of the images' order too.
    """
    order = np.arange(len(ids)) if content_ids is None else np.argsort(content_ids, kind="stable")
    distinct, first_rows = np.unique(ids[order], return_index=True)
    return np.argsort(np.argsort(first_rows))[np.searchsorted(distinct, ids)]


def compute_group_ids(pixels: Array, groups: Any) -> Array:
    """Return ids from 0, equal for images that are linked by a subject or by being identical."""
    content_ids = compute_content_ids(pixels)
    if groups is None:
        return content_ids
    count = len(pixels)
    subjects = encode_labels(check_labels(groups, count, "groups"))[1]
    components = label_components(subjects, count + content_ids, 2 * count)[subjects]
    return compute_first_occurrence_ids(components, content_ids)


def label_components(sources: Array, targets: Array, node_count: int) -> Array:
    """Return each node's connected component in the undirected graph with these edges."""
    edges = sparse.coo_array((np.ones(len(sources)), (sources, targets)), (node_count, node_count))
    components: Array = connected_components(edges, directed=False)[1]
    return components


def assign_stratified_group_folds(
    group_ids: Array, class_indices: Array, fold_count: int, seed: int | None = None
) -> Array:
    """Return each image's fold. A group stays in one fold and classes are spread evenly."""
    group_count = int(group_ids.max()) + 1
    if seed is not None:
        group_ids = np.random.default_rng(seed).permutation(group_count)[group_ids]
    sizes = np.bincount(class_indices)
    rarity = sizes[class_indices] * len(sizes) + class_indices
    rarest = np.full(group_count, rarity.max())
    np.minimum.at(rarest, group_ids, rarity)
    group_folds = np.empty(group_count, np.int64)
    group_folds[np.argsort(rarest, kind="stable")] = np.arange(group_count) % fold_count
    return group_folds[group_ids]
