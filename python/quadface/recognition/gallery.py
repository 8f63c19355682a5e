"""The gallery: enrolled people in a database, and the naming of faces in ordinary photos."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..descriptors.protocol import DescriptorExtractor
from ..detection.protocol import Detector
from ..detection.yunet import YuNetDetector
from ..io.entries import Entry, Listing
from ..io.gallery_database import GalleryDatabase
from ..io.gallery_schema import FaceRecord, Template
from ..io.images import ImageLike, UnusableImageError
from ..io.layouts import Pattern, Source, collect_entries, collect_person_entries
from ..matching.embedding_threshold import check_false_accept_rate
from ..support.arguments import check_finite_array, check_integer, get_thread_count
from ..support.atomic_write import AnyPath
from ..support.jobs import Progress, iterate_jobs
from ..support.label_text import check_label_collisions, normalize_label
from ..support.labels import get_natural_sort_key
from ..support.specs import ComponentSpec
from .components import Components
from .enrollment import TEMPLATES_PER_TRANSACTION, Enrollment, EnrollmentReport, insert_records
from .faces import DetectedFace, ImageFaces, resolve_single_image
from .identification import Identifier
from .impostors import measure_calibration
from .mislabeled import MislabeledTemplate, find_mislabeled_templates
from .snapshot import GalleryCalibration, GallerySnapshot
lazy from ..io.video import VideoLike
lazy from .tracking import TrackedFrame, track_faces

_logger = logging.getLogger(__name__)

DEFAULT_FALSE_ACCEPT_RATE = 0.01


class Gallery:
    """Enrolled people, against whom every face in a photo is identified.

    Every change is one SQLite transaction. Threads may share a gallery, and each call sees the
    changes that other processes have committed. The file stores no pixels and is private to its
    owner.

    Parameters
    ----------
    path : path, optional
        The database, by convention ``*.qfdb``. It is created if it does not exist. Without a path
        the gallery is in memory.
    false_accept_rate : float, optional
        The acceptable fraction of strangers' faces that get a label: a rate per face, whatever the
        size of the gallery. The default is 0.01, or the rate that was given to `calibrate`.
    detector : Detector, optional
        The default is the one that the database names, or `YuNetDetector` for a new one.
    extractors : sequence of DescriptorExtractor, optional
        The default is the ones that the database names, or SFace and multi-scale LBP for a new
        one. Embeddings are matched by their mean cosine similarity, and LBP re-ranks.
    n_jobs : int, optional
        The number of joblib workers for calls that take many images; -1 is one for each core.
    min_face_size : int, optional
        The smallest face in pixels for the default detector; see `YuNetDetector`.
    create : bool
        Whether to create the database if it does not exist.

    Raises
    ------
    FileNotFoundError
        If the database does not exist and `create` is false.
    ValueError
        If the file is of another kind, has a newer schema, or was made by other components.

    Examples
    --------
    >>> Gallery().labels
    []
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        *,
        false_accept_rate: float | None = None,
        detector: Detector | None = None,
        extractors: Iterable[DescriptorExtractor] | None = None,
        n_jobs: int | None = None,
        min_face_size: int | None = None,
        create: bool = True,
    ) -> None:
        self._rate = (
            None if false_accept_rate is None else check_false_accept_rate(false_accept_rate)
        )
        get_thread_count(n_jobs if n_jobs != -1 else None)
        self.n_jobs = n_jobs
        if min_face_size is not None:
            if detector is not None:
                raise ValueError("min_face_size is for the default detector: set it on detector")
            detector = YuNetDetector(min_face_size)
        requested = Components.create(detector, extractors)
        metadata = {"components": requested.to_state()}
        self._database = GalleryDatabase(path, metadata if create or path is None else None)
        self._components = Components.from_state(
            self._database.read_metadata()["components"],
            detector,
            None if extractors is None else requested.extractors,
        )
        self._snapshot = GallerySnapshot(self._components.prior)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "Gallery()" if self.path is None else f"Gallery({os.fspath(self.path)!r})"

    def __getstate__(self) -> dict[str, Any]:
        if self.path is None:
            raise TypeError("a Gallery in memory cannot be pickled: give it a path")
        return vars(self) | {"_database": self.path, "_snapshot": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._database = GalleryDatabase(state["_database"])
        self._snapshot = GallerySnapshot(self._components.prior)

    def close(self) -> None:
        """Close the database. Every change has already been committed."""
        self._database.close()

    @property
    def path(self) -> Path | None:
        """The database file, or None in memory."""
        return self._database.path

    @property
    def labels(self) -> list[str]:
        """The enrolled labels, in natural order."""
        return sorted(self._refresh_snapshot().labels.values(), key=get_natural_sort_key)

    @property
    def template_count(self) -> int:
        """The number of enrolled faces."""
        snapshot = self._refresh_snapshot()
        return snapshot.template_count + len(snapshot.damaged_template_ids)

    @property
    def component_specs(self) -> list[ComponentSpec]:
        """The specs of the detector and of each extractor."""
        components = self._components
        return [components.detector.spec, *(item.spec for item in components.extractors)]

    @property
    def calibration(self) -> GalleryCalibration | None:
        """The result of the last `calibrate`, by any process."""
        return self._refresh_snapshot().calibration

    @property
    def false_accept_rate(self) -> float:
        """The rate per face that is in force."""
        return self._get_rate(self._refresh_snapshot())

    @false_accept_rate.setter
    def false_accept_rate(self, rate: float) -> None:
        self._rate = check_false_accept_rate(rate)

    @property
    def threshold(self) -> float:
        """The score above which a face now gets a label. It is infinite if none is known."""
        snapshot = self._get_snapshot()
        return snapshot.compute_threshold(self._get_rate(snapshot))

    def enroll(
        self,
        images: Source,
        label: str | int | list[Any] | None = None,
        *,
        bbox: Sequence[float] | None = None,
        label_column: str | None = None,
        label_pattern: Pattern | None = None,
        subject_pattern: Pattern | None = None,
        progress: Progress = None,
    ) -> EnrollmentReport:
        """Add one face from each image.

        From a photo of several people it takes the face that recurs in the label's other photos,
        or skips the photo. Up to 64 faces are one transaction. A larger enrolment commits every
        64, and resumes when it is run again, because enrolled images are skipped.

        Parameters
        ----------
        images : directory, CSV, image, or iterable of images
            Without `label`, a directory with a subdirectory for each person, or a CSV. Eye
            columns in a CSV select a face.
        label : str, int or list, optional
            The person in every image, or a list with a label for each. Labels are stored as text.
        bbox : (left, top, width, height), optional
            Selects the face at the centre of this box in a single image.
        label_column : str, optional
            The heading of the labels in a CSV.
        label_pattern, subject_pattern : str, optional
            A regular expression whose group captures the person from each file name.
        progress : callable, optional
            Called with (images done, images in all).

        Returns
        -------
        EnrollmentReport
            The templates `added`, and the images `skipped` with the reason for each.

        Raises
        ------
        ValueError
            If labels are missing, or a label differs from an enrolled one only in spelling.
        WeightsError
            If the weights are neither present nor downloadable.
        """
        if isinstance(label, list | np.ndarray):
            entries, skipped = _assign_labels(collect_entries(images, keep_unlabeled=True), label)
        else:
            name = None if label is None else convert_label(label)
            entries, skipped = collect_person_entries(
                images,
                name,
                label_column=label_column,
                label_pattern=label_pattern,
                subject_pattern=subject_pattern,
            )
            entries = [
                entry._replace(label=name or convert_label(entry.label)) for entry in entries
            ]
        if bbox is not None:
            box = check_finite_array(bbox, "bbox")
            if box.shape != (4,) or len(entries) != 1:
                raise ValueError(
                    f"bbox must be (left, top, width, height) in one image, not {bbox!r} in "
                    f"{len(entries)} images"
                )
            entries = [entries[0]._replace(eyes=(tuple(box[:2] + box[2:] / 2),) * 2)]
        report = self._enroll_entries(entries, progress)
        report.skipped[:0] = skipped
        return report

    def _enroll_entries(self, entries: list[Entry], progress: Progress) -> EnrollmentReport:
        report = EnrollmentReport()
        enrollment = Enrollment(
            self._components, self._database, self._get_snapshot, self.n_jobs, report
        )
        enrollment.add_entries(entries, progress)
        return report

    def identify(self, image: ImageLike) -> list[DetectedFace]:
        """Find every face in an image, and name those of enrolled people.

        Parameters
        ----------
        image : path, bytes, file object, Pillow image, or grey or RGB array
            Its EXIF orientation is applied.

        Returns
        -------
        list of DetectedFace
            From left to right; empty if there is no face. `label` is None for a stranger.

        Raises
        ------
        ValueError
            If `image` cannot be decoded, or a template is damaged.
        WeightsError
            If the weights are neither present nor downloadable.
        """
        source, path = resolve_single_image(image)
        try:
            pyramid, _ = self._components.read_pyramid(source)
        except UnusableImageError as error:
            raise UnusableImageError(f"{path or 'image'}: {error}") from None
        return self._create_identifier().identify_faces(pyramid, path)

    def identify_images(self, images: Source, *, progress: Progress = None) -> Iterator[ImageFaces]:
        """Identify the faces of many images, on `n_jobs` workers.

        Parameters
        ----------
        images : directory, CSV, or iterable of images
            Directory names and labels are ignored.
        progress : callable, optional
            Called with (images done, images in all).

        Yields
        ------
        ImageFaces
            The `source` and `faces` of each image in order. A file that cannot be read has a
            `skipped_reason`, and raises no error.
        """
        entries, skipped = collect_entries(images, keep_unlabeled=True)
        yield from self._identify_entries(entries, progress)
        for path, reason in skipped:
            yield ImageFaces(os.fspath(path), [], reason)

    def _identify_entries(self, entries: list[Entry], progress: Progress) -> Iterator[ImageFaces]:
        jobs = [(entry,) for entry in entries]
        return iterate_jobs(self._identify_entry, jobs, self.n_jobs, progress, limit_blas=False)

    def _identify_entry(self, entry: Entry) -> ImageFaces:
        path = os.fspath(entry.path)
        try:
            pyramid, unread_pages = self._components.read_pyramid(entry.source)
        except UnusableImageError as error:
            return ImageFaces(path, [], str(error))
        faces = self._create_identifier().identify_faces(pyramid, path)
        return ImageFaces(path, faces, unread_pages, pyramid.shape)

    def track_faces(
        self, video: VideoLike, *, frame_rate: float | None = None, keep_images: bool = False
    ) -> Generator[TrackedFrame]:
        """Follow and name the faces of a video, running the networks on few of its frames.

        `false_accept_rate` holds per track, however long it is. Changes to the gallery apply
        within half a second of video. Closing the generator releases the file or the camera.

        Parameters
        ----------
        video : path, int, or iterable of images
            A file or a camera index, which need the ``detect`` extra; or RGB frames, each of
            which may be a tuple (timestamp in seconds, frame). A camera drops frames when the
            caller falls behind; the others never do.
        frame_rate : float, optional
            The frames per second of an iterable, 30 by default. For a file it replaces the
            timestamps.
        keep_images : bool
            Whether each result has its RGB `image`, as `AnnotatedVideoWriter` needs.

        Returns
        -------
        generator of TrackedFrame
            The `index`, `timestamp_seconds` and `faces` of each frame. A face has a `track_id`.

        Raises
        ------
        TruncatedVideoError
            After the last frame that can be decoded, if the file is truncated or damaged.
        ValueError
            If `video` is not a video.
        OSError
            If the file or the camera cannot be opened, or the camera stops.
        """
        return track_faces(
            self._create_identifier, video, frame_rate=frame_rate, keep_images=keep_images
        )

    def list_templates(self, label: str | int | None = None) -> list[Template]:
        """List where the templates came from.

        Parameters
        ----------
        label : str or int, optional
            One person. The default is everyone.

        Returns
        -------
        list of Template
            In the order of enrolment.

        Raises
        ------
        ValueError
            If `label` is not enrolled, or a template is damaged.
        """
        with self._database.begin_transaction():
            return self._database.list_templates(
                None if label is None else self._find_label_id(label)
            )

    def remove_template(self, template_id: int, *other_ids: int) -> None:
        """Remove a template, and its label if that has no other.

        Parameters
        ----------
        template_id : int
            From `list_templates`.
        *other_ids : int
            Further templates to remove in the same transaction.

        Raises
        ------
        ValueError
            If there is no such template.
        """
        with self._database.begin_transaction(write=True):
            for value in (template_id, *other_ids):
                self._database.remove_template(check_integer(value, "template_id"))
        _logger.info("removed %d templates", 1 + len(other_ids))

    def remove_label(self, label: str | int) -> int:
        """Remove a person, overwriting their label and templates in the file.

        Parameters
        ----------
        label : str or int
            An enrolled label.

        Returns
        -------
        int
            The number of templates removed.

        Raises
        ------
        ValueError
            If `label` is not enrolled.
        """
        with self._database.begin_transaction(write=True):
            count = self._database.remove_label(self._find_label_id(label))
        _logger.info("removed a label with %d templates", count)
        return count

    def rename_label(self, label: str | int, new_label: str | int, *, merge: bool = False) -> None:
        """Change a person's label.

        Parameters
        ----------
        label : str or int
            An enrolled label.
        new_label : str or int
            Its replacement.
        merge : bool
            Whether `new_label` may be enrolled already, so that the two become one person.

        Raises
        ------
        ValueError
            If `label` is not enrolled, or `new_label` is and `merge` is false.
        """
        self._database.rename_label(convert_label(label), convert_label(new_label), merge=merge)

    def find_mislabeled(self) -> list[MislabeledTemplate]:
        """Find the templates that match another label better than their own.

        Returns
        -------
        list of MislabeledTemplate
            The clearest first. A label's only template is listed if it clearly matches another
            label, which suggests that one person has two labels.
        """
        snapshot = self._get_snapshot()
        return find_mislabeled_templates(self._database, snapshot, self._get_rate(snapshot))

    def merge_gallery(self, other: Gallery | AnyPath) -> EnrollmentReport:
        """Copy the templates of another gallery into this one, in one transaction.

        Equal labels are taken to be the same person. Templates get new ids and keep their times.

        Parameters
        ----------
        other : Gallery or path
            It is not changed.

        Returns
        -------
        EnrollmentReport
            The templates `added`, and those `skipped` because their face is already enrolled.

        Raises
        ------
        ValueError
            If `other` has other components, or a label that differs from one here only in spelling.
        """
        report = EnrollmentReport()
        with ExitStack() as stack:
            if isinstance(other, Gallery):
                source = other._database
            else:
                source = GalleryDatabase(other)
                stack.callback(source.close)
            if source is self._database or (
                self.path and source.path and self.path.samefile(source.path)
            ):
                raise ValueError(f"cannot merge {source} into itself")
            # A fixed order of locking prevents a deadlock between two opposite merges.
            for database in sorted(
                [source, self._database], key=lambda item: (str(item), id(item))
            ):
                stack.enter_context(database.begin_transaction(write=database is not source))
            self._check_components(source)
            insert_records(self._database, self._get_snapshot(), _iterate_records(source), report)
        _logger.info("merged %d templates and skipped %d", len(report.added), len(report.skipped))
        return report

    def write_backup(self, path: AnyPath) -> None:
        """Write a consistent copy of the database, even while other processes change it.

        Parameters
        ----------
        path : path
            The copy, which is private to its owner. An earlier backup is replaced atomically.

        Raises
        ------
        FileExistsError
            If `path` exists and is not a gallery database.
        """
        self._database.write_backup(path)

    def calibrate(
        self,
        impostor_images: Source,
        false_accept_rate: float | None = None,
        *,
        progress: Progress = None,
    ) -> GalleryCalibration:
        """Raise the threshold if it would name too many of these strangers.

        This is optional with SFace. It never lowers the threshold, and it stays in force when the
        gallery changes. Nothing about the strangers is stored.

        Parameters
        ----------
        impostor_images : directory, CSV, or iterable of images
            Photos of at least 10 people who are not enrolled, taken as later probes will be.
            With fewer than ``1 / false_accept_rate`` people the threshold is extrapolated.
        false_accept_rate : float, optional
            The rate per face, which becomes the database's default. The default is the current one.
        progress : callable, optional
            Called with (images done, images in all).

        Returns
        -------
        GalleryCalibration
            The measured and the automatic threshold.

        Raises
        ------
        ValueError
            If the images show too few people, or an enrolled person.
        """
        snapshot = self._get_snapshot()
        rate = self._get_rate(snapshot) if false_accept_rate is None else false_accept_rate
        rate = check_false_accept_rate(rate)
        entries, _ = collect_entries(impostor_images, keep_unlabeled=True)
        calibration = measure_calibration(
            self._components, snapshot, entries, rate, self.n_jobs, progress
        )
        self._database.write_metadata("calibration", calibration._asdict())
        self._rate = None if self._rate is None else rate
        return calibration

    def _get_rate(self, snapshot: GallerySnapshot) -> float:
        calibration = snapshot.calibration
        return self._rate or (
            calibration.false_accept_rate if calibration else DEFAULT_FALSE_ACCEPT_RATE
        )

    def _refresh_snapshot(self) -> GallerySnapshot:
        with self._database.begin_transaction():
            snapshot = self._snapshot.refresh(self._database)
            if snapshot is not self._snapshot:
                # The file may have been replaced by one with other components.
                self._check_components(self._database)
                self._snapshot = snapshot
            return snapshot

    def _get_snapshot(self) -> GallerySnapshot:
        """Return the current snapshot, or raise if it lacks a damaged template."""
        snapshot = self._refresh_snapshot()
        if snapshot.damaged_template_ids:
            raise self._database.build_damage_error(min(snapshot.damaged_template_ids))
        return snapshot

    def _create_identifier(self) -> Identifier:
        snapshot = self._get_snapshot()
        return Identifier(self._components, self._database, snapshot, self._get_rate(snapshot))

    def _check_components(self, database: GalleryDatabase) -> None:
        stored, expected = database.read_metadata()["components"], self._components.to_state()
        for key in ("detector", "extractors"):
            if stored[key] != expected[key]:
                raise ValueError(
                    f"the templates of {database} were produced by the {key} {stored[key]}, not "
                    f"{expected[key]}, so they are not comparable: enroll its images again"
                )

    def _find_label_id(self, label: object) -> int:
        snapshot, text = self._refresh_snapshot(), convert_label(label)
        label_id = snapshot.find_label_id(text)
        return self._database.find_label_id(
            text, {} if label_id is None else {label_id: snapshot.labels[label_id]}
        )


def convert_label(label: object) -> str:
    """Return the text that a gallery stores for a label."""
    if isinstance(label, bool) or not isinstance(label, str | int | np.integer):
        raise ValueError(
            f"label must be a string or an integer, or in enroll a list with one for each image, "
            f"not {label!r}"
        )
    text = normalize_label(str(label))
    if not text or any(
        "\ud800" <= character <= "\udfff" or character == "\0" for character in text
    ):
        raise ValueError(f"label must be valid Unicode text and not blank, but it is {label!r}")
    return text


def _assign_labels(listing: Listing, labels: Sequence[Any] | Any) -> Listing:
    if len(labels) != len(listing.entries):
        raise ValueError(f"label has {len(labels)} items for {len(listing.entries)} images")
    texts = list(map(convert_label, labels))
    check_label_collisions(set(texts), "label")
    entries = [
        entry._replace(label=text) for entry, text in zip(listing.entries, texts, strict=True)
    ]
    return Listing(entries, listing.skipped)


def _iterate_records(database: GalleryDatabase) -> Iterator[tuple[str, FaceRecord]]:
    labels, template_ids = database.read_labels(), database.read_template_ids()[:, 0]
    for start in range(0, len(template_ids), TEMPLATES_PER_TRANSACTION):
        batch = template_ids[start : start + TEMPLATES_PER_TRANSACTION]
        descriptors = database.read_lbp_descriptors(batch)
        for template_id, label_id, record in database.read_records(batch):
            yield labels[label_id], record._replace(lbp_descriptor=descriptors.get(template_id))
