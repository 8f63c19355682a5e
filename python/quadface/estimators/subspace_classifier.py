"""The strips paper's classifier: one voter for each region, and a fusion of their distances."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from .. import _core
from ..descriptors import subspaces
from ..descriptors.lbp import LBP
from ..imaging.preprocessing import Preprocessing
from ..imaging.validation import validate_probe_images, validate_training_images
from ..matching.chi_square import chi_square
from ..matching.fusion import FUSIONS, compute_fused_ranking
from ..matching.ranking import Matches, compute_class_minima
from ..regions.geometry import Regions, check_regions
from ..support.arguments import (
    Array,
    check_choice,
    check_finite_float,
    check_integer,
    check_weights,
)
from ..support.groups import compute_content_ids, compute_first_occurrence_ids
from ..support.jobs import iterate_batches, raise_if_cancelled
from ..support.labels import encode_classes
from ..support.memory import check_memory
from ..support.model_checks import check_model_array, check_model_classes, check_model_field
from .interface import ImageClassifier

SUBSPACES = ("pca", "lda", "ica")
METRICS = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}


@dataclass(frozen=True, eq=False)
class SubspaceModel:
    preprocessing: Preprocessing
    regions: Regions
    means: tuple[Array, ...]  # these two are empty for LBP
    bases: tuple[Array, ...]
    gallery: tuple[Array, ...]
    weights: Array
    classes: Array
    class_indices: Array
    metric: str
    fusion: str
    candidates: str

    def __post_init__(self) -> None:
        count = len(check_regions(self.regions, self.preprocessing.size))
        check_choice(self.metric, "metric", METRICS)
        check_choice(self.fusion, "fusion", FUSIONS)
        check_choice(self.candidates, "candidates", ("people", "images"))
        check_model_classes(self.classes, self.class_indices)
        check_model_array(
            self.weights, check_weights(self.weights, count).shape, np.float64, "weights"
        )
        check_model_field(
            len(self.gallery) == count and len(self.means) == len(self.bases) in (0, count),
            "gallery",
        )
        for region, (area, points) in enumerate(zip(self.regions.areas, self.gallery, strict=True)):
            if self.bases:
                check_model_array(self.means[region], (area,), np.float32, "mean face")
                check_model_array(
                    self.bases[region], (len(self.bases[region]), area), np.float32, "basis"
                )
                check_model_array(
                    points,
                    (len(self.class_indices), len(self.bases[region])),
                    np.float64,
                    "gallery",
                )
            else:
                check_model_array(
                    points, (len(self.class_indices), LBP().n_bins), np.int32, "gallery"
                )

    def to_state(self) -> dict[str, Any]:
        return {
            "preprocessing": self.preprocessing.to_state(),
            "regions": self.regions,
            "means": list(self.means),
            "bases": list(self.bases),
            "gallery": list(self.gallery),
            "weights": self.weights,
            "classes": self.classes,
            "class_indices": self.class_indices,
            "metric": self.metric,
            "fusion": self.fusion,
            "candidates": self.candidates,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            Preprocessing.from_state(state["preprocessing"]),
            state["regions"],
            tuple(state["means"]),
            tuple(state["bases"]),
            tuple(state["gallery"]),
            state["weights"],
            state["classes"],
            state["class_indices"],
            state["metric"],
            state["fusion"],
            state["candidates"],
        )

    @cached_property
    def region_pixel_indices(self) -> list[Array]:
        return self.regions.indices()

    @cached_property
    def classes_by_first_occurrence(self) -> Array:
        """Classes by their first gallery image, an order that does not depend on their names."""
        return np.argsort(np.unique(self.class_indices, return_index=True)[1])

    def iterate_distances(self, pixels: Array, n_jobs: int | None) -> Iterator[Array]:
        """Yield each region's distances, of shape (probes, gallery images)."""
        if not self.bases:
            counts = LBP().histograms(pixels, self.regions, n_jobs=n_jobs)
            for region, points in enumerate(self.gallery):
                yield chi_square(counts[:, region], points, n_jobs=n_jobs)
            return
        rows = pixels.reshape(len(pixels), -1)
        for pixel_indices, mean, basis, points in zip(
            self.region_pixel_indices, self.means, self.bases, self.gallery, strict=True
        ):
            probes = _compute_coordinates(rows, pixel_indices, mean, basis)
            # A point at the mean has no direction, so its cosine distance says nothing.
            yield np.nan_to_num(cdist(probes, points, METRICS[self.metric]), copy=False, nan=1.0)


class SubspaceClassifier(ImageClassifier[SubspaceModel]):
    """Classify by PCA, LDA or ICA on the whole face or on each region, with fused rankings.

    Parameters
    ----------
    method : {"pca", "lda", "ica", "lbp"}
        "lbp" has each region vote by the chi-square between LBP histograms.
    regions : Regions, optional
        None is the whole face.
    fusion : {"borda", "vote", "sum"}
        See `fuse`.
    n_components : int, optional
        At most this many per region. By default PCA keeps all, LDA one fewer than the classes,
        and ICA half as many as there are images, up to 40.
    metric : {"euclidean", "cosine", "manhattan"}
        The distance within a subspace.
    candidates : {"people", "images"}
        What each region ranks: people by their nearest image, or images as in the paper.
    weights : array of shape (len(regions),), optional
        Each region's weight in the fusion.
    shrinkage : float in [0, 1]
        For LDA, how far the within-class scatter is shrunk towards a multiple of the identity.
    architecture : {"coefficients", "images"}
        For ICA, what is independent. Either is a rotation, of whitened or of plain PCA, so only
        Manhattan distance ranks differently from that PCA.
    random_state : int
        The seed of ICA.
    n_jobs : int, optional
        For "lbp". The others use BLAS's own threads.

    References
    ----------
    Toygar and Acan, "Overlapping on Partitioned Facial Images".

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> faces = make_faces(5, 3, size=(45, 35))
    >>> strips = Regions.strips((45, 35), 3, "vertical", overlap=0.5)
    >>> model = SubspaceClassifier("lda", strips).fit(faces.images, faces.subjects)
    >>> model.basis_images(region=1).shape
    (4, 45, 35)
    """

    _record_type = SubspaceModel

    def __init__(
        self,
        method: str = "pca",
        regions: Regions | None = None,
        fusion: str = "borda",
        *,
        n_components: int | None = None,
        metric: str = "euclidean",
        candidates: str = "people",
        weights: ArrayLike | None = None,
        shrinkage: float = 0.5,
        architecture: str = "coefficients",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.regions, self.fusion = method, regions, fusion
        self.n_components, self.metric, self.candidates = n_components, metric, candidates
        self.weights, self.shrinkage, self.architecture = weights, shrinkage, architecture
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, images: ArrayLike, y: Any) -> Self:
        """Learn each region's subspace and store the images' coordinates in it.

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
            If there is one class, or for LDA one image per class.
        """
        pixels, preprocessing = validate_training_images(images)
        classes, class_indices = encode_classes(y, len(pixels))
        shape = preprocessing.size
        regions = (
            Regions.grid(shape, 1, 1)
            if self.regions is None
            else check_regions(self.regions, shape)
        )
        weights = (
            np.ones(len(regions))
            if self.weights is None
            else check_weights(self.weights, len(regions)).copy()
        )
        if check_choice(self.method, "method", (*SUBSPACES, "lbp")) == "lda" and len(
            classes
        ) == len(class_indices):
            raise ValueError(
                "LDA needs two or more images of at least one class: add images, or use "
                "method='pca'"
            )
        if self.method != "lbp":
            # Each region's rows as float64, and a basis as large.
            required_bytes = 16.0 * len(pixels) * regions.areas.sum()
            _core.require_result_fits(required_bytes)
            check_memory(required_bytes, f"{self.method} on {len(pixels)} images", "resize them")
        # Sorted by content, so that neither rounding nor ties depend on the order they came in.
        order = np.argsort(compute_content_ids(pixels), kind="stable")
        pixels, class_indices = pixels[order], class_indices[order]

        means, bases, gallery = [], [], []
        if self.method == "lbp":
            gallery = list(
                LBP().histograms(pixels, regions, n_jobs=self.n_jobs).swapaxes(0, 1).copy()
            )
        else:
            rows = pixels.reshape(len(pixels), -1)
            canonical_class_indices = compute_first_occurrence_ids(class_indices)
            for pixel_indices in regions.indices():
                raise_if_cancelled()
                centered = _gather_columns(rows, pixel_indices).astype(np.float64)
                centered -= (mean := centered.mean(axis=0))
                means.append(mean.astype(np.float32))
                bases.append(
                    self._compute_basis(centered, canonical_class_indices).astype(np.float32)
                )
                gallery.append(_compute_coordinates(rows, pixel_indices, means[-1], bases[-1]))
            if not any(map(len, bases)):
                raise ValueError("the classes do not differ in any region")
        self._record = SubspaceModel(
            preprocessing,
            regions,
            tuple(means),
            tuple(bases),
            tuple(gallery),
            weights,
            classes,
            class_indices,
            self.metric,
            self.fusion,
            self.candidates,
        )
        return self

    def _compute_basis(self, rows: Array, class_indices: Array) -> Array:
        count = (
            None if self.n_components is None else check_integer(self.n_components, "n_components")
        )
        if self.method == "pca":
            return subspaces.compute_pca_basis(rows, count)
        if self.method == "ica":
            architecture = check_choice(
                self.architecture, "architecture", ("coefficients", "images")
            )
            return subspaces.compute_ica_basis(
                rows, count, architecture, check_integer(self.random_state, "random_state", 0)
            )
        if not 0 <= check_finite_float(self.shrinkage, "shrinkage") <= 1:
            raise ValueError(f"shrinkage must be between 0 and 1, not {self.shrinkage}")
        return subspaces.compute_lda_basis(rows, class_indices, count, self.shrinkage)

    def rank(self, images: ArrayLike, top: int = 1) -> Matches:
        """Rank the labels by their fused score.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        top : int
            The maximum number of labels per row of the result.

        Returns
        -------
        Matches
            With one region, a score is minus the distance.
        """
        model, top = self._get_record(), check_integer(top, "top")
        pixels = validate_probe_images(images, model.preprocessing)
        ranks_classes = model.candidates == "people"
        candidate_classes = (
            model.classes_by_first_occurrence if ranks_classes else model.class_indices
        )
        orders, scores = [], []
        for batch in iterate_batches(
            len(pixels), 4 * LBP().n_bins * len(model.regions) + 80 * len(model.class_indices)
        ):
            voters = (
                compute_class_minima(distances, model.class_indices)[:, candidate_classes]
                if ranks_classes
                else distances
                for distances in model.iterate_distances(pixels[batch], self.n_jobs)
            )
            order, fused = compute_fused_ranking(voters, model.fusion, model.weights)
            first = compute_class_minima(np.argsort(order, axis=1), candidate_classes)
            orders.append(np.argsort(first, axis=1)[:, :top])
            scores.append(np.take_along_axis(fused, np.sort(first, axis=1)[:, :top], axis=1))
        return Matches(model.classes[np.concatenate(orders)], np.concatenate(scores))

    def distances(self, images: ArrayLike) -> Array:
        """Compute each region's distance to each class's nearest image.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.

        Returns
        -------
        array of shape (regions, n, classes)
            The input of `fuse`.
        """
        model = self._get_record()
        by_region = model.iterate_distances(
            validate_probe_images(images, model.preprocessing), self.n_jobs
        )
        return np.stack(
            [compute_class_minima(distances, model.class_indices) for distances in by_region]
        )

    @property
    def regions_(self) -> Regions:
        """Return the fitted regions."""
        return self._get_record().regions

    @property
    def nbytes_(self) -> int:
        """Return the bytes that the means, bases and gallery take."""
        model = self._get_record()
        return sum(array.nbytes for array in (*model.means, *model.bases, *model.gallery))

    def basis_images(self, region: int = 0) -> Array:
        """Return a region's eigenfaces, Fisherfaces or ICA bases.

        Parameters
        ----------
        region : int
            The index of the region.

        Returns
        -------
        array of shape (components, height, width)
            Zero outside the region.
        """
        model = self._get_record()
        if check_integer(region, "region", 0) >= len(model.bases):
            raise ValueError(
                f"region is {region}, but the model has bases for {len(model.bases)} regions"
            )
        height, width = model.preprocessing.size
        images = np.zeros((len(model.bases[region]), height * width))
        images[:, model.region_pixel_indices[region]] = model.bases[region]
        return images.reshape(-1, height, width)


def _gather_columns(rows: Array, pixel_indices: Array) -> Array:
    is_contiguous = pixel_indices[-1] - pixel_indices[0] == len(pixel_indices) - 1
    return (
        rows[:, pixel_indices[0] : pixel_indices[-1] + 1]
        if is_contiguous
        else rows.take(pixel_indices, axis=1)
    )


def _compute_coordinates(rows: Array, pixel_indices: Array, mean: Array, basis: Array) -> Array:
    """Project in single precision, a few rows at a time, so that they stay in the cache."""
    points = np.empty((len(rows), len(basis)))
    step = max(64, 2**20 // len(pixel_indices))
    for start in range(0, len(rows), step):
        centered = _gather_columns(rows[start : start + step], pixel_indices).astype(np.float32)
        centered -= mean
        points[start : start + step] = (basis @ centered.T).T
    return points
