"""The face detector that needs no network: OpenCV's Haar cascades. Needs the `detect` extra."""

from collections.abc import Callable, Sequence
from typing import Self

from numpy.typing import ArrayLike

from ..imaging.alignment import convert_single_image
from ..support.arguments import Array, Shape, check_integer
from ..support.specs import ComponentSpec
from .cascade_v1 import MIN_FACE_DIVISOR as _V1_MIN_FACE_DIVISOR
from .cascade_v1 import detect_faces_v1
from .cascade_v2 import detect_faces_v2
from .haar import import_opencv
from .protocol import Detection

# From a grey uint8 image to the eyes, ((x, y), (x, y)), of each face in it.
type EyeLocator = Callable[[Array], Sequence[ArrayLike] | Array]

_SPEC_NAME, _LATEST_VERSION = "cascade", 2
_MIN_FACE_SIZE = 24
_MIN_FACE_DIVISOR = 30


class CascadeDetector:
    """Detect roughly frontal faces with OpenCV's Haar cascades.

    It is a `Detector`, and it can be called on an image to get the eyes of each face.

    Parameters
    ----------
    min_face_size : int, optional
        The width, in pixels, of the smallest face to search for; at least 24. The default is
        1/30 of the image's longer side, or 24 if that is more. Time grows with the image's area
        divided by the square of this value.

    Raises
    ------
    ImportError
        If OpenCV's contrib build is not importable.
    ValueError
        If `min_face_size` is not an integer of at least 24.

    References
    ----------
    .. [1] P. Viola and M. Jones, "Rapid Object Detection using a Boosted Cascade of Simple
       Features", CVPR 2001.

    Examples
    --------
    >>> import numpy as np
    >>> CascadeDetector(min_face_size=40).detect_faces(np.zeros((120, 160), np.uint8))
    []
    """

    def __init__(self, min_face_size: int | None = None) -> None:
        if min_face_size is not None:
            min_face_size = check_integer(min_face_size, "min_face_size", _MIN_FACE_SIZE)
        import_opencv()
        self.min_face_size = min_face_size
        self._version = _LATEST_VERSION

    @classmethod
    def from_spec(cls, spec: ComponentSpec) -> Self:
        """Rebuild the detector that a model was enrolled with.

        Parameters
        ----------
        spec : ComponentSpec
            A stored `spec`. Version 1 is the detector of quadface 0.1.0.

        Returns
        -------
        CascadeDetector
            A detector whose `spec` equals the argument.

        Raises
        ------
        ValueError
            If `spec` describes another detector, or a version or parameter that is unknown.
        """
        detector = cls(spec.parameters.get("min_face_size") if spec.version > 1 else None)
        detector._version = min(spec.version, _LATEST_VERSION)
        if detector.spec != spec:
            raise ValueError(
                f"{spec} does not describe a CascadeDetector of version 1 to {_LATEST_VERSION}: "
                "pass the original detector, or upgrade quadface"
            )
        return detector

    @property
    def spec(self) -> ComponentSpec:
        """Return the identity that is stored with templates.

        Returns
        -------
        ComponentSpec
            The name "cascade", the version, and `min_face_size` if it was given.
        """
        parameters = {} if self.min_face_size is None else {"min_face_size": self.min_face_size}
        return ComponentSpec(_SPEC_NAME, self._version, parameters)

    def detect_faces(self, image: ArrayLike) -> list[Detection]:
        """Find every face in an image.

        Parameters
        ----------
        image : array of shape (height, width) or (height, width, 3 or 4)
            An upright grey or RGB image.

        Returns
        -------
        list of Detection
            The faces, by descending score. The score is a count of cascade windows.

        Raises
        ------
        ValueError
            If `image` is not one image.
        OSError
            If a cascade file of OpenCV is unreadable or corrupt.
        """
        pixels = convert_single_image(image)
        if self._version == 1:
            return detect_faces_v1(pixels)
        return detect_faces_v2(pixels, self._get_min_face_size(pixels.shape))

    def __call__(self, image: ArrayLike) -> list[Array]:
        """Find the eyes of every face in an image.

        Parameters
        ----------
        image : array of shape (height, width) or (height, width, 3 or 4)
            An upright grey or RGB image.

        Returns
        -------
        list of arrays of shape (2, 2)
            ``((x, y), (x, y))`` in pixels for each face, as `align` takes them.
        """
        return [face.landmarks[:2] for face in self.detect_faces(image)]

    def describe_min_face_size(self, shape: Shape) -> str:
        """Describe the size limit, for the message that no face was found.

        Parameters
        ----------
        shape : (height, width)
            The size of the image in pixels.

        Returns
        -------
        str
            A clause that gives the limit and, if it can be lowered, how.
        """
        size = round(self._get_min_face_size(shape))
        clause = f"faces narrower than min_face_size={size} pixels are not searched for"
        if self._version == 1:
            return f"{clause} by this model's detector: crop the photo"
        if size == _MIN_FACE_SIZE:
            return clause
        return f"{clause}: lower it with CascadeDetector(min_face_size=...) (--min-face-size)"

    def _get_min_face_size(self, shape: Shape) -> float:
        divisor = _V1_MIN_FACE_DIVISOR if self._version == 1 else _MIN_FACE_DIVISOR
        return self.min_face_size or max(_MIN_FACE_SIZE, max(shape) / divisor)

    def __repr__(self) -> str:
        if self._version != _LATEST_VERSION:
            return f"CascadeDetector.from_spec({self.spec})"
        return f"CascadeDetector(min_face_size={self.min_face_size})"
