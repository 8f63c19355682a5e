"""The commands that create and describe model files."""

from pathlib import Path
from typing import Annotated, Any

import typer

import quadface as qf

from . import gallery_database, loading
from . import options as o
from .model_access import (
    ensure_calibrated,
    format_metadata,
    get_model_metadata,
    name_rejected_file,
    open_model,
    print_model_change,
    write_pipeline,
)
from .output import print_result, validate_output_paths
lazy from ..support.arguments import get_thread_count


def train(
    source: o.Source,
    model_file: o.ModelFile,
    task: o.TaskOption = o.Task.attribute,
    method: o.MethodOption = None,
    threshold: o.Threshold = None,
    merge: o.Merge = False,
    strips: o.Strips = None,
    vertical: o.Vertical = False,
    overlap: o.Overlap = 0.0,
    size: o.Size = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    label_column: o.LabelColumn = None,
    label_pattern: loading.LabelPattern = None,
    subject_pattern: loading.SubjectPattern = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Fit a model to labelled photos and save it."""
    if gallery_database.is_gallery_database(model_file):
        raise ValueError(f"{model_file} would be a gallery database: use enroll, or a .qf name")
    validate_output_paths(force, model_file, inputs=[source])
    faces = loading.load_faces_with_progress(
        source,
        jobs,
        size,
        task=task,
        detect=detect,
        detector=detector,
        min_face_size=min_face_size,
        label_column=label_column,
        label_pattern=label_pattern,
        subject_pattern=subject_pattern,
    )
    model = o.create_estimator(
        task, method, faces.images.shape[1:], threshold, merge, strips, vertical, overlap
    )
    uses_groups = isinstance(model, qf.FaceClassifier) and task == o.Task.attribute
    groups = [faces.subjects] if uses_groups else []
    with name_rejected_file(faces.paths):
        model.set_params(n_jobs=jobs).fit(faces.images, faces.labels, *groups)
    if isinstance(model, qf.FaceRecognizer):
        model = ensure_calibrated(model._get_record(), get_thread_count(jobs))
        write_pipeline(model, model_file)
    else:
        qf.save(model.set_params(n_jobs=None), model_file)
    lines = [f"Saved {model_file}, fitted to {len(faces)} photos."]
    print_model_change(as_json, model, lines, loading.summarize_faces(faces))


def info(
    model_file: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="A model file or a gallery database.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Describe a model file, a gallery database, or this installation."""
    if model_file is not None and gallery_database.is_gallery_database(model_file):
        return gallery_database.print_info(model_file, as_json=as_json)
    metadata: dict[str, Any]
    if model_file is None:
        metadata = {
            "quadface": qf.__version__,
            "instruction_set": qf.instruction_set(),
            "instruction_sets": qf.instruction_sets(),
        }
    else:
        metadata = get_model_metadata(open_model(model_file))
    print_result(as_json, metadata, format_metadata(metadata))
