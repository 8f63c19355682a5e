"""An immutable view of a gallery database at one revision: its embeddings, and its threshold.

Successive snapshots share the blocks of their index, so a change costs a copy of only the small
columns. A removed template keeps its row, marked by _REMOVED, until the next reload.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..io.gallery_database import GalleryDatabase, Revision
from ..io.gallery_schema import TemplateRow, decode_embeddings
from ..matching.cosine import CosineIndex
from ..matching.embedding_threshold import (
    ImpostorDistribution,
    compute_threshold,
    estimate_impostor_distribution,
)
from ..support.arguments import Array, Shape
from ..support.label_text import compute_collision_key
from .components import normalize_rows

SHORTLIST_LABEL_COUNT = 16
_SHORTLIST_TEMPLATE_COUNT = 64
# A label scores the cosine to the mean of its templates, or that to its nearest template minus this
# penalty, so that one unusual photo of a person still matches its like.
_NEAREST_TEMPLATE_PENALTY = 0.1
# The penalty makes this many templates as likely to give a false accept as one mean.
_TEMPLATES_PER_COMPARISON = 40
_MAX_SAMPLED_LABELS = 128
_MAX_SAMPLED_TEMPLATES_PER_LABEL = 5
_REMOVED = 0
_LOAD_BATCH_SIZE = 256


class GalleryCalibration(NamedTuple):
    """A threshold that was measured on impostor images.

    Parameters
    ----------
    false_accept_rate : float
        The rate per face.
    threshold : float
        The measured threshold.
    automatic_threshold : float or None
        The threshold without calibration at that time. Any excess of `threshold` over it is added
        to later thresholds, so a calibration outlasts changes to the gallery.
    impostor_count : int
        The estimated number of different people in the images.
    """

    false_accept_rate: float
    threshold: float
    automatic_threshold: float | None
    impostor_count: int


class Shortlist(NamedTuple):
    """The best labels for one face, in descending score."""

    label_ids: Array
    scores: Array


def _create_empty_column() -> Array:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class GallerySnapshot:
    prior: ImpostorDistribution | None
    revision: Revision | None = None
    calibration: GalleryCalibration | None = None
    labels: dict[int, str] = field(default_factory=dict)
    label_ids_by_key: dict[str, int] = field(default_factory=dict)
    # One entry for each row of `index`, in ascending template id.
    template_ids: Array = field(default_factory=_create_empty_column)
    label_ids: Array = field(default_factory=_create_empty_column)
    content_keys: Array = field(default_factory=_create_empty_column)
    crop_keys: Array = field(default_factory=_create_empty_column)
    damaged_template_ids: frozenset[int] = frozenset()
    index: CosineIndex | None = None

    def get_embeddings(self, rows: Array) -> Array:
        return np.empty((0, 0), np.float32) if self.index is None else self.index.get_vectors(rows)

    @cached_property
    def template_count(self) -> int:
        return int(np.count_nonzero(self.label_ids))

    def refresh(self, database: GalleryDatabase) -> GallerySnapshot:
        """Return the current snapshot. Call it in a transaction."""
        revision, changed_ids = database.read_changes(self.revision)
        if revision == self.revision:
            return self
        is_sparse = len(self.label_ids) > 2 * self.template_count + _SHORTLIST_TEMPLATE_COUNT
        if changed_ids is None or is_sparse or self.damaged_template_ids:
            return GallerySnapshot(self.prior)._apply_changes(database, revision, None)
        return self._apply_changes(database, revision, changed_ids)

    def _apply_changes(
        self, database: GalleryDatabase, revision: Revision, changed_ids: set[int] | None
    ) -> GallerySnapshot:
        calibration = database.read_metadata().get("calibration")
        template_ids, owner_ids = database.read_template_ids(changed_ids).T
        label_ids = np.where(self.mark_rows(changed_ids or ()), _REMOVED, self.label_ids)
        is_new = template_ids > (self.template_ids[-1] if len(self.template_ids) else 0)
        label_ids[self.template_ids.searchsorted(template_ids[~is_new])] = owner_ids[~is_new]
        updated = replace(
            self,
            revision=revision,
            calibration=calibration and GalleryCalibration(**calibration),
            label_ids=label_ids,
        )._update_labels(changed_ids or (), database.read_labels(changed_ids))
        return (
            updated._append_templates(database, template_ids[is_new]) if is_new.any() else updated
        )

    def _update_labels(self, changed_ids: Iterable[int], current: dict[int, str]) -> Self:
        previous = {key: self.labels[key] for key in changed_ids if key in self.labels}
        if previous == current:
            return self
        # dict.copy is one memory copy even after deletions, unlike dict().
        labels, label_ids_by_key = self.labels.copy(), self.label_ids_by_key.copy()
        for label_id, label in previous.items():
            del labels[label_id]
            label_ids_by_key.pop(compute_collision_key(label), None)
        labels |= current
        label_ids_by_key |= {compute_collision_key(label): key for key, label in current.items()}
        return replace(self, labels=labels, label_ids_by_key=label_ids_by_key)

    def _append_templates(self, database: GalleryDatabase, template_ids: Array) -> Self:
        index, damaged_ids = self.index, set(template_ids.tolist())
        blocks = [np.stack([self.template_ids, self.label_ids, self.content_keys, self.crop_keys])]
        for batch in itertools.batched(template_ids.tolist(), _LOAD_BATCH_SIZE, strict=False):
            rows = database.read_template_rows(batch)
            if rows := [row for row in rows if row.is_intact and row.label_id in self.labels]:
                embeddings = decode_embeddings(rows)
                index = CosineIndex(embeddings) if index is None else index.append(embeddings)
                blocks.append(np.array([_get_columns(row) for row in rows], np.int64).T)
                damaged_ids.difference_update([row.template_id for row in rows])
        columns = np.ascontiguousarray(np.hstack(blocks))
        return replace(
            self,
            template_ids=columns[0],
            label_ids=columns[1],
            content_keys=columns[2],
            crop_keys=columns[3],
            damaged_template_ids=frozenset(damaged_ids),
            index=index,
        )

    def find_label_id(self, label: str) -> int | None:
        """Return the id of `label` or of another spelling of it."""
        return self.label_ids_by_key.get(compute_collision_key(label))

    def mark_rows(self, label_ids: Iterable[int]) -> Array:
        """Return a mask of the rows that belong to any of the labels."""
        listed = list(label_ids)
        if len(listed) == 1:
            return np.equal(self.label_ids, listed[0])
        table = np.zeros(max([self.label_ids.max(initial=0), *listed]) + 1, bool)
        table[listed] = True
        return table.take(self.label_ids)

    def group_rows(self, label_ids: Iterable[int]) -> tuple[Array, Array]:
        """Return the labels' rows in ascending label id, and the index where each label starts."""
        rows = np.flatnonzero(self.mark_rows(label_ids))
        rows = rows[self.label_ids[rows].argsort(kind="stable")]
        return rows, np.flatnonzero(np.diff(self.label_ids[rows], prepend=_REMOVED))

    def find_content(self, content_sha256: str) -> Array:
        """Return the rows of the templates from one image."""
        rows = np.flatnonzero(self.content_keys == compute_content_key(content_sha256))
        live_rows: Array = rows[self.label_ids[rows] != _REMOVED]
        return live_rows

    def find_nearest_row(self, embedding: Array) -> tuple[int, float] | None:
        """Return the row of the most similar template and its cosine, or None if there is none."""
        if self.index is None or self.template_count == 0:
            return None
        scores, rows = self.index.search(
            embedding[None], 1, groups=np.array([_REMOVED]), gallery_groups=self.label_ids
        )
        return int(rows[0, 0]), float(scores[0, 0])

    def find_crops(self, shape: Shape) -> Array:
        """Return the rows of the templates from tight crops of this shape."""
        rows = np.flatnonzero(self.crop_keys == compute_crop_key(shape))
        live_rows: Array = rows[self.label_ids[rows] != _REMOVED]
        return live_rows

    def check_embedding_length(self, length: int) -> None:
        if self.index is not None and length != self.index.dimension:
            raise ValueError(
                f"the extractors returned {length} numbers for a face, but the stored templates "
                f"have {self.index.dimension}: an extractor changed without a change to its spec"
            )

    def rank_labels(self, embedding: Array) -> Shortlist:
        """Return the best labels for one unit vector; none if it is zero or nobody is enrolled."""
        if self.index is None or self.template_count == 0 or not embedding.any():
            return Shortlist(_create_empty_column(), np.empty(0))
        self.check_embedding_length(len(embedding))
        candidates: Iterable[int] = self.labels
        if len(self.labels) > SHORTLIST_LABEL_COUNT:
            candidates = self._select_candidates(self.index, embedding)
        rows, starts = self.group_rows(candidates)
        templates = self.get_embeddings(rows)
        means = normalize_rows(np.add.reduceat(templates, starts))
        nearest = np.maximum.reduceat(templates @ embedding, starts)
        scores = np.maximum(means @ embedding, nearest - _NEAREST_TEMPLATE_PENALTY).clip(max=1)
        order: Array = np.argsort(-scores, kind="stable")
        label_ids: Array = self.label_ids[rows[starts]]
        return Shortlist(label_ids[order], scores[order])

    def _select_candidates(self, index: CosineIndex, embedding: Array) -> list[int]:
        """Return the labels of the nearest templates."""
        count = _SHORTLIST_TEMPLATE_COUNT
        while True:
            count = min(count, self.template_count)
            _, (rows,) = index.search(
                embedding[None], count, groups=np.array([_REMOVED]), gallery_groups=self.label_ids
            )
            label_ids = dict.fromkeys(self.label_ids[rows].tolist())
            if len(label_ids) >= SHORTLIST_LABEL_COUNT or count == self.template_count:
                return list(label_ids)[:SHORTLIST_LABEL_COUNT]
            count *= 8

    @cached_property
    def impostor_distribution(self) -> ImpostorDistribution | None:
        """The scores of templates against the other labels, in a sample of bounded size."""
        if len(self.labels) < 2:
            return None
        label_ids = np.flatnonzero(np.bincount(self.label_ids)[1:]) + 1
        rows, starts = self.group_rows(
            label_ids[:: math.ceil(len(label_ids) / _MAX_SAMPLED_LABELS)]
        )
        sizes = np.diff(starts, append=len(rows))
        rows = rows[np.arange(len(rows)) - starts.repeat(sizes) < _MAX_SAMPLED_TEMPLATES_PER_LABEL]
        starts = np.flatnonzero(np.diff(self.label_ids[rows], prepend=_REMOVED))
        templates = self.get_embeddings(rows)
        means = normalize_rows(np.add.reduceat(templates, starts))
        scores = (templates[starts] @ means.T)[~np.eye(len(means), dtype=bool)]
        return estimate_impostor_distribution(scores, len(means), self.prior)

    def compute_automatic_threshold(self, false_accept_rate: float) -> float:
        extra_count = (self.template_count - len(self.labels)) / _TEMPLATES_PER_COMPARISON
        return compute_threshold(
            false_accept_rate,
            len(self.labels) + extra_count,
            self.prior,
            self.impostor_distribution,
        )

    def compute_threshold(self, false_accept_rate: float) -> float:
        """Return the score above which a face is named, for a rate per face."""
        automatic = self.compute_automatic_threshold(false_accept_rate)
        if (calibration := self.calibration) is None:
            return automatic
        if math.isinf(automatic):
            return (
                calibration.threshold
                if false_accept_rate >= calibration.false_accept_rate
                else automatic
            )
        if calibration.automatic_threshold is None:
            return max(automatic, calibration.threshold)
        # The automatic threshold may itself have risen because new labels show the same evidence.
        excess = max(0, calibration.threshold - calibration.automatic_threshold)
        return min(automatic + excess, max(automatic, (1 + calibration.threshold) / 2))


def _get_columns(row: TemplateRow) -> tuple[int, int, int, int]:
    crop_key = compute_crop_key((row.crop_height, row.crop_width))
    return row.template_id, row.label_id, compute_content_key(row.content_sha256), crop_key


def compute_content_key(content_sha256: str | bytes) -> int:
    return int(content_sha256[:15], 16)


def compute_crop_key(shape: Shape) -> int:
    return shape[0] << 32 | shape[1]
