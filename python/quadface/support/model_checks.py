"""Invariants of fitted models. They run at construction, so they also validate model files."""

import numpy as np

from .arguments import Array
from .labels import check_labels, encode_labels


def check_model_field(condition: object, field_name: str) -> None:
    if not condition:
        raise ValueError(f"the model's {field_name} field is inconsistent with its other fields")


def check_model_array(array: Array, shape: tuple[int, ...], dtype: type, field_name: str) -> None:
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(
            f"the model's {field_name} has shape {array.shape} and dtype {array.dtype}; "
            f"expected {shape} and {np.dtype(dtype)}"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"the model's {field_name} contains NaN or infinity")


def check_model_classes(classes: Array, class_indices: Array) -> None:
    """Require distinct `classes`, each of which some entry of `class_indices` refers to."""
    check_model_field(len(encode_labels(check_labels(classes))[0]) == len(classes) > 0, "classes")
    check_model_array(class_indices, (len(class_indices),), np.int64, "class_indices")
    check_model_field(
        np.array_equal(np.unique(class_indices), np.arange(len(classes))), "class_indices"
    )
