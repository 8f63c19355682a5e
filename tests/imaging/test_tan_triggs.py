import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracles
import quadface as qf


@pytest.mark.parametrize("height", [96, 97, 180, 181, 270])
def test_image_of_several_bands_matches_the_oracle(height, random):
    image = random.integers(256, size=(height, 1400), dtype=np.uint8)
    assert_allclose(qf.tan_triggs(image), oracles.tan_triggs(image), atol=0.02)
