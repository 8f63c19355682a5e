"""LBP histograms over fixed or learned regions."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from ..descriptors.lbp import LBP
from ..imaging.preprocessing import Preprocessing
from ..imaging.validation import validate_probe_images, validate_training_images
from ..regions.geometry import Regions, check_regions
from ..regions.relevance import Relevance, resolve_relevance
from ..support.arguments import (
    Array,
    check_bool,
    check_choice,
    check_shape,
    check_weights,
)
from ..support.jobs import iterate_batches
from ..support.memory import check_memory
from ..support.model_checks import check_model_array, check_model_field
from .interface import ImageEstimator

type RegionChoice = Regions | str | int | tuple[int, int]

_LBP_PREFIX = "lbp__"


@dataclass(frozen=True, eq=False)
class Layout:
    """The regions whose histograms describe a face, and their weights."""

    preprocessing: Preprocessing
    lbp: LBP
    regions: Regions
    weights: Array | None
    relevance: Array | None

    def __post_init__(self) -> None:
        check_model_field(
            isinstance(self.lbp, LBP) and isinstance(self.preprocessing, Preprocessing), "layout"
        )
        check_regions(self.regions, self.preprocessing.size)
        if self.weights is not None:
            check_model_array(
                self.weights,
                check_weights(self.weights, len(self.regions)).shape,
                np.float64,
                "weights",
            )
        if self.relevance is not None:
            check_model_array(self.relevance, self.preprocessing.size, np.float64, "relevance")

    def to_state(self) -> dict[str, Any]:
        return {
            "preprocessing": self.preprocessing.to_state(),
            "lbp": self.lbp,
            "regions": self.regions,
            "weights": self.weights,
            "relevance": self.relevance,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            Preprocessing.from_state(state["preprocessing"]),
            state["lbp"],
            state["regions"],
            state["weights"],
            state["relevance"],
        )

    def iterate_histograms(self, pixels: Array, n_jobs: int | None) -> Iterator[Array]:
        for batch in iterate_batches(len(pixels), 4 * len(self.regions) * self.lbp.n_bins):
            yield self.lbp.histograms(pixels[batch], self.regions, n_jobs=n_jobs)


def check_lbp(lbp: object) -> LBP:
    if not isinstance(lbp, LBP | None):
        raise ValueError(f"lbp must be an LBP or None, not {lbp!r}")
    return lbp or LBP()


def check_histogram_memory(
    lbp: LBP, regions: Regions, image_count: int, bytes_per_bin: float
) -> None:
    # The constant is the working arrays of one image.
    check_memory(
        (bytes_per_bin * image_count + 32) * len(regions) * lbp.n_bins,
        f"describing {image_count} images by {len(regions)} regions of {lbp.n_bins} bins",
        "use fewer regions, or an LBP mapping with fewer bins such as 'u2'",
    )


def compute_region_weights(regions: Regions, relevance: Array) -> Array:
    weights = regions.mean(relevance)
    if not weights.any():
        raise ValueError(
            "the relevance map is zero in every region: no pixel separates the classes"
        )
    return weights


class LayoutLearner(BaseEstimator):  # type: ignore[misc]
    """The parameters that `LBPFeatures` and `QuadtreeLBPClassifier` share, and their meaning."""

    regions: RegionChoice
    threshold: float
    merge: bool
    min_size: int | None
    relevance: Relevance
    weighted: bool
    lbp: LBP | None
    n_jobs: int | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters.

        Parameters
        ----------
        deep : bool
            Include those of `lbp`, if it is set, such as ``lbp__radius``.

        Returns
        -------
        dict
            The values by name.
        """
        parameters: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.lbp, LBP):
            nested = asdict(self.lbp)
            parameters |= {_LBP_PREFIX + name: value for name, value in nested.items()}
        return parameters

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including those of the LBP operator such as ``lbp__radius``.

        Parameters
        ----------
        **params : object
            The new values by name.

        Returns
        -------
        Self
            This estimator.
        """
        if any(name.startswith(_LBP_PREFIX) for name in params):
            current = check_lbp(params.get("lbp", self.lbp))
            # LBP is immutable and validates its fields together, so all of them change at once.
            names = [name for name in asdict(current) if _LBP_PREFIX + name in params]
            lbp = replace(current, **{name: params.pop(_LBP_PREFIX + name) for name in names})
            if unknown := [name for name in params if name.startswith(_LBP_PREFIX)]:
                raise ValueError(f"{unknown[0]} is invalid: lbp has {', '.join(asdict(lbp))}")
            params["lbp"] = lbp
        super().set_params(**params)
        return self

    @property
    def regions_(self) -> Regions:
        """Return the fitted regions."""
        return self._get_layout().regions

    @property
    def weights_(self) -> Array | None:
        """Return the mean relevance of each region, or None if unweighted."""
        return self._get_layout().weights

    @property
    def relevance_(self) -> Array | None:
        """Return the relevance map, or None if none was needed."""
        return self._get_layout().relevance

    def _get_layout(self) -> Layout:
        raise NotImplementedError

    def _learn_layout(self, pixels: Array, y: Any, preprocessing: Preprocessing) -> Layout:
        shape, choice, lbp = preprocessing.size, self.regions, check_lbp(self.lbp)
        is_weighted, relevance = check_bool(self.weighted, "weighted"), None
        if self.relevance is not None or is_weighted or isinstance(choice, str):
            relevance = resolve_relevance(self.relevance, pixels, y, self.n_jobs)

        if isinstance(choice, Regions):
            regions = check_regions(choice, shape)
        elif isinstance(choice, str) and relevance is not None:
            check_choice(choice, "regions, as text,", ["quadtree"])
            regions = Regions.quadtree(relevance, self.threshold, self.min_size, self.merge)
        else:
            cells = choice if isinstance(choice, tuple | list) else (choice, choice)
            regions = Regions.grid(shape, *check_shape(cells, "the grid"))

        weights = None
        if is_weighted and relevance is not None:
            weights = compute_region_weights(regions, relevance)
        return Layout(preprocessing, lbp, regions, weights, relevance)


class LBPFeatures(TransformerMixin, ImageEstimator[Layout], LayoutLearner):  # type: ignore[misc]
    """Transform images into rows of LBP histograms.

    Parameters
    ----------
    regions : int, (rows, cols), Regions or "quadtree"
        A grid, fixed regions, or a quadtree learned from the labels.
    threshold : float
        As in `Regions.quadtree`.
    merge : bool
        As in `Regions.quadtree`.
    min_size : int, optional
        As in `Regions.quadtree`; by default it scales with the images.
    relevance : array of shape (height, width) or callable, optional
        A non-negative map, such as an eye-tracking heat map, or a function of (images, labels)
        that `fit` calls to get one; `relevance_map` by default.
    weighted : bool
        Multiply each region's counts by its mean relevance. Plain chi-square between such
        rows is the weighted chi-square between the counts.
    lbp : LBP, optional
        The operator. Its fields are nested parameters, such as ``lbp__radius``.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    Examples
    --------
    >>> LBPFeatures(regions=2).fit_transform(np.zeros((3, 16, 16))).shape
    (3, 236)
    """

    _record_type = Layout

    def __init__(
        self,
        regions: RegionChoice = 8,
        *,
        threshold: float = 0.75,
        merge: bool = False,
        min_size: int | None = None,
        relevance: Relevance = None,
        weighted: bool = False,
        lbp: LBP | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.regions, self.relevance, self.weighted = regions, relevance, weighted
        self.threshold, self.merge, self.min_size = threshold, merge, min_size
        self.lbp, self.n_jobs = lbp, n_jobs

    def fit(self, images: ArrayLike, y: Any = None) -> Self:
        """Determine the regions and their weights.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        y : sequence of length n, optional
            The labels, which are needed only to learn a relevance map.

        Returns
        -------
        Self
            This estimator.
        """
        pixels, preprocessing = validate_training_images(images)
        self._record = self._learn_layout(pixels, y, preprocessing)
        return self

    def transform(self, images: ArrayLike) -> Array:
        """Compute each image's concatenated histograms.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.

        Returns
        -------
        array of shape (n, regions * bins)
            Counts as int32, or float32 if weighted.
        """
        layout = self._get_record()
        pixels, weights = validate_probe_images(images, layout.preprocessing), layout.weights
        check_histogram_memory(layout.lbp, layout.regions, len(pixels), 4 if weights is None else 8)
        counts = layout.lbp.histograms(pixels, layout.regions, n_jobs=self.n_jobs)
        if weights is not None:
            counts = np.multiply(counts, weights[:, None], dtype=np.float32)
        return counts.reshape(len(counts), -1)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        array of str
            Names such as ``region3_bin17``.
        """
        layout = self._get_record()
        columns = np.ndindex(len(layout.regions), layout.lbp.n_bins)
        return np.array([f"region{region}_bin{index}" for region, index in columns], object)

    def _get_layout(self) -> Layout:
        return self._get_record()
