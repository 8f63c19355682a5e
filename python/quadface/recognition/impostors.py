"""Calibration of a gallery on images of people who are not enrolled."""

import math

import numpy as np

from ..io.entries import Entry
from ..matching.calibration import estimate_tail_threshold
from ..matching.linkage import cluster_embeddings
from ..support.arguments import Array
from ..support.jobs import Progress, iterate_jobs
from .components import Components
from .faces import find_entry_faces
from .snapshot import GalleryCalibration, GallerySnapshot

_MIN_IMPOSTOR_COUNT = 10
# Faces are one person if their cosine is this far from a typical impostor score towards 1.
_SAME_PERSON_FRACTION = 0.45
# A score this far above both the threshold and the median impostor's is an enrolled person's.
_MAX_THRESHOLD_EXCESS = 0.1
_MAX_MEDIAN_EXCESS = 0.3


def measure_calibration(
    components: Components,
    snapshot: GallerySnapshot,
    entries: list[Entry],
    false_accept_rate: float,
    n_jobs: int | None,
    progress: Progress,
) -> GalleryCalibration:
    if snapshot.template_count == 0:
        raise ValueError("the gallery is empty: enroll people before calibrating")
    jobs = [(components, entry) for entry in entries]
    results = iterate_jobs(find_entry_faces, jobs, n_jobs, progress, limit_blas=False)
    faces = [face for result in results for face in result.faces]
    faces = [face for face in faces if face.embedding.any()]
    shortlists = [snapshot.rank_labels(face.embedding) for face in faces]
    person_count = 0
    if faces:
        typical_score = float(np.median([shortlist.scores[-1] for shortlist in shortlists]))
        person_count = _count_people(np.array([face.embedding for face in faces]), typical_score)
    if person_count < _MIN_IMPOSTOR_COUNT:
        raise ValueError(
            f"impostor_images must show at least {_MIN_IMPOSTOR_COUNT} different people, but its "
            f"{len(entries)} images have {len(faces)} faces of about {person_count}"
        )
    scores = np.array([shortlist.scores[0] for shortlist in shortlists])
    automatic = snapshot.compute_automatic_threshold(false_accept_rate)
    index = scores.argmax()
    max_score = float(np.median(scores)) + _MAX_MEDIAN_EXCESS
    if math.isinf(automatic):
        max_score = max(max_score, _compute_same_person_score(typical_score))
    else:
        max_score = max(max_score, automatic + _MAX_THRESHOLD_EXCESS)
    if scores[index] > min(max_score, 0.999):
        raise ValueError(
            f"{faces[index].source} appears to show the enrolled person "
            f"{snapshot.labels[shortlists[index].label_ids[0]]!r}, with the score "
            f"{scores[index]:.2f}: remove it from impostor_images"
        )
    measured = estimate_tail_threshold(scores, false_accept_rate, person_count)
    return GalleryCalibration(
        false_accept_rate,
        min(measured, (1 + float(scores[index])) / 2),
        None if math.isinf(automatic) else automatic,
        person_count,
    )


def _compute_same_person_score(typical_score: float) -> float:
    return typical_score + _SAME_PERSON_FRACTION * (1 - typical_score)


def _count_people(embeddings: Array, typical_score: float) -> int:
    threshold = _compute_same_person_score(typical_score)
    sizes = np.bincount(cluster_embeddings(embeddings, threshold))
    # The inverse Simpson index, so that many frames of one person count as little more than one.
    return round(sizes.sum() ** 2 / (sizes**2).sum())
