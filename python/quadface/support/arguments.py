"""Validation of single arguments. Messages name the parameter and its value."""

import math
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import joblib

type Array = NDArray[Any]
type Shape = tuple[int, int]

_MAX_INTEGER = 2**31 - 1
_MAX_THREADS = 256


def check_integer(value: object, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    if not minimum <= int(value) <= _MAX_INTEGER:
        bound = f"at least {minimum}" if int(value) < minimum else f"at most {_MAX_INTEGER}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def check_finite_float(value: object, name: str) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.integer | np.floating)
        or not math.isfinite(value)
    ):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def check_bool(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_shape(value: Any, name: str = "shape") -> Shape:
    try:
        height, width = value
    except TypeError, ValueError:
        raise ValueError(f"{name} must be (height, width), not {value!r}") from None
    return check_integer(height, f"{name}'s height"), check_integer(width, f"{name}'s width")


def get_thread_count(n_jobs: int | None) -> int:
    """As scikit-learn reads it: None is one, -1 is all, -2 all but one."""
    if n_jobs is None:
        return 1
    jobs = check_integer(n_jobs, "n_jobs", minimum=-_MAX_INTEGER)
    if jobs == 0:
        raise ValueError("n_jobs must not be 0: use None for one thread or -1 for all")
    if jobs > 0:
        return min(jobs, _MAX_THREADS)
    return max(1, _get_cpu_count() + 1 + jobs)


@cache
def _get_cpu_count() -> int:
    # Unlike os.process_cpu_count, joblib honours a container's CPU quota.
    return int(joblib.cpu_count())


def check_numeric_array(values: ArrayLike, name: str) -> Array:
    """An array of real numbers, in whatever type and layout it came."""
    if type(values) is not np.ndarray and hasattr(values, "_mask") and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: fill them first")
    try:
        array = np.asarray(values)
    except ValueError:
        raise ValueError(f"{name} must be a regular array, but its parts differ in size") from None
    if array.dtype.kind not in "buif":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype.name} values")
    return array


def check_finite_array(values: ArrayLike, name: str) -> Array:
    array = check_numeric_array(values, name).astype(np.float64, copy=False)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not contain NaN or infinity")
    return array


def check_non_negative_array(values: ArrayLike, name: str) -> Array:
    array = check_finite_array(values, name)
    if (array < 0).any():
        raise ValueError(f"{name} must not be negative, but one value is {array.min():g}")
    return array


def check_weights(
    weights: ArrayLike, count: int | None = None, item_name: str = "regions"
) -> Array:
    array = check_non_negative_array(weights, "weights")
    if array.ndim != 1 or count not in (None, len(array)):
        expected = f"the {item_name}" if count is None else f"the {count} {item_name}"
        raise ValueError(
            f"weights must have one entry for each of {expected}, not shape {array.shape}"
        )
    if not array.any():
        raise ValueError("weights are all zero; at least one must be positive")
    return array
