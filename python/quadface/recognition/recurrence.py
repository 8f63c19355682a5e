"""Finding a labelled person in photos that show several people.

The person is the identity that appears in more of the label's photos than any other does.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..support.arguments import Array
from .components import normalize_rows

_MAX_CANDIDATE_COUNT = 256
# The chosen face must be this much more similar to the person than the others in its photo are.
_MIN_MARGIN = 0.1


def select_recurring_faces(
    known: Sequence[Array], photos: Sequence[Array], threshold: float
) -> list[int | str]:
    """Return for each photo the index of the person's face, or the reason that there is none.

    `known` has an embedding from each photo of the person alone. Each item of `photos` has the
    embeddings of one photo's faces. Two faces match if their cosine is above `threshold`.
    """
    faces = np.vstack([*known, *photos])
    starts = np.cumsum([0, *[1] * len(known), *map(len, photos)])[:-1]
    photo_indices = np.searchsorted(starts, np.arange(len(faces)), "right") - 1
    # Entire photos are sampled: a stride over faces could take the same person from each.
    is_candidate = photo_indices % math.ceil(len(faces) / _MAX_CANDIDATE_COUNT) == 0
    candidates = faces[is_candidate]
    scores = candidates @ faces.T
    best_scores = np.maximum.reduceat(scores, starts, axis=1)
    photo_counts = (best_scores > threshold).sum(axis=1)
    if photo_counts.max() < 2:
        return ["none of them recurs in another photo of this label"] * len(photos)

    anchor = np.where(best_scores > threshold, 1 + best_scores / len(faces), 0).sum(axis=1).argmax()
    is_member = (scores[anchor] > threshold) & (
        scores[anchor] == best_scores[anchor, photo_indices]
    )
    if (photo_counts[~is_member[is_candidate]] >= photo_counts[anchor]).any():
        return ["several people recur equally often in the photos of this label"] * len(photos)
    total = faces[is_member].sum(axis=0)
    choices: list[int | str] = []
    for photo, start in zip(photos, starts[len(known) :], strict=True):
        # A face is compared with the person's other photos only.
        similarities = photo @ normalize_rows(total - is_member[start : start + len(photo)] @ photo)
        second, best = np.sort(similarities)[-2:]
        if best <= threshold:
            choices.append("none of them matches the person in the other photos of this label")
        elif best - second < _MIN_MARGIN:
            choices.append("several of them match the person in the other photos of this label")
        else:
            choices.append(int(similarities.argmax()))
    return choices
