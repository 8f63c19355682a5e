import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data, feature

import oracles
from quadface.compat import local_binary_pattern

PHOTO = data.camera()[100:190, 180:263]
RINGS = [(8, 1), (8, 2), (4, 1), (7, 1.5), (16, 2), (24, 3)]


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating-point")
@pytest.mark.parametrize("method", ["default", "ror", "uniform", "nri_uniform"])
@pytest.mark.parametrize(("points", "radius"), RINGS)
def test_codes_agree_wherever_no_sample_is_within_rounding_of_a_tie(points, radius, method):
    is_pixel_aligned = np.isclose(
        ring := oracles.compute_ring_offsets(points, radius, "circle"), np.round(ring)
    ).all(axis=1)
    # Each of four weights is off by at most half a unit, on a difference of at most 255.
    is_decisive = (
        abs(oracles.compute_differences(PHOTO, points, radius, border="constant"))[
            ~is_pixel_aligned
        ]
        > 600
    ).all(axis=0)
    assert is_decisive.mean() > 0.7
    for image in (PHOTO, PHOTO / 255, PHOTO.astype(np.int64)):
        actual, expected = (
            local_binary_pattern(image, points, radius, method),
            feature.local_binary_pattern(image, points, radius, method),
        )
        assert actual.dtype == expected.dtype
        assert_array_equal(actual[is_decisive], expected[is_decisive])


@pytest.mark.parametrize(("points", "radius"), RINGS)
def test_variance_agrees(points, radius):
    actual, expected = (
        function(PHOTO, points, radius, "var")
        for function in (local_binary_pattern, feature.local_binary_pattern)
    )
    assert_allclose(np.nan_to_num(actual), np.nan_to_num(expected), atol=1e-7)
    assert np.isnan(local_binary_pattern(np.full((9, 9), 7), points, radius, "var")[4, 4])
