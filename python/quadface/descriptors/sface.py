"""The SFace embedding network."""

import numpy as np

from ..detection.protocol import Detection
from ..imaging.rgb_warp import Similarity, convert_to_complex, fit_similarity, warp_rgb
from ..inference.network import load_network
from ..inference.weights import SFACE_WEIGHTS
from ..support.arguments import Array
from ..support.specs import ComponentSpec
from .protocol import DescriptorExtractor

CROP_SIZE = (112, 112)
# The landmark positions of ArcFace's 112x112 crop, as x + iy.
CROP_LANDMARKS = np.array(
    [
        38.2946 + 51.6963j,
        73.5318 + 51.5014j,
        56.0252 + 71.7366j,
        41.5493 + 92.3655j,
        70.7299 + 92.2041j,
    ]
)
_EMBEDDING_LENGTH = 128
_FACE_REGION = np.s_[40:104:2, 28:84:2]
_MIN_BRIGHTNESS = 0.4


class SFaceExtractor(DescriptorExtractor):
    """Describe a face by the 128 numbers of the pretrained SFace network.

    The weights are downloaded on first use, or read from the directory in ``QUADFACE_MODELS``.
    ``QUADFACE_PRECISION`` is "bfloat16" by default on processors with AVX-512 BF16, "float16"
    (for the last layer's weights) on other x86 processors, and "float32" elsewhere. Their
    embeddings are interchangeable.

    References
    ----------
    Zhong, Deng, Hu, Zhao, Li and Wen, "SFace: Sigmoid-Constrained Hypersphere Loss for Robust Face
    Recognition", IEEE Transactions on Image Processing 30, 2021.
    """

    @property
    def spec(self) -> ComponentSpec:
        """The identity that is stored with templates."""
        return ComponentSpec("sface", 1, {}, SFACE_WEIGHTS.sha256)

    def align_face(self, image: Array, detection: Detection) -> Array:
        """Warp one face so that its landmarks fit ArcFace's positions, and brighten a dark one.

        Parameters
        ----------
        image : uint8 array of shape (height, width) or (height, width, 3)
            An upright grey or RGB image.
        detection : Detection
            A face in `image`, with two or five landmarks.

        Returns
        -------
        uint8 array of shape (112, 112, 3)
            The RGB crop. What lies outside `image` is black.
        """
        landmarks = convert_to_complex(detection.landmarks)
        similarity = fit_similarity(landmarks, CROP_LANDMARKS[: len(landmarks)])
        return _brighten_crop(warp_rgb(image, similarity, CROP_SIZE))

    def compute_descriptors(self, crops: Array) -> Array:
        """Run the network on a batch of crops.

        Parameters
        ----------
        crops : uint8 array of shape (n, 112, 112, 3) or (n, height, width)
            Results of `align_face`, or grey crops of faces, which are scaled to fit 112x112.

        Returns
        -------
        float32 array of shape (n, 128)
            The embeddings, not normalized.

        Raises
        ------
        WeightsError
            If the weights are neither present nor downloadable.
        """
        crops = np.asarray(crops)
        if crops.dtype != np.uint8 or (crops.ndim != 3 and crops.shape[1:] != (*CROP_SIZE, 3)):
            raise ValueError(
                f"crops is {crops.dtype} of shape {crops.shape}; expected uint8 of shape "
                "(n, 112, 112, 3) or (n, height, width)"
            )
        network = load_network(SFACE_WEIGHTS, allow_16_bits=True)
        embeddings = np.empty((len(crops), _EMBEDDING_LENGTH), np.float32)
        for embedding, crop in zip(embeddings, crops, strict=True):
            embedding[:] = network.run(crop if crop.ndim == 3 else _fit_gray_crop(crop))("fc1")
        return embeddings


def _fit_gray_crop(crop: Array) -> Array:
    """Scale a grey crop about its centre until its longer side fills the network's input."""
    height, width = crop.shape
    step = max(height, width) / CROP_SIZE[0]
    origin = (
        complex(width - 1, height - 1) / 2 - step * complex(CROP_SIZE[1] - 1, CROP_SIZE[0] - 1) / 2
    )
    return _brighten_crop(warp_rgb(crop, Similarity(origin, step), CROP_SIZE))


def _brighten_crop(crop: Array) -> Array:
    """Apply the gamma that maps a dark face's mean to _MIN_BRIGHTNESS; SFace fails on dark ones."""
    brightness = max(crop[_FACE_REGION].mean(), 1) / 255
    if brightness >= _MIN_BRIGHTNESS:
        return crop
    gamma = np.log(_MIN_BRIGHTNESS) / np.log(brightness)
    table: Array = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return table.take(crop)
