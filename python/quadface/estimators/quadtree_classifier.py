"""The quadtree paper's classifier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..descriptors.lbp import LBP
from ..imaging.preprocessing import Preprocessing
from ..imaging.validation import validate_probe_images, validate_training_images
from ..matching.ranking import Matches
from ..regions.relevance import Relevance
from ..support.arguments import Array
from ..support.labels import encode_classes
from ..support.model_checks import check_model_field
from .chi_square_knn import NeighborModel, concatenate_matches
from .interface import ImageClassifier
from .lbp_features import Layout, LayoutLearner, RegionChoice, check_histogram_memory

# ChiSquareIndex stores a byte and a 4-bit sketch per bin, and grows by reallocation.
INDEX_BYTES_PER_BIN = 3


@dataclass(frozen=True, eq=False)
class QuadtreeModel:
    layout: Layout
    neighbors: NeighborModel

    def __post_init__(self) -> None:
        check_model_field(
            self.neighbors.index.shape == (len(self.layout.regions), self.layout.lbp.n_bins),
            "neighbors",
        )

    def to_state(self) -> dict[str, Any]:
        return {
            "layout": self.layout.to_state(),
            "neighbors": self.neighbors.to_state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            Layout.from_state(state["layout"]),
            NeighborModel.from_state(state["neighbors"]),
        )

    @property
    def preprocessing(self) -> Preprocessing:
        return self.layout.preprocessing

    @property
    def classes(self) -> Array:
        return self.neighbors.classes


class QuadtreeLBPClassifier(ImageClassifier[QuadtreeModel], LayoutLearner):
    """Classify by weighted chi-square between LBP histograms over a statistical quadtree.

    It takes pixels as given, so faces should be aligned and equalised, as by `align`.

    Parameters
    ----------
    threshold : float
        As in `Regions.quadtree`.
    merge : bool
        As in `Regions.quadtree`.
    min_size : int, optional
        As in `Regions.quadtree`; by default it scales with the images.
    relevance : array of shape (height, width) or callable, optional
        A non-negative map, such as an eye-tracking heat map, or a function of (images, labels)
        that `fit` calls to get one; `relevance_map` by default.
    regions : "quadtree", int, (rows, cols) or Regions
        A grid or fixed regions in place of the quadtree.
    weighted : bool
        Weight each region by its mean relevance.
    lbp : LBP, optional
        The operator. Its fields are nested parameters, such as ``lbp__radius``.
    n_neighbors : int
        The number of voting neighbours.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    References
    ----------
    Amaral, Giraldi and Thomaz, "A Statistical Quadtree Decomposition to Improve Face Analysis".

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> faces = make_faces(20, 4)
    >>> model = QuadtreeLBPClassifier().fit(faces.images[:60], faces.labels[:60])
    >>> model.predict(faces.images[60:62]).tolist()
    ['neutral', 'smiling']
    """

    _record_type = QuadtreeModel

    def __init__(
        self,
        threshold: float = 0.75,
        merge: bool = False,
        *,
        min_size: int | None = None,
        relevance: Relevance = None,
        regions: RegionChoice = "quadtree",
        weighted: bool = True,
        lbp: LBP | None = None,
        n_neighbors: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold, self.merge, self.min_size = threshold, merge, min_size
        self.relevance, self.regions, self.weighted = relevance, regions, weighted
        self.lbp, self.n_neighbors, self.n_jobs = lbp, n_neighbors, n_jobs

    def fit(self, images: ArrayLike, y: Any) -> Self:
        """Learn the regions and weights, and store the histograms.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        y : sequence of length n
            Each image's label.

        Returns
        -------
        Self
            This estimator.

        Raises
        ------
        ValueError
            If there is one class, or the histograms would not fit in memory.
        """
        pixels, preprocessing = validate_training_images(images)
        classes, class_indices = encode_classes(y, len(pixels))
        labels = classes[class_indices]
        layout = self._learn_layout(pixels, labels, preprocessing)
        check_histogram_memory(layout.lbp, layout.regions, len(pixels), INDEX_BYTES_PER_BIN)
        batches = layout.iterate_histograms(pixels, self.n_jobs)
        self._record = QuadtreeModel(
            layout,
            NeighborModel.build(batches, labels, layout.weights, self.n_neighbors, self.n_jobs),
        )
        return self

    def predict(self, images: ArrayLike) -> Array:
        """Predict the majority label of the nearest training images.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.

        Returns
        -------
        array of shape (n,)
            The labels.
        """
        neighbors, batches = self._prepare_probes(images)
        return np.concatenate([neighbors.predict(batch, self.n_jobs) for batch in batches])

    def predict_proba(self, images: ArrayLike) -> Array:
        """Compute each class's fraction of the `n_neighbors` nearest images.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.

        Returns
        -------
        array of shape (n, classes)
            Columns are in the order of `classes_`.
        """
        neighbors, batches = self._prepare_probes(images)
        return np.concatenate([neighbors.predict_proba(batch, self.n_jobs) for batch in batches])

    def rank(self, images: ArrayLike, top: int = 1) -> Matches:
        """Rank the labels by their nearest image, or with several neighbours by their votes.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        top : int
            The maximum number of labels per row of the result.

        Returns
        -------
        Matches
            Scores are minus the distance, or the fraction of the votes.
        """
        neighbors, batches = self._prepare_probes(images)
        return concatenate_matches([neighbors.rank(batch, top, self.n_jobs) for batch in batches])

    def _predict_training_images(self, groups: Array) -> Array:
        """Predict each stored image's label from the stored images of other groups."""
        neighbors = self._get_record().neighbors
        return neighbors.predict(neighbors.index.histograms(), self.n_jobs, groups)

    def _prepare_probes(self, images: ArrayLike) -> tuple[NeighborModel, Iterator[Array]]:
        model = self._get_record()
        pixels = validate_probe_images(images, model.preprocessing)
        return model.neighbors, model.layout.iterate_histograms(pixels, self.n_jobs)

    def _get_layout(self) -> Layout:
        return self._get_record().layout
