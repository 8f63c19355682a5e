"""Repeating the experiment that a result file describes."""

import inspect
import itertools
import json
import math
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..imaging.pixels import convert_to_gray_uint8
from ..io.faces import FaceLoader, Faces
from ..io.layouts import collect_entries, collect_person_entries
from ..support.atomic_write import AnyPath
from ..support.jobs import Progress
from .attribute import cross_validate
from .comparison import compare_methods
from .gallery_identity import evaluate_gallery
from .identity import evaluate_identity
from .parameters import decode_parameter
from .provenance import Provenance, compute_fingerprint, compute_label_hash
from .quadtree_study import quadtree_study, transfer_study
from .results import RESULT_FORMAT, Result
from .strips_study import strips_study

_EXPERIMENTS: dict[str, Callable[..., Result]] = {
    "compare_methods": compare_methods,
    "cross_validate": cross_validate,
    "evaluate_gallery": evaluate_gallery,
    "evaluate_identity": evaluate_identity,
    "quadtree_study": quadtree_study,
    "strips_study": strips_study,
    "transfer_study": transfer_study,
}
# These vary between runs, machines or versions without the outcome differing.
_UNCOMPARED_KEYS = frozenset(
    {"provenance", "protocol", "notes", "model_bytes", "path", "reason", "score"}
    | {"fit_seconds", "predict_seconds", "rank_seconds"}
)


class Rerun(NamedTuple):
    """The outcome of `rerun_result`.

    Parameters
    ----------
    result : Result
        The new result.
    differences : list of str
        The figures that differ from the file's; empty if it was reproduced. Times and model sizes
        are not compared.
    changed_versions : dict
        For each library whose version differs, (the file's version, the present one).
    """

    result: Result
    differences: list[str]
    changed_versions: dict[str, tuple[str | None, str]]


def rerun_result(
    path: AnyPath,
    *datasets: Any,
    n_jobs: int | None = None,
    progress: Progress = None,
    **components: Any,
) -> Rerun:
    """Repeat the experiment of a file written by `to_json`, and compare the figures.

    Reading the file runs no code. It can name quadface's estimators and a fixed list of
    scikit-learn's; any other estimator, and any function, is passed again in `components`.

    Parameters
    ----------
    path : path
        The result file.
    *datasets : path, Faces or (images, y, groups)
        The data; two for `transfer_study`. By default it is read from the file's source.
    n_jobs : int, optional
        The number of jobs that run at once; -1 is all cores.
    progress : callable, optional
        Called with (done, total).
    **components : object
        Arguments of the experiment by name, such as ``estimator=`` or ``relevance=``.

    Returns
    -------
    Rerun
        The new result, and how it differs.

    Raises
    ------
    ValueError
        If the file is not a result, the data's hashes differ from its own, or it names a
        component that is not in `components` and that it cannot construct.
    """
    document, provenance = _read_result_file(path)
    experiment = _EXPERIMENTS[provenance.function]
    parameters = components | {
        name: _decode_argument(name, value)
        for name, value in provenance.parameters.items()
        if name not in components
    }
    if len(datasets) not in (0, len(provenance.datasets)):
        raise ValueError(f"{path} needs {len(provenance.datasets)} data sets, not {len(datasets)}")
    pairs = list(itertools.zip_longest(provenance.datasets, datasets))
    if experiment is evaluate_gallery:  # It reads the photos itself.
        arguments: list[Any] = [_get_loading_options(*pair)["source"] for pair in pairs]
    else:
        data = [_resolve_dataset(*pair, n_jobs) for pair in pairs]
        arguments = data if len(data) > 1 else [part for part in data[0] if part is not None]
    models = [parameters.pop(name) for name in ("estimator", "estimators") if name in parameters]
    call = _bind_arguments(experiment, *models, *arguments, **parameters | {"n_jobs": n_jobs})
    result = experiment(*call.args, **call.kwargs | {"progress": progress})
    if experiment is evaluate_gallery:
        _check_fingerprint(provenance.datasets[0], result.provenance.datasets[0])
    return Rerun(
        result,
        _find_differences(document, result.to_dict()),
        {
            name: (provenance.versions.get(name), version)
            for name, version in result.provenance.versions.items()
            if provenance.versions.get(name) != version
        },
    )


def _read_result_file(path: AnyPath) -> tuple[dict[str, Any], Provenance]:
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not a JSON result file: {error}") from None
    match document:
        case {"provenance": {"format": version}} if version != RESULT_FORMAT:
            raise ValueError(f"{path} has result format {version!r}; expected {RESULT_FORMAT}")
        case {
            "provenance": {
                "function": str(function),
                "parameters": dict(parameters),
                "datasets": [dict()] | [dict(), dict()] as datasets,
                "versions": dict(versions),
            }
        } if function in _EXPERIMENTS:
            return document, Provenance(function, parameters, list(datasets), versions)
    raise ValueError(f"{path} has no valid provenance: write it with to_json or --json")


def _decode_argument(name: str, value: Any) -> Any:
    try:
        return decode_parameter(value)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(
            f"parameter {name!r}: {error}; pass it in Python, as rerun_result(path, {name}=...)"
        ) from None


def _bind_arguments(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        return inspect.signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise ValueError(
            f"the arguments do not match {function.__name__.lstrip('_')}: {error}"
        ) from None


def _resolve_dataset(recorded: dict[str, Any], given: Any, n_jobs: int | None) -> tuple[Any, ...]:
    if given is None or isinstance(given, str | PathLike):
        call = _bind_arguments(
            _load_faces, **_get_loading_options(recorded, given) | {"n_jobs": n_jobs}
        )
        given = _load_faces(*call.args, **call.kwargs)
    if isinstance(given, Faces):
        # The hashes tell whether the labels or the subjects were the target.
        by_hash = {compute_label_hash(values): values for values in (given.labels, given.subjects)}
        groups = given.subjects if recorded.get("groups_sha256") else None
        given = given.images, by_hash.get(str(recorded.get("labels_sha256")), given.labels), groups
    images, labels, groups = given[0], given[1], given[2] if len(given) > 2 else None
    _check_fingerprint(recorded, compute_fingerprint(convert_to_gray_uint8(images), labels, groups))
    return images, labels, groups


def _check_fingerprint(recorded: dict[str, Any], fingerprint: dict[str, Any]) -> None:
    keys = [
        key for key in fingerprint if key != "load_faces" and recorded.get(key) != fingerprint[key]
    ]
    if keys:
        raise ValueError(f"the data differs from the result's in {', '.join(keys)}")


def _get_loading_options(recorded: dict[str, Any], path: AnyPath | None) -> dict[str, Any]:
    options = recorded.get("load_faces", {})
    if not isinstance(options, dict):
        raise ValueError("the result file's load_faces must be an object of arguments")
    if path is not None:
        options["source"] = path
    if not isinstance(options.get("source"), str | PathLike):
        raise ValueError(
            "the result file names no source for its images: pass their path (--source)"
        )
    return options


def _load_faces(
    source: AnyPath,
    size: Any = None,
    detect: Any = False,
    label: Any = None,
    label_pattern: Any = None,
    subject_pattern: Any = None,
    min_face_size: Any = None,
    labels_are_subjects: bool = False,
    n_jobs: int | None = None,
) -> Faces:
    """The parameters are the loading options that a result file can set."""
    collect = collect_person_entries if labels_are_subjects else collect_entries
    listing = collect(
        source, label_column=label, label_pattern=label_pattern, subject_pattern=subject_pattern
    )
    loader = FaceLoader(listing, size, detect=detect, min_face_size=min_face_size, n_jobs=n_jobs)
    return loader.load_all(None)


def _find_differences(recorded: Any, repeated: Any, name: str = "") -> list[str]:
    if isinstance(recorded, dict) and isinstance(repeated, dict):
        return [
            difference
            for key, value in repeated.items()
            if key not in _UNCOMPARED_KEYS
            for difference in _find_differences(recorded.get(key), value, f"{name}.{key}")
        ]
    if isinstance(recorded, list) and isinstance(repeated, list):
        is_equal = len(recorded) == len(repeated) and not any(
            map(_find_differences, recorded, repeated, strict=True)
        )
    elif isinstance(recorded, float) and isinstance(repeated, float):
        is_equal = math.isclose(recorded, repeated, abs_tol=1e-12)
    else:
        is_equal = recorded == repeated
    return [] if is_equal else [name.removeprefix(".")]
