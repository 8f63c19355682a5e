"""An HTML page with the faces of each cluster."""

import base64
import io
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2
from PIL import Image

from ..imaging.pyramid import ImagePyramid
from ..imaging.rgb_warp import Similarity
from ..io.images import read_image
from ..recognition.faces import DetectedFace
from ..support.atomic_write import AnyPath, write_atomically
from ..support.jobs import Progress, iterate_jobs
from ..support.text import escape_text

_THUMBNAIL_SIDE = 112
# The thumbnail's side as a multiple of the longer side of the face's box.
_THUMBNAIL_SPAN = 1.3


class _Thumbnail(NamedTuple):
    source: str
    name: str
    cluster_id: int
    base64_jpeg: str


def write_contact_sheet(
    faces: Iterable[DetectedFace],
    path: AnyPath,
    *,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> None:
    """Write one HTML page that shows each cluster's faces and is readable by its owner only.

    Parameters
    ----------
    faces : iterable of DetectedFace
        The result of `cluster_faces` on files, which are read again.
    path : path
        The file to write or replace.
    n_jobs : int, optional
        The number of joblib workers; -1 is one for each core.
    progress : callable, optional
        Called with (images done, images in all).

    Raises
    ------
    ValueError
        If a face has no `cluster_id`, or its `source` is not a file.
    """
    faces_by_source = defaultdict(list)
    for face in faces:
        if face.cluster_id is None or not Path(face.source or "").is_file():
            raise ValueError(f"faces must come from cluster_faces on files, but one is {face}")
        faces_by_source[face.source].append(face)
    clusters = defaultdict(list)
    jobs = list(faces_by_source.items())
    for thumbnails in iterate_jobs(_render_thumbnails, jobs, n_jobs, progress, limit_blas=False):
        for thumbnail in thumbnails:
            clusters[thumbnail.cluster_id].append(thumbnail)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
    )
    environment.filters["escape_text"] = escape_text
    groups = [clusters[cluster_id] for cluster_id in sorted(clusters)]
    page = environment.get_template("contact_sheet.html").stream(
        clusters=[group for group in groups if len(group) > 1],
        singletons=[group[0] for group in groups if len(group) == 1],
        face_count=sum(map(len, groups)),
        image_count=len(jobs),
        skipped=getattr(faces, "skipped", []),
        side=_THUMBNAIL_SIDE,
    )
    with write_atomically(path, private=True) as temporary_path:
        page.dump(os.fspath(temporary_path), "utf-8")


def _render_thumbnails(source: str, faces: list[DetectedFace]) -> list[_Thumbnail]:
    steps = [_THUMBNAIL_SPAN * max(face.bbox[2:]) / _THUMBNAIL_SIDE for face in faces]
    decoded = read_image(source, min(steps))
    pyramid = ImagePyramid(decoded.full_shape, lambda _: decoded.pixels)
    thumbnails = []
    for face, step in zip(faces, steps, strict=True):
        left, top, width, height = face.bbox
        center = complex(left + width / 2, top + height / 2)
        similarity = Similarity(center - step * _THUMBNAIL_SIDE * (0.5 + 0.5j), step)
        pixels = pyramid.warp(similarity, (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), 0)
        Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=85)
        encoded = base64.b64encode(buffer.getvalue()).decode()
        name = Path(source).name
        thumbnails.append(_Thumbnail(source, name, face.cluster_id or 0, encoded))
    return thumbnails
