"""Nearest neighbours by chi-square."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from ..matching.chi_square import ChiSquareIndex
from ..matching.ranking import Matches
from ..support.arguments import Array, check_integer
from ..support.labels import check_labels, encode_labels
from ..support.model_checks import check_model_classes, check_model_field
from .interface import Estimator


@dataclass(frozen=True, eq=False)
class NeighborModel:
    """Labelled histograms, and the k-nearest-neighbour rule on them."""

    index: ChiSquareIndex
    classes: Array
    class_indices: Array
    n_neighbors: int

    def __post_init__(self) -> None:
        check_model_classes(self.classes, self.class_indices)
        check_model_field(len(self.index) == len(self.class_indices), "index")
        if check_integer(self.n_neighbors, "n_neighbors") > len(self.index):
            raise ValueError(
                f"n_neighbors is {self.n_neighbors}, but there are only n_samples = "
                f"{len(self.index)}"
            )

    @classmethod
    def build(
        cls,
        batches: Iterable[Array],
        labels: Array,
        weights: Array | None = None,
        n_neighbors: int = 1,
        n_jobs: int | None = None,
    ) -> Self:
        index = ChiSquareIndex(weights)
        for histograms in batches:
            index.add(histograms, n_jobs=n_jobs)
        return cls(index, *encode_labels(labels), check_integer(n_neighbors, "n_neighbors"))

    def to_state(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "classes": self.classes,
            "class_indices": self.class_indices,
            "n_neighbors": self.n_neighbors,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(state["index"], state["classes"], state["class_indices"], state["n_neighbors"])

    def predict(
        self, histograms: Array, n_jobs: int | None = None, groups: Array | None = None
    ) -> Array:
        """Return the majority label; among equals, the one with the nearest neighbour.

        With `groups`, `histograms` are the stored rows, and each is matched against other groups.
        """
        indices, _ = self.index._rank_classes(
            histograms, self.class_indices, self.n_neighbors, 1, groups, n_jobs
        )
        return self.classes[indices[:, 0]]

    def predict_proba(self, histograms: Array, n_jobs: int | None) -> Array:
        votes = self.class_indices[
            self.index.search(histograms, self.n_neighbors, n_jobs=n_jobs)[1]
        ]
        fractions = np.zeros((len(votes), len(self.classes)))
        np.add.at(fractions, (np.arange(len(votes))[:, None], votes), 1)
        fractions /= self.n_neighbors
        return fractions

    def rank(self, histograms: Array, top: int, n_jobs: int | None) -> Matches:
        top = min(check_integer(top, "top"), len(self.classes))
        indices, scores = self.index._rank_classes(
            histograms, self.class_indices, self.n_neighbors, top, None, n_jobs
        )
        return Matches(self.classes[indices], scores)


def concatenate_matches(batches: list[Matches]) -> Matches:
    return Matches(
        np.concatenate([batch.labels for batch in batches]),
        np.concatenate([batch.scores for batch in batches]),
    )


class ChiSquareKNN(ClassifierMixin, Estimator[NeighborModel]):  # type: ignore[misc]
    """Classify any non-negative features by their exact nearest neighbours under chi-square.

    Parameters
    ----------
    n_neighbors : int
        The number of voting neighbours. A tie goes to the class with the nearest neighbour.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    Examples
    --------
    >>> ChiSquareKNN().fit([[9, 1], [1, 9]], ["a", "b"]).predict([[2, 7]]).tolist()
    ['b']
    """

    _record_type = NeighborModel

    def __init__(self, n_neighbors: int = 1, *, n_jobs: int | None = None) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Store the rows and their labels.

        Parameters
        ----------
        X : array of shape (n, features)
            Non-negative rows.
        y : sequence of length n
            Each row's label.

        Returns
        -------
        Self
            This estimator.
        """
        rows = self._check_rows(X)
        if y is None:
            raise ValueError("ChiSquareKNN requires y to be passed, but the target y is None")
        if not isinstance(y, list | tuple) and np.asarray(y).ndim == 2:
            y = column_or_1d(y, warn=True)
        labels = check_labels(y, len(rows))
        if labels.dtype.kind == "f":
            check_classification_targets(check_array(labels, ensure_2d=False, input_name="y"))
        self._record = NeighborModel.build([rows], labels, None, self.n_neighbors, self.n_jobs)
        return self

    @property
    def classes_(self) -> Array:
        """Return the distinct labels, sorted."""
        return self._get_record().classes

    @property
    def n_features_in_(self) -> int:
        """Return the length of a row."""
        return self._get_record().index.shape[0]

    def kneighbors(self, X: ArrayLike, n_neighbors: int | None = None) -> tuple[Array, Array]:
        """Find the nearest stored rows.

        Parameters
        ----------
        X : array of shape (n, features)
            Non-negative rows.
        n_neighbors : int, optional
            How many; by default the fitted number.

        Returns
        -------
        distances : array of shape (n, n_neighbors)
            The chi-square distances, nearest first.
        indices : array of shape (n, n_neighbors)
            The indices of those stored rows.
        """
        record = self._get_record()
        count = record.n_neighbors if n_neighbors is None else n_neighbors
        return record.index.search(self._check_rows(X, record), count, n_jobs=self.n_jobs)

    def predict(self, X: ArrayLike) -> Array:
        """Predict the majority label of the neighbours.

        Parameters
        ----------
        X : array of shape (n, features)
            Non-negative rows.

        Returns
        -------
        array of shape (n,)
            The labels.
        """
        record = self._get_record()
        return record.predict(self._check_rows(X, record), self.n_jobs)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Compute each class's fraction of the neighbours.

        Parameters
        ----------
        X : array of shape (n, features)
            Non-negative rows.

        Returns
        -------
        array of shape (n, classes)
            Columns are in the order of `classes_`.
        """
        record = self._get_record()
        return record.predict_proba(self._check_rows(X, record), self.n_jobs)

    def rank(self, X: ArrayLike, top: int = 1) -> Matches:
        """Rank the labels by their nearest row, or with several neighbours by their votes.

        Parameters
        ----------
        X : array of shape (n, features)
            Non-negative rows.
        top : int
            The maximum number of labels per row of the result.

        Returns
        -------
        Matches
            Scores are minus the distance, or the fraction of the votes.
        """
        record = self._get_record()
        return record.rank(self._check_rows(X, record), top, self.n_jobs)

    def _check_rows(self, X: ArrayLike, record: NeighborModel | None = None) -> Array:
        rows: Array = check_array(X, ensure_non_negative=True, estimator=self, input_name="X")
        if record is not None and rows.shape[1:] != record.index.shape:
            raise ValueError(
                f"X has {rows.shape[1]} features, but ChiSquareKNN is expecting "
                f"{record.index.shape[0]} features as input"
            )
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
