"""The commands that change a gallery: a .qfdb database, or a recognizer's model file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from . import gallery_database, loading
from . import options as o
from .model_access import (
    DEFAULT_RATE,
    check_is_fitted,
    ensure_calibrated,
    name_rejected_file,
    open_pipeline,
    print_model_change,
    reject_model_file_options,
    write_pipeline,
)
lazy from ..io.faces import FaceLoader
lazy from ..io.locking import lock_for_edit
lazy from ..recognition.pipeline import RecognitionPipeline
lazy from ..support.arguments import get_thread_count
lazy from ..support.label_text import normalize_label, resolve_label_texts


def enroll(
    gallery: o.GalleryFile,
    photos: Annotated[
        list[Path],
        typer.Argument(
            help="A directory with a subdirectory for each person, a CSV, or photos with --name."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="The person in all these photos.")] = None,
    size: o.Size = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    label_column: o.LabelColumn = None,
    label_pattern: loading.LabelPattern = None,
    subject_pattern: loading.SubjectPattern = None,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Add people to a gallery, which is created if it does not exist."""
    if name is not None and not normalize_label(name):
        raise ValueError("--name is empty")
    if gallery.is_dir():
        raise IsADirectoryError(f"{gallery} is a directory: the gallery's file comes first")
    label_options: dict[str, Any] = {
        "label_column": label_column,
        "label_pattern": label_pattern,
        "subject_pattern": subject_pattern,
    }
    if gallery_database.is_gallery_database(gallery):
        reject_model_file_options(size=size, detector=detector)
        return gallery_database.enroll_photos(
            gallery,
            photos,
            name=name,
            min_face_size=min_face_size,
            as_json=as_json,
            jobs=jobs,
            **label_options,
        )
    with lock_for_edit(gallery):
        pipeline = open_pipeline(gallery) if gallery.exists() else None
        initial_count = len(pipeline.templates) if pipeline else 0
        loader = loading.create_face_loader(
            photos,
            jobs,
            size,
            task=o.Task.identity,
            person=name,
            like=pipeline and pipeline.preprocessing,
            detect=detect,
            detector=detector,
            min_face_size=min_face_size,
            **label_options,
        )
        pipeline, labels = _enroll_batches(pipeline, loader, name, get_thread_count(jobs))
        pipeline = ensure_calibrated(pipeline, get_thread_count(jobs))
        write_pipeline(pipeline, gallery)
    added_count = len(pipeline.templates) - initial_count
    people = gallery_database.join_labels(list(map(str, dict.fromkeys(labels))))
    lines = [f"Enrolled {added_count} of the photos in {gallery}, of: {people}"]
    if repeated_count := len(labels) - added_count:
        lines.append(f"Skipped {repeated_count} that were already enrolled.")
    summary = loading.summarize_loading(len(labels), loader.preprocessing, loader.skipped)
    data = summary | {"added": added_count, "already_enrolled": repeated_count}
    print_model_change(as_json, pipeline, lines, data)


def forget(
    gallery: o.GalleryFile,
    name: Annotated[str, typer.Argument(help="The person to remove.")],
    as_json: o.Json = False,
) -> None:
    """Remove every trace of a person from a gallery."""
    if gallery_database.is_gallery_database(gallery):
        return gallery_database.forget_person(gallery, name, as_json=as_json)
    with lock_for_edit(gallery):
        pipeline = check_is_fitted(open_pipeline(gallery), gallery)
        pipeline = pipeline.forget(*resolve_label_texts([name], pipeline.classes.tolist()))
        write_pipeline(pipeline, gallery)
    print_model_change(as_json, pipeline, [f"Forgot {name}."], {"forgotten": name})


def calibrate(
    gallery: o.GalleryFile,
    strangers: Annotated[
        list[Path] | None,
        typer.Argument(help="Photos of people who are not enrolled. Default: the gallery alone."),
    ] = None,
    rate: Annotated[
        float | None,
        typer.Option("--rate", help="The false-accept rate. Default: the gallery's, or 0.01."),
    ] = None,
    size: o.ModelSize = None,
    detect: o.Detect = False,
    min_face_size: loading.MinFaceSize = None,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Set the score below which a face is unknown."""
    if gallery_database.is_gallery_database(gallery):
        reject_model_file_options(size=size)
        return gallery_database.calibrate_threshold(
            gallery, strangers, rate=rate, min_face_size=min_face_size, as_json=as_json, jobs=jobs
        )
    with lock_for_edit(gallery):
        pipeline = check_is_fitted(open_pipeline(gallery), gallery)
        images, groups, summary, basis = None, None, {}, "its own photos"
        if strangers:
            faces = loading.load_faces_with_progress(
                strangers,
                jobs,
                size,
                like=pipeline.preprocessing,
                detect=detect,
                min_face_size=min_face_size,
            )
            images, summary = faces.images, loading.summarize_faces(faces)
            texts = faces.labels if faces.subjects is None else faces.subjects
            if texts is not None:
                groups = resolve_label_texts(texts, pipeline.classes.tolist())
            basis = f"{len(faces)} photos of strangers"
        if rate is None:
            current = pipeline.calibration
            rate = DEFAULT_RATE if current is None else current.false_accept_rate
        pipeline = pipeline.calibrate(images, rate, groups, get_thread_count(jobs))
        write_pipeline(pipeline, gallery)
    print_model_change(as_json, pipeline, [f"Calibrated {gallery} on {basis}."], summary)


def _enroll_batches(
    pipeline: RecognitionPipeline | None, loader: FaceLoader, name: str | None, thread_count: int
) -> tuple[RecognitionPipeline, list[Any]]:
    """Return the extended pipeline, and the label of every image that was read."""
    all_labels = []
    for faces in loading.iterate_faces_with_progress(loader):
        texts: Any = faces.labels if name is None else [name] * len(faces)
        labels = resolve_label_texts(texts, pipeline.classes.tolist() if pipeline else [])
        with name_rejected_file(faces.paths):
            if pipeline is None:
                pipeline = RecognitionPipeline.create(faces.images, labels, None, thread_count)
            else:
                pipeline = pipeline.enroll(faces.images, labels, thread_count)
        all_labels += labels
    assert pipeline is not None  # The loader raises if it yields no batch.
    return pipeline, all_labels
