"""Nearest template by cosine similarity, for the vectors of a user's extractor."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..descriptors.protocol import DescriptorExtractor, compute_embeddings
from ..support.arguments import Array
from ..support.jobs import iterate_batches
from .ranking import compute_class_minima


class CosineMatcher:
    """Has the interface of `CollaborativeMatcher`. BLAS decides the number of threads."""

    def __init__(
        self, extractor: DescriptorExtractor, chunks: Sequence[Array], class_indices: Array
    ) -> None:
        self._extractor, self._class_indices = extractor, class_indices
        self._templates = np.concatenate(chunks)

    def identify(self, crops: Array, top: int, thread_count: int = 1) -> tuple[Array, Array]:
        """Return the `top` class indices of each crop, best first, and their scores."""
        return self._rank_classes(crops, top, self._compute_embeddings)

    def identify_descriptors(
        self, descriptors: Array, top: int, thread_count: int = 1
    ) -> tuple[Array, Array]:
        """Return the result of `identify` for the crops that have these descriptors."""
        return self._rank_classes(descriptors, top, np.asarray)

    def verify(self, crops: Array, claims: Array, thread_count: int = 1) -> Array:
        """Return a score for each claimed class index; each crop has equally many claims."""
        claims = claims.reshape(len(crops), -1)
        scores = np.empty(claims.shape)
        for batch, class_scores in self._iterate_class_scores(crops, self._compute_embeddings):
            scores[batch] = np.take_along_axis(class_scores, claims[batch], axis=1)
        return scores.ravel()

    def _rank_classes(
        self, probes: Array, top: int, embed_probes: Callable[[Array], Array]
    ) -> tuple[Array, Array]:
        indices, scores = np.empty((len(probes), top), np.int64), np.empty((len(probes), top))
        for batch, class_scores in self._iterate_class_scores(probes, embed_probes):
            indices[batch] = np.argsort(-class_scores, axis=1, kind="stable")[:, :top]
            scores[batch] = np.take_along_axis(class_scores, indices[batch], axis=1)
        return indices, scores

    def _iterate_class_scores(
        self, probes: Array, embed_probes: Callable[[Array], Array]
    ) -> Iterator[tuple[slice, Array]]:
        for batch in iterate_batches(len(probes), 32 * sum(self._templates.shape)):
            # One product per probe, because BLAS rounds a row differently in different batches.
            similarities = np.matvec(self._templates, embed_probes(probes[batch]))
            yield batch, -compute_class_minima(-similarities, self._class_indices)

    def _compute_embeddings(self, crops: Array) -> Array:
        embeddings = compute_embeddings(self._extractor, crops)
        if embeddings.shape[1] != self._templates.shape[1]:
            raise ValueError(
                f"the extractor returned vectors of length {embeddings.shape[1]}, but the "
                f"templates have length {self._templates.shape[1]}"
            )
        return embeddings
