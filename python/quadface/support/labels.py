"""The one rule for labels in Python: any hashable value, kept as it was given."""

import re
from typing import Any

import numpy as np

from .arguments import Array


def check_labels(labels: Any, count: int | None = None, name: str = "labels") -> Array:
    """Return a one-dimensional array with one label for each of `count` images."""
    if labels is None:
        raise ValueError(f"{name} are needed: pass one for each image")
    if isinstance(labels, list | tuple | range):
        if labels and all(
            isinstance(row, list | np.ndarray) and _has_one_item(row) for row in labels
        ):
            return check_labels([row[0] for row in labels], count, name)  # type: ignore[index]
        types = {str if isinstance(label, str) else type(label) for label in labels}
        # NumPy would turn [1, "a"] into text, and tuples into a second axis.
        is_native = all(
            issubclass(label_type, int | float | np.number) for label_type in types
        ) or types in ({str}, {np.bool_})
        array = np.array(labels if is_native else [])
        # It would also round large integers, and truncate the members of an enumeration.
        if not is_native or array.tolist() != list(labels):
            array = np.fromiter(labels, object, len(labels))
    else:
        array = np.atleast_1d(np.asarray(labels))
        if array.ndim == 2 and array.shape[-1] == 1:
            array = array[:, 0]
    if array.ndim != 1 or (
        array.dtype == object and any(isinstance(label, list | np.ndarray) for label in array)
    ):
        raise ValueError(f"{name} must be a flat sequence or one column, one for each image")
    if count is not None and len(array) != count:
        hint = " (a 2-D array is one image: reshape flattened rows)" if count == 1 else ""
        raise ValueError(
            f"there are {count} images but {len(array)} {name}: pass one for each image{hint}"
        )
    if array.dtype.kind in "fO" and any(map(_is_missing, array.tolist())):
        raise ValueError(f"{name} must not contain None or NaN: leave unlabelled images out")
    return array


def broadcast_labels(labels: Any, count: int, name: str = "labels") -> Array:
    """Return one label per image from either one label for all images or one for each.

    A tuple is a valid label, so a tuple of `count` items is ambiguous and raises ValueError.
    """
    if isinstance(labels, tuple):
        if len(labels) == count:
            shown = repr(labels) if count <= 4 else name
            raise ValueError(
                f"{name} is a tuple with one item per image, which is ambiguous: pass "
                f"list({shown}) for one label each, or [{shown}] * {count} for one tuple label"
            )
    elif labels is None or isinstance(labels, list | range) or np.ndim(labels) > 0:
        return check_labels(labels, count, name)
    elif isinstance(labels, np.ndarray):
        labels = labels.item()
    return check_labels([labels] * count, count, name)


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """Return the sorted distinct labels, and the index of each label among them."""
    try:
        classes, class_indices = np.unique(labels, return_inverse=True)
    except TypeError:
        distinct = sorted(set(labels), key=lambda label: (type(label).__name__, repr(label)))
        classes = np.fromiter(distinct, object, len(distinct))
        class_indices = find_class_indices(classes, labels)
    return classes, class_indices


def encode_classes(labels: Any, count: int) -> tuple[Array, Array]:
    """Validate and encode the labels of a task that needs at least two classes."""
    classes, class_indices = encode_labels(check_labels(labels, count))
    if len(classes) < 2:
        raise ValueError(
            f"every image has the label {classes.tolist()[0]!r}, which is one class: "
            "add images of at least one more"
        )
    return classes, class_indices


def find_class_indices(classes: Array, labels: Array) -> Array:
    """Return the index of each label in `classes`, or -1."""
    index_by_label = {label: index for index, label in enumerate(classes.tolist())}
    return np.array([index_by_label.get(label, -1) for label in labels.tolist()], np.int64)


def concatenate_labels(first: Array, second: Array) -> Array:
    """Concatenate labels without converting numbers to text."""
    if len(first) == 0:
        return second.copy()
    kinds = {first.dtype.kind, second.dtype.kind}
    is_lossless = len(kinds) == 1 or (
        kinds == {"i", "u"} and np.result_type(first, second).kind == "i"
    )
    return np.concatenate([first, second], dtype=None if is_lossless else object)


def get_natural_sort_key(name: object) -> tuple[list[Any], str]:
    """Return a key that sorts 2 before 10, identically on every system."""
    parts = re.split(r"([0-9]{1,99})", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)


def _is_missing(label: Any) -> bool:
    # pandas' NA compares to neither True nor False.
    return label is None or (label == label) not in {True}


def _has_one_item(row: list[Any] | Array) -> bool:
    return len(row) == 1 if isinstance(row, list) else row.shape == (1,)
