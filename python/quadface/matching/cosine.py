"""Exact nearest neighbours by cosine similarity."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import Array, check_integer, check_numeric_array, get_thread_count

_NO_GROUPS = np.empty(0, np.int64)


class CosineIndex:
    """An immutable set of vectors with exact top-k search by cosine similarity.

    A search scans an 8-bit copy of the vectors and scores, in double precision, only those whose
    error bound reaches the k-th best. A row takes 5 bytes per dimension plus 16.

    Parameters
    ----------
    vectors : array of shape (n, dimension)
        Finite and non-zero, of any norm. They are stored as float32. `n` may be 0.
    n_jobs : int, optional
        The number of threads.

    Raises
    ------
    ValueError
        If `vectors` has another shape, or a row is zero or not finite.

    Examples
    --------
    >>> index = CosineIndex([[1, 0], [0, 2]])
    >>> similarities, indices = index.append([[3, 4]]).search([[0, 1]], k=2)
    >>> similarities.round(2).tolist(), indices.tolist(), len(index)
    ([[1.0, 0.8]], [[1, 2]], 2)
    """

    def __init__(self, vectors: ArrayLike, *, n_jobs: int | None = None) -> None:
        rows = _check_vectors(vectors, "vectors")
        self._native = _core.CosineIndex(rows.shape[1]).append(rows, get_thread_count(n_jobs))

    def append(self, vectors: ArrayLike, *, n_jobs: int | None = None) -> Self:
        """Return a new index with additional rows. Both indexes share the existing rows' memory.

        Parameters
        ----------
        vectors : array of shape (n, dimension)
            Finite and non-zero.
        n_jobs : int, optional
            The number of threads.

        Returns
        -------
        CosineIndex
            The rows of this index, then `vectors`.

        Raises
        ------
        ValueError
            If `vectors` has another shape, or a row is zero or not finite.
        """
        rows = _check_vectors(vectors, "vectors", self.dimension)
        result = object.__new__(type(self))
        result._native = self._native.append(rows, get_thread_count(n_jobs))
        return result

    def search(
        self,
        probes: ArrayLike,
        k: int = 10,
        *,
        groups: Array = _NO_GROUPS,
        gallery_groups: Array = _NO_GROUPS,
        n_jobs: int | None = None,
    ) -> tuple[Array, Array]:
        """Find the `k` most similar rows of each probe.

        Parameters
        ----------
        probes : array of shape (n, dimension)
            Finite and non-zero.
        k : int
            It is reduced to ``len(self)`` if that is smaller.
        groups, gallery_groups : int64 arrays of shape (n,) and (len(self),), optional
            Rows of a probe's own group are excluded.
        n_jobs : int, optional
            The number of threads.

        Returns
        -------
        similarities : float64 array of shape (n, k)
            Descending, in [-1, 1].
        indices : int64 array of shape (n, k)
            Equal similarities are ordered by index.

        Raises
        ------
        ValueError
            If the index is empty, a probe is invalid, or `groups` leaves fewer than `k` rows.
        """
        distances, indices = self._native.search(
            _check_vectors(probes, "probes", self.dimension),
            check_integer(k, "k"),
            groups,
            gallery_groups,
            get_thread_count(n_jobs),
        )
        return -distances, indices

    def get_vectors(self, indices: ArrayLike | None = None) -> Array:
        """Copy stored rows.

        Parameters
        ----------
        indices : int array of any shape, optional
            Each in ``[0, len(self))``. The default is every row.

        Returns
        -------
        float32 array of shape (*indices.shape, dimension)
            The rows as they were added, not normalized.
        """
        rows = np.arange(len(self)) if indices is None else np.asarray(indices)
        if rows.size and rows.dtype.kind not in "iu":
            raise ValueError(f"indices must be integers, not {rows.dtype}")
        return self._native.copy_rows(rows).reshape(*rows.shape, self.dimension)

    @property
    def dimension(self) -> int:
        """Return the length of one vector."""
        return self._native.dimension()

    @property
    def nbytes(self) -> int:
        """Return the memory that the rows occupy, in bytes."""
        return self._native.bytes()

    def __len__(self) -> int:
        return len(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return CosineIndex, (self.get_vectors(),)


def _check_vectors(values: ArrayLike, name: str, dimension: int | None = None) -> Array:
    array = check_numeric_array(values, name)
    if array.ndim != 2 or dimension not in (None, array.shape[1]):
        raise ValueError(
            f"{name} has shape {array.shape}; expected (n, {dimension or 'dimension'})"
        )
    return np.require(array, np.float32, ("C", "A"))
