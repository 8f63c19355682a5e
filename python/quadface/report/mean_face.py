"""A mean face that is no individual's portrait."""

import numpy as np

from ..matching.subjects import count_effective_subjects, estimate_subjects
from ..support.arguments import Array
from ..support.groups import compute_group_ids

MIN_SUBJECTS_FOR_MEAN = 5
# The estimate can split one subject by lighting, so it must find more than are needed.
_MIN_ESTIMATED_SUBJECTS = 2 * MIN_SUBJECTS_FOR_MEAN


def compute_mean_face(pixels: Array, subjects: Array | None) -> Array | None:
    """Return the mean of the subjects' mean images, or None if there are too few subjects."""
    if subjects is None:
        subject_ids = estimate_subjects(pixels)
        # Images that match no other may all be views of one subject.
        is_single = np.bincount(subject_ids)[subject_ids] == 1
        subject_ids = np.where(is_single, 0, subject_ids + 1)
        is_anonymous = count_effective_subjects(subject_ids) >= _MIN_ESTIMATED_SUBJECTS
    else:
        subject_ids = compute_group_ids(pixels, subjects)
        is_anonymous = subject_ids.max() + 1 >= MIN_SUBJECTS_FOR_MEAN
    if not is_anonymous:
        return None
    weights = 1 / np.bincount(subject_ids)[subject_ids]
    mean_face: Array = np.einsum("n,nyx->yx", weights / weights.sum(), pixels)
    return mean_face
