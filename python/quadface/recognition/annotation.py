"""Annotated copies of photos, under names that replace no input and no other copy."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..support.atomic_write import write_atomically
from ..support.jobs import Progress, iterate_jobs
from .drawing import annotate_image
from .faces import ImageFaces

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif", ".avif", ".webp")
_JPEG_QUALITY = 90


def write_annotated_images(
    results: Sequence[ImageFaces], directory: Path, n_jobs: int | None, progress: Progress
) -> list[Path]:
    """Write a copy of each file. The copies keep the layout below the files' common directory."""
    sources = [Path(os.path.abspath(result.source)) for result in results]  # noqa: PTH100
    root = os.path.commonpath([source.parent for source in sources])
    reserved = {_compute_path_key(source) for source in sources}
    targets = []
    for source in sources:
        # A lossless copy of a photo from a lossy format would be many times larger.
        suffix = ".jpg" if source.suffix.casefold() in _JPEG_SUFFIXES else ".png"
        parent = directory / source.parent.relative_to(root)
        target, copy_number = parent / f"{source.stem}{suffix}", 1
        while _compute_path_key(target) in reserved:
            copy_number += 1
            target = parent / f"{source.stem}-{copy_number}{suffix}"
        reserved.add(_compute_path_key(target))
        targets.append(target)
    jobs = list(zip(results, targets, strict=True))
    return list(iterate_jobs(_write_copy, jobs, n_jobs, progress, limit_blas=False))


def _compute_path_key(path: Path) -> str:
    return str(path.resolve()).casefold()


def _write_copy(result: ImageFaces, target: Path) -> Path:
    image = annotate_image(result.source, result.faces)
    target.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(target, private=True) as temporary_path:
        image.save(
            temporary_path, "PNG" if target.suffix == ".png" else "JPEG", quality=_JPEG_QUALITY
        )
    return target
