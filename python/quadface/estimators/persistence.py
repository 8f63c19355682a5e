"""Saving and loading estimators."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..descriptors.protocol import DescriptorExtractor
from ..io.locking import lock_for_edit
from ..io.model_files import StoredModel, read_model, write_model
from ..support.atomic_write import AnyPath

# The names are part of the file format. Loading imports no other class.
_ESTIMATOR_MODULES = {
    "ChiSquareKNN": ".chi_square_knn",
    "FaceClassifier": ".face_classifier",
    "FaceRecognizer": ".face_recognizer",
    "LBPFeatures": ".lbp_features",
    "QuadtreeLBPClassifier": ".quadtree_classifier",
    "SubspaceClassifier": ".subspace_classifier",
}


def save(model: Any, path: AnyPath) -> None:
    """Write an estimator to one file that holds no pickle.

    A new file is readable by its owner only. An existing file is replaced atomically, and keeps
    its owner and mode.

    Parameters
    ----------
    model : quadface estimator
        Fitted or not. Its labels must be text, numbers or tuples of those.
    path : str or path
        The file to write.

    Raises
    ------
    ValueError
        If `model` is of another type, or has a label or parameter that a file cannot hold.
    OSError
        If the file cannot be written. An existing file is then unchanged.
    """
    name = type(model).__name__
    if not is_builtin_estimator(model):
        raise ValueError(f"save takes a quadface estimator, then a path, but got a {name}")
    write_model(model._to_stored_model(), path)


def load(path: AnyPath, *, extractor: DescriptorExtractor | None = None) -> Any:
    """Read an estimator that any release saved. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file written by `save` or by a command.
    extractor : DescriptorExtractor, optional
        The custom extractor of a `FaceRecognizer`. Its spec must equal the stored one.

    Returns
    -------
    quadface estimator
        The saved estimator.

    Raises
    ------
    ValueError
        If the file is damaged, altered, of another kind or of a newer format, or if `extractor`
        is missing or has another spec.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import quadface as qf
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     qf.save(qf.ChiSquareKNN(3), pathlib.Path(directory, "model.qf"))
    ...     qf.load(pathlib.Path(directory, "model.qf"))
    ChiSquareKNN(n_neighbors=3)
    """
    return read_model(path, build_estimator, extractor)


@contextmanager
def edit(path: AnyPath, *, extractor: DescriptorExtractor | None = None) -> Iterator[Any]:
    """Lock a model file, load it, and save it again if the block ends without an error.

    Writers in other threads and processes wait, so no update is lost.

    Parameters
    ----------
    path : str or path
        An existing model file.
    extractor : DescriptorExtractor, optional
        As for `load`.

    Yields
    ------
    quadface estimator
        The estimator to modify.

    Raises
    ------
    RuntimeError
        If this thread is already editing the file, in an outer block or another asyncio task.
    """
    with lock_for_edit(path):
        model = load(path, extractor=extractor)
        yield model
        save(model, path)


def build_estimator(stored: StoredModel) -> Any:
    model = _import_estimator_type(stored.estimator)(**stored.parameters)
    model._restore_state(stored.state)
    return model


def is_builtin_estimator(model: Any) -> bool:
    name = type(model).__name__
    return name in _ESTIMATOR_MODULES and type(model) is _import_estimator_type(name)


def _import_estimator_type(name: str) -> Any:
    return getattr(importlib.import_module(_ESTIMATOR_MODULES[name], __package__), name)
