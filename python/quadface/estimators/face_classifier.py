"""The default for attributes: multi-scale LBP on registered faces, and calibrated ridge."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ..descriptors.multiscale_lbp import FACE_UNITS, CellGrid, MultiScaleLbpExtractor
from ..imaging.preprocessing import Preprocessing
from ..imaging.validation import validate_probe_images, validate_training_images
from ..matching.ranking import Matches
from ..support.arguments import Array, check_choice, check_integer, get_thread_count
from ..support.jobs import iterate_batches
from ..support.labels import check_labels, encode_classes, find_class_indices
from ..support.model_checks import check_model_array, check_model_classes, check_model_field
from ..support.specs import ComponentSpec
from .classifier_training import ClassifierConfig, compute_features, train_classifier
from .interface import ImageClassifier


@dataclass(frozen=True, eq=False)
class LinearModel:
    preprocessing: Preprocessing
    extractor: MultiScaleLbpExtractor
    reference: Array
    mean: Array
    coefficients: Array
    intercepts: Array
    classes: Array

    def __post_init__(self) -> None:
        registration_grid, feature_grid = self.extractor.grids
        check_model_classes(self.classes, np.arange(len(self.classes)))
        check_model_field(
            isinstance(self.preprocessing, Preprocessing) and len(self.classes) > 1, "classes"
        )
        check_model_array(
            self.reference,
            (len(self.reference) and registration_grid.size,),
            np.uint8,
            "reference",
        )
        check_model_array(self.mean, (feature_grid.size,), np.float32, "mean")
        check_model_array(
            self.coefficients, (len(self.classes), len(self.mean)), np.float32, "coefficients"
        )
        check_model_array(self.intercepts, self.classes.shape, np.float64, "intercepts")

    def to_state(self) -> dict[str, Any]:
        return {
            "preprocessing": self.preprocessing.to_state(),
            "extractor": self.extractor.spec.to_state(),
            "reference": self.reference,
            "mean": self.mean,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "classes": self.classes,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            Preprocessing.from_state(state["preprocessing"]),
            MultiScaleLbpExtractor.from_spec(ComponentSpec.from_state(state["extractor"])),
            state["reference"],
            state["mean"],
            state["coefficients"],
            state["intercepts"],
            state["classes"],
        )


class FaceClassifier(ImageClassifier[LinearModel]):
    """Classify attributes such as expression, with calibrated probabilities.

    It takes crops of any one size from 32x32 up and normalises them itself. The regularisation,
    and whether left and right matter, are selected inside `fit`.

    Parameters
    ----------
    class_weight : None or "balanced"
        None gives probabilities for the classes' frequencies in training, and the fewest errors.
        "balanced" gives them as if all classes were equally frequent.
    n_jobs : int, optional
        The number of threads; -1 is all cores.

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> faces = make_faces(20, 4)
    >>> model = FaceClassifier().fit(faces.images[:60], faces.labels[:60], faces.subjects[:60])
    >>> model.predict(faces.images[60:62]).tolist()
    ['neutral', 'smiling']
    """

    _record_type = LinearModel
    _config: ClassVar[ClassifierConfig] = ClassifierConfig()
    # With scikit-learn's metadata routing, meta-estimators pass `groups` on by default.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, *, class_weight: str | None = None, n_jobs: int | None = None) -> None:
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, images: ArrayLike, y: Any, groups: Any = None) -> Self:
        """Learn from labelled faces, and calibrate the probabilities on held-out subjects.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        y : sequence of length n
            Each image's label.
        groups : sequence of length n, optional
            Each image's subject. If omitted, groups of similar faces are estimated.

        Returns
        -------
        Self
            This estimator.

        Raises
        ------
        ValueError
            If there is one class, or so many that the fit would exceed the available memory.
        """
        pixels, preprocessing = validate_training_images(images)
        classes, class_indices = encode_classes(y, len(pixels))
        if self.class_weight is not None:
            check_choice(self.class_weight, "class_weight", ["balanced"])
        parameters = train_classifier(
            self._config,
            pixels,
            class_indices,
            groups,
            is_balanced=self.class_weight is not None,
            thread_count=get_thread_count(self.n_jobs),
        )
        self._record = LinearModel(preprocessing, self._config.extractor, *parameters, classes)
        return self

    def predict_proba(self, images: ArrayLike) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.

        Returns
        -------
        array of shape (n, classes)
            Columns are in the order of `classes_`.
        """
        return np.concatenate(list(self._iterate_probabilities(self._get_record(), images)))

    def rank(self, images: ArrayLike, top: int = 1) -> Matches:
        """Rank the labels by their probability.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        top : int
            The maximum number of labels per row of the result.

        Returns
        -------
        Matches
            The scores are the probabilities.
        """
        model, top, labels, scores = self._get_record(), check_integer(top, "top"), [], []
        for probabilities in self._iterate_probabilities(model, images):
            order = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
            labels.append(model.classes[order])
            scores.append(np.take_along_axis(probabilities, order, axis=1))
        return Matches(np.concatenate(labels), np.concatenate(scores))

    def explain(self, images: ArrayLike, labels: Any = None) -> Array:
        """Map where the evidence for each prediction lies.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, all prepared alike.
        labels : sequence of length n, optional
            The label to explain for each image; by default the predicted one.

        Returns
        -------
        array of shape (n, height, width)
            A map sums to the log-odds of its label against the most probable other label, minus
            those of the mean training face. Negative values are evidence against the label.

        Raises
        ------
        ValueError
            If a label is not in `classes_`.
        """
        model = self._get_record()
        probabilities = np.concatenate(list(self._iterate_probabilities(model, images)))
        if labels is None:
            targets = probabilities.argmax(axis=1)
        else:
            targets = find_class_indices(model.classes, check_labels(labels, len(probabilities)))
        if (targets < 0).any():
            raise ValueError(f"labels must be among the model's classes, {model.classes.tolist()}")
        probabilities[np.arange(len(targets)), targets] = -1
        runners_up = probabilities.argmax(axis=1)
        grid, (height, width) = model.extractor.grids[1], model.preprocessing.size
        maps = np.empty((len(targets), height, width), np.float32)
        batches = self._iterate_features(model, images)
        faces = (face for batch in batches for face in zip(*batch, strict=True))
        for index, (features, (dy, dx)) in enumerate(faces):
            weights = model.coefficients[targets[index]] - model.coefficients[runners_up[index]]
            cells = ((features - model.mean) * weights).reshape(grid.shape).sum(axis=(2, 3))
            row_weights = _compute_cell_pixel_weights(grid, dy, height)
            maps[index] = row_weights.T @ cells @ _compute_cell_pixel_weights(grid, dx, width)
        return maps

    def _iterate_features(
        self, model: LinearModel, images: ArrayLike
    ) -> Iterator[tuple[Array, Array]]:
        pixels = validate_probe_images(images, model.preprocessing)
        thread_count = get_thread_count(self.n_jobs)
        for batch in iterate_batches(len(pixels), 16 * len(model.mean) + 32 * len(model.classes)):
            yield compute_features(model.extractor, pixels[batch], model.reference, thread_count)

    def _iterate_probabilities(self, model: LinearModel, images: ArrayLike) -> Iterator[Array]:
        thread_count = get_thread_count(self.n_jobs)
        for features, _ in self._iterate_features(model, images):
            yield _core.compute_class_probabilities(
                features, model.mean, model.coefficients, model.intercepts, thread_count
            )


def _compute_cell_pixel_weights(grid: CellGrid, shift: int, length: int) -> Array:
    """Return (cells, pixels) along one axis: each pixel's fraction of each cell's evidence."""
    starts = (np.arange(grid.shape[0]) * grid.stride + shift)[:, None]
    pixel_edges = np.linspace(0, FACE_UNITS, length + 1)
    pixel_edges[[0, -1]] = -np.inf, np.inf  # Padding outside the image replicates its edge.
    return np.diff(np.clip((pixel_edges - starts) / grid.cell_size, 0, 1), axis=1)
