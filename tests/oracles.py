"""Naive reference implementations of the kernels."""

import itertools

import numpy as np
from scipy import ndimage


def compute_ring_offsets(points, radius, sampling):
    angles = 2 * np.pi * np.arange(points) / points
    offsets = np.stack([-np.sin(angles), np.cos(angles)], axis=1)
    return radius * (np.round(offsets) if sampling == "square" else offsets)


def compute_differences(image, points, radius, sampling="circle", border="edge"):
    """(points, height, width): index interpolated neighbour less the centre, in 2**-14ths."""
    margin, (height, width) = int(radius) + 2, image.shape
    padded = np.pad(image.astype(np.float64), margin, mode=border)
    sums = np.zeros((points, height, width))
    for total, (y, x) in zip(sums, compute_ring_offsets(points, radius, sampling), strict=True):
        for row, col in itertools.product(
            int(np.floor(y)) + np.arange(2), int(np.floor(x)) + np.arange(2)
        ):
            weight = np.round(2**14 * (1 - abs(y - row)) * (1 - abs(x - col)))
            total += weight * (padded[margin + row :, margin + col :][:height, :width] - image)
    return sums


def compute_uniform_code(pattern, points, mapping):
    bits = [pattern >> bit & 1 for bit in range(points)]
    ones, starts = sum(bits), [bit for bit in range(points) if bits[bit] and not bits[bit - 1]]
    if mapping == "riu2":
        return ones if len(starts) <= 1 else points + 1
    if len(starts) == 1:
        return 1 + (ones - 1) * points + (points - starts[0]) % points
    return 0 if ones == 0 else points * (points - 1) + (1 if ones == points else 2)


def compute_codes(image, points, radius, sampling, mapping):
    bits = compute_differences(image, points, radius, sampling) >= 0
    patterns = np.tensordot(1 << np.arange(points), bits, 1)
    if mapping == "none":
        return patterns
    if mapping == "ri":
        all_patterns = np.arange(2**points)
        rotations = [
            (all_patterns >> shift | all_patterns << (points - shift)) % 2**points
            for shift in range(points)
        ]
        return np.unique(np.min(rotations, axis=0), return_inverse=True)[1][patterns]
    return np.vectorize(compute_uniform_code)(patterns, points, mapping)


def compute_histograms(codes, masks, bins):
    return np.array(
        [[np.bincount(image[mask], minlength=bins) for mask in masks] for image in codes]
    )


def chi_square(a, b, weights=1):
    x, y = np.asarray(a, float)[:, None], np.asarray(b, float)[None]
    terms = (x - y) ** 2 / np.where(x + y > 0, x + y, 1)
    return (terms.reshape(*terms.shape[:3], -1).sum(axis=3) * weights).sum(axis=2)


def quadtree_masks(relevance, threshold, min_size, merge):
    scaled = (relevance - relevance.min()) / np.ptp(relevance)

    def split_block(top, left, height, width):
        mask = np.zeros(scaled.shape, bool)
        mask[top : top + height, left : left + width] = True
        if np.ptp(scaled[mask]) < threshold or min(height, width) < 2 * min_size:
            return [mask]
        rows = (top, height // 2), (top + height // 2, height - height // 2)
        cols = (left, width // 2), (left + width // 2, width - width // 2)
        return [leaf for y, h in rows for x, w in cols for leaf in split_block(y, x, h, w)]

    leaves = split_block(0, 0, *scaled.shape)
    adjacent_pairs = [
        (i, j)
        for i, j in itertools.combinations(range(len(leaves)), 2)
        if (ndimage.binary_dilation(leaves[i]) & leaves[j]).any()
    ]
    region_indices, masks = list(range(len(leaves))), dict(enumerate(leaves))
    while merge:
        pairs = [
            (np.ptp(scaled[masks[region_indices[i]] | masks[region_indices[j]]]), i, j)
            for i, j in adjacent_pairs
            if region_indices[i] != region_indices[j]
        ]
        if not pairs or min(pairs)[0] > threshold:
            break
        kept, removed = sorted(region_indices[leaf] for leaf in min(pairs)[1:])
        masks[kept] = masks[kept] | masks.pop(removed)
        region_indices = [kept if index == removed else index for index in region_indices]
    return np.array(list(masks.values()))


def tan_triggs(image, gamma=0.2, alpha=0.1, tau=10):
    corrected = image.astype(float) ** gamma
    inner, outer = (
        ndimage.gaussian_filter(corrected, sigma, mode="nearest", truncate=3) for sigma in (1, 2)
    )
    x = inner - outer
    x /= np.mean(abs(x) ** alpha) ** (1 / alpha)
    x /= np.mean(np.minimum(tau, abs(x)) ** alpha) ** (1 / alpha)
    return tau * np.tanh(x / tau)


def rank_neighbor_classes(distances, class_indices, n_neighbors):
    """Return (class index, score) pairs, best first."""
    neighbor_classes = class_indices[np.argsort(distances, kind="stable")].tolist()
    scores = {
        index: neighbor_classes[:n_neighbors].count(index) / n_neighbors
        if n_neighbors > 1
        else -distances[class_indices == index].min()
        for index in dict.fromkeys(neighbor_classes)
    }
    return sorted(scores.items(), key=lambda pair: -pair[1])


def is_featureless(image):
    """The sides of `image` are multiples of 16."""
    means = image.reshape(16, len(image) // 16, 16, -1).mean(axis=(1, 3)).ravel()
    y, x = np.indices((16, 16)).reshape(2, -1)
    design = np.column_stack([np.ones(256), x, y, x * x, x * y, y * y])
    detail = np.sqrt(np.linalg.lstsq(design, means)[1][0] / 256)
    noise = np.diff(image.astype(float), 2).std() / np.sqrt(6)
    return noise <= 12 and detail < 0.35 + 1.5 * noise * np.sqrt(256 / image.size)


def sample_face_patch(image, pose, size, half_width, top, bottom):
    """`image` is at most at the patch's resolution, so it needs no averaging."""
    y, x = ((np.arange(side) + 0.5) / side for side in size)
    x, y = (2 * x - 1) * half_width, top + (bottom - top) * y[:, None]
    depths = 0.66 * (0.25 - x**2) + 0.3 * np.exp(-((x / 0.22) ** 2 + ((y - 0.53) / 0.3) ** 2) / 2)
    points = pose.origin + pose.axis * (x + 1j * y + pose.parallax * depths)
    return ndimage.map_coordinates(image / 1, [points.imag, points.real], order=1, mode="nearest")
