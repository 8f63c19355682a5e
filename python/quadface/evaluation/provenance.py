"""What it takes to repeat an experiment: its parameters, data hashes and library versions."""

import functools
import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from .. import _core
from .._version import __version__
from ..support.arguments import Array
from ..support.labels import check_labels
from .parameters import encode_parameter


@dataclass(frozen=True)
class Provenance:
    """The record from which `rerun_result` repeats a result. Every field is a JSON value.

    Parameters
    ----------
    function : str
        The name of the function of `quadface.evaluation` that produced the result.
    parameters : dict
        Every argument that affects the result, defaults and the seed included.
    datasets : list of dict
        For each data set, its `shape` and the SHA-256 of its `images`, `labels` and `groups`.
    versions : dict
        The versions of Python and the libraries, and the instruction set.
    """

    function: str
    parameters: dict[str, Any]
    datasets: list[dict[str, Any]]
    versions: dict[str, str]


def record_provenance(
    function: str, datasets: Sequence[dict[str, Any]], **parameters: Any
) -> Provenance:
    encoded = {name: encode_parameter(value) for name, value in parameters.items()}
    return Provenance(function, encoded, list(datasets), get_versions())


def compute_fingerprint(pixels: Array, labels: Any, groups: Any) -> dict[str, Any]:
    digest = hashlib.sha256()
    for image in pixels:
        digest.update(np.ascontiguousarray(image).data)
    return {
        "shape": list(pixels.shape),
        "images_sha256": digest.hexdigest(),
        "labels_sha256": compute_label_hash(labels),
        "groups_sha256": compute_label_hash(groups),
    }


def compute_label_hash(labels: Any) -> str | None:
    if labels is None:
        return None
    text = json.dumps([str(label) for label in check_labels(labels).tolist()])
    return hashlib.sha256(text.encode()).hexdigest()


def get_versions() -> dict[str, str]:
    return {
        "quadface": __version__,
        "instruction_set": _core.instruction_set(),
        "python": platform.python_version(),
    } | _read_library_versions()


@functools.cache
def _read_library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "pillow")}
