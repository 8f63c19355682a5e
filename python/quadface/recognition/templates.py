"""Labelled descriptors. Each depends on its image alone, so adding and removing are exact."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..support.arguments import Array
from ..support.labels import check_labels, concatenate_labels, encode_labels
from ..support.model_checks import check_model_field

# Descriptors are stored in chunks of at most this many rows, so that no change copies them all.
CHUNK_ROWS = 256
_MERGED_CHUNK_COUNT = 16
_FINGERPRINT_PREFIX_BYTES = 4096


def _can_merge(chunks: list[Array]) -> bool:
    # Merging many chunks of similar size at once copies a row enrolled singly only twice.
    return (
        len(chunks) == _MERGED_CHUNK_COUNT
        and len(chunks[0]) <= len(chunks[-1])
        and sum(map(len, chunks)) <= CHUNK_ROWS
    )


class RejectedImageError(ValueError):
    """One image cannot be enrolled. `reason` follows the image's name and a comma."""

    def __init__(self, image_index: int, reason: str) -> None:
        super().__init__(image_index, reason)
        self.image_index, self.reason = image_index, reason

    def __str__(self) -> str:
        return f"image {self.image_index}, {self.reason}"


@dataclass(frozen=True, eq=False)
class TemplateSet:
    """An immutable, possibly empty set of templates."""

    chunks: tuple[Array, ...]
    labels: Array

    def __post_init__(self) -> None:
        check_model_field(self.labels.shape == (sum(map(len, self.chunks)),), "labels")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> Array:
        return self._encoded_labels[0]

    @property
    def class_indices(self) -> Array:
        return self._encoded_labels[1]

    def contains_any(self, other: Self) -> bool:
        return bool(self._find_equal_rows(other))

    def add_templates(self, other: Self) -> Self:
        """Return the union. A repeated template is dropped; under another label it is an error."""
        added = other._remove_duplicates(self)
        chunks = list(self.chunks)
        for chunk in added.chunks:
            chunks.append(chunk)
            while _can_merge(chunks[-_MERGED_CHUNK_COUNT:]):
                chunks[-_MERGED_CHUNK_COUNT:] = [np.concatenate(chunks[-_MERGED_CHUNK_COUNT:])]
        union = type(self)(tuple(chunks), concatenate_labels(self.labels, added.labels))
        # Seeds the cache, so that enrolment does not read the stored descriptors again.
        vars(union)["_fingerprints"] = np.concatenate([self._fingerprints, added._fingerprints])
        return union

    def remove_class(self, class_index: int) -> Self:
        return self._select_rows(self.class_indices != class_index)

    def sample_rows(self, max_count: int) -> list[Array]:
        """Return at most `max_count` row indices, grouped by class and from as many as possible.

        The choice depends on the descriptors alone, not on their order or their labels' spelling.
        """
        max_rows_per_class = max(1, max_count // len(self.classes))
        rows_by_class: dict[int, list[int]] = {}
        for row in np.argsort(self._fingerprints):
            rows_by_class.setdefault(self.class_indices[row], []).append(row)
            if len(rows_by_class) == max_count:
                break
        return [np.array(rows[:max_rows_per_class]) for rows in rows_by_class.values()]

    def get_descriptors(self, row_indices: Array) -> Array:
        return np.array([self._get_row(row_index) for row_index in row_indices])

    def select_views(self, row_mask: Array) -> list[Array]:
        """Return the selected descriptors as views of consecutive rows, without copying them."""
        views = []
        for chunk, mask in zip(self.chunks, self._split_mask(row_mask), strict=True):
            bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
            views += [chunk[start:stop] for start, stop in bounds]
        return views

    @cached_property
    def _encoded_labels(self) -> tuple[Array, Array]:
        return encode_labels(self.labels)

    @cached_property
    def _fingerprints(self) -> Array:
        prefixes = (
            row for chunk in self.chunks for row in chunk.view("u1")[:, :_FINGERPRINT_PREFIX_BYTES]
        )
        return np.fromiter(map(zlib.crc32, prefixes), np.uint32, len(self))

    @cached_property
    def _chunk_starts(self) -> Array:
        return np.cumsum([0, *map(len, self.chunks)])

    def _split_mask(self, row_mask: Array) -> list[Array]:
        return np.split(row_mask, self._chunk_starts[1:-1])

    def _get_row(self, row_index: int | np.int64) -> Array:
        chunk_index = np.searchsorted(self._chunk_starts, row_index, "right") - 1
        row: Array = self.chunks[chunk_index][row_index - self._chunk_starts[chunk_index]]
        return row

    def _find_equal_rows(self, other: Self) -> dict[int, int]:
        """Map each row of `other` that is in this set to the first equal row here."""
        common = np.isin(self._fingerprints, other._fingerprints)
        if other is self:
            _, inverse, counts = np.unique(
                self._fingerprints, return_inverse=True, return_counts=True
            )
            common = counts[inverse] > 1
        first_rows = {bytes(self._get_row(row)): row for row in np.flatnonzero(common)[::-1]}
        candidates = np.flatnonzero(np.isin(other._fingerprints, self._fingerprints[common]))
        found = ((row, first_rows.get(bytes(other._get_row(row)))) for row in candidates)
        return {int(row): int(first_row) for row, first_row in found if first_row is not None}

    def _remove_duplicates(self, enrolled: Self) -> Self:
        if len(self) == 1 and self._fingerprints[0] not in enrolled._fingerprints:
            return self  # The general case costs more than extracting one descriptor.
        is_new = np.ones(len(self), bool)
        for source in (enrolled, self):
            for row, first_row in source._find_equal_rows(self).items():
                label, first_label = self.labels.item(row), source.labels.item(first_row)
                if label != first_label:
                    raise RejectedImageError(
                        row,
                        f"labelled {label!r}, is identical to an image of {first_label!r}: "
                        "correct one of the labels",
                    )
                is_new[row] &= source is self and row == first_row
        return self if is_new.all() else self._select_rows(is_new)

    def _select_rows(self, row_mask: Array) -> Self:
        chunks = tuple(
            chunk if mask.all() else chunk[mask]
            for chunk, mask in zip(self.chunks, self._split_mask(row_mask), strict=True)
            if mask.any()
        )
        labels = self.labels[row_mask]
        # Rebuilt, because the width of a text array would reveal the removed label's length.
        if labels.dtype.kind in "UO":
            labels = check_labels(labels.tolist())
        return type(self)(chunks, labels)


EMPTY_TEMPLATES = TemplateSet((), np.empty(0, np.int64))
