"""The commands that compare methods and repeat results: compare and rerun."""

from pathlib import Path
from typing import Annotated

import typer

from . import experiments, loading
from . import options as o
from .experiments import LoadingOptions, OutputOptions, SplitOptions, print_tables
from .output import show_progress
lazy from ..evaluation import compare_methods, rerun_result

_DEFAULT_METHODS = {
    o.Task.attribute: [
        o.MethodName.classifier,
        o.MethodName.quadtree,
        o.MethodName.grid,
        o.MethodName.lda,
    ],
    o.Task.identity: [o.MethodName.recognizer, o.MethodName.grid, o.MethodName.pca],
}


def compare(
    source: o.Source,
    task: o.TaskOption = o.Task.attribute,
    methods: Annotated[
        list[o.MethodName] | None,
        typer.Option("--method", help="A method to compare; give two or more, or none."),
    ] = None,
    folds: experiments.Folds = None,
    gallery: experiments.GallerySize = None,
    repeats: experiments.Repeats = 1,
    seed: experiments.Seed = None,
    alpha: Annotated[float, typer.Option(help="The family-wise significance level.")] = 0.05,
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
    """Measure several methods on the same splits, and test their differences by subject."""
    methods = list(dict.fromkeys(methods or _DEFAULT_METHODS[task]))
    if len(methods) < 2:
        raise ValueError("give --method for two or more different methods")
    split_options = SplitOptions(task, folds, gallery, seed, repeats)
    split_options.validate()
    outputs = OutputOptions(report, csv, latex, force, as_json)
    outputs.validate(source)
    options = LoadingOptions(
        task, size, detect, detector, min_face_size, label_column, label_pattern, subject_pattern
    )
    faces = options.load_faces(source, jobs)
    shape = faces.images.shape[1:]
    estimators = {
        method.value: o.create_estimator(task, method, shape, None, False, None, False, 0.0)
        for method in methods
    }
    with show_progress("Comparing") as progress:
        result = compare_methods(
            estimators,
            faces.images,
            faces.labels,
            **split_options.build_arguments(faces),
            alpha=alpha,
            n_jobs=jobs,
            progress=progress,
        )
    settings = {"source": str(source), "task": task.value, "label_column": label_column}
    outputs.write_result(result, faces, [options.describe_source(source)], settings)


def rerun(
    path: Annotated[
        Path, typer.Argument(metavar="RESULT.json", help="The output of --json, or of to_json.")
    ],
    sources: Annotated[
        list[Path] | None,
        typer.Option("--source", help="The data, if it has moved; twice for a transfer study."),
    ] = None,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Repeat the experiment of a result file. The exit status is 1 if a figure differs."""
    with show_progress("Repeating") as progress:
        result, differences, changed_versions = rerun_result(
            path, *sources or (), n_jobs=jobs, progress=progress
        )
    summary = result._summarize()
    lines = [
        f"Not reproduced: {', '.join(differences)} differ from {path}."
        if differences
        else f"Reproduced: every figure equals that of {path}.",
        *(f"Note: {name} was {old} and is {new}." for name, (old, new) in changed_versions.items()),
        f"Protocol: {result.protocol}.",
        "",
        summary.headline,
    ]
    data = {
        "reproduced": not differences,
        "differences": differences,
        "changed_versions": changed_versions,
        "result": result.to_dict(),
    }
    print_tables(as_json, data, lines, summary.tables)
    if differences:
        raise typer.Exit(1)
