"""Model files for the commands. A recognizer opens as its pipeline, without scikit-learn."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .output import print_result
lazy from ..estimators.persistence import build_estimator
lazy from ..io.model_files import StoredModel, UnusableModelError, read_model, write_model
lazy from ..matching import calibration
lazy from ..recognition import templates
lazy from ..recognition.open_set import REJECT_ALL_THRESHOLD
lazy from ..recognition.pipeline import RecognitionPipeline

DEFAULT_RATE = 0.01
NO_THRESHOLD_NOTE = (
    "The gallery has too few people to set a threshold, so only the nearest label is given, and a "
    "stranger has one too. Enroll five or more people, calibrate two or more with photos of "
    "strangers, or use a .qfdb gallery."
)
_RECOGNIZER_NAME = "FaceRecognizer"


def reject_model_file_options(**is_given: object) -> None:
    """Raise if an option that only a model file uses was given with a gallery database."""
    if names := [f"--{name}" for name, value in is_given.items() if value]:
        raise ValueError(
            f"{' and '.join(names)} cannot be used with a gallery database, which finds and aligns "
            "every face itself and gives one label for each"
        )


def open_model(path: Path) -> Any:
    """Return a `RecognitionPipeline` for a fitted recognizer, and otherwise the estimator."""

    def build(stored: StoredModel) -> Any:
        if stored.estimator == _RECOGNIZER_NAME and stored.state is not None:
            return RecognitionPipeline.from_state(stored.state)
        return build_estimator(stored)

    return read_model(path, build)


def open_pipeline(path: Path) -> RecognitionPipeline | None:
    """Return the pipeline of a gallery file, or None if it was never fitted."""

    def build(stored: StoredModel) -> RecognitionPipeline | None:
        if stored.estimator != _RECOGNIZER_NAME:
            raise UnusableModelError(f"{path} holds a {stored.estimator}, not a gallery")
        return None if stored.state is None else RecognitionPipeline.from_state(stored.state)

    return read_model(path, build)


def write_pipeline(pipeline: RecognitionPipeline, path: Path) -> None:
    parameters = {"extractor": None, "n_jobs": None}
    write_model(StoredModel(_RECOGNIZER_NAME, parameters, pipeline.to_state()), path)


def ensure_calibrated(pipeline: RecognitionPipeline, thread_count: int) -> RecognitionPipeline:
    """Calibrate from the gallery alone, unless it has a calibration or too few people."""
    if pipeline.calibration is None:
        with suppress(calibration.TooFewPeopleError):
            return pipeline.calibrate(None, DEFAULT_RATE, None, thread_count)
    return pipeline


@contextmanager
def name_rejected_file(paths: list[Path]) -> Iterator[None]:
    try:
        yield
    except templates.RejectedImageError as error:
        raise ValueError(f"{paths[error.image_index]}, {error.reason}") from None


def can_accept_faces(pipeline: RecognitionPipeline) -> bool:
    current = pipeline.calibration
    return current is not None and current.identify_threshold < REJECT_ALL_THRESHOLD


def check_is_fitted[Model](model: Model | None, path: Path) -> Model:
    if model is None or not _get_labels(model):
        raise ValueError(f"{path} holds no faces yet")
    return model


def get_model_metadata(model: Any) -> dict[str, Any]:
    if isinstance(model, RecognitionPipeline):
        return {
            "estimator": _RECOGNIZER_NAME,
            "labels": _get_labels(model),
            "preprocessing": str(model.preprocessing),
            "photos": len(model.templates),
            "calibration": model.calibration and dataclasses.asdict(model.calibration),
        }
    metadata: dict[str, Any] = {"estimator": type(model).__name__, "labels": _get_labels(model)}
    if hasattr(model, "preprocessing_"):
        metadata["preprocessing"] = str(model.preprocessing_)
    if hasattr(model, "regions_"):
        metadata["regions"] = len(model.regions_)
    return metadata


def format_metadata(metadata: dict[str, Any]) -> list[str]:
    def format_value(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key.replace('_', ' ')} {item:.4g}" for key, item in value.items())
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value or "")

    return [
        f"{name.replace('_', ' ')}: {format_value(value) or 'none'}"
        for name, value in metadata.items()
    ]


def print_model_change(as_json: bool, model: Any, lines: list[str], data: dict[str, Any]) -> None:
    metadata = get_model_metadata(model)
    summary = format_metadata(metadata | {"labels": len(metadata["labels"])})
    if (
        isinstance(model, RecognitionPipeline)
        and len(model.templates)
        and not can_accept_faces(model)
    ):
        summary.append(NO_THRESHOLD_NOTE)
    print_result(as_json, data | metadata, [*lines, *summary])


def _get_labels(model: Any) -> list[Any]:
    is_pipeline = isinstance(model, RecognitionPipeline)
    classes = model.classes if is_pipeline else getattr(model, "classes_", None)
    return [] if classes is None else list(classes.tolist())
