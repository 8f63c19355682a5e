"""Estimates of which face crops show the same subject, for data without subject labels.

Both estimates cluster a lighting-invariant LBP descriptor by average linkage on cosine distance.
Only a sample of `_MAX_SAMPLE_SIZE` images is clustered, and every other image joins the cluster of
its nearest sampled image, so time and memory are linear in the number of images. Results depend on
the content of the images and not on their order.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
lazy from scipy.cluster import hierarchy
lazy from scipy.spatial.distance import squareform

from ..descriptors.lbp import LBP
from ..imaging.lighting import tan_triggs
from ..imaging.resampling import resize
from ..regions.geometry import Regions
from ..support.arguments import Array
from ..support.groups import (
    compute_content_ids,
    compute_first_occurrence_ids,
    compute_group_ids,
    label_components,
)
from ..support.jobs import iterate_batches

_MAX_SAMPLE_SIZE = 1000
_MAX_BLOCK_SIZE = 20_000
_BYTES_PER_IMAGE = 2**18
_MIN_VARIANCE = 1e-4
# Images outside the sample are compared on this many leading components, which bounds their cost.
_MAX_PROJECTED_COMPONENTS = 256
_IMAGE_SHAPE, _THUMBNAIL_SHAPES = (64, 64), ((32, 32), (24, 24))
# (LBP radius, cells per side), on the Tan-Triggs image and on the unfiltered one.
_FILTERED_LBP_GRIDS, _UNFILTERED_LBP_GRIDS = ((2, 6), (3, 8), (3, 3)), ((2, 4), (4, 3))

# A group that joins several subjects is harmless; a subject that spans two groups leaks. Groups
# are therefore few and large, and are merged further while their mean similarity is positive.
_MIN_GROUP_COUNT, _MAX_GROUP_COUNT, _MIN_IMAGES_PER_GROUP = 5, 20, 20
_MIN_MERGE_SIMILARITY = 0.01
# Added to the similarity of two images of one class, if the class is constant within a subject.
_SAME_CLASS_SIMILARITY = 0.02

# The mean cosine distance up to which two clusters are one subject. Photos of one subject from
# different years and cameras are further apart than this, and so count as several subjects.
_MAX_SUBJECT_DISTANCE = 0.22


def resolve_split_groups(pixels: Array, class_indices: Array, groups: Any) -> Array:
    """Return the ids of the given `groups`, or estimated ids if `groups` is None."""
    if groups is None:
        return estimate_split_groups(pixels, class_indices)
    return compute_group_ids(pixels, groups)


def estimate_split_groups(pixels: Array, class_indices: Array) -> Array:
    """Return 5 to 20 group ids, from 0, such that a subject's images tend to share a group.

    `pixels` is uint8 of shape (n, height, width). Each class's mean descriptor is removed first,
    so that the groups do not separate the classes. Identical images always share a group.
    """
    content_ids = compute_content_ids(pixels)
    sample = _select_sample(content_ids)
    if len(sample) <= _MIN_GROUP_COUNT:
        return content_ids
    sample_parts = _compute_descriptor_parts(pixels[sample], extended=True)
    class_means = [_compute_class_means(part, class_indices[sample]) for part in sample_parts]

    def center_parts(parts: list[Array], rows: Array) -> Array:
        classes = class_indices[rows].tolist()
        return _concatenate_parts(
            [
                part - np.array([means.get(index, means[-1]) for index in classes])
                for part, means in zip(parts, class_means, strict=True)
            ]
        )

    centered = center_parts(sample_parts, sample)
    # Half whitening: the leading components are lighting and pose, which subjects share.
    variances, components = np.linalg.eigh(centered @ centered.T)
    variances = variances.clip(_MIN_VARIANCE)
    embeddings = _normalize_rows(components * variances**0.25)
    similarities = embeddings @ embeddings.T
    group_count = min(
        1 + int((_build_linkage(similarities)[:, 2] > 1 - _MIN_MERGE_SIMILARITY).sum()),
        len(sample) // _MIN_IMAGES_PER_GROUP,
        _MAX_GROUP_COUNT,
    )
    tree = _build_linkage(similarities + _compute_class_prior(similarities, class_indices[sample]))
    clusters = hierarchy.fcluster(tree, max(group_count, _MIN_GROUP_COUNT), "maxclust")
    if content_ids.max() >= len(sample):
        leading = slice(-_MAX_PROJECTED_COMPONENTS, None)
        projection = centered.T @ (components * variances**-0.25)[:, leading]
        embeddings = _normalize_rows(embeddings[:, leading])
        batches = [
            _normalize_rows(
                center_parts(_compute_descriptor_parts(pixels[rows], True), rows) @ projection
            )
            for rows in _iterate_remaining_rows(content_ids)
        ]
        clusters = _extend_clusters(clusters, embeddings, batches)
        clusters = _join_nearest_neighbors(clusters, np.concatenate([embeddings, *batches]))
    return compute_first_occurrence_ids(clusters)[content_ids]


def estimate_subjects(pixels: Array) -> Array:
    """Return a subject id, from 0, for each image of uint8 `pixels` (n, height, width).

    Frames of one subject from one camera get one id. At most `_MAX_SAMPLE_SIZE` ids are used.
    """
    content_ids = compute_content_ids(pixels)
    sample = _select_sample(content_ids)
    if len(sample) == 1:
        return content_ids

    def compute_descriptors(rows: Array) -> Array:
        return _concatenate_parts(_compute_descriptor_parts(pixels[rows], extended=False))

    descriptors = compute_descriptors(sample)
    tree = _build_linkage(descriptors @ descriptors.T)
    clusters = hierarchy.fcluster(tree, _MAX_SUBJECT_DISTANCE, "distance")
    batches = map(compute_descriptors, _iterate_remaining_rows(content_ids))
    clusters = _extend_clusters(clusters, descriptors, batches)
    return compute_first_occurrence_ids(clusters)[content_ids]


def count_effective_subjects(subject_ids: Array) -> float:
    """Return the inverse Simpson index: near 1 if one subject has most of the images."""
    sizes = np.bincount(subject_ids)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _select_sample(content_ids: Array) -> Array:
    """Return one row for each of the lowest content ids, which are in hash order."""
    return np.unique(content_ids, return_index=True)[1][:_MAX_SAMPLE_SIZE]


def _compute_descriptor_parts(pixels: Array, extended: bool) -> list[Array]:
    """The `extended` parts separate subjects better but have no absolute scale of distance."""
    resized = resize(pixels, _IMAGE_SHAPE)
    filtered = tan_triggs(resized)
    parts = _compute_lbp_parts(filtered, _FILTERED_LBP_GRIDS)
    if extended:
        parts += _compute_lbp_parts(resized, _UNFILTERED_LBP_GRIDS)
        parts += [resize(filtered, shape) for shape in _THUMBNAIL_SHAPES]
    return [_normalize_rows(part) for part in parts]


def _compute_lbp_parts(images: Array, grids: tuple[tuple[int, int], ...]) -> list[Array]:
    return [
        np.sqrt(
            LBP(radius=radius).histograms(
                images, Regions.grid(_IMAGE_SHAPE, side, side), np.float32
            )
        )
        for radius, side in grids
    ]


def _concatenate_parts(parts: list[Array]) -> Array:
    return _normalize_rows(np.hstack([_normalize_rows(part) for part in parts]))


def _compute_class_means(descriptors: Array, class_indices: Array) -> dict[int, Array]:
    """Key -1 is the overall mean, for classes whose own mean would cancel their only image."""
    classes, sizes = np.unique(class_indices, return_counts=True)
    return {-1: descriptors.mean(axis=0)} | {
        index: descriptors[class_indices == index].mean(axis=0)
        for index in classes[sizes > 1].tolist()
    }


def _normalize_rows(values: Array) -> Array:
    rows = values.reshape(len(values), -1)
    normalized: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
    return normalized


def _compute_class_prior(similarities: Array, class_indices: Array) -> Array:
    """Return similarity offsets, scaled by Cohen's kappa between nearest neighbours' classes.

    Kappa is near 1 for a trait such as gender, where a shared class is evidence of a shared
    subject, and at most 0 for one that varies within a subject.
    """
    is_same_class = class_indices[:, None] == class_indices
    rows, chance = np.arange(len(class_indices)), is_same_class.mean()
    neighbors = (similarities - 2 * np.eye(len(rows))).argmax(axis=1)
    kappa = (is_same_class[rows, neighbors].mean() - chance) / max(1 - chance, 1e-9)
    offsets: Array = _SAME_CLASS_SIMILARITY * max(kappa, 0) * (is_same_class - 1.0)
    return offsets


def _build_linkage(similarities: Array) -> Array:
    distances = squareform((1 - similarities).clip(0), checks=False)
    tree: Array = hierarchy.linkage(distances, "average")
    return tree


def _iterate_remaining_rows(content_ids: Array) -> Iterator[Array]:
    """Yield one row for each content id that is not in the sample, in batches."""
    rows = np.unique(content_ids, return_index=True)[1][_MAX_SAMPLE_SIZE:]
    return (rows[batch] for batch in iterate_batches(len(rows), _BYTES_PER_IMAGE))


def _extend_clusters(clusters: Array, sample: Array, batches: Iterable[Array]) -> Array:
    return np.concatenate(
        [clusters, *(clusters[(rows @ sample.T).argmax(axis=1)] for rows in batches)]
    )


def _join_nearest_neighbors(clusters: Array, embeddings: Array) -> Array:
    """Give each component of the nearest-neighbour graph the cluster of its first row.

    The images of a subject who is not in the sample can be nearest to different sampled images.
    Neighbours are sought within blocks of rows sorted by cluster, which keeps the time linear.
    """
    count = len(clusters)
    neighbors = np.empty(count, np.int64)
    for block in np.array_split(np.argsort(clusters, kind="stable"), -(-count // _MAX_BLOCK_SIZE)):
        candidates = embeddings[block]
        for batch in iterate_batches(len(block), 8 * len(block)):
            similarities = candidates[batch] @ candidates.T
            np.fill_diagonal(similarities[:, batch], -np.inf)
            neighbors[block[batch]] = block[similarities.argmax(axis=1)]
    components = label_components(np.arange(count), neighbors, count)
    return clusters[np.unique(components, return_index=True)[1][components]]
