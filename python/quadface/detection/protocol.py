"""The interface between a face detector and the rest of the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ..support.arguments import Array, check_finite_array, check_finite_float
from ..support.specs import ComponentSpec


@dataclass(frozen=True, eq=False)
class Detection:
    """One face in an image. Coordinates are in pixels of that image.

    Parameters
    ----------
    bbox : tuple of float
        (left, top, width, height).
    landmarks : array of shape (2, 2) or (5, 2)
        The (x, y) of the eye on the image's left and of the other eye; with five rows, then the
        nose tip and the mouth corners, left first.
    score : float
        The detector's confidence, on its own scale. Higher is more confident.
    """

    bbox: tuple[float, float, float, float]
    landmarks: Array
    score: float = 1.0

    def __post_init__(self) -> None:
        bbox = check_finite_array(self.bbox, "Detection.bbox")
        if bbox.shape != (4,) or (bbox[2:] <= 0).any():
            raise ValueError(
                "Detection.bbox must be (left, top, width, height) with a positive width and "
                f"height, not {self.bbox!r}"
            )
        landmarks = check_finite_array(self.landmarks, "Detection.landmarks")
        if landmarks.shape not in ((2, 2), (5, 2)):
            raise ValueError(
                f"Detection.landmarks has shape {landmarks.shape}; expected (2, 2) or (5, 2)"
            )
        object.__setattr__(self, "bbox", tuple(bbox.tolist()))
        object.__setattr__(self, "landmarks", landmarks)
        object.__setattr__(self, "score", check_finite_float(self.score, "Detection.score"))


@runtime_checkable
class Detector(Protocol):
    """A face detector: any object with a `spec` and a `detect_faces` method.

    It may be called from several threads at once. Its exceptions propagate to the caller.
    """

    @property
    def spec(self) -> ComponentSpec:
        """The identity that is stored with templates."""

    def detect_faces(self, image: Array) -> Sequence[Detection]:
        """Find every face in an image.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            An upright grey or RGB image.

        Returns
        -------
        sequence of Detection
            One for each face; empty if there is none.
        """
