"""The arguments that several commands share, and their conversion to library objects."""

import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import quadface as qf

from ..support.arguments import Shape

ALL_CORES = -1


class Task(StrEnum):
    attribute = "attribute"
    identity = "identity"


class MethodName(StrEnum):
    classifier = "classifier"
    recognizer = "recognizer"
    quadtree = "quadtree"
    grid = "grid"
    pca = "pca"
    lda = "lda"
    ica = "ica"


Source = Annotated[
    Path,
    typer.Argument(
        metavar="PATH", help="A directory with a subdirectory for each label, or a CSV."
    ),
]
Photos = Annotated[list[Path], typer.Argument(help="Photos, directories of them, or CSVs.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
GalleryFile = Annotated[
    Path, typer.Argument(metavar="GALLERY", help="A .qfdb database, or a model file.")
]
TaskOption = Annotated[Task, typer.Option(help="What the labels are: a trait, or who it is.")]
MethodOption = Annotated[
    MethodName | None,
    typer.Option(help="By default classifier for an attribute and recognizer for identity."),
]
Threshold = Annotated[float | None, typer.Option(help="The quadtree's threshold.")]
Merge = Annotated[bool, typer.Option("--merge", help="Merge the quadtree's blocks.")]
Strips = Annotated[
    int | None, typer.Option(help="For pca, lda and ica: this many strips, not the whole face.")
]
Vertical = Annotated[bool, typer.Option("--vertical", help="Vertical strips, not horizontal.")]
Overlap = Annotated[float, typer.Option(help="The fraction of a strip shared with the one before.")]
Size = Annotated[
    str | None, typer.Option(metavar="HEIGHTxWIDTH", help="Resize to this, such as 128x128.")
]
ModelSize = Annotated[
    str | None,
    typer.Option(
        metavar="HEIGHTxWIDTH", help="The model's size: says that large photos are crops of a face."
    ),
]
Detect = Annotated[
    bool, typer.Option("--detect", help="Find and align each face (needs the detect extra).")
]
LabelColumn = Annotated[
    str | None, typer.Option("--label-column", help="The CSV column that holds the labels.")
]
Optimistic = Annotated[
    bool,
    typer.Option(
        "--optimistic", help="The paper's protocol, which learns from the test images too."
    ),
]
Top = Annotated[int, typer.Option(help="How many candidates to give for each photo.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]
Csv = Annotated[Path | None, typer.Option("--csv", help="Write the table to this file.")]
Report = Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that exist.")]
Jobs = Annotated[int, typer.Option("--jobs", help="Threads; -1 is all cores.")]


def parse_size(text: str | None) -> Shape | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"(\d+)(?:\s*[x,]\s*(\d+))?", text.strip().lower())):
        raise ValueError(f"--size must be HEIGHTxWIDTH, such as 128x128, not {text!r}")
    return int(sides[1]), int(sides[2] or sides[1])


def create_estimator(
    task: Task,
    method: MethodName | None,
    shape: Shape,
    threshold: float | None,
    merge: bool,
    strips: int | None,
    vertical: bool,
    overlap: float,
) -> Any:
    method = method or (MethodName.classifier if task == Task.attribute else MethodName.recognizer)
    is_subspace = method in (MethodName.pca, MethodName.lda, MethodName.ica)
    if (threshold is not None or merge) and method != MethodName.quadtree:
        raise ValueError("--threshold and --merge need --method quadtree")
    if strips is not None and not is_subspace:
        raise ValueError("--strips needs --method pca, lda or ica")
    if (vertical or overlap) and strips is None:
        raise ValueError("--vertical and --overlap need --strips")
    if is_subspace:
        orientation = "vertical" if vertical else "horizontal"
        return qf.SubspaceClassifier(
            method.value,
            None if strips is None else qf.Regions.strips(shape, strips, orientation, overlap),
        )
    if method == MethodName.quadtree:
        return (
            qf.QuadtreeLBPClassifier(merge=merge)
            if threshold is None
            else qf.QuadtreeLBPClassifier(threshold, merge)
        )
    if method == MethodName.grid:
        return qf.QuadtreeLBPClassifier(regions=8, weighted=False)
    return qf.FaceClassifier() if method == MethodName.classifier else qf.FaceRecognizer()
