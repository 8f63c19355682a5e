"""A photo with the boxes and labels of its faces."""

from collections.abc import Iterable

from matplotlib.axes import Axes

from ..io.images import ImageLike
from ..recognition.drawing import annotate_image
from ..recognition.faces import DetectedFace
from .axes import resolve_axes


def draw_faces(image: ImageLike, faces: Iterable[DetectedFace], ax: Axes | None = None) -> Axes:
    """Show a photo with each face's box and label.

    Parameters
    ----------
    image : path, bytes, file object, Pillow image, or grey or RGB array
        The image in which the faces were found. It is not changed.
    faces : iterable of DetectedFace
        A face that was compared with a gallery and has no `label` is captioned "unknown".
    ax : matplotlib.axes.Axes, optional
        The default is the axes of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        Its coordinates are the pixels of the upright image.
    """
    ax = resolve_axes(ax)
    ax.imshow(annotate_image(image, faces))
    ax.set_axis_off()
    return ax
