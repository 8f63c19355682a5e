"""What enroll, identify, forget, calibrate and info do when the gallery is a .qfdb database."""

from pathlib import Path
from typing import Any

from .loading import print_skipped
from .output import print_result, show_progress, validate_output_paths, write_csv
lazy from ..io.entries import Entry, Skipped
lazy from ..io.file_types import SQLITE_HEADER
lazy from ..io.layouts import collect_entries, collect_person_entries
lazy from ..recognition.annotation import write_annotated_images
lazy from ..recognition.enrollment import ALREADY_ENROLLED, EnrollmentReport
lazy from ..recognition.faces import DetectedFace, ImageFaces
lazy from ..recognition.gallery import Gallery

BBOX_COLUMNS = ("left", "top", "width", "height")
_GALLERY_SUFFIX = ".qfdb"
_MAX_LISTED_LABELS = 50


def is_gallery_database(path: Path) -> bool:
    """Return whether `path` has the suffix .qfdb, or is an SQLite file such as a backup."""
    if path.suffix.casefold() == _GALLERY_SUFFIX:
        return True
    if not path.expanduser().is_file():
        return False
    with path.expanduser().open("rb") as file:
        return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def open_gallery(path: Path, **options: Any) -> Gallery:
    """Open a database that exists, so that a mistyped name does not create one."""
    if not path.expanduser().exists():
        raise FileNotFoundError(f"{path} does not exist: `quadface enroll` creates a gallery")
    if not is_gallery_database(path):
        raise ValueError(f"{path} is not a gallery database ({_GALLERY_SUFFIX})")
    return Gallery(path, create=False, **options)


def enroll_photos(
    path: Path,
    photos: list[Path],
    *,
    name: str | None,
    label_column: str | None,
    label_pattern: str | None,
    subject_pattern: str | None,
    min_face_size: int | None,
    as_json: bool,
    jobs: int,
) -> None:
    label_options: dict[str, Any] = {
        "label_column": label_column,
        "label_pattern": label_pattern,
        "subject_pattern": subject_pattern,
    }
    if not path.expanduser().exists():
        # Invalid arguments must not leave an empty database.
        collect_person_entries(photos, name, **label_options)
    with Gallery(path, n_jobs=jobs, min_face_size=min_face_size) as gallery:
        with show_progress("Enrolling") as progress:
            report = gallery.enroll(photos, name, **label_options, progress=progress)
        print_enrollment(gallery, report, as_json)


def print_enrollment(gallery: Gallery, report: EnrollmentReport, as_json: bool) -> None:
    skipped = [item for item in report.skipped if item.reason != ALREADY_ENROLLED]
    repeated_count = len(report.skipped) - len(skipped)
    print_skipped(skipped)
    if skipped and not report.added and not repeated_count:
        raise ValueError(f"nothing was enrolled: skipped {format_count(len(skipped), 'file')}")
    labels = list(dict.fromkeys(template.label for template in report.added))
    lines = [f"Added {format_count(len(report.added), 'template')}."]
    if labels:
        lines.append(f"Enrolled: {join_labels(labels)}")
    if repeated_count:
        lines.append(f"Skipped {format_count(repeated_count, 'image')} already enrolled.")
    data = {
        "added": len(report.added),
        "already_enrolled": repeated_count,
        "skipped": describe_skipped(skipped),
    }
    print_change(gallery, lines, data, as_json)


def identify_photos(
    path: Path,
    photos: list[Path],
    *,
    annotate: Path | None,
    csv_path: Path | None,
    rate: float | None,
    min_face_size: int | None,
    force: bool,
    as_json: bool,
    jobs: int,
) -> None:
    with open_gallery(
        path, false_accept_rate=rate, n_jobs=jobs, min_face_size=min_face_size
    ) as gallery:
        entries = collect_entries(photos, keep_unlabeled=True).entries
        validate_output_paths(force, csv_path, inputs=[path, *list_inputs(photos, entries)])
        if annotate is not None:
            annotate = _validate_output_directory(annotate, force)
        if gallery.template_count == 0:
            raise ValueError(f"nobody is enrolled in {path}")
        with show_progress("Identifying") as progress:
            results = list(gallery.identify_images(photos, progress=progress))
        data = _describe_threshold(gallery)
    skipped = [Skipped(Path(r.source), r.skipped_reason) for r in results if r.skipped_reason]
    print_skipped(skipped)
    if skipped and all(result.skipped_reason and not result.faces for result in results):
        raise ValueError("none of the files can be read as an image")
    rows = [row for result in results for row in _build_rows(result)]
    write_csv(csv_path, rows)
    lines = [f"A face gets a label if its cosine similarity is above {data['threshold']:.3f}."]
    if annotate is not None:
        readable = [result for result in results if result.faces or not result.skipped_reason]
        with show_progress("Drawing") as progress:
            paths = write_annotated_images(readable, annotate, jobs, progress)
        data["annotated"] = list(map(str, paths))
        lines.append(f"Wrote {format_count(len(paths), 'annotated image')} to {annotate}.")
    data |= {
        "results": [describe_face(face) for result in results for face in result.faces],
        "no_face": [r.source for r in results if not r.faces and not r.skipped_reason],
        "skipped": describe_skipped(skipped),
    }
    print_result(as_json, data, lines, list(map(_format_row, rows)))


def forget_person(path: Path, name: str, *, as_json: bool) -> None:
    with open_gallery(path) as gallery:
        count = gallery.remove_label(name)
        lines = [f"Forgot {name} and {format_count(count, 'template')}."]
        print_change(gallery, lines, {"forgotten": name, "removed": count}, as_json)


def calibrate_threshold(
    path: Path,
    strangers: list[Path] | None,
    *,
    rate: float | None,
    min_face_size: int | None,
    as_json: bool,
    jobs: int,
) -> None:
    if not strangers:
        raise ValueError(
            f"the threshold of {path} already follows its own templates: pass photos of "
            "strangers to check it, or pass --rate to `quadface identify`"
        )
    with open_gallery(path, n_jobs=jobs, min_face_size=min_face_size) as gallery:
        with show_progress("Calibrating") as progress:
            calibration = gallery.calibrate(strangers, rate, progress=progress)
        data = _describe_threshold(gallery)
        line = (
            f"Calibrated on about {calibration.impostor_count} strangers. The threshold is "
            f"{gallery.threshold:.3f} for a false accept rate of "
            f"{calibration.false_accept_rate:g} per face."
        )
        print_change(gallery, [line], data | {"calibration": calibration._asdict()}, as_json)


def print_info(path: Path, *, as_json: bool) -> None:
    with open_gallery(path) as gallery:
        labels, calibration = gallery.labels, gallery.calibration
        specs = gallery.component_specs
        data = {"templates": gallery.template_count} | _describe_threshold(gallery)
    lines = [
        f"labels ({len(labels)}): {join_labels(labels) or 'none'}",
        f"templates: {data['templates']}",
        f"components: {', '.join(f'{spec.name} version {spec.version}' for spec in specs)}",
        f"false accept rate: {data['false_accept_rate']:g} per face",
        f"threshold: {data['threshold']:.3f}",
        f"calibration: {f'{calibration.impostor_count} strangers' if calibration else 'none'}",
    ]
    data |= {
        "labels": labels,
        "components": [spec.to_state() for spec in specs],
        "calibration": calibration and calibration._asdict(),
    }
    print_result(as_json, data, lines)


def print_change(gallery: Gallery, lines: list[str], data: dict[str, Any], as_json: bool) -> None:
    labels, template_count = gallery.labels, gallery.template_count
    summary = (
        f"The gallery has {format_count(template_count, 'template')} of "
        f"{format_count(len(labels), 'label')}."
    )
    print_result(as_json, data | {"labels": labels, "templates": template_count}, [*lines, summary])


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def list_inputs(photos: list[Path], entries: list[Entry]) -> list[Path]:
    """Return the files that an output must not replace."""
    return [path for path in [*photos, *(entry.path for entry in entries)] if path.is_file()]


def describe_skipped(skipped: list[Skipped]) -> list[dict[str, str]]:
    return [{"path": str(path), "reason": reason} for path, reason in skipped]


def describe_face(face: DetectedFace) -> dict[str, Any]:
    return {
        "path": face.source,
        "label": face.label,
        "nearest_label": face.nearest_label,
        "score": face.score,
        "bbox": face.bbox,
        "landmarks": face.landmarks.round(1).tolist(),
    }


def split_bbox(bbox: tuple[int, ...] | None) -> dict[str, int | None]:
    return dict(zip(BBOX_COLUMNS, bbox or [None] * 4, strict=True))


def _describe_threshold(gallery: Gallery) -> dict[str, Any]:
    # JSON has no infinity, and no cosine exceeds 1.
    threshold = min(gallery.threshold, 1.0)
    return {"false_accept_rate": gallery.false_accept_rate, "threshold": threshold}


def join_labels(labels: list[str]) -> str:
    hidden_count = len(labels) - _MAX_LISTED_LABELS
    suffix = f" and {hidden_count} more" if hidden_count > 0 else ""
    return ", ".join(labels[:_MAX_LISTED_LABELS]) + suffix


def _validate_output_directory(directory: Path, force: bool) -> Path:
    directory = directory.expanduser()
    if directory.exists() and not directory.is_dir():
        raise NotADirectoryError(f"--annotate needs a directory, but {directory} is a file")
    if directory.exists() and not force and any(directory.iterdir()):
        raise FileExistsError(
            f"{directory} is not empty: choose another directory, or pass --force to write into it"
        )
    return directory


def _build_rows(result: ImageFaces) -> list[dict[str, Any]]:
    """Return a row for each face, or one row that says why there is none."""
    faces: list[DetectedFace | None] = [*result.faces] or [None]
    return [
        {
            "path": result.source,
            "label": face and face.label,
            "nearest_label": face and face.nearest_label,
            "score": face and face.score,
            **split_bbox(face.bbox if face else None),
            "note": result.skipped_reason or (None if face else "no face was found"),
        }
        for face in faces
    ]


def _format_row(row: dict[str, Any]) -> dict[str, Any]:
    is_unknown = row["label"] is None and row["nearest_label"] is not None
    return row | {"label": "(unknown)"} if is_unknown else row
