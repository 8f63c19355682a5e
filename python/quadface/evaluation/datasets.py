"""The validated input of an experiment."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..imaging.pixels import convert_to_gray_uint8
from ..matching.subjects import resolve_split_groups
from ..support.arguments import Array
from ..support.groups import compute_content_ids, compute_first_occurrence_ids
from ..support.labels import check_labels, encode_classes, encode_labels
from .provenance import compute_fingerprint


@dataclass(frozen=True, eq=False)
class Dataset:
    pixels: Array
    classes: Array  # sorted
    class_indices: Array  # into `classes`
    # The classes numbered by their images' content. Splits use these, so that no result depends
    # on how labels are spelled.
    class_ids: Array
    content_ids: Array
    group_ids: Array
    given_groups: Array | None
    has_estimated_groups: bool
    fingerprint: dict[str, Any]

    @classmethod
    def from_attributes(cls, images: ArrayLike, y: Any, groups: Any = None) -> Self:
        return cls._build(images, y, groups, labels_are_subjects=False)

    @classmethod
    def from_identities(cls, images: ArrayLike, labels: Any) -> Self:
        return cls._build(images, labels, None, labels_are_subjects=True)

    @classmethod
    def _build(cls, images: ArrayLike, y: Any, groups: Any, labels_are_subjects: bool) -> Self:
        pixels = convert_to_gray_uint8(images)
        classes, class_indices = encode_classes(y, len(pixels))
        content_ids = compute_content_ids(pixels)
        class_ids = compute_first_occurrence_ids(class_indices, content_ids)
        return cls(
            pixels,
            classes,
            class_indices,
            class_ids,
            content_ids,
            class_ids if labels_are_subjects else resolve_split_groups(pixels, class_ids, groups),
            None if groups is None else encode_labels(check_labels(groups))[1],
            groups is None and not labels_are_subjects,
            compute_fingerprint(pixels, classes[class_indices], groups),
        )

    @property
    def labels(self) -> Array:
        return self.classes[self.class_indices]

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.has_estimated_groups:
            return ()
        return (
            f"Subjects are unknown, so {self.group_ids.max() + 1} groups of similar faces were "
            "estimated and used as the subjects. The accuracy can be too low, or too high if one "
            "subject's photos differ much: give each image's subject for an exact split.",
        )

    def decode_class_ids(self, class_ids: Array) -> Array:
        return self.labels[np.unique(self.class_ids, return_index=True)[1][class_ids]]
