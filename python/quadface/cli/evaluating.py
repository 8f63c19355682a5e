"""The commands that measure: demo, evaluate and sweep."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import quadface as qf

from . import experiments, loading
from . import options as o
from .experiments import LoadingOptions, OutputOptions, SplitOptions
from .output import print_result, show_progress, validate_output_paths

_PRETRAINED_PARAMETERS = frozenset(
    {"source", "task", "pretrained", "gallery", "min_face_size", "csv", "force", "as_json", "jobs"}
    | {"latex", "label_column", "label_pattern", "subject_pattern"}
)


def demo(report: o.Report = None, force: o.Force = False, as_json: o.Json = False) -> None:
    """Run each method on synthetic faces."""
    validate_output_paths(force, report)
    faces = qf.datasets.make_faces()
    strips = qf.Regions.strips(faces.images.shape[1:], 4, overlap=0.5)
    quadtree = qf.QuadtreeLBPClassifier()
    table, results = [], []
    for task, name, model in (
        ("expression", "quadtree LBP", quadtree),
        ("expression", "FaceClassifier", qf.FaceClassifier()),
        ("identity", "LDA on 4 strips", qf.SubspaceClassifier("lda", strips)),
        ("identity", "FaceRecognizer", qf.FaceRecognizer()),
    ):
        start_time = time.perf_counter()
        results.append(
            qf.evaluation.cross_validate(
                model, faces.images, faces.labels, faces.subjects, folds=5, n_jobs=o.ALL_CORES
            )
            if task == "expression"
            else qf.evaluation.evaluate_identity(
                model, faces.images, faces.subjects, false_accept_rate=None
            )
        )
        table.append(
            {
                "task": task,
                "method": name,
                "accuracy": results[-1].accuracy,
                "seconds": time.perf_counter() - start_time,
            }
        )
    if report:
        fitted = quadtree.fit(faces.images, faces.labels)
        qf.report.write_report(
            results[0], report, faces, fitted, settings={"data": "synthetic faces"}
        )
    lines = [
        f"{len(faces)} synthetic faces: these figures show that quadface works here, not how "
        "well it does on photos.",
        f"Instruction set: {qf.instruction_set()}. For your own photos, see: quadface evaluate "
        "--help",
    ]
    print_result(
        as_json,
        {"data": "synthetic", "instruction_set": qf.instruction_set(), "results": table},
        lines,
        table,
    )


def evaluate(
    context: typer.Context,
    source: o.Source,
    task: o.TaskOption = o.Task.attribute,
    method: o.MethodOption = None,
    pretrained: Annotated[
        bool,
        typer.Option("--pretrained", help="For identity: measure a Gallery, with its networks."),
    ] = False,
    threshold: o.Threshold = None,
    merge: o.Merge = False,
    strips: o.Strips = None,
    vertical: o.Vertical = False,
    overlap: o.Overlap = 0.0,
    folds: experiments.Folds = None,
    gallery: experiments.GallerySize = None,
    repeats: experiments.Repeats = 1,
    seed: experiments.Seed = None,
    optimistic: o.Optimistic = False,
    size: o.Size = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    label_column: o.LabelColumn = None,
    label_pattern: loading.LabelPattern = None,
    subject_pattern: loading.SubjectPattern = None,
    report: o.Report = None,
    show_faces: Annotated[
        bool, typer.Option("--show-faces", help="Show misclassified images in the report.")
    ] = False,
    csv: o.Csv = None,
    latex: experiments.Latex = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Measure a method's accuracy on labelled photos."""
    if optimistic and task == o.Task.identity:
        raise ValueError("--optimistic is for --task attribute with --method quadtree")
    split_options = SplitOptions(task, folds, gallery, seed, repeats)
    split_options.validate()
    outputs = OutputOptions(report, csv, latex, force, as_json, show_faces)
    outputs.validate(source)
    if pretrained:
        _check_pretrained_options(context, task)
        with show_progress("Evaluating") as progress:
            gallery_result = qf.evaluation.evaluate_gallery(
                source,
                gallery=gallery,
                label_column=label_column,
                label_pattern=label_pattern,
                subject_pattern=subject_pattern,
                min_face_size=min_face_size,
                n_jobs=jobs,
                progress=progress,
            )
        loading.print_skipped(gallery_result.skipped)
        summary = gallery_result._summarize()
        outputs.write_tables(gallery_result, summary.details)
        print_result(as_json, gallery_result.to_dict(), [summary.headline, *summary.facts])
        return
    options = LoadingOptions(
        task, size, detect, detector, min_face_size, label_column, label_pattern, subject_pattern
    )
    faces = options.load_faces(source, jobs)
    model = o.create_estimator(
        task, method, faces.images.shape[1:], threshold, merge, strips, vertical, overlap
    )
    arguments = split_options.build_arguments(faces)
    experiment: Any = qf.evaluation.evaluate_identity
    if task == o.Task.attribute:
        experiment, arguments["optimistic"] = qf.evaluation.cross_validate, optimistic
    with show_progress("Evaluating") as progress:
        result = experiment(
            model, faces.images, faces.labels, **arguments, n_jobs=jobs, progress=progress
        )
    settings = {
        "source": str(source),
        "task": task.value,
        "method": repr(model),
        "label_column": label_column,
    }
    fitted = None
    if report and not isinstance(model, qf.FaceRecognizer):
        fitted = model.fit(faces.images, faces.labels)
    outputs.write_result(result, faces, [options.describe_source(source)], settings, fitted)


def _check_pretrained_options(context: typer.Context, task: o.Task) -> None:
    if task != o.Task.identity:
        raise ValueError("--pretrained needs --task identity")
    for parameter in context.command.params:
        name = str(parameter.name)
        if name not in _PRETRAINED_PARAMETERS and context.params[name] != parameter.default:
            raise ValueError(f"{parameter.opts[0]} does not apply with --pretrained")


def sweep(
    source: o.Source,
    task: Annotated[
        o.Task, typer.Option(help="attribute: the quadtree study; identity: the strips study.")
    ] = o.Task.attribute,
    folds: experiments.Folds = None,
    gallery: experiments.GallerySize = None,
    seed: experiments.Seed = None,
    optimistic: o.Optimistic = False,
    transfer: Annotated[
        Path | None, typer.Option(help="Apply the best regions and weights to these other people.")
    ] = None,
    size: o.Size = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    label_column: o.LabelColumn = None,
    label_pattern: loading.LabelPattern = None,
    subject_pattern: loading.SubjectPattern = None,
    report: o.Report = None,
    csv: o.Csv = None,
    latex: experiments.Latex = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Run one of the papers' studies of layouts."""
    if transfer and (optimistic or task == o.Task.identity):
        raise ValueError("--transfer is for --task attribute, without --optimistic")
    split_options = SplitOptions(task, folds, gallery, seed)
    split_options.validate()
    outputs = OutputOptions(report, csv, latex, force, as_json)
    outputs.validate(source, transfer)
    options = LoadingOptions(
        task, size, detect, detector, min_face_size, label_column, label_pattern, subject_pattern
    )
    faces = options.load_faces(source, jobs)
    sources = [options.describe_source(source)]
    inputs: list[Any] = [faces.images, faces.labels]
    arguments = split_options.build_arguments(faces) | {"optimistic": optimistic}
    experiment: Any = qf.evaluation.quadtree_study
    if transfer:
        options = options._replace(size="{}x{}".format(*faces.images.shape[1:]))
        others = options.load_faces(transfer, jobs)
        sources.append(options.describe_source(transfer))
        inputs = [(each.images, each.labels, each.subjects) for each in (faces, others)]
        experiment, arguments = qf.evaluation.transfer_study, {}
        faces = replace(faces, skipped=faces.skipped + others.skipped)
    elif task == o.Task.identity:
        experiment = qf.evaluation.strips_study
        arguments |= {"size": None} if size else {}
    with show_progress("Sweeping") as progress:
        study = experiment(*inputs, **arguments, n_jobs=jobs, progress=progress)
    settings = {
        "source": str(source),
        "task": task.value,
        "transfer": transfer and str(transfer),
        "label_column": label_column,
    }
    outputs.write_result(study, faces, sources, settings)
