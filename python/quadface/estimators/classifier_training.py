"""Training `FaceClassifier`: registration, ridge regression in shards, and calibration."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas

from ..descriptors.multiscale_lbp import CellGrid, Channel, MultiScaleLbpExtractor
from ..matching.subjects import resolve_split_groups
from ..support.arguments import Array
from ..support.groups import assign_stratified_group_folds, compute_first_occurrence_ids
from ..support.jobs import iterate_batches
from ..support.memory import check_memory
from .ridge import RidgeSolution, fit_calibration, solve_ridge

_INNER_FOLD_COUNT = 20
# A larger set is fitted in shards whose solutions are averaged, so that time is linear in it.
_MAX_SHARD_SIZE = 2500
# On a large set the asymmetry is selected on a sample, which saves a Gram matrix of a whole shard.
_SELECTION_SAMPLE_SIZE, _MIN_SAMPLED_IMAGES_PER_CLASS = 600, 20
_MAX_REFERENCE_IMAGES = 200
# A later hyperparameter setting must reduce the held-out loss to this fraction, or it is noise.
_MIN_LOSS_RATIO = 0.95


class ClassifierConfig(NamedTuple):
    """Fixed for users. The ablation benchmark varies it."""

    # The first grid registers a face; the second describes it.
    extractor: MultiScaleLbpExtractor = MultiScaleLbpExtractor(
        (Channel(True, 2, 1), Channel(False, 3, 3), Channel(False, 2, 1), Channel(False, 6, 5)),
        (CellGrid(2, 4, 4), CellGrid(4, 4, 2)),
    )
    registers: bool = True
    # The candidate weights of the difference between a face and its mirror image.
    asymmetries: tuple[float, ...] = (0.0, 1.0)
    penalties: tuple[float, ...] = (0.03, 0.3)


class _Setting(NamedTuple):
    asymmetry: float
    penalty: float


class _TrainingShard:
    """Some training faces, with the Gram matrices of their symmetric and antisymmetric parts."""

    def __init__(self, features: Array, mirror: Array, is_symmetric: bool) -> None:
        # `take` would copy a strided array entirely on every call.
        self.features, self.mirror = np.ascontiguousarray(features), mirror
        self.mean = features.mean(axis=0, dtype=np.float32)
        self._grams = self._compute_grams(1 if is_symmetric else 2)

    def _compute_grams(self, part_count: int) -> list[Array]:
        size, first_half = (
            len(self.features),
            np.flatnonzero(self.mirror >= np.arange(len(self.mirror))),
        )
        grams = [np.zeros((size, size), np.float32, order="F") for _ in range(part_count)]
        for batch in iterate_batches(len(first_half), 64 * size):
            columns, partners = first_half[batch], self.mirror[first_half[batch]]
            left, right = (
                self.features.take(side, axis=1) - self.mean[side] for side in (columns, partners)
            )
            total = left + right
            total[:, columns == partners] *= np.sqrt(0.5)
            left -= right
            # In place, since a temporary for each batch would cost more than the products.
            for gram, part in zip(grams, (total, left), strict=False):
                blas.ssyrk(0.5, part.T, beta=1, c=gram, trans=True, overwrite_c=True)
        return grams

    def compute_gram(self, asymmetry: float) -> tuple[Array, float]:
        """Return the upper triangle, scaled to a mean diagonal of 1, and the divisor."""
        gram = self._grams[0].astype(np.float64)
        if asymmetry:
            gram += asymmetry * self._grams[1]
        scale = max(float(np.trace(gram)) / len(gram), 1.0)
        return gram / scale, scale

    def compute_coefficients(self, dual: Array, asymmetry: float) -> Array:
        scaled = (dual.T / self.compute_gram(asymmetry)[1]).astype(np.float32)
        coefficients = np.empty((len(scaled), len(self.mean)), np.float32)
        for batch in iterate_batches(len(self.mean), 16 * len(dual)):
            coefficients[:, batch] = scaled @ (self.features[:, batch] - self.mean[batch])
        for row in coefficients:
            row += (1 - asymmetry) / 2 * (row[self.mirror] - row)
        return coefficients


def compute_features(
    extractor: MultiScaleLbpExtractor, pixels: Array, reference: Array, thread_count: int
) -> tuple[Array, Array]:
    """Return the second grid's descriptors at the registered shifts, and the shifts."""
    descriptors, shifts = extractor.compute_registered_descriptors(pixels, reference, thread_count)
    return descriptors[:, extractor.grids[0].size :], shifts


def train_classifier(
    config: ClassifierConfig,
    pixels: Array,
    class_indices: Array,
    groups: Any,
    *,
    is_balanced: bool,
    thread_count: int,
) -> tuple[Array, Array, Array, Array]:
    """Return the reference descriptor, the mean features, the coefficients and the intercepts."""
    class_count, mirror = (
        int(class_indices.max()) + 1,
        config.extractor.grids[1].compute_mirror_permutation(),
    )
    _check_training_memory(len(pixels), class_count, len(mirror))
    class_ids = compute_first_occurrence_ids(class_indices)
    group_ids = resolve_split_groups(pixels, class_ids, groups)
    folds = assign_stratified_group_folds(group_ids, class_ids, _INNER_FOLD_COUNT)
    reference = _compute_reference(config, pixels, thread_count)

    def fit_shard(
        rows: Array, settings: list[_Setting]
    ) -> tuple[_TrainingShard, _Setting, RidgeSolution]:
        shard = _TrainingShard(
            compute_features(config.extractor, pixels[rows], reference, thread_count)[0],
            mirror,
            is_symmetric=not any(setting.asymmetry for setting in settings),
        )
        targets = (class_indices[rows, None] == np.arange(class_count)).astype(np.float64)
        return shard, *_select_setting(shard, settings, targets, folds[rows])

    settings = [_Setting(*pair) for pair in itertools.product(config.asymmetries, config.penalties)]
    shards = list(_iterate_shard_rows(class_ids, _MAX_SHARD_SIZE))
    if (
        len(shards[0]) > 3 * _SELECTION_SAMPLE_SIZE
        and class_count * _MIN_SAMPLED_IMAGES_PER_CLASS <= _SELECTION_SAMPLE_SIZE
    ):
        sample = next(_iterate_shard_rows(class_ids, _SELECTION_SAMPLE_SIZE))
        asymmetry = fit_shard(sample, settings)[1].asymmetry
        settings = [setting for setting in settings if setting.asymmetry == asymmetry]
    coefficients, mean = np.zeros((class_count, len(mirror)), np.float32), np.zeros(len(mirror))
    intercepts, held_out = np.zeros(class_count), np.empty((len(pixels), class_count))
    for rows in shards:
        shard, setting, solution = fit_shard(rows, settings)
        settings = [setting]  # The first shard selects for all.
        shard_coefficients = shard.compute_coefficients(solution.dual, setting.asymmetry)
        intercepts += solution.intercept - _multiply_exactly(shard_coefficients, shard.mean)
        coefficients += shard_coefficients
        mean += shard.mean
        held_out[rows] = solution.held_out

    inverse_temperature, offsets = _calibrate(held_out, class_indices, folds, is_balanced)
    mean /= len(shards)
    scale = inverse_temperature / len(shards)
    intercepts = scale * (intercepts + _multiply_exactly(coefficients, mean)) + offsets
    coefficients *= scale
    return reference, mean.astype(np.float32), coefficients, intercepts


def _multiply_exactly(matrix: Array, vector: Array) -> Array:
    """Accumulate in float64 without a float64 copy of `matrix`."""
    product: Array = np.einsum("ij,j->i", matrix, vector, dtype=np.float64)
    return product


def _check_training_memory(image_count: int, class_count: int, feature_count: int) -> None:
    shard_size = min(image_count, _MAX_SHARD_SIZE)
    # Three coefficient matrices; the calibration's arrays of scores; one shard's matrices.
    check_memory(
        12 * class_count * feature_count
        + 72 * image_count * class_count
        + shard_size * (48 * shard_size + 3 * feature_count),
        f"fitting FaceClassifier to {image_count} images of {class_count} classes",
        "use fewer classes, or FaceRecognizer if the classes are people",
    )


def _compute_reference(config: ClassifierConfig, pixels: Array, thread_count: int) -> Array:
    """Return the mean face's first grid, made symmetric so that it is horizontally centred."""
    if not config.registers:
        return np.empty(0, np.uint8)
    grid = config.extractor.grids[0]
    rows = np.linspace(0, len(pixels) - 1, min(len(pixels), _MAX_REFERENCE_IMAGES)).astype(int)
    extractor = replace(
        config.extractor, channels=config.extractor.channels[: grid.channel_count], grids=(grid,)
    )
    mean = extractor.compute_descriptors(pixels[rows], thread_count).mean(axis=0)
    reference: Array = np.rint((mean + mean[grid.compute_mirror_permutation()]) / 2)
    return reference.astype(np.uint8)


def _iterate_shard_rows(class_ids: Array, max_size: int) -> Iterator[Array]:
    """A class that is too rare to divide goes entirely into every shard."""
    shard_count, sizes = -(-len(class_ids) // max_size), np.bincount(class_ids)
    is_rare = sizes[class_ids] <= max_size / (4 * len(sizes))
    shard_indices = assign_stratified_group_folds(np.arange(len(class_ids)), class_ids, shard_count)
    return (np.flatnonzero(is_rare | (shard_indices == index)) for index in range(shard_count))


def _select_setting(
    shard: _TrainingShard, settings: list[_Setting], targets: Array, folds: Array
) -> tuple[_Setting, RidgeSolution]:
    """Return the setting of least held-out squared hinge loss, and its solution."""
    best, min_loss = None, np.inf
    for setting in settings:
        gram = shard.compute_gram(setting.asymmetry)[0]
        solution = solve_ridge(gram, setting.penalty, targets, folds)
        scores = solution.held_out
        loss = (np.where(targets, np.minimum(scores - 1, 0), np.maximum(scores, 0)) ** 2).sum()
        if loss < _MIN_LOSS_RATIO * min_loss:
            best, min_loss = (setting, solution), loss
    if best is None:
        raise ValueError("the ridge regression has no finite solution")
    return best


def _calibrate(
    held_out: Array, class_indices: Array, folds: Array, is_balanced: bool
) -> tuple[float, Array]:
    # A class that lies in one fold cannot be predicted from the others, so its held-out scores
    # would teach the calibration that it never occurs.
    pairs = np.unique(class_indices * _INNER_FOLD_COUNT + folds)
    is_calibrated = np.bincount(pairs // _INNER_FOLD_COUNT) > 1
    rows = is_calibrated[class_indices]
    inverse_temperature, offsets = fit_calibration(held_out[rows], class_indices[rows], is_balanced)
    if is_balanced:
        # Bayes' rule removes the prior of each class that the calibration did not balance.
        is_calibrated &= is_calibrated.sum() > 1
        log_sizes = np.log(np.bincount(class_indices))
        baseline = log_sizes[is_calibrated].mean() if is_calibrated.any() else 0
        offsets[~is_calibrated] = baseline - log_sizes[~is_calibrated]
    return inverse_temperature, offsets
