"""Resampling of colour images for the networks.

A point is the complex number x + iy, with pixel centres at integers.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from .. import _core
from ..support.arguments import Array, Shape


class Similarity(NamedTuple):
    """The map from output pixel p to the input point ``origin + step * p``."""

    origin: complex
    step: complex


def convert_to_complex(points: Array) -> Array:
    result: Array = points[..., 0] + 1j * points[..., 1]
    return result


def fit_similarity(input_points: Array, output_points: Array) -> Similarity:
    """Return the similarity with the least squared error in the output. Points are complex."""
    input_mean, output_mean = input_points.mean(), output_points.mean()
    centred = input_points - input_mean
    covariance = np.vdot(centred, output_points - output_mean)
    if covariance == 0:
        raise ValueError("the landmarks of a Detection must not all be the same point")
    step = np.vdot(centred, centred).real / covariance
    return Similarity(complex(input_mean - step * output_mean), complex(step))


def warp_rgb(image: Array, similarity: Similarity, size: Shape) -> Array:
    """Return an RGB image of `size` from a grey or RGB uint8 one. Outside the image is black."""
    origin, step = similarity
    # Bilinear sampling skips no input pixel while the step is below 2.
    if (factor := int(abs(step) + 0.25)) > 1:
        corners = [origin + step * complex(x, y) for x in (-1, size[1]) for y in (-1, size[0])]
        left = max(0, math.floor(min(corner.real for corner in corners)))
        top = max(0, math.floor(min(corner.imag for corner in corners)))
        right = max(0, math.ceil(max(corner.real for corner in corners)) + 1)
        bottom = max(0, math.ceil(max(corner.imag for corner in corners)) + 1)
        window = image[top:bottom, left:right]
        if window.size == 0:
            return np.zeros((*size, 3), np.uint8)
        image = np.asarray(Image.fromarray(window).reduce(factor))
        origin = (origin - complex(left, top) + 0.5 + 0.5j) / factor - 0.5 - 0.5j
        step /= factor
    return _core.warp_rgb(image, (origin.real, origin.imag, step.real, step.imag), size)
