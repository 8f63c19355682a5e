"""The base classes of the estimators.

Everything that `fit` learns is one immutable record, which one assignment replaces. So an
interrupted fit leaves the old model intact, other threads see the old model or the new one, and a
changed parameter has no effect until the next fit. Files and pickles hold the record's state.
"""

import copyreg
import inspect
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from ..imaging.preprocessing import Preprocessing
from ..io import migrations
from ..io.model_files import FORMAT_VERSION, StoredModel, decode_model, encode_model
from ..io.serialization import Encoder
from ..matching.ranking import Matches
from ..support.arguments import Array
from ..support.labels import check_labels, find_class_indices
from .persistence import is_builtin_estimator


class _Record(Protocol):
    def to_state(self) -> dict[str, Any]: ...

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self: ...


class _ImageRecord(_Record, Protocol):
    @property
    def preprocessing(self) -> Preprocessing: ...


class _ClassifierRecord(_ImageRecord, Protocol):
    @property
    def classes(self) -> Array: ...


class Estimator[Record: _Record](BaseEstimator):  # type: ignore[misc]
    _record_type: type[Record]
    _record: Record | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return (record := self._record) is not None and self._can_predict(record)

    def __reduce__(self) -> tuple[Any, ...]:
        if is_builtin_estimator(self):
            return migrations.create_estimator, (type(self).__name__,), self.__getstate__()
        return copyreg.__newobj__, (type(self),), self.__getstate__()  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        encoder, stored = Encoder(embed_objects=True), self._to_stored_model()
        excluded = {"_record", *stored.parameters}
        return {
            "format_version": FORMAT_VERSION,
            "model": encode_model(stored, encoder),
            "arrays": encoder.arrays,
            # scikit-learn's set_output and set_fit_request store their settings as attributes.
            "attributes": {key: value for key, value in vars(self).items() if key not in excluded},
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        base = next(base for base in type(self).__mro__ if base.__module__.startswith("quadface."))
        version = pickled.get("format_version", 1)
        if version == 1:
            attributes = {key: value for key, value in pickled.items() if key != "_sklearn_version"}
            state = migrations.migrate_format_1(base.__name__, attributes.pop("_record", None))
        elif version == FORMAT_VERSION:
            _, parameters, state = decode_model(
                pickled["model"], dict(pickled["arrays"]), lambda _, fields: fields["value"]
            )
            attributes = pickled["attributes"] | parameters
        else:
            raise ValueError(f"the pickle has format version {version!r}: upgrade quadface")
        # A parameter that is newer than the pickle gets its default.
        defaults = {name: each.default for name, each in inspect.signature(base).parameters.items()}
        self.__dict__.update(defaults | attributes)
        self._restore_state(state)

    def _can_predict(self, record: Record) -> bool:
        return True

    def _get_record(self) -> Record:
        record = self._record
        if record is None or not self._can_predict(record):
            raise NotFittedError(f"this {type(self).__name__} holds no faces: call fit first")
        return record

    def _to_stored_model(self) -> StoredModel:
        record = self._record
        state = None if record is None else record.to_state()
        return StoredModel(type(self).__name__, self.get_params(deep=False), state)

    def _restore_state(self, state: Mapping[str, Any] | None) -> None:
        if state is not None:
            self._record = self._record_type.from_state(state)


class ImageEstimator[Record: _ImageRecord](Estimator[Record]):
    @property
    def preprocessing_(self) -> Preprocessing:
        """How ``load_faces(..., like=model)`` prepares photos for this model."""
        return (self._record or self._get_record()).preprocessing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class ImageClassifier[Record: _ClassifierRecord](ClassifierMixin, ImageEstimator[Record]):  # type: ignore[misc]
    @property
    def classes_(self) -> Array:
        """The distinct labels, sorted."""
        return self._get_record().classes

    def rank(self, images: ArrayLike, top: int = 1) -> Matches:
        raise NotImplementedError

    def predict(self, images: ArrayLike) -> Array:
        """Return the best label for each image.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, prepared as the training images were.

        Returns
        -------
        array of shape (n,)
            The first label of `rank`.
        """
        return self.rank(images).labels[:, 0]

    def score(self, images: ArrayLike, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the fraction of images for which `predict` gives the true label.

        Parameters
        ----------
        images : array of shape (n, height, width)
            Face crops, prepared as the training images were.
        y : sequence of length n
            The true labels.
        sample_weight : array of shape (n,), optional
            The weight of each image.

        Returns
        -------
        float
            The accuracy, from 0 to 1.

        Raises
        ------
        ValueError
            If no label in `y` is in `classes_`.
        """
        predicted, classes = self.predict(images), self.classes_
        expected = find_class_indices(classes, check_labels(y, len(predicted)))
        if (expected < 0).all():
            raise ValueError(
                f"no label in y is one of the model's classes, such as {classes.tolist()[0]!r}"
            )
        is_correct = (find_class_indices(classes, predicted) == expected) & (expected >= 0)
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        return float(np.average(is_correct, weights=weights))
