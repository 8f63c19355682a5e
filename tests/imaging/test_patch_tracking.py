"""The kernels that follow a face, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from quadface import _core


@pytest.mark.parametrize("factor", [1, 2, 3, 4])
def test_sample_gray_computes_block_means_in_either_channel_order(random, factor):
    image = random.integers(0, 256, (40, 50, 3), np.uint8)
    window = (3, 5, 3 + 7 * factor, 5 + 9 * factor)
    gray = image[3 : window[2], 5 : window[3]] @ [0.25, 0.5, 0.25]
    expected = gray.reshape(7, factor, 9, factor).mean(axis=(1, 3))
    sampled = _core.sample_gray(image, window, (7, 9))
    np.testing.assert_allclose(sampled, expected, atol=1)
    np.testing.assert_array_equal(_core.sample_gray(image[..., ::-1], window, (7, 9)), sampled)


def test_sample_gray_interpolates_and_repeats_edges():
    image = np.array([[0, 100, 200]], np.uint8)
    sampled = _core.sample_gray(image, (-4, -1.5, -3, 4.5), (1, 6))
    assert sampled.tolist() == [[0, 0, 50, 150, 200, 200]]


def test_match_patch_equals_exhaustive_correlation(random):
    for _ in range(20):
        region = random.integers(0, 256, random.integers(12, 30, 2), np.uint8)
        patch = random.integers(0, 256, random.integers(3, 13, 2), np.uint8)
        windows = sliding_window_view(region, patch.shape)
        expected = np.corrcoef(patch.ravel(), windows.reshape(-1, patch.size))[0, 1:]
        x, y, correlation = _core.match_patch(region, patch)
        assert correlation == pytest.approx(expected.max())
        assert (round(y), round(x)) == np.unravel_index(expected.argmax(), windows.shape[:2])


def test_match_patch_finds_fractional_shift(faces):
    image = faces.images[0]
    patch = _core.sample_gray(image, (8.3, 6.6, 32.3, 30.6), (24, 24))
    assert _core.match_patch(image, patch)[:2] == pytest.approx((6.6, 8.3), abs=0.2)


def test_constant_region_matches_at_centre_with_zero_correlation(faces):
    assert _core.match_patch(np.full((52, 44), 9, np.uint8), faces.images[0]) == (2, 2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: _core.sample_gray(image, (0, 0, np.nan, 4), (2, 2)), "finite"),
        (lambda image: _core.sample_gray(image[:0], (0, 0, 4, 4), (2, 2)), "not empty"),
        (lambda image: _core.sample_gray(image.reshape(8, 4, 2), (0, 0, 4, 4), (2, 2)), "channels"),
        (lambda image: _core.match_patch(image[:4], image), "must fit"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((8, 8), np.uint8))
