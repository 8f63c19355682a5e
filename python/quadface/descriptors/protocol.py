"""The interface between a descriptor extractor and the rest of the pipeline."""

from abc import abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from ..detection.protocol import Detection
from ..imaging.alignment import align
from ..support.arguments import Array, check_finite_array
from ..support.specs import ComponentSpec


@runtime_checkable
class DescriptorExtractor(Protocol):
    """An extractor of fixed-length vectors, which are matched by cosine similarity.

    Subclass it, set `spec` and define `compute_descriptors`. Override `align_face` if the
    descriptor needs its own crop. Methods may be called from several threads at once, and their
    exceptions propagate to the caller.
    """

    @property
    def spec(self) -> ComponentSpec:
        """The identity that is stored with templates."""

    def align_face(self, image: Array, detection: Detection) -> Array:
        """Crop one detected face. The default is `align` on the eyes: grey, 128x128.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            An upright grey or RGB image.
        detection : Detection
            A face in `image`.

        Returns
        -------
        array
            The crop, which has the same shape for every face.
        """
        return align(image, detection.landmarks[:2])

    @abstractmethod
    def compute_descriptors(self, crops: Array) -> ArrayLike:
        """Describe a batch of crops.

        Parameters
        ----------
        crops : array of shape (n, height, width) or (n, height, width, 3)
            Results of `align_face`, or the grey uint8 images given to a `FaceRecognizer`.

        Returns
        -------
        array of shape (n, length)
            One vector for each crop, which depends on that crop alone.
        """


def compute_embeddings(extractor: DescriptorExtractor, crops: Array) -> Array:
    """Return the extractor's validated vectors as float32 of unit length; zero stays zero."""
    name = f"the result of {type(extractor).__name__}.compute_descriptors"
    vectors = check_finite_array(extractor.compute_descriptors(crops), name)
    if vectors.ndim != 2 or len(vectors) != len(crops) or vectors.size == 0:
        raise ValueError(f"{name} has shape {vectors.shape}; expected ({len(crops)}, length)")
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    embeddings: Array = (vectors / np.where(norms > 0, norms, 1)).astype(np.float32)
    return embeddings
