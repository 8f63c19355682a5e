"""The commands that apply a model to new photos."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ..support.text import Table
from . import gallery_database, loading
from . import options as o
from .model_access import (
    NO_THRESHOLD_NOTE,
    can_accept_faces,
    check_is_fitted,
    ensure_calibrated,
    open_model,
    reject_model_file_options,
)
from .output import print_result, validate_output_paths, write_csv
lazy from ..matching.ranking import Matches
lazy from ..recognition.pipeline import RecognitionPipeline
lazy from ..support.arguments import get_thread_count

_SCORE_NOTE = "A higher score is closer; it is not a percentage."
_CLOSED_SET_NOTE = (
    "This method has no threshold, so only the nearest label is given, and a stranger has one too."
)


def predict(
    model_file: o.ModelFile,
    photos: o.Photos,
    top: o.Top = 1,
    size: o.ModelSize = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    csv_path: o.Csv = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Label new photos, prepared as the model's were."""
    if gallery_database.is_gallery_database(model_file):
        raise ValueError(f"{model_file} is a gallery database: use identify")
    validate_output_paths(force, csv_path, inputs=[model_file, *photos])
    options = {"size": size, "detect": detect, "detector": detector, "min_face_size": min_face_size}
    _apply_model(model_file, photos, options, top, csv_path, as_json, jobs, is_open_set=False)


def identify(
    gallery: o.GalleryFile,
    photos: o.Photos,
    annotate: Annotated[
        Path | None,
        typer.Option(
            metavar="OUTPUT_DIRECTORY", help="Write copies with boxes and labels (.qfdb only)."
        ),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="The false-accept rate per face (.qfdb only).")
    ] = None,
    top: o.Top = 1,
    size: o.ModelSize = None,
    detect: o.Detect = False,
    detector: loading.DetectorOption = None,
    min_face_size: loading.MinFaceSize = None,
    csv_path: o.Csv = None,
    force: o.Force = False,
    as_json: o.Json = False,
    jobs: o.Jobs = o.ALL_CORES,
) -> None:
    """Name the people in new photos. A stranger gets no label."""
    if gallery_database.is_gallery_database(gallery):
        reject_model_file_options(size=size, detector=detector, top=top != 1)
        return gallery_database.identify_photos(
            gallery,
            photos,
            annotate=annotate,
            csv_path=csv_path,
            rate=rate,
            min_face_size=min_face_size,
            force=force,
            as_json=as_json,
            jobs=jobs,
        )
    if annotate is not None or rate is not None:
        raise ValueError(
            "--annotate and --rate need a .qfdb gallery; calibrate sets a model file's rate"
        )
    validate_output_paths(force, csv_path, inputs=[gallery, *photos])
    options = {"size": size, "detect": detect, "detector": detector, "min_face_size": min_face_size}
    _apply_model(gallery, photos, options, top, csv_path, as_json, jobs, is_open_set=True)


def _apply_model(
    model_file: Path,
    photos: list[Path],
    loader_options: dict[str, Any],
    top: int,
    csv_path: Path | None,
    as_json: bool,
    jobs: int,
    is_open_set: bool,
) -> None:
    model = open_model(model_file)
    is_pipeline = isinstance(model, RecognitionPipeline)
    if not is_pipeline and not hasattr(model, "rank"):
        raise ValueError(
            f"{model_file} holds a {type(model).__name__}, which does not label photos"
        )
    check_is_fitted(model, model_file)
    if (
        jobs == o.ALL_CORES
        and len(photos) == 1
        and photos[0].is_file()
        and not _is_table(photos[0])
    ):
        jobs = 1  # Counting the cores imports joblib, which takes longer than one image.
    thread_count = get_thread_count(jobs)
    if is_pipeline:
        model = ensure_calibrated(model, thread_count)
        preprocessing, rank = (
            model.preprocessing,
            partial(model.identify, thread_count=thread_count),
        )
    else:
        preprocessing, rank = model.preprocessing_, model.set_params(n_jobs=jobs).rank
    is_open_set |= is_pipeline
    score_name = "probability" if type(model).__name__ == "FaceClassifier" else "score"

    loader = loading.create_face_loader(photos, jobs, like=preprocessing, **loader_options)
    results = [
        result
        for faces in loading.iterate_faces_with_progress(loader)
        for result in _build_results(faces.paths, rank(faces.images, top), score_name, is_open_set)
    ]
    notes = [_SCORE_NOTE] if score_name == "score" else []
    if is_open_set and not (is_pipeline and can_accept_faces(model)):
        notes.append(NO_THRESHOLD_NOTE if is_pipeline else _CLOSED_SET_NOTE)
    skipped_rows = [{"path": str(path), "skipped": reason} for path, reason in loader.skipped]
    write_csv(csv_path, _build_rows(results, score_name, None) + skipped_rows)
    summary = loading.summarize_loading(len(results), loader.preprocessing, loader.skipped)
    rows = _build_rows(results, score_name, "(unknown)")
    print_result(as_json, summary | {"results": results, "notes": notes}, notes, rows)


def _is_table(path: Path) -> bool:
    return path.suffix.casefold() in (".csv", ".tsv", ".txt")


def _build_results(
    paths: list[Path], matches: Matches, score_name: str, is_open_set: bool
) -> Table:
    results = []
    for index, path in enumerate(paths):
        pairs = zip(matches.labels[index].tolist(), matches.scores[index].tolist(), strict=True)
        candidates = [{"label": label, score_name: score} for label, score in pairs]
        result = {"path": str(path), **candidates[0]}
        if is_open_set:
            known = None if matches.known is None else bool(matches.known[index])
            nearest_label = result["label"]
            label = nearest_label if known else None
            result |= {"label": label, "nearest_label": nearest_label, "known": known}
        results.append(result | {"candidates": candidates})
    return results


def _build_rows(results: Table, score_name: str, unknown_text: str | None) -> Table:
    """Return one row for each candidate. Only the first row of a photo can have a `label`."""
    rows = []
    for result in results:
        for rank, candidate in enumerate(result["candidates"], 1):
            row = {"path": result["path"]}
            if "known" in result:
                label = result["label"] if result["known"] else unknown_text
                row["label"] = label if rank == 1 else None
            if len(result["candidates"]) > 1:
                row["rank"] = rank
            row["nearest_label" if "known" in result else "label"] = candidate["label"]
            rows.append(row | {score_name: candidate[score_name]})
    return rows
