"""The record of how images became face crops, so that later images are preprocessed alike."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..support.arguments import Array, Shape, check_choice, check_finite_float, check_shape
from ..support.specs import ComponentSpec

_MAX_ASPECT_RATIO = 100
_DESCRIPTIONS = {
    "unknown": "given as arrays of",
    "none": "resized to",
    "eyes": "aligned by given eye positions to",
    "detect": "aligned by detected eyes to",
    "custom": "aligned by a custom detector to",
}


@dataclass(frozen=True)
class Preprocessing:
    """The size of a model's images, and how the face is located in an image.

    Parameters
    ----------
    size : tuple of int
        The (height, width) of a crop, in pixels.
    alignment : {"none", "eyes", "detect", "custom", "unknown"}
        "detect" is a built-in detector and "custom" the user's own. "unknown" is for arrays that
        did not come from `load_faces`.
    detector : ComponentSpec, optional
        The detector that located the eyes, if there was one and it has a spec.
    frame : {"paper", "head"}
        The geometry of an aligned crop: that of `align`, or a wider one that includes the head.
    aspect_ratio : float, optional
        The height divided by the width of the paper frame, if crops were resized to another
        aspect ratio after their alignment.

    Examples
    --------
    >>> print(Preprocessing((128, 96), "eyes"))
    aligned by given eye positions to 128x96 (height x width)
    """

    size: Shape
    alignment: str = "none"
    detector: ComponentSpec | None = None
    frame: str = "paper"
    aspect_ratio: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", check_shape(self.size, "size"))
        check_choice(self.alignment, "alignment", _DESCRIPTIONS)
        check_choice(self.frame, "frame", ("paper", "head"))
        if self.aspect_ratio is not None and not (
            0 < check_finite_float(self.aspect_ratio, "aspect_ratio") <= _MAX_ASPECT_RATIO
        ):
            raise ValueError(
                f"aspect_ratio must be in (0, {_MAX_ASPECT_RATIO}], not {self.aspect_ratio!r}"
            )
        if self.detector is not None and not (
            isinstance(self.detector, ComponentSpec) and self.alignment in ("detect", "custom")
        ):
            raise ValueError(
                "detector must be None, or a ComponentSpec with alignment 'detect' or 'custom', "
                f"not {self.detector!r} with alignment {self.alignment!r}"
            )

    @property
    def aligned(self) -> bool:
        """Return whether the eyes are at fixed positions in each crop."""
        return self.alignment not in ("none", "unknown")

    def is_compatible(self, other: Preprocessing) -> bool:
        """Return whether crops with this and with `other` preprocessing may be compared.

        Parameters
        ----------
        other : Preprocessing
            The preprocessing of the other crops.

        Returns
        -------
        bool
            False if the sizes differ, if only one side is aligned, or if the frames or the
            detectors differ. An "unknown" alignment is compatible with every other.
        """
        if self.size != other.size:
            return False
        if "unknown" in (self.alignment, other.alignment):
            return True
        if self.aligned != other.aligned or self.frame != other.frame:
            return False
        if self.detector is not None and other.detector is not None:
            return _remove_search_range(self.detector) == _remove_search_range(other.detector)
        return True

    def to_state(self) -> dict[str, Any]:
        """Return the JSON object that files store.

        Returns
        -------
        dict
            The fields by name, without an `aspect_ratio` of None.
        """
        return {
            "size": list(self.size),
            "alignment": self.alignment,
            "detector": self.detector and self.detector.to_state(),
            "frame": self.frame,
        } | ({} if self.aspect_ratio is None else {"aspect_ratio": self.aspect_ratio})

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Return the preprocessing that `to_state` described.

        Parameters
        ----------
        state : dict
            The result of `to_state`.

        Returns
        -------
        Preprocessing
            An equal object.
        """
        detector = state.get("detector")
        return cls(
            state["size"],
            state["alignment"],
            None if detector is None else ComponentSpec.from_state(detector),
            state.get("frame", "paper"),
            state.get("aspect_ratio"),
        )

    def __str__(self) -> str:
        text = f"{_DESCRIPTIONS[self.alignment]} {self.size[0]}x{self.size[1]} (height x width)"
        if self.detector is not None:
            text += f", detector {self.detector.name} version {self.detector.version}"
        return text if self.frame == "paper" else f"{text}, {self.frame} frame"


def _remove_search_range(spec: ComponentSpec) -> ComponentSpec:
    """`min_face_size` selects which faces are found, and does not change their crops."""
    parameters = {key: value for key, value in spec.parameters.items() if key != "min_face_size"}
    return replace(spec, parameters=parameters)


def resize_preprocessing(preprocessing: Preprocessing, size: Shape) -> Preprocessing:
    """Return the preprocessing of crops after they are resized to `size`."""
    if size == preprocessing.size:
        return preprocessing
    # The head frame is stretched to any size, but the paper frame has square pixels.
    ratio = preprocessing.aspect_ratio or preprocessing.size[0] / preprocessing.size[1]
    is_stretched = (
        preprocessing.aligned
        and preprocessing.frame == "paper"
        and abs(ratio * size[1] - size[0]) > 1
    )
    return replace(preprocessing, size=size, aspect_ratio=ratio if is_stretched else None)


def merge_preprocessing(records: Iterable[Preprocessing | None]) -> Preprocessing | None:
    """Return the most specific of `records`. Raise ValueError if two are incompatible."""
    known = sorted(
        {record for record in records if record is not None},
        key=lambda record: (record.detector is None, record.alignment == "unknown", str(record)),
    )
    for record in known[1:]:
        if not known[0].is_compatible(record):
            raise ValueError(
                f"some images were {known[0]} and others were {record}: load them all with the "
                "same options, or with load_faces(..., like=model)"
            )
    return known[0] if known else None


class PreparedImages(np.ndarray[Any, Any]):
    """An array of crops that carries their `Preprocessing` to a model.

    Slices, copies, pickles, elementwise results and concatenations keep it, but ``np.asarray``
    does not.
    """

    preprocessing: Preprocessing | None

    def __array_finalize__(self, source: Any) -> None:
        self.preprocessing = getattr(source, "preprocessing", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim >= 2 and array.shape == self.shape:
            return attach_preprocessing(array, self.preprocessing)
        base_array = array.view(np.ndarray)
        return base_array[()] if return_scalar else base_array

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        if function not in (np.concatenate, np.stack, np.vstack) or not args:
            return result
        # A montage for display is not a batch of crops, so its parts need not be compatible.
        preprocessing = get_preprocessing(list(args[0]), result.shape[1:3])
        return result if preprocessing is None else attach_preprocessing(result, preprocessing)

    def __reduce__(self) -> tuple[Any, ...]:
        return attach_preprocessing, (self.view(np.ndarray), self.preprocessing)


def attach_preprocessing(images: Array, preprocessing: Preprocessing | None) -> Array:
    prepared = images.view(PreparedImages)
    prepared.preprocessing = preprocessing
    return prepared


def get_preprocessing(images: Any, shape: Shape | None = None) -> Preprocessing | None:
    """Return what `load_faces` did to `images`, if they came from it and still have `shape`.

    Every item of a list is checked, and incompatible items raise ValueError.
    """
    if not isinstance(images, (PreparedImages, list, tuple)):
        return None
    parts = images if isinstance(images, list | tuple) else [images]
    records = {part.preprocessing for part in parts if isinstance(part, PreparedImages)}
    return merge_preprocessing(
        record for record in records if record is not None and shape in (None, record.size)
    )


def propagate_preprocessing(source: Any, source_shape: Shape, result: Array) -> Array:
    """Return `result`, computed from whole crops in `source`, with their alignment attached."""
    preprocessing = get_preprocessing(source, source_shape)
    if preprocessing is None:
        return result
    return attach_preprocessing(result, resize_preprocessing(preprocessing, result.shape[-2:]))
