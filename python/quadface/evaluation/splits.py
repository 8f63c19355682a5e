"""Splits that keep a subject, and identical images, on one side."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import Array, check_integer
from ..support.groups import assign_stratified_group_folds
from ..support.labels import check_labels, encode_labels
from .datasets import Dataset

OPTIMISTIC_PROTOCOL = (
    "Optimistic, as in the quadtree paper: the relevance map is learned from all the images, test "
    "images included; each image then takes the label of its nearest image of another subject"
)


class Split(NamedTuple):
    """Image indices. `train` is None for every image outside `test`, to keep memory linear."""

    train: Array | None
    test: Array

    def get_training_rows(self, image_count: int) -> Array:
        return np.delete(np.arange(image_count), self.test) if self.train is None else self.train


class SplitPlan(NamedTuple):
    splits: list[Split]
    protocol: str
    notes: tuple[str, ...]
    # The value of `folds` or `gallery` that gives these splits again.
    argument: Any

    def concatenate_tests(self) -> tuple[Array, Array, Array]:
        """Return the tested images in order, their splits, and the permutation that sorted them."""
        tests = np.concatenate([split.test for split in self.splits])
        indices = np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])
        order = np.argsort(tests, kind="stable")
        return tests[order], indices[order], order


def check_seed(seed: int | None) -> int | None:
    return None if seed is None else check_integer(seed, "seed", 0)


def convert_split_names(names: Array | None) -> tuple[Array, Array] | None:
    """Return the (train, test) indices of `Faces.splits`, or None if it lacks one of the sides.

    Validation images are the test images if there are no others, and are otherwise not used.
    """
    if names is None:
        return None
    train, test = (np.flatnonzero(names == name) for name in ("train", "test"))
    if not len(test):
        test = np.flatnonzero(names == "validation")
    return (train, test) if len(train) and len(test) else None


def plan_folds(dataset: Dataset, folds: Any, seed: int | None) -> SplitPlan:
    is_count = np.isscalar(folds) or folds is None
    if seed is not None and not is_count:
        raise ValueError("seed shuffles a number of folds: seed a splitter by its random_state")
    if is_count:
        plan = _plan_group_folds(dataset, check_integer(folds, "folds", 2), check_seed(seed))
    else:
        plan = _plan_given_folds(dataset, folds)
    for split in plan.splits:
        if len(np.unique(dataset.class_ids[split.get_training_rows(len(dataset.pixels))])) < 2:
            raise ValueError(
                "a fold's training images have fewer than two classes: each class needs images "
                "of several subjects"
            )
    return plan


def _plan_group_folds(dataset: Dataset, fold_count: int, seed: int | None) -> SplitPlan:
    indices = assign_stratified_group_folds(dataset.group_ids, dataset.class_ids, fold_count, seed)
    splits = _convert_fold_indices(indices)
    unit = "estimated subject group" if dataset.has_estimated_groups else "subject"
    protocol = (
        f"{len(splits)}-fold cross-validation by {unit}, with everything learned inside each fold"
    )
    return SplitPlan(splits, protocol, dataset.notes, fold_count)


def _convert_fold_indices(indices: Array) -> list[Split]:
    return [Split(None, np.flatnonzero(indices == fold)) for fold in np.unique(indices)]


def _plan_given_folds(dataset: Dataset, folds: Any) -> SplitPlan:
    count, uses_groups = len(dataset.pixels), False
    if hasattr(folds, "split"):
        # A splitter that ignores groups warns when it is given them.
        uses_groups = not hasattr(folds, "get_metadata_routing") or (
            folds.get_metadata_routing().consumes("split", ["groups"])
        )
        groups = dataset.group_ids if dataset.given_groups is None else dataset.given_groups
        folds = folds.split(dataset.pixels, dataset.class_indices, groups if uses_groups else None)
    if isinstance(folds, Iterator) or (isinstance(folds, list | tuple) and _holds_pairs(folds)):
        given = [_check_split(pair, count) for pair in folds]
    else:
        given = _convert_fold_indices(encode_labels(check_labels(folds, count, "folds"))[1])

    splits, copy_count, shares_groups = [], 0, False
    for split in given:
        train = split.get_training_rows(count)
        is_copy = np.isin(dataset.content_ids[split.test], dataset.content_ids[train])
        shares_groups |= bool(
            np.isin(dataset.group_ids[split.test], dataset.group_ids[train]).any()
        )
        copy_count += int(is_copy.sum())
        if not is_copy.all():
            splits.append(Split(train, split.test[~is_copy]) if is_copy.any() else split)
    if shares_groups and not dataset.has_estimated_groups:
        raise ValueError(
            "the given folds put one subject, or copies of one image, in several folds or on both "
            "sides of a split: pass a number of folds (--folds), or a group splitter such as "
            "GroupKFold"
        )
    if not splits:
        raise ValueError("the given folds leave no test image that is not a training image too")
    notes = _describe_copies(copy_count) + _describe_unused_images(given, count)
    if uses_groups and not shares_groups:
        notes += dataset.notes
    elif dataset.has_estimated_groups:
        notes += (
            "Subjects are unknown and the split was used as given. The accuracy is too high if a "
            "subject is on both sides: a number of folds (--folds) splits by estimated subject.",
        )
    protocol = (
        f"{len(splits)} given folds, with everything learned inside each fold"
        if len(splits) > 1
        else f"The given split: {len(splits[0].get_training_rows(count))} training images and "
        f"{len(splits[0].test)} test images"
    )
    return SplitPlan(splits, protocol, notes, given)


def _holds_pairs(folds: list[Any] | tuple[Any, ...]) -> bool:
    return all(
        isinstance(item, list | tuple) and len(item) == 2 and np.ndim(item[1]) == 1
        for item in folds
    )


def _check_split(pair: Any, count: int) -> Split:
    def check_rows(values: Any) -> Array:
        rows = np.asarray(values)
        if rows.dtype == bool and rows.shape == (count,):
            rows = np.flatnonzero(rows)
        is_valid = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
        if not is_valid or rows.min() < 0 or rows.max() >= count:
            raise ValueError(f"a (train, test) pair must hold image indices from 0 to {count - 1}")
        return rows

    train, test = None if pair[0] is None else check_rows(pair[0]), check_rows(pair[1])
    complement = Split(None, test).get_training_rows(count)
    return Split(None if train is None or np.array_equal(train, complement) else train, test)


def plan_galleries(
    dataset: Dataset, gallery: Any, repeats: int = 1, seed: int | None = None
) -> SplitPlan:
    """Each split's `train` is a gallery, and its `test` the probes."""
    is_random = check_integer(repeats, "repeats") > 1 or check_seed(seed) is not None
    count, class_ids, selection = len(dataset.pixels), dataset.class_ids, ""
    if isinstance(gallery, list | tuple) or np.ndim(gallery):
        if is_random:
            raise ValueError("repeats and seed draw random galleries: pass a number as gallery")
        gallery = _check_given_gallery(gallery, dataset)
        given, selection = [gallery], ", as given"
    elif is_random:
        random = np.random.default_rng(seed or 0)
        given = [
            _select_gallery(class_ids, random.permutation(count)[dataset.content_ids], gallery)
            for _ in range(repeats)
        ]
        selection = f" (up to {gallery} of each at random, in {repeats} draws)"
    else:
        given = [_select_gallery(class_ids, np.arange(count), gallery)]
        selection = f" (up to the first {gallery} of each)"

    splits, copy_count = [], 0
    for split in given:
        train = split.get_training_rows(count)
        is_copy = np.isin(dataset.content_ids[split.test], dataset.content_ids[train])
        copy_count += int(is_copy.sum())
        if is_copy.all():
            raise ValueError("no probe is left: a subject needs two or more different images")
        splits.append(Split(train, split.test[~is_copy]))
    protocol = (
        f"{len(splits[0].get_training_rows(count))} gallery photos of "
        f"{len(dataset.classes)} people{selection}; {len(splits[0].test)} other photos "
        "are the probes"
    )
    notes = _describe_copies(copy_count) + _describe_unused_images(given, count)
    return SplitPlan(splits, protocol, notes, gallery)


def _check_given_gallery(gallery: Any, dataset: Dataset) -> Split:
    count = len(dataset.pixels)
    if _holds_pairs([gallery]):
        split = _check_split(gallery, count)
    elif (mask := np.asarray(gallery)).dtype == bool and mask.shape == (count,):
        split = Split(None, np.flatnonzero(~mask))
    else:
        raise ValueError(
            "gallery must be a number of images per subject, one boolean for each image, or a "
            "pair of (gallery, probe) indices"
        )
    missing = np.delete(dataset.classes, dataset.class_indices[split.get_training_rows(count)])
    if len(missing):
        raise ValueError(
            f"gallery must include an image of each subject, but has none of "
            f"{missing.tolist()[0]!r}: pass a number of images per subject (--gallery)"
        )
    return split


def _select_gallery(class_ids: Array, priorities: Array, images_per_class: Any) -> Split:
    order, sizes = np.lexsort((priorities, class_ids)), np.bincount(class_ids)
    ranks = np.empty(len(class_ids), np.int64)
    ranks[order] = np.arange(len(class_ids)) - (np.cumsum(sizes) - sizes)[class_ids[order]]
    gallery_sizes = np.clip(sizes - 1, 1, check_integer(images_per_class, "gallery"))
    return Split(None, np.flatnonzero(ranks >= gallery_sizes[class_ids]))


def _describe_copies(count: int) -> tuple[str, ...]:
    return (f"{count} test images were copies of training images and were left out.",) * (count > 0)


def _describe_unused_images(splits: list[Split], image_count: int) -> tuple[str, ...]:
    is_unused = np.ones(image_count, bool)
    for split in splits:
        is_unused[split.test] = is_unused[split.get_training_rows(image_count)] = False
    count = int(is_unused.sum())
    return (f"{count} images are on neither side of the split and were not used.",) * (count > 0)
