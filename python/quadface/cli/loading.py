"""Loading images for a command, the options that control it, and the command that aligns them."""

import re
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options as o
from .output import print_result, print_to_stderr, show_progress, write_csv
lazy from ..imaging.preprocessing import get_preprocessing
lazy from ..io.aligned_images import write_aligned_image
lazy from ..io.entries import Skipped
lazy from ..io.faces import FaceLoader, Faces
lazy from ..io.layouts import collect_entries, collect_person_entries, describe_missing_labels

_MAX_FILE_NAME_LENGTH = 60


class DetectorName(StrEnum):
    cascade = "cascade"
    yunet = "yunet"


LabelPattern = Annotated[
    str | None,
    typer.Option(
        "--label-pattern",
        metavar="REGEX",
        help=r"Take the label from the group of this pattern in the file name: 'User\.(\d+)'.",
    ),
]
SubjectPattern = Annotated[
    str | None,
    typer.Option(
        "--subject-pattern",
        metavar="REGEX",
        help="Take the person from the group of this pattern in the file name.",
    ),
]
DetectorOption = Annotated[
    DetectorName | None,
    typer.Option("--detector", help="Locate and align each face with this detector."),
]
MinFaceSize = Annotated[
    int | None,
    typer.Option(
        "--min-face-size", metavar="PIXELS", help="The width of the smallest face to search for."
    ),
]


def create_face_loader(
    source: Path | list[Path],
    jobs: int,
    size: str | None = None,
    *,
    task: o.Task | None = None,
    person: str | None = None,
    like: Any = None,
    detect: bool = False,
    detector: DetectorName | None = None,
    min_face_size: int | None = None,
    label_column: str | None = None,
    label_pattern: str | None = None,
    subject_pattern: str | None = None,
) -> FaceLoader:
    """Return a loader for the values of the shared options.

    With a `task`, every image has a label, which for identity is the person, unless `person`
    (--name) names all images. Without one, labels are optional and no image is left out for them.
    """
    label_options: dict[str, Any] = {
        "label_column": label_column,
        "label_pattern": label_pattern,
        "subject_pattern": subject_pattern,
    }
    if task == o.Task.identity:
        listing = collect_person_entries(source, person, **label_options)
    else:
        listing = collect_entries(source, keep_unlabeled=task is None, **label_options)
        unlabeled_paths = [entry.path for entry in listing.entries if entry.label is None]
        if task is not None and unlabeled_paths:
            raise ValueError(describe_missing_labels(unlabeled_paths))
    return FaceLoader(
        listing,
        o.parse_size(size),
        detect=detector.value if detector else detect,
        like=like,
        min_face_size=min_face_size,
        n_jobs=jobs,
    )


def load_faces_with_progress(
    source: Path | list[Path], jobs: int, size: str | None = None, **options: Any
) -> Faces:
    """Return all crops, and print the skipped files. `options` are for `create_face_loader`."""
    with show_progress("Reading") as progress:
        faces = create_face_loader(source, jobs, size, **options).load_all(progress)
    print_skipped(faces.skipped)
    return faces


def iterate_faces_with_progress(loader: FaceLoader) -> Iterator[Faces]:
    """Yield the crops in batches, then print the skipped files."""
    with show_progress("Reading") as progress:
        yield from loader.iterate_batches(progress)
    print_skipped(loader.skipped)


def print_skipped(skipped: list[Skipped]) -> None:
    for path, reason in skipped:
        print_to_stderr(f"Skipped {path}: {reason}")


def summarize_loading(
    image_count: int, preprocessing: object, skipped: list[Skipped]
) -> dict[str, Any]:
    return {
        "images": image_count,
        "preprocessing": str(preprocessing or "none"),
        "skipped": [{"path": str(path), "reason": reason} for path, reason in skipped],
    }


def summarize_faces(faces: Faces) -> dict[str, Any]:
    return summarize_loading(len(faces), get_preprocessing(faces.images), faces.skipped)


def align(
    source: Annotated[
        Path, typer.Argument(metavar="PATH", help="An image, a directory of them, or a CSV.")
    ],
    output_directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="Where the faces and their CSV go.")
    ],
    size: o.Size = None,
    detector: DetectorOption = None,
    min_face_size: MinFaceSize = None,
    label_column: o.LabelColumn = None,
    label_pattern: LabelPattern = None,
    subject_pattern: SubjectPattern = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Write each image's aligned face as a PNG.

    Eyes come from a CSV's columns, or else are detected. DIRECTORY/faces.csv lists the results.
    """
    manifest_path = output_directory / "faces.csv"
    if (
        output_directory.exists()
        and not force
        and (not output_directory.is_dir() or any(output_directory.iterdir()))
    ):
        raise FileExistsError(
            f"{output_directory} is not an empty directory: choose another, or pass --force to "
            "write into it"
        )
    if manifest_path.resolve() == source.resolve():
        raise ValueError(f"{source} is an input, so it cannot be an output too")
    listing = collect_entries(
        source,
        label_column=label_column,
        label_pattern=label_pattern,
        subject_pattern=subject_pattern,
    )
    loader = FaceLoader(
        listing,
        o.parse_size(size),
        detect=detector.value if detector else True,
        min_face_size=min_face_size,
        n_jobs=jobs,
    )
    reserved_paths = {str(entry.path.resolve()).casefold() for entry in listing.entries}
    rows = []
    for faces in iterate_faces_with_progress(loader):
        columns = {"label": faces.labels, "subject": faces.subjects, "split": faces.splits}
        for index, path in enumerate(faces.paths):
            row = {name: values[index] for name, values in columns.items() if values is not None}
            directory = output_directory.joinpath(
                *(_sanitize_file_name(row[name]) for name in ("split", "label") if name in row)
            )
            target = _reserve_path(directory, _sanitize_file_name(path.stem), reserved_paths)
            directory.mkdir(parents=True, exist_ok=True)
            write_aligned_image(faces.images[index], loader.preprocessing, target)
            relative_path = target.relative_to(output_directory).as_posix()
            rows.append({"path": f"./{relative_path}", **row, "source": str(path)})
    write_csv(manifest_path, rows)
    print_result(
        as_json,
        summarize_loading(len(rows), loader.preprocessing, loader.skipped) | {"faces": rows},
        [f"Wrote {len(rows)} aligned faces to {output_directory}."],
    )


def _reserve_path(directory: Path, stem: str, reserved_paths: set[str]) -> Path:
    """Return a PNG path that is neither an input nor an earlier output, on any file system."""
    path, copy_number = directory / f"{stem}.png", 1
    while (key := str(path.resolve()).casefold()) in reserved_paths:
        copy_number += 1
        path = directory / f"{stem}-{copy_number}.png"
    reserved_paths.add(key)
    return path


def _sanitize_file_name(text: str) -> str:
    """A label must not lead out of the directory, or hide the file."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", text[:_MAX_FILE_NAME_LENGTH])
