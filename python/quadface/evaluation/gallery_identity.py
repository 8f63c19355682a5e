"""The accuracy of a `Gallery` on labelled photos, with detection and the threshold included."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..descriptors.protocol import DescriptorExtractor
from ..detection.protocol import Detector
from ..io.entries import Entry, Skipped
from ..io.images import UnusableImageError
from ..io.layouts import Pattern, Source, collect_person_entries
from ..recognition.enrollment import compute_content_sha256
from ..recognition.faces import DetectedFace, select_subject_face
from ..recognition.gallery import Gallery
from ..support.arguments import check_integer
from ..support.jobs import Progress
from ..support.specs import ComponentSpec
from ..support.text import Table
from .metrics import accuracy_interval
from .provenance import compute_label_hash, record_provenance
from .results import Result, Summary, tabulate_skipped


@dataclass(frozen=True, eq=False)
class GalleryResult(Result):
    """The result of `evaluate_gallery`. A probe without a usable face counts as an error.

    Parameters
    ----------
    accuracy : float
        The fraction of probes whose nearest label is right.
    interval : (float, float)
        Its 95% confidence interval, allowing for errors that cluster within a person.
    accepted_accuracy : float
        The fraction of probes that are right and above the threshold.
    false_accept_rate : float or None
        The fraction of strangers' faces that get a label when half of the people are enrolled.
        None with fewer than two enrolled people.
    probes : list of dict
        The path, `expected_label`, `label`, `nearest_label` and `score` of each probe.
    skipped : list of (path, reason)
        The files that were not enrolled or gave no face.
    components : list of ComponentSpec
        The detector and the extractors, with the hashes of their weights.
    protocol : str
        How the photos were split.
    notes : tuple of str
        What a reader must know to interpret the figures.
    provenance : Provenance
        The parameters, data hashes and versions.
    """

    accuracy: float
    interval: tuple[float, float]
    accepted_accuracy: float
    false_accept_rate: float | None
    probes: Table = field(repr=False)
    skipped: list[Skipped] = field(repr=False)
    components: list[ComponentSpec] = field(repr=False)

    def _summarize(self) -> Summary:
        headline = "Rank-1 accuracy: {:.1%} (95% interval {:.1%} to {:.1%}).".format(
            self.accuracy, *self.interval
        )
        facts = [
            f"Right and above the threshold: {self.accepted_accuracy:.1%}.",
            f"{self.protocol}. A probe without a usable face counts as an error.",
        ]
        if self.false_accept_rate is not None:
            facts.append(
                f"With half of the people as strangers, {self.false_accept_rate:.1%} of their "
                "faces get a label."
            )
        rates = {
            name: getattr(self, name)
            for name in ("accuracy", "accepted_accuracy", "false_accept_rate")
        }
        table = [
            {"measure": name.replace("_", " "), "rate": f"{rate:.1%}"}
            for name, rate in rates.items()
            if rate is not None
        ]
        data = rates | {
            "interval": self.interval,
            "probes": self.probes,
            "skipped": [skipped._asdict() for skipped in self.skipped],
            "components": [spec.to_state() for spec in self.components],
        }
        details = self.probes + tabulate_skipped(self.skipped)
        return Summary("Identification by a gallery", headline, [table], details, data, facts)


def evaluate_gallery(
    source: Source,
    *,
    gallery: int | None = None,
    label_column: str | None = None,
    label_pattern: Pattern | None = None,
    subject_pattern: Pattern | None = None,
    false_accept_rate: float | None = None,
    detector: Detector | None = None,
    extractors: Sequence[DescriptorExtractor] | None = None,
    min_face_size: int | None = None,
    n_jobs: int | None = None,
    progress: Progress = None,
) -> GalleryResult:
    """Enroll some photos of each person in a temporary `Gallery`, and identify the others.

    A probe's face is its dominant one, or else the one with the highest score.

    Parameters
    ----------
    source : directory or CSV
        Photos labelled by person.
    gallery : int, optional
        How many of each person's first photos are enrolled. The default is the data set's own
        train and test split if it has one, and otherwise 2.
    label_column : str, optional
        The heading of the labels in a CSV.
    label_pattern, subject_pattern : str, optional
        A regular expression whose group captures the person from each file name.
    false_accept_rate : float, optional
        As for `Gallery`.
    detector : Detector, optional
        As for `Gallery`.
    extractors : sequence of DescriptorExtractor, optional
        As for `Gallery`.
    min_face_size : int, optional
        As for `Gallery`.
    n_jobs : int, optional
        As for `Gallery`.
    progress : callable, optional
        Called with (images done, images in all), for the enrolment and then for the probes.

    Returns
    -------
    GalleryResult
        The rates and each probe's prediction.

    Raises
    ------
    ValueError
        If no photo can be enrolled, or none is left as a probe.
    """
    label_options: dict[str, Any] = {
        "label_column": label_column,
        "label_pattern": label_pattern,
        "subject_pattern": subject_pattern,
    }
    gallery_options: dict[str, Any] = {
        "false_accept_rate": false_accept_rate,
        "detector": detector,
        "extractors": extractors,
        "min_face_size": min_face_size,
    }
    entries, skipped = collect_person_entries(source, **label_options)
    entries, digests = _drop_copies(entries, skipped)
    dataset: dict[str, Any] = {
        "images_sha256": compute_label_hash(digests),
        "labels_sha256": compute_label_hash([entry.label for entry in entries]),
    }
    if isinstance(source, str | PathLike):
        dataset["load_faces"] = {"source": str(Path(source).expanduser().absolute())}
    enrolled, probes, selection = _split_entries(entries, gallery)
    if not probes:
        raise ValueError("no probe is left: a person needs two or more different photos")
    with Gallery(None, **gallery_options, n_jobs=n_jobs) as people:
        components = people.component_specs
        skipped += people._enroll_entries(enrolled, progress).skipped
        if not (labels := people.labels):
            raise ValueError(f"none of the {len(enrolled)} gallery photos can be enrolled")
        faces = []
        for result in people._identify_entries(probes, progress):
            faces.append(select_subject_face(result))
            if reason := result.skipped_reason or (None if result.faces else "no face was found"):
                skipped.append(Skipped(Path(result.source), reason))
        protocol = (
            f"{people.template_count} gallery photos of {len(labels)} people ({selection}); "
            f"{len(probes)} other photos are the probes"
        )
        measured_rate = _measure_false_accept_rate(people, probes, faces)
    rows = [
        {"path": str(entry.path), "expected_label": entry.label}
        | {name: face and getattr(face, name) for name in ("label", "nearest_label", "score")}
        for entry, face in zip(probes, faces, strict=True)
    ]
    is_right = np.array([row["nearest_label"] == row["expected_label"] for row in rows])
    return GalleryResult(
        float(is_right.mean()),
        accuracy_interval(is_right, [entry.label for entry in probes]),
        float(np.mean([row["label"] == row["expected_label"] for row in rows])),
        measured_rate,
        rows,
        skipped,
        components,
        protocol=protocol,
        notes=(),
        provenance=record_provenance(
            "evaluate_gallery", [dataset], gallery=gallery, **label_options, **gallery_options
        ),
    )


def _drop_copies(entries: Iterable[Entry], skipped: list[Skipped]) -> tuple[list[Entry], list[str]]:
    """Return the distinct files, so that no probe is also in the gallery, and their digests."""
    kept, originals = [], dict[str, Entry]()
    for entry in sorted(entries, key=lambda entry: entry.split != "train"):
        try:
            original = originals.setdefault(compute_content_sha256(entry.source), entry)
        except UnusableImageError:
            original = entry  # It is counted as an error later.
        if original is entry:
            kept.append(entry)
        else:
            skipped.append(Skipped(entry.path, f"a copy of {original.path}"))
    return kept, list(originals)


def _split_entries(entries: list[Entry], size: int | None) -> tuple[list[Entry], list[Entry], str]:
    splits = defaultdict(list)
    for entry in entries:
        splits[entry.split].append(entry)
    if size is None and splits["train"] and (probes := splits["test"] or splits["validation"]):
        if unknown := {e.label for e in probes} - {e.label for e in splits["train"]}:
            raise ValueError(
                f"the train split has no photo of {min(map(str, unknown))!r}: pass a number of "
                "photos per person (--gallery)"
            )
        return splits["train"], probes, "as given"
    size = check_integer(2 if size is None else size, "gallery")
    entries_by_label, enrolled, probes = defaultdict(list), [], []
    for entry in entries:
        entries_by_label[entry.label].append(entry)
    for group in entries_by_label.values():
        count = max(1, min(size, len(group) - 1))
        enrolled += group[:count]
        probes += group[count:]
    return enrolled, probes, f"up to the first {size} of each"


def _measure_false_accept_rate(
    people: Gallery, probes: list[Entry], faces: list[DetectedFace | None]
) -> float | None:
    """Remove every second person, whose probes then are strangers."""
    strangers = set(people.labels[1::2])
    for label in strangers:
        people.remove_label(label)
    snapshot, threshold = people._get_snapshot(), people.threshold
    is_accepted = [
        (snapshot.rank_labels(face.embedding).scores > threshold).any()
        for entry, face in zip(probes, faces, strict=True)
        if face is not None and entry.label in strangers
    ]
    return float(np.mean(is_accepted)) if is_accepted else None
