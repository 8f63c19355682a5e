"""The commands that use the pretrained networks without a gallery."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from . import options as o
from .gallery_database import describe_skipped, format_count, list_inputs, split_bbox
from .loading import MinFaceSize, print_skipped
from .output import print_result, show_progress, validate_output_paths, write_csv
lazy from ..inference.weights import download_weights
lazy from ..io.layouts import collect_entries
lazy from ..recognition.faces import cluster_faces, verify_faces
lazy from ..report.contact_sheet import write_contact_sheet

# 1 and 2 are the statuses of errors.
_NO_MATCH_STATUS = 3


def download_models(
    directory: Annotated[
        Path | None,
        typer.Argument(help="Where to put them. Default: QUADFACE_MODELS, or the user's cache."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Download the pretrained weights, for a machine that will be offline."""
    paths = download_weights(directory)
    lines = [f"Verified {path}" for path in paths]
    if directory is not None:
        lines.append("Set QUADFACE_MODELS to this directory, or to a copy of it, to use them.")
    print_result(as_json, {"paths": list(map(str, paths))}, lines)


def verify_photos(
    photo_a: Annotated[Path, typer.Argument(help="A photo with one face, or one dominant face.")],
    photo_b: Annotated[Path, typer.Argument(help="Another such photo.")],
    rate: Annotated[
        float, typer.Option("--rate", help="The false-accept rate per pair, as a fraction.")
    ] = 0.01,
    min_face_size: MinFaceSize = None,
    as_json: o.Json = False,
) -> None:
    """Decide whether two photos show the same person.

    The exit status is 0 if they do and 3 if they do not.
    """
    result = verify_faces(photo_a, photo_b, false_accept_rate=rate, min_face_size=min_face_size)
    data = {
        "is_match": result.is_match,
        "score": result.score,
        "threshold": result.threshold,
        "false_accept_rate": rate,
        "faces": [{"path": face.source, "bbox": face.bbox} for face in result.faces],
    }
    line = (
        f"{'Same person' if result else 'No match'}: the cosine similarity is {result.score:.3f} "
        f"and the threshold is {result.threshold:.3f}."
    )
    print_result(as_json, data, [line])
    if not result:
        raise typer.Exit(_NO_MATCH_STATUS)


def cluster_photos(
    photos: o.Photos,
    report: Annotated[
        Path | None, typer.Option("--report", help="Write an HTML contact sheet to this file.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="The lowest mean cosine similarity at which clusters merge."),
    ] = None,
    min_face_size: MinFaceSize = None,
    csv_path: o.Csv = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Group every face in a set of photos by person."""
    entries = collect_entries(photos, keep_unlabeled=True).entries
    validate_output_paths(force, csv_path, report, inputs=list_inputs(photos, entries))
    with show_progress("Detecting") as progress:
        faces = cluster_faces(
            photos, threshold=threshold, min_face_size=min_face_size, n_jobs=jobs, progress=progress
        )
    print_skipped(faces.skipped)
    if not faces:
        raise ValueError(f"no face was found in {format_count(len(entries), 'image')}")
    ordered = sorted(faces, key=lambda face: face.cluster_id or 0)
    rows = [
        {"cluster_id": face.cluster_id, "path": face.source} | split_bbox(face.bbox)
        for face in ordered
    ]
    skipped = describe_skipped(faces.skipped)
    write_csv(
        csv_path,
        [row | {"note": None} for row in rows]
        + [{"path": item["path"], "note": item["reason"]} for item in skipped],
    )
    sizes = Counter(face.cluster_id for face in ordered)
    lines = [f"Found {format_count(len(faces), 'face')} in {format_count(len(sizes), 'cluster')}."]
    if report is not None:
        with show_progress("Drawing") as progress:
            write_contact_sheet(faces, report, n_jobs=jobs, progress=progress)
        lines.append(f"Wrote {report}.")
    data = {
        "cluster_sizes": list(sizes.values()),
        "results": [
            {"cluster_id": face.cluster_id, "path": face.source, "bbox": face.bbox}
            for face in ordered
        ],
        "skipped": skipped,
    }
    print_result(as_json, data, lines, None if csv_path or report else rows)


COMMANDS: dict[str, Callable[..., None]] = {
    "verify": verify_photos,
    "cluster": cluster_photos,
    "download": download_models,
}
