"""ORL and FEI, from their owners or from a copy you already have."""

import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
lazy import pooch

from ..io.faces import Faces, load_faces
from ..support.atomic_write import AnyPath
from ..support.labels import get_natural_sort_key

ORL_URLS = ("https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip",)
FEI_URLS = tuple(
    f"https://fei.edu.br/~cet/frontalimages_spatiallynormalized_part{part}.zip" for part in (1, 2)
)
_ORL_TERMS = "ORL faces: when you use them, give credit to Olivetti Research Laboratory."
_FEI_TERMS = "FEI faces, by Centro Universitario da FEI: research use only, no redistribution."


def fetch_orl(
    source: AnyPath | None = None, *, cache: AnyPath | None = None, urls: Sequence[str] = ORL_URLS
) -> Faces:
    """Load the ORL faces: 40 people with 10 images each.

    Give credit to Olivetti Research Laboratory when you use them.

    Parameters
    ----------
    source : path, optional
        A local directory or zip file to read instead of downloading.
    cache : path, optional
        The directory for downloaded and extracted files. By default it is the user's cache.
    urls : sequence of str
        The zip files to download.

    Returns
    -------
    Faces
        Images of 112x92 pixels. `labels` and `subjects` are both the person.

    Raises
    ------
    ValueError
        If an archive is damaged, or has none of the data set's images.
    OSError
        If `source` does not exist, or a download fails.

    References
    ----------
    Samaria and Harter, "Parameterisation of a Stochastic Model for Human Face Identification",
    IEEE Workshop on Applications of Computer Vision, 1994.
    """
    faces = _fetch_dataset(source, cache, urls, _ORL_TERMS, r"s\d+/\d+\.pgm")
    people = np.array([path.parent.name for path in faces.paths])
    return replace(faces, labels=people, subjects=people)


def fetch_fei(
    source: AnyPath | None = None, *, cache: AnyPath | None = None, urls: Sequence[str] = FEI_URLS
) -> Faces:
    """Load the FEI faces: 200 people, each neutral and smiling.

    They are for research only, and must not be redistributed.

    Parameters
    ----------
    source : path, optional
        A local directory or zip file to read instead of downloading.
    cache : path, optional
        The directory for downloaded and extracted files. By default it is the user's cache.
    urls : sequence of str
        The zip files to download.

    Returns
    -------
    Faces
        Images of 300x250 pixels. `labels` is the expression and `subjects` the person.

    Raises
    ------
    ValueError
        If an archive is damaged, or has none of the data set's images.
    OSError
        If `source` does not exist, or a download fails.
    """
    faces = _fetch_dataset(source, cache, urls, _FEI_TERMS, r"\d+[ab]\.jpg")
    names = [path.stem.lower() for path in faces.paths]
    labels = np.array(["neutral" if name.endswith("a") else "smiling" for name in names])
    return replace(faces, labels=labels, subjects=np.array([name[:-1] for name in names]))


def _fetch_dataset(
    source: AnyPath | None, cache: AnyPath | None, urls: Sequence[str], terms: str, pattern: str
) -> Faces:
    print(terms, file=sys.stderr)
    cache_directory = Path(cache or pooch.os_cache("quadface")).expanduser()
    locations = (
        [_download_archive(url, cache_directory) for url in urls]
        if source is None
        else [Path(source).expanduser()]
    )
    path_by_name: dict[str, Path] = {}
    for location in locations:
        root = location if location.is_dir() else _extract_archive(location, cache_directory)
        for path in sorted(root.rglob("*")):
            if match := re.search(f"(?:^|/)({pattern})$", path.as_posix(), re.IGNORECASE):
                path_by_name.setdefault(match[1], path)
    if not path_by_name:
        raise ValueError(f"{', '.join(map(str, locations))} has none of this data set's images")
    return load_faces(
        [path_by_name[name] for name in sorted(path_by_name, key=get_natural_sort_key)]
    )


def _download_archive(url: str, cache_directory: Path) -> Path:
    # The owners publish no checksums; the zip file's own CRCs detect a damaged download.
    archive = Path(pooch.retrieve(url, known_hash=None, path=cache_directory))
    try:
        return _extract_archive(archive, cache_directory)
    except ValueError:
        archive.unlink()  # The next call then downloads it again.
        raise ValueError(
            f"{url} did not return a valid zip file: try again, or pass a local copy as source"
        ) from None


def _extract_archive(archive: Path, cache_directory: Path) -> Path:
    target: Path = cache_directory / pooch.file_hash(str(archive))[:16]
    if not target.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
            try:
                with zipfile.ZipFile(archive) as contents:
                    contents.extractall(Path(temporary_directory, "files"))
            except (zipfile.BadZipFile, zlib.error) as error:
                raise ValueError(f"{archive} is not a valid zip file: {error}") from None
            Path(temporary_directory, "files").rename(target)
    return target
