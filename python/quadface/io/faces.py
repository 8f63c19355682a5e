"""From any source of images to arrays of face crops, at once or in batches."""

import functools
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from ..imaging.preprocessing import Preprocessing, attach_preprocessing
from ..support.arguments import Array, Shape, check_shape, get_thread_count
from ..support.jobs import Progress, iterate_batches, iterate_jobs
from .detectors import DetectArgument, is_detection_requested
from .entries import Entry, Listing, Skipped
from .images import UnusableImageError
from .layouts import Pattern, Source, collect_entries, summarize_skipped
from .preprocessing import (
    DETECT_OPTION,
    FacePreprocessor,
    InspectedEntry,
    create_preprocessor,
    get_model_preprocessing,
    inspect_entry,
)
from .scenes import check_crops

_MAX_IMAGES_PER_JOB = 16
# Small images are decoded along with their headers, which saves opening them twice.
_MAX_READ_AHEAD_IMAGE_PIXELS, _MAX_READ_AHEAD_BYTES, _INSPECTION_BATCH_SIZE = 2**17, 2**26, 512
_PACKAGE_PREFIXES = (str(Path(__file__).parents[1]),)


class SkippedFilesWarning(UserWarning):
    """Some files gave no face. They are listed in `Faces.skipped`."""


@dataclass(frozen=True, eq=False)
class Faces:
    """A set of face crops, with what is known about each.

    Parameters
    ----------
    images : array of shape (n, height, width)
        Grey uint8, or uint16 if any file has more than 8 bits and the images were not aligned.
    labels, subjects : arrays of str of shape (n,), or None
        The class of each image, and the person in it. None unless every image has one.
    paths : list of Path
        The file of each image. An image from memory has a name such as ``<image 3>``.
    skipped : list of (Path, str)
        Each file, or part of a file, that was not read, and the reason.
    splits : array of str of shape (n,), or None
        "train", "validation" or "test", from split directories or a split column. None unless
        every image has one.
    """

    images: Array
    labels: Array | None
    subjects: Array | None
    paths: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    splits: Array | None = None

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"<Faces: {self.images.shape}, {len(self.skipped)} files skipped>"


def load_faces(
    source: Source,
    size: Shape | None = None,
    *,
    detect: DetectArgument = False,
    like: Any = None,
    label: str | None = None,
    label_pattern: Pattern | None = None,
    subject_pattern: Pattern | None = None,
    min_face_size: int | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> Faces:
    """Read images into one array of grey face crops.

    A file that is damaged, or shows no face or no dominant one, is listed in `skipped` with a
    warning.

    Parameters
    ----------
    source : path, image, or iterable of those
        A directory with a subdirectory for each label; a CSV with a path column and any of label,
        subject, split and eye columns; or images without labels. An image is a path, bytes, a
        binary file object, a Pillow image, or a grey or RGB array.
    size : tuple of int, optional
        The (height, width) of the crops: by default 128x128 for aligned faces, else the most
        common size. Passing it declares that unaligned images are crops of one face, so none is
        rejected as a scene.
    detect : bool, {"cascade", "yunet"}, Detector or callable
        Locate and align each face. True is the detector of `like`, or else the cascade. A callable
        maps a grey image to ``((x, y), (x, y))`` for each face. Eye columns take precedence.
    like : fitted estimator or Preprocessing, optional
        Preprocess the images as that model's were. Labels are then optional.
    label : str, optional
        The heading of the CSV column that holds the labels.
    label_pattern, subject_pattern : str, optional
        A regular expression whose group captures the label or the subject in a file name. If it
        contains "/", it is searched in the path relative to the directory or CSV.
    min_face_size : int, optional
        The width in pixels of the smallest face that a built-in detector searches for.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is one per core.
    progress : callable, optional
        Called with (completed count, total count).

    Returns
    -------
    Faces
        The crops, in natural order of their names or in the order given.

    Raises
    ------
    ValueError
        If no image gives a face, the layout or a label is ambiguous, an image is a scene and no
        face is located in it, or the crops would not match those of `like`.
    FileNotFoundError
        If a path in `source` does not exist.

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> first, second = make_faces(1, 2).images
    >>> load_faces([first, second / 255], size=(64, 64))
    <Faces: (2, 64, 64), 0 files skipped>
    """
    listing = collect_entries(
        source,
        label_column=label,
        label_pattern=label_pattern,
        subject_pattern=subject_pattern,
        keep_unlabeled=like is not None,
    )
    loader = FaceLoader(
        listing, size, detect=detect, like=like, min_face_size=min_face_size, n_jobs=n_jobs
    )
    faces = loader.load_all(progress)
    if faces.skipped:
        warnings.warn(
            f"Skipped {len(faces.skipped)} of the files. {summarize_skipped(faces.skipped)}",
            SkippedFilesWarning,
            stacklevel=2,
        )
    return faces


class FaceLoader:
    """Reads the images of a listing. The parameters are those of `load_faces`.

    The constructor reads the headers and at most about 128 MB of pixels,
    selects one `preprocessing` for all images, and raises if there is none. `skipped` grows as
    the images are read.
    """

    def __init__(
        self,
        listing: Listing,
        size: Shape | None = None,
        *,
        detect: DetectArgument = False,
        like: Any = None,
        min_face_size: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        model = get_model_preprocessing(like)
        self._thread_count = get_thread_count(n_jobs)
        self._labels = {entry.label for entry in listing.entries} - {None}
        self.skipped = list(listing.skipped)
        self._items: list[InspectedEntry] = []
        is_only_resized = not (is_detection_requested(detect) or (model and model.aligned))
        self._inspect_entries(listing.entries, is_only_resized, model.size if model else size)
        self._check_any_left(self._items)
        self._preprocessor = create_preprocessor(self._items, size, detect, min_face_size, model)
        self.preprocessing: Preprocessing = self._preprocessor.preprocessing
        if size is None and not self.preprocessing.aligned:
            check_crops(self._items, self.preprocessing.size, model.size if model else None)
            if (
                model is not None
                and model.alignment == "unknown"
                and any(item.shape != model.size for item in self._items)
            ):
                warnings.warn(
                    "the model was fitted on arrays, so these images were only resized to match. "
                    f"If their faces must be located, pass {DETECT_OPTION}",
                    skip_file_prefixes=_PACKAGE_PREFIXES,
                )

    def load_all(self, progress: Progress = None) -> Faces:
        """Return every crop in one array."""
        _core.require_result_fits(len(self._items) * math.prod(self.preprocessing.size))
        faces = self._load_batch(slice(0, None), progress)
        self._finish(len(faces), _get_label_set(faces))
        return replace(faces, skipped=self.skipped)

    def iterate_batches(self, progress: Progress = None) -> Iterator[Faces]:
        """Yield the crops in non-empty batches of at most about 64 MB."""
        image_count, labels = 0, set()
        for batch in iterate_batches(len(self._items), math.prod(self.preprocessing.size)):
            if faces := self._load_batch(batch, progress):
                image_count += len(faces)
                labels |= _get_label_set(faces)
                yield faces
        self._finish(image_count, labels)

    def _inspect_entries(self, entries: list[Entry], decodes: bool, size: Shape | None) -> None:
        max_pixels = _MAX_READ_AHEAD_IMAGE_PIXELS
        if size is not None:  # Beyond this, a JPEG is decoded at a reduced size.
            max_pixels = min(max_pixels, (4 * max(check_shape(size, "size"))) ** 2 - 1)
        remaining_bytes = _MAX_READ_AHEAD_BYTES if decodes else 0
        for batch in itertools.batched(entries, _INSPECTION_BATCH_SIZE, strict=False):
            inspect = functools.partial(_try_inspect, max_pixels if remaining_bytes > 0 else 0)
            # Parsing a header holds the GIL, so threads help only with decoding.
            for item in _map_items(
                inspect, batch, self._thread_count if remaining_bytes > 0 else 1
            ):
                if isinstance(item, Skipped):
                    self.skipped.append(item)
                else:
                    self._items.append(item)
                    remaining_bytes -= item.decoded.pixels.nbytes if item.decoded else 0

    def _load_batch(self, batch: slice, progress: Progress) -> Faces:
        items = self._items[batch]
        images: Array = np.empty((len(items), *self.preprocessing.size), np.uint8)
        entries: list[Entry] = []
        has_work = any(item.decoded is None or item.shape != images.shape[1:] for item in items)
        results = _map_items(
            functools.partial(_try_crop, self._preprocessor),
            items,
            self._thread_count if has_work else 1,
        )
        for index, (item, (crop, reason)) in enumerate(zip(items, results, strict=True)):
            if reason is not None:
                self.skipped.append(Skipped(item.entry.path, reason))
            if crop is not None:
                if crop.itemsize > images.itemsize:
                    images = np.multiply(images, 257, dtype=np.uint16)
                images[len(entries)] = crop if crop.dtype == images.dtype else crop * np.uint16(257)
                entries.append(item.entry)
            if progress:
                progress(batch.start + index + 1, len(self._items))
        return Faces(
            attach_preprocessing(images[: len(entries)], self.preprocessing),
            _create_text_array(entry.label for entry in entries),
            _create_text_array(entry.subject for entry in entries),
            [entry.path for entry in entries],
            splits=_create_text_array(entry.split for entry in entries),
        )

    def _check_any_left(self, remaining: object) -> None:
        if not remaining:
            raise ValueError(f"none of the photos gave a face. {summarize_skipped(self.skipped)}")

    def _finish(self, image_count: int, labels: set[str | None]) -> None:
        self._check_any_left(image_count)
        if labels and (lost_labels := self._labels - labels):
            warnings.warn(
                f"no photo is left of {sorted(map(str, lost_labels))}",
                skip_file_prefixes=_PACKAGE_PREFIXES,
            )


def _try_inspect(max_decoded_pixels: int, entry: Entry) -> InspectedEntry | Skipped:
    try:
        return inspect_entry(entry, max_decoded_pixels)
    except UnusableImageError as error:
        return Skipped(entry.path, str(error))


def _try_crop(
    preprocessor: FacePreprocessor, item: InspectedEntry
) -> tuple[Array | None, str | None]:
    """Return the crop, if any, and the reason for whatever was not read."""
    try:
        crop, image = preprocessor.create_crop(item)
    except UnusableImageError as error:
        return None, str(error)
    return crop, image.describe_unread_pages()


def _map_items[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int
) -> Iterator[Result]:
    step = max(1, min(_MAX_IMAGES_PER_JOB, len(items) // (4 * thread_count)))
    jobs = [(function, items[start : start + step]) for start in range(0, len(items), step)]
    for results in iterate_jobs(_map_to_list, jobs, thread_count, limit_blas=False):
        yield from results


def _map_to_list[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    return [function(item) for item in items]


def _get_label_set(faces: Faces) -> set[str | None]:
    return set() if faces.labels is None else set(faces.labels.tolist())


def _create_text_array(values: Iterable[str | None]) -> Array | None:
    texts = list(values)
    return None if None in texts else np.array(texts)
