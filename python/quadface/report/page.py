"""Rendering the page."""

from collections.abc import Mapping
from typing import Any

import jinja2

from ..evaluation import AttributeResult, IdentityResult, Result, StripsStudy
from ..imaging.pixels import convert_to_gray_uint8
from ..io.faces import Faces
from ..io.table_formats import list_columns
from ..support.atomic_write import AnyPath, write_atomically
from ..support.text import escape_text, format_cell
from .figures import RenderedFigure, render_charts, render_errors, render_maps
from .mean_face import MIN_SUBJECTS_FOR_MEAN, compute_mean_face
from .skipped import summarize_result


def write_report(
    result: Result,
    path: AnyPath,
    faces: Faces | None = None,
    model: Any = None,
    *,
    settings: Mapping[str, Any] | None = None,
    show_faces: bool = False,
) -> None:
    """Write one HTML page that needs no other file and runs no script.

    A page with any image that is derived from the faces is readable by its owner only.

    Parameters
    ----------
    result : Result
        Any result, study or comparison of `quadface.evaluation`.
    path : path
        A file to write or replace.
    faces : Faces, optional
        Adds the skipped files, and maps on the mean face if it averages five subjects or more.
    model : fitted estimator, optional
        Adds its regions, bases or evidence.
    settings : dict, optional
        Further values to list beside the versions.
    show_faces : bool
        Also show misclassified images, and the mean face of fewer than five subjects.

    Raises
    ------
    ValueError
        If `result` or `faces` has another type.
    """
    if not isinstance(result, Result) or not isinstance(faces, Faces | None):
        raise ValueError("write_report takes an evaluation's result, a path, Faces and a model")
    face_figures, notes = _render_face_figures(result, faces, model, show_faces)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        escape_text=escape_text, format_cell=format_cell, list_columns=list_columns
    )
    page = templates.get_template("page.html").render(
        summary=result._summarize(),
        headline=summarize_result(result, faces).headline,
        result=result,
        notes=[*result.notes, *notes],
        figures=[*render_charts(result), *face_figures],
        skipped=[] if faces is None else faces.skipped,
        settings=({} if model is None else {"method": model})
        | dict(settings or {})
        | {"images_sha256": " ".join(each["images_sha256"] for each in result.provenance.datasets)}
        | result.provenance.versions,
    )
    with write_atomically(path, private=bool(face_figures)) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")


def _render_face_figures(
    result: Result, faces: Faces | None, model: Any, show_faces: bool
) -> tuple[list[RenderedFigure], list[str]]:
    if faces is None or faces.labels is None:
        return [], []
    pixels, subjects = convert_to_gray_uint8(faces.images), faces.subjects
    has_gallery = result.provenance.parameters.get("gallery") is not None
    if subjects is None and (has_gallery or isinstance(result, IdentityResult | StripsStudy)):
        subjects = faces.labels
    mean_face = compute_mean_face(pixels, subjects)
    if mean_face is None and not show_faces:
        return [], [
            f"No average of the faces is shown: fewer than {MIN_SUBJECTS_FOR_MEAN} distinct people "
            "are known, so it could be a portrait."
        ]
    is_estimated = subjects is None and mean_face is not None
    notes = ["The mean face averages estimated subjects, since none were given."] * is_estimated
    mean_face = pixels.mean(axis=0) if mean_face is None else mean_face
    figures = list(render_maps(result, pixels, faces.labels, mean_face, model, show_faces))
    if show_faces and isinstance(result, AttributeResult | IdentityResult):
        figures += render_errors(result, pixels, faces.labels)
    return figures, notes
