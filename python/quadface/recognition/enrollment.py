"""Adding images to a gallery, in transactions of bounded size."""

import hashlib
import logging
import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..detection.protocol import Detection
from ..imaging.pyramid import ImagePyramid
from ..io.entries import Entry, Skipped
from ..io.gallery_database import GalleryDatabase
from ..io.gallery_schema import BoundingBox, FaceRecord, Template
from ..io.images import ImageSource, UnusableImageError, read_image
from ..matching.embedding_threshold import compute_threshold
from ..support.arguments import Array
from ..support.jobs import Progress, iterate_jobs
from ..support.label_text import check_label_collisions
from .components import Components, is_tight_crop
from .faces import round_bbox
from .recurrence import select_recurring_faces
from .snapshot import GallerySnapshot

_logger = logging.getLogger(__name__)

ALREADY_ENROLLED = "already enrolled"
TEMPLATES_PER_TRANSACTION = 64
_MIN_COPY_COSINE = 0.998
_RECURRENCE_FALSE_ACCEPT_RATE = 0.01


@dataclass(frozen=True)
class EnrollmentReport:
    """The outcome of an enrolment or a merge.

    Parameters
    ----------
    added : list of Template
        The new templates.
    skipped : list of (path, reason)
        Each image that gave no template, including those that were already enrolled.
    """

    added: list[Template] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"<EnrollmentReport: {len(self.added)} added, {len(self.skipped)} skipped>"


class _Analysis(NamedTuple):
    """The result of one job: a record, or several faces to choose from, or neither."""

    record: FaceRecord | None = None
    detections: Sequence[Detection] = ()
    embeddings: Array | None = None
    skipped_reason: str | None = None


def compute_content_sha256(source: ImageSource) -> str:
    if isinstance(source, Path):
        # Opening a named pipe would block.
        if not source.is_file() or not os.access(source, os.R_OK):
            raise UnusableImageError("not a readable file")
        with source.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    pixels = np.ascontiguousarray(read_image(source).pixels)
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(pixels.data)
    return digest.hexdigest()


def _contains_point(bbox: Sequence[float], point: Sequence[float]) -> bool:
    return all(0 <= point[axis] - bbox[axis] <= bbox[axis + 2] for axis in (0, 1))


def _compute_center(bbox: Sequence[float]) -> tuple[float, float]:
    return bbox[0] + bbox[2] / 2, bbox[1] + bbox[3] / 2


def _is_same_face(first: BoundingBox, second: BoundingBox) -> bool:
    return _contains_point(first, _compute_center(second)) and _contains_point(
        second, _compute_center(first)
    )


def _analyze_entry(components: Components, entry: Entry, chosen: Detection | None) -> _Analysis:
    try:
        pyramid, unread_pages = components.read_pyramid(entry.source)
    except UnusableImageError as error:
        return _Analysis(skipped_reason=str(error))
    detections = [chosen] if chosen else components.detect_faces(pyramid)
    if not detections:
        return _Analysis(skipped_reason=components.describe_no_face(pyramid.shape))
    if entry.eyes is not None:
        x, y = np.mean(entry.eyes, axis=0).tolist()
        containing = [face for face in detections if _contains_point(face.bbox, (x, y))]
        if not containing:
            return _Analysis(
                skipped_reason=f"no face was found at the given position ({x:g}, {y:g})"
            )
        detections = [
            min(containing, key=lambda face: math.dist(_compute_center(face.bbox), (x, y)))
        ]
    if len(detections) > 1:
        return _Analysis(None, detections, components.compute_embeddings(pyramid, detections))
    record = _build_record(components, entry, pyramid, detections[0])
    if not record.embedding.any():
        return _Analysis(skipped_reason="its embedding is the zero vector, which matches nothing")
    return _Analysis(record, skipped_reason=unread_pages)


def _build_record(
    components: Components, entry: Entry, pyramid: ImagePyramid, detection: Detection
) -> FaceRecord:
    is_crop, descriptor = is_tight_crop(pyramid.shape, [detection]), None
    if components.lbp_extractor is not None:
        crop = components.crop_for_lbp(pyramid, detection, is_crop)
        if crop is not None:
            descriptor = components.lbp_extractor.compute_descriptors(crop[None])[0]
    return FaceRecord(
        os.fspath(entry.path.absolute() if isinstance(entry.source, Path) else entry.path),
        compute_content_sha256(entry.source),
        datetime.now(UTC),
        round_bbox(detection.bbox),
        detection.landmarks,
        pyramid.shape if is_crop else None,
        components.compute_embeddings(pyramid, [detection], mirror=True)[0],
        descriptor,
    )


def check_label_spelling(snapshot: GallerySnapshot, label: str) -> int | None:
    """Return the id of an enrolled label, or None; raise if another spelling of it is enrolled."""
    if (label_id := snapshot.find_label_id(label)) is not None:
        check_label_collisions([snapshot.labels[label_id], label], "label")
    return label_id


def insert_records(
    database: GalleryDatabase,
    snapshot: GallerySnapshot,
    records: Iterable[tuple[str, FaceRecord]],
    report: EnrollmentReport,
) -> None:
    """Insert all but duplicates, in a write transaction that began at `snapshot`."""
    new_label_ids: dict[str, int] = {}
    inserted: dict[str, list[Template]] = defaultdict(list)
    recent: deque[tuple[Template, Array]] = deque(maxlen=TEMPLATES_PER_TRANSACTION)
    for label, record in records:
        snapshot.check_embedding_length(len(record.embedding))
        label_id = check_label_spelling(snapshot, label) or new_label_ids.get(label)
        rows = snapshot.find_content(record.content_sha256)
        templates = [*_read_templates(database, snapshot, rows), *inserted[record.content_sha256]]
        copies = [t for t in templates if _is_same_face(t.bbox, record.bbox)]
        copies += _find_copies(database, snapshot, recent, record.embedding)
        if any(template.label == label for template in (*templates, *copies)):
            report.skipped.append(Skipped(Path(record.source), ALREADY_ENROLLED))
        elif other := next(iter(copies), None):
            reason = (
                f"this face is enrolled as {other.label!r} (template {other.template_id}), not as "
                f"{label!r}: remove that template first if it is wrong"
            )
            report.skipped.append(Skipped(Path(record.source), reason))
        else:
            if label_id is None:
                label_id = new_label_ids[label] = database.insert_label(label)
            template = record.describe_template(database.insert_template(label_id, record), label)
            inserted[record.content_sha256].append(template)
            recent.append((template, record.embedding))
            report.added.append(template)


def _find_copies(
    database: GalleryDatabase,
    snapshot: GallerySnapshot,
    recent: Iterable[tuple[Template, Array]],
    embedding: Array,
) -> list[Template]:
    """Return templates of the same image in another file format, which has another hash."""
    if snapshot.prior is None:  # A user's extractor may give different faces a cosine this high.
        return []
    copies = [template for template, vector in recent if vector @ embedding >= _MIN_COPY_COSINE]
    nearest = snapshot.find_nearest_row(embedding)
    if nearest is not None and nearest[1] >= _MIN_COPY_COSINE:
        copies += _read_templates(database, snapshot, np.array(nearest[:1]))
    return copies


def _read_templates(
    database: GalleryDatabase, snapshot: GallerySnapshot, rows: Array
) -> list[Template]:
    stored = database.read_records(snapshot.template_ids[rows]) if len(rows) else []
    return [item.describe_template(key, snapshot.labels[owner]) for key, owner, item in stored]


@dataclass
class Enrollment:
    """One call of `Gallery.enroll`. Photos with several faces wait until the others are known."""

    components: Components
    database: GalleryDatabase
    get_snapshot: Callable[[], GallerySnapshot]
    n_jobs: int | None
    report: EnrollmentReport
    _buffer: list[tuple[str, FaceRecord]] = field(default_factory=list)
    _ambiguous: dict[str, list[tuple[Entry, _Analysis]]] = field(default_factory=dict)

    def add_entries(self, entries: list[Entry], progress: Progress) -> None:
        snapshot = self.get_snapshot()
        label_ids = {
            label: check_label_spelling(snapshot, label)
            for label in {str(e.label) for e in entries}
        }
        jobs: list[tuple[Entry, Detection | None]] = []
        for index, entry in enumerate(entries):
            if _is_enrolled(snapshot, entry.source, label_ids[str(entry.label)]):
                self._skip_entry(entry, ALREADY_ENROLLED)
                if progress:
                    progress(index + 1 - len(jobs), len(entries))
            else:
                jobs.append((entry, None))
        offset = len(entries) - len(jobs)
        self._run_jobs(
            jobs, (lambda count, _: progress(offset + count, len(entries))) if progress else None
        )
        self._run_jobs(list(self._resolve_ambiguous_entries()), None)
        self._commit_buffer()
        _logger.info(
            "enrolled %d faces and skipped %d images",
            len(self.report.added),
            len(self.report.skipped),
        )

    def _skip_entry(self, entry: Entry, reason: str) -> None:
        _logger.debug("skipped %r: %s", os.fspath(entry.path), reason)
        self.report.skipped.append(Skipped(entry.path, reason))

    def _run_jobs(self, jobs: list[tuple[Entry, Detection | None]], progress: Progress) -> None:
        arguments = [(self.components, *job) for job in jobs]
        with closing(
            iterate_jobs(_analyze_entry, arguments, self.n_jobs, progress, limit_blas=False)
        ) as results:
            for (entry, _), analysis in zip(jobs, results, strict=True):
                if analysis.skipped_reason:
                    self._skip_entry(entry, analysis.skipped_reason)
                if analysis.detections:
                    self._ambiguous.setdefault(str(entry.label), []).append((entry, analysis))
                if analysis.record is not None:
                    if len(self._buffer) == TEMPLATES_PER_TRANSACTION:
                        self._commit_buffer()
                    self._buffer.append((str(entry.label), analysis.record))

    def _commit_buffer(self) -> None:
        if self._buffer:
            with self.database.begin_transaction(write=True):
                insert_records(self.database, self.get_snapshot(), self._buffer, self.report)
            self._buffer.clear()

    def _resolve_ambiguous_entries(self) -> Iterator[tuple[Entry, Detection]]:
        snapshot = self.get_snapshot()
        for label, items in self._ambiguous.items():
            known = [record.embedding for owner, record in self._buffer if owner == label]
            if (label_id := snapshot.find_label_id(label)) is not None:
                known += list(snapshot.get_embeddings(snapshot.group_rows([label_id])[0]))
            # A copy of a photo is no evidence that a face recurs.
            photos = {
                analysis.embeddings.tobytes(): analysis.embeddings
                for _, analysis in items
                if analysis.embeddings is not None
            }
            threshold = compute_threshold(
                _RECURRENCE_FALSE_ACCEPT_RATE, 1, snapshot.prior, snapshot.impostor_distribution
            )
            choices = dict(
                zip(
                    photos,
                    select_recurring_faces(known, list(photos.values()), threshold),
                    strict=True,
                )
            )
            for entry, analysis in items:
                choice = choices[np.asarray(analysis.embeddings).tobytes()]
                if isinstance(choice, int):
                    yield entry, analysis.detections[choice]
                else:
                    self._skip_entry(
                        entry,
                        f"{len(analysis.detections)} faces were found, and {choice}: crop the "
                        "photo, enroll a photo of this person alone, give the eye positions in "
                        "a CSV, or pass bbox= in Python",
                    )


def _is_enrolled(snapshot: GallerySnapshot, source: ImageSource, label_id: int | None) -> bool:
    if label_id is None:
        return False
    try:
        rows = snapshot.find_content(compute_content_sha256(source))
    except OSError, UnusableImageError:
        return False  # The job reports the reason.
    return label_id in snapshot.label_ids[rows]
