"""Cropping a face to a fixed frame, from its landmarks."""

from numpy.typing import ArrayLike

from .. import _core
from ..support.arguments import (
    Array,
    Shape,
    check_choice,
    check_finite_array,
    check_numeric_array,
    check_shape,
)
from .pixels import check_single_image, convert_to_gray_uint8, is_single_image

DEFAULT_SIZE = (128, 128)
# Models store these names, so a frame's geometry must never change.
FRAMES = ("paper", "head")


def align(image: ArrayLike, eyes: ArrayLike, size: Shape = DEFAULT_SIZE) -> Array:
    """Level the eyes, scale, crop, convert to grey and equalise one photo.

    This is the normalisation of the quadtree paper [1]_.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, 3 or 4)
        One grey or RGB photo.
    eyes : ((x, y), (x, y))
        In pixels, in either order.
    size : (height, width)
        The size of the result. The eyes are a quarter of its height from the top, and a quarter
        of its width from each side.

    Returns
    -------
    uint8 array of shape `size`
        The face.

    Raises
    ------
    ValueError
        If the eyes are outside the image, under 2 pixels apart, or one above the other.

    References
    ----------
    .. [1] V. Amaral, G. A. Giraldi and C. E. Thomaz, "A Statistical Quadtree Decomposition to
       Improve Face Analysis".

    Examples
    --------
    >>> from quadface.datasets import make_faces
    >>> photo = make_faces(1, 1).images[0]
    >>> align(photo, [(20, 24), (44, 25)], size=(48, 40)).shape
    (48, 40)
    """
    points = check_finite_array(eyes, "eyes")
    if points.shape != (2, 2):
        raise ValueError(f"eyes must be ((x, y), (x, y)), not shape {points.shape}")
    return align_face(image, points, size, "paper")


def align_face(
    image: ArrayLike, landmarks: ArrayLike, size: Shape = DEFAULT_SIZE, frame: str = "head"
) -> Array:
    """Crop one face to a named frame, convert it to grey and equalise it.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, 3 or 4)
        One grey or RGB photo.
    landmarks : array of shape (2, 2) or (5, 2)
        In pixels, as in `Detection`: the eyes, then optionally the nose tip and mouth corners.
    size : (height, width)
        The size of the result.
    frame : {"head", "paper"}
        "head" reaches from the forehead to the chin at any `size`. With five landmarks it
        compensates for yaw and pitch. "paper" is `align` on the first two landmarks.

    Returns
    -------
    uint8 array of shape `size`
        The face. Faces in different frames are not comparable.

    Raises
    ------
    ValueError
        If the landmarks cannot be those of a face in `image`.
    """
    check_choice(frame, "frame", FRAMES)
    pixels, size = convert_single_image(image), check_shape(size, "size")
    points = check_finite_array(landmarks, "landmarks")
    if points.shape not in ((2, 2), (5, 2)):
        raise ValueError(f"landmarks has shape {points.shape}; expected (2, 2) or (5, 2)")
    return _core.align_face(pixels[None], [complex(x, y) for x, y in points.tolist()], size, frame)


def convert_single_image(image: ArrayLike) -> Array:
    """Return one grey or colour image, or a batch of one, as a grey uint8 matrix."""
    array = check_numeric_array(image, "image")
    if array.ndim > 2 and len(array) == 1 and not is_single_image(array):
        image = array[0]
    return convert_to_gray_uint8(check_single_image(image)[None])[0]  # type: ignore[no-any-return]
