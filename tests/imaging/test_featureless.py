import numpy as np
import pytest

import oracles
import quadface as qf
from quadface.imaging.featureless import is_featureless


def test_decisions_match_the_oracle(random):
    face = qf.resize(qf.datasets.make_faces(1, 1).images[0], (64, 48))
    y, x = np.indices(face.shape)
    images = [
        (60 + x + y * y / 80 + contrast * face + random.normal(0, noise, face.shape)).astype("u1")
        for contrast in np.linspace(0, 0.2, 21)
        for noise in (0, 2, 6, 11, 14)
    ]
    expected = [oracles.is_featureless(image) for image in images]
    assert 10 < sum(expected) < len(images) - 10
    assert is_featureless(images).tolist() == expected


@pytest.mark.parametrize("shape", [(1, 2), (3, 40), (5, 9), (112, 92)])
def test_only_the_constant_image_is_featureless(shape, random):
    images = np.stack([np.full(shape, 255), random.integers(256, size=shape)])
    assert is_featureless(images[..., None]).tolist() == [True, False]
