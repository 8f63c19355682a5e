"""Templates that match another label better than their own."""

from dataclasses import dataclass

import numpy as np

from ..io.gallery_database import GalleryDatabase
from ..io.gallery_schema import Template
from ..support.jobs import iterate_batches
from .components import normalize_rows
from .snapshot import GallerySnapshot


@dataclass(frozen=True, slots=True)
class MislabeledTemplate(Template):
    """A `Template` that matches another label better than its own.

    Parameters
    ----------
    template_id, label, source, bbox, content_sha256, enrolled_at : object
        As in `Template`.
    nearest_label : str
        The other label.
    score : float
        The cosine similarity to `nearest_label`.
    own_score : float or None
        That to the other templates of `label`; None if it has no others.
    """

    nearest_label: str
    score: float
    own_score: float | None


def find_mislabeled_templates(
    database: GalleryDatabase, snapshot: GallerySnapshot, false_accept_rate: float
) -> list[MislabeledTemplate]:
    if len(snapshot.labels) < 2:
        return []
    rows, starts = snapshot.group_rows(snapshot.labels)
    embeddings, sizes = snapshot.get_embeddings(rows), np.diff(starts, append=len(rows))
    owners, totals = np.arange(len(starts)).repeat(sizes), np.add.reduceat(embeddings, starts)
    means = normalize_rows(totals)
    own_scores = np.vecdot(embeddings, normalize_rows(totals[owners] - embeddings))
    nearest, scores = np.empty(len(rows), np.intp), np.empty(len(rows))
    for batch in iterate_batches(len(rows), 4 * len(means)):
        similarities = embeddings[batch] @ means.T
        np.put_along_axis(similarities, owners[batch, None], -np.inf, axis=1)
        nearest[batch], scores[batch] = similarities.argmax(axis=1), similarities.max(axis=1)
    # A label's only template has no score of its own to exceed, so it must be a match that is
    # unlikely to be false for any template of the gallery.
    is_single = sizes[owners] == 1
    bounds = np.where(
        is_single, snapshot.compute_threshold(false_accept_rate / len(rows)), own_scores
    )
    indices = np.flatnonzero(scores > bounds)
    indices = indices[np.argsort(bounds[indices] - scores[indices], kind="stable")]
    template_ids = snapshot.template_ids[rows[indices]].tolist()
    records = {key: record for key, _, record in database.read_records(template_ids)}
    results, labels = [], [snapshot.labels[key] for key in snapshot.label_ids[rows][starts]]
    for index, template_id in zip(indices, template_ids, strict=True):
        if template_id in records:
            record = records[template_id]
            results.append(
                MislabeledTemplate(
                    template_id,
                    labels[owners[index]],
                    record.source,
                    record.bbox,
                    record.content_sha256,
                    record.enrolled_at,
                    labels[nearest[index]],
                    float(scores[index]),
                    None if is_single[index] else float(own_scores[index]),
                )
            )
    return results
