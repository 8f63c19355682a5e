import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from quadface import _core


@pytest.mark.parametrize(
    "view", [np.s_[:], np.s_[::-1, 3:], np.s_[:, ::2, ::-1], np.s_[..., 0], np.s_[:1, :1]]
)
def test_warp_rgb_matches_scipy_with_black_outside(view, random):
    image = random.integers(256, size=(31, 45, 3), dtype=np.uint8)[view]
    origin, step = complex(-3.3, -6.1), complex(0.9, 0.35)
    points = origin + step * (np.arange(60) + 1j * np.arange(40)[:, None])
    actual = _core.warp_rgb(image, (origin.real, origin.imag, step.real, step.imag), (40, 60))
    planes = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3)).astype(float)
    for channel in range(3):
        expected = ndimage.map_coordinates(
            planes[..., channel], [points.imag, points.real], order=1, mode="grid-constant"
        )
        assert_allclose(actual[..., channel], expected, atol=0.75)


def test_warp_rgb_raises_for_non_finite_transform():
    with pytest.raises(ValueError, match="transform must be finite"):
        _core.warp_rgb(np.zeros((2, 2), np.uint8), (0, 0, np.nan, 0), (2, 2))
