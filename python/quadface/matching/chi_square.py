"""Weighted chi-square between histograms: for all pairs, and as an exact search."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import (
    Array,
    check_integer,
    check_numeric_array,
    check_weights,
    get_thread_count,
)
from ..support.labels import check_labels, concatenate_labels, encode_labels

_VALUE_TYPES: frozenset[np.dtype[Any]] = frozenset(
    map(np.dtype, (np.uint8, np.uint16, np.uint32, np.int32, np.int64, np.float32, np.float64))
)
_NO_WEIGHTS, _NO_GROUPS = np.empty(0), np.empty(0, np.int64)


def chi_square(
    a: ArrayLike,
    b: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    *,
    n_jobs: int | None = None,
) -> Array:
    """Compute the weighted chi-square distance between every pair of histograms.

    It is the sum of ``w * (x - y)**2 / (x + y)`` over regions and bins. Empty bins add 0.

    Parameters
    ----------
    a : array of shape (n, regions, bins) or (n, bins)
        Non-negative histograms.
    b : array of shape (m, regions, bins) or (m, bins), optional
        If omitted, `a` is compared with itself, in half the time.
    weights : array of shape (regions,), optional
        Non-negative weights. For histograms of shape (n, bins), there is one per bin.
    n_jobs : int, optional
        The number of threads. None is one and -1 is all cores.

    Returns
    -------
    float64 array of shape (n, m)
        The distances.

    Raises
    ------
    ValueError
        If the shapes disagree, or a value is negative, NaN or infinite.

    Examples
    --------
    >>> chi_square([[1, 0, 3]], [[3, 0, 1], [1, 0, 3]]).tolist()
    [[2.0, 0.0]]
    """
    rows = _check_histograms(a, "a")
    columns = rows if b is None else _check_histograms(b, "b")
    if rows.shape[1:] != columns.shape[1:]:
        raise ValueError(
            f"a holds histograms of shape {rows.shape[1:]} but b of shape {columns.shape[1:]}"
        )
    region_weights = _NO_WEIGHTS if weights is None else check_weights(weights, rows.shape[1])
    return _core.chi_square(
        np.atleast_3d(rows), np.atleast_3d(columns), region_weights, get_thread_count(n_jobs)
    )


class ChiSquareIndex:
    """Find exact nearest neighbours by weighted chi-square.

    Counts take about 1.5 bytes per bin. Any number of threads may add and search concurrently.

    Parameters
    ----------
    weights : array of shape (regions,), optional
        As for `chi_square`.

    Examples
    --------
    >>> index = ChiSquareIndex()
    >>> index.add([[4, 0], [2, 2], [0, 4]])
    >>> index.search([[0, 3]], k=2)[1].tolist()
    [[2, 1]]
    """

    def __init__(self, weights: ArrayLike | None = None) -> None:
        self._weights = None if weights is None else check_weights(weights).copy()
        # Holds the shape and the core's index once there are rows. Two first adds race safely
        # through setdefault, where a lock could not be copied across a fork.
        self._store: dict[None, tuple[tuple[int, ...], _core.ChiSquareIndex]] = {}

    def add(self, histograms: ArrayLike, *, n_jobs: int | None = None) -> None:
        """Append histograms. After an error, the index is unchanged.

        Parameters
        ----------
        histograms : array of shape (n, regions, bins) or (n, bins)
            Non-negative histograms. The first call sets the index's `shape`.
        n_jobs : int, optional
            The number of threads. None is one and -1 is all cores.

        Raises
        ------
        ValueError
            If the shape differs from `shape`, or a value is negative, NaN or infinite.
        """
        rows, thread_count = _check_histograms(histograms, "histograms"), get_thread_count(n_jobs)
        batch = np.atleast_3d(rows)
        if not self._store:
            weights = (
                _NO_WEIGHTS
                if self._weights is None
                else check_weights(self._weights, rows.shape[1])
            )
            created = _core.ChiSquareIndex((batch.shape[1], batch.shape[2]), weights)
            created.add(batch, thread_count)
            if self._store.setdefault(None, (rows.shape[1:], created))[1] is created:
                return
        self._get_native_index(rows).add(batch, thread_count)

    def search(
        self,
        histograms: ArrayLike,
        k: int = 10,
        *,
        groups: Any = None,
        gallery_groups: Any = None,
        n_jobs: int | None = None,
    ) -> tuple[Array, Array]:
        """Find the nearest stored histograms of each probe.

        Parameters
        ----------
        histograms : array of shape (n, regions, bins) or (n, bins)
            The probes.
        k : int
            The number of neighbours. It is reduced to the length of the index.
        groups : sequence of length n, optional
            Each probe's group, such as its subject. Stored rows of that group are excluded.
        gallery_groups : sequence of length len(index), optional
            Each stored row's group. It is required with `groups`.
        n_jobs : int, optional
            The number of threads. None is one and -1 is all cores.

        Returns
        -------
        distances : float64 array of shape (n, k)
            In ascending order.
        indices : int64 array of shape (n, k)
            The stored rows. Equal distances are ordered by index.

        Raises
        ------
        ValueError
            If the index is empty, the probes are invalid as in `add`, or `groups` leaves a probe
            fewer than `k` rows.
        """
        rows = _check_histograms(histograms, "histograms")
        native = self._get_native_index(rows)
        probe_group_ids = gallery_group_ids = _NO_GROUPS
        if groups is not None or gallery_groups is not None:
            all_groups = concatenate_labels(
                check_labels(groups, len(rows), "groups"),
                check_labels(gallery_groups, len(native), "gallery_groups"),
            )
            probe_group_ids, gallery_group_ids = np.split(encode_labels(all_groups)[1], [len(rows)])
        return native.search(
            np.atleast_3d(rows),
            check_integer(k, "k"),
            probe_group_ids,
            gallery_group_ids,
            get_thread_count(n_jobs),
        )

    @property
    def weights(self) -> Array | None:
        """Return a copy of the weights, or None."""
        return None if self._weights is None else self._weights.copy()

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one histogram, or () while empty."""
        return self._store[None][0] if self._store else ()

    @property
    def nbytes(self) -> int:
        """Return the memory of the stored rows, in bytes."""
        return self._store[None][1].bytes() if self._store else 0

    def histograms(self) -> Array:
        """Copy the stored rows.

        Returns
        -------
        array of shape (len(index), regions, bins) or (len(index), bins)
            In the narrowest type that holds them exactly.
        """
        if not self._store:
            return np.empty((0, 0), np.uint8)
        shape, native = self._store[None]
        return native.rows().reshape(-1, *shape)

    def _rank_classes(
        self,
        histograms: ArrayLike,
        class_indices: Array,
        n_neighbors: int,
        top: int,
        groups: Array | None,
        n_jobs: int | None,
    ) -> tuple[Array, Array]:
        """Return the `top` class indices and scores by the rule in neighbour_vote.hpp.

        With `groups`, `histograms` are the stored rows, and each is matched against other groups.
        """
        rows = _check_histograms(histograms, "histograms")
        group_ids = _NO_GROUPS if groups is None else encode_labels(check_labels(groups))[1]
        return self._get_native_index(rows).rank_classes(
            np.atleast_3d(rows),
            class_indices,
            n_neighbors,
            top,
            group_ids,
            get_thread_count(n_jobs),
        )

    def _get_native_index(self, rows: Array) -> _core.ChiSquareIndex:
        if not self._store:
            raise ValueError("the index is empty: add histograms before searching")
        shape, native = self._store[None]
        if rows.shape[1:] != shape:
            raise ValueError(f"histograms have shape {rows.shape[1:]} but the index holds {shape}")
        return native

    def __len__(self) -> int:
        return len(self._store[None][1]) if self._store else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return ChiSquareIndex, (self._weights,), self.histograms() if self._store else None

    def __setstate__(self, rows: Array) -> None:
        self.add(rows)


def _check_histograms(values: ArrayLike, name: str) -> Array:
    array = check_numeric_array(values, name)
    if array.ndim not in (2, 3) or array.size == 0:
        hint = f"; pass {name}[None] for one histogram" if array.ndim == 1 and array.size else ""
        raise ValueError(
            f"{name} must have shape (n, regions, bins) or (n, bins) and not be empty, not "
            f"{array.shape}{hint}"
        )
    if array.dtype not in _VALUE_TYPES:
        return array.astype(np.float32 if array.itemsize <= 2 else np.float64, order="C")
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()
