"""Writing a fitted model for the C++ library, in the format that docs/cpp.md describes."""

import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..imaging.preprocessing import Preprocessing
from ..recognition.pipeline import RecognitionPipeline
from ..support.arguments import Array
from ..support.atomic_write import AnyPath, write_atomically
from ..support.native_parameters import flatten_spec
from ..support.specs import ComponentSpec
from .face_classifier import FaceClassifier, LinearModel
from .face_recognizer import FaceRecognizer
from .quadtree_classifier import QuadtreeLBPClassifier, QuadtreeModel

_FORMAT_VERSION = 2

# A value is bytes, text, a number, an array, or a tuple of arrays to concatenate.
type _Entries = dict[str, Any]


def export_cpp(
    model: FaceRecognizer | FaceClassifier | QuadtreeLBPClassifier, path: AnyPath
) -> None:
    """Write a fitted model to a file that ``quadface::Model::load`` reads in C++.

    The file holds the labels as text, the preprocessing, the thresholds and every parameter that
    affects a score. It is replaced atomically, and only its owner can read it.

    Parameters
    ----------
    model : FaceRecognizer, FaceClassifier or QuadtreeLBPClassifier
        The fitted model. A recognizer must use the default extractor.
    path : str or path-like
        The file to write, conventionally with the extension ``.qfx``.

    Raises
    ------
    ValueError
        If `model` is of another type, is not fitted, has a custom extractor, or has two labels
        with the same text, such as ``1`` and ``"1"``.
    OSError
        If `path` cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> from quadface.datasets import make_faces
    >>> faces = make_faces(3, 2)
    >>> people = FaceRecognizer().fit(faces.images, faces.subjects)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     export_cpp(people, f"{directory}/people.qfx")
    """
    record: RecognitionPipeline | LinearModel | QuadtreeModel
    if isinstance(model, FaceRecognizer):
        entries = _collect_recognizer_entries(record := model._get_record())
    elif isinstance(model, FaceClassifier):
        entries = _collect_classifier_entries(record := model._get_record())
    elif isinstance(model, QuadtreeLBPClassifier):
        entries = _collect_quadtree_entries(record := model._get_record())
    else:
        raise ValueError(
            "model must be a FaceRecognizer, FaceClassifier or QuadtreeLBPClassifier, not a "
            f"{type(model).__name__}"
        )
    entries |= _collect_preprocessing_entries(record.preprocessing)
    _write_entries(entries | _collect_label_entries(record.classes), path)


def _collect_recognizer_entries(pipeline: RecognitionPipeline) -> _Entries:
    if pipeline.matcher_config is None:
        raise ValueError(
            f"the C++ library cannot run the extractor {type(pipeline.extractor).__name__}: "
            "export a FaceRecognizer with extractor=None"
        )
    thresholds = []
    if (calibration := pipeline.calibration) is not None:
        thresholds = [calibration.identify_threshold, calibration.verify_threshold]
    return {
        "estimator": "FaceRecognizer",
        **_collect_spec_entries("extractor", pipeline.extractor.spec),
        **_collect_spec_entries("matcher", pipeline.matcher_config.spec),
        "thresholds": np.array(thresholds, np.float64),
        "class_indices": pipeline.templates.class_indices.astype(np.int64),
        "descriptors": tuple(pipeline.templates.chunks),
    }


def _collect_classifier_entries(model: LinearModel) -> _Entries:
    return {
        "estimator": "FaceClassifier",
        **_collect_spec_entries("extractor", model.extractor.spec),
        "reference": model.reference,
        "mean": model.mean,
        "coefficients": model.coefficients,
        "intercepts": model.intercepts,
    }


def _collect_quadtree_entries(model: QuadtreeModel) -> _Entries:
    lbp, neighbors = model.layout.lbp, model.neighbors
    weights = neighbors.index.weights
    return {
        "estimator": "QuadtreeLBPClassifier",
        "lbp.points": int(lbp.points),
        "lbp.radius": float(lbp.radius),
        "lbp.sampling": lbp.sampling,
        "lbp.mapping": lbp.mapping,
        "rectangles": model.layout.regions.rectangles.astype(np.int64),
        "weights": np.empty(0) if weights is None else weights,
        "n_neighbors": int(neighbors.n_neighbors),
        "class_indices": neighbors.class_indices.astype(np.int64),
        "histograms": neighbors.index.histograms(),
    }


def _collect_spec_entries(prefix: str, spec: ComponentSpec) -> _Entries:
    return {f"{prefix}.{name}": value for name, value in flatten_spec(spec).items()}


def _collect_preprocessing_entries(preprocessing: Preprocessing) -> _Entries:
    detector, aspect_ratio = preprocessing.detector, preprocessing.aspect_ratio
    height, width = preprocessing.size
    return {
        "height": height,
        "width": width,
        "aligned_height": height if aspect_ratio is None else math.ceil(aspect_ratio * width),
        "alignment": preprocessing.alignment,
        "frame": preprocessing.frame,
        "detector": "" if detector is None else detector.name,
    }


def _collect_label_entries(classes: Array) -> _Entries:
    label_by_text: dict[bytes, Any] = {}
    for label in classes.tolist():
        # Labels from file names may hold bytes that are not UTF-8.
        text = label if isinstance(label, bytes) else str(label).encode(errors="surrogateescape")
        if text in label_by_text:
            raise ValueError(
                f"the labels {label_by_text[text]!r} and {label!r} have the same text, so C++ "
                "could not distinguish them: rename one"
            )
        label_by_text[text] = label
    return {
        "labels": b"".join(label_by_text),
        "label_sizes": np.array([len(text) for text in label_by_text], np.int64),
    }


def _convert_to_arrays(value: Any) -> list[Array]:
    if isinstance(value, str | bytes):
        value = np.frombuffer(value.encode() if isinstance(value, str) else value, np.uint8)
    return [np.ravel(part) for part in (value if isinstance(value, tuple) else [value])]


def _write_entries(entries: Mapping[str, Any], path: AnyPath) -> None:
    blocks: list[memoryview] = []
    for name, value in entries.items():
        arrays = _convert_to_arrays(value)
        header = f"{name} {arrays[0].dtype.name} {sum(map(len, arrays))}\n"
        blocks += [memoryview(header.encode()), *(array.data for array in arrays)]
    checksum = 0
    for block in blocks:
        checksum = zlib.crc32(block, checksum)
    size = sum(block.nbytes for block in blocks)
    with write_atomically(path, private=True) as temporary_path, temporary_path.open("wb") as file:
        file.write(f"quadface-export {_FORMAT_VERSION} {size} {checksum}\n".encode())
        file.writelines(blocks)
