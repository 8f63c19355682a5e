import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import quadface as qf


def test_eyes_map_to_frame_positions_in_either_order():
    eyes = [(210.0, 150.0), (330.0, 190.0)]
    y, x = np.mgrid[:480, :640]
    photo = (y > 300) * 60 + sum(190 * (np.hypot(x - ex, y - ey) < 7) for ex, ey in eyes)
    face = qf.align(photo, eyes)
    assert_array_equal(qf.align(photo, eyes[::-1]), face)
    for left, expected in ((0, 32), (64, 96)):
        rows, cols = np.nonzero(face[:50, left : left + 64])
        assert (rows.mean(), left + cols.mean()) == pytest.approx((32, expected), abs=0.2)
    assert face[-1].mean() > face[0].mean()


def test_an_aligned_face_is_only_equalised(random):
    colour = random.integers(256, size=(64, 48, 3), dtype=np.uint8)
    assert_array_equal(
        qf.align(colour, [(12, 16), (36, 16)], (64, 48)), qf.equalize(colour[None])[0]
    )


def test_fine_stripes_do_not_alias():
    y, x = np.mgrid[:1400, :1400]
    ramp = y / 14
    plain, striped = (
        qf.align(np.uint8(ramp + 120 * part), [(400, 400), (910, 420)]) for part in (0.5, x % 2)
    )
    assert cv2.absdiff(plain, striped).mean() < 3


@pytest.mark.parametrize(
    ("eyes", "message"),
    [
        ([(5, 5), (5, 5)], "apart"),
        ([(0.3, 0.4), (0.7, 0.4)], "not fractions"),
        ([(5, 5), (90, 5)], "outside"),
        ([(9, 5), (9, 30)], "one above"),
        ([1, 2, 3, 4], "x, y"),
        ([(5, 5), (np.nan, 5)], "NaN"),
    ],
)
def test_invalid_eyes_raise(eyes, message):
    with pytest.raises(ValueError, match=message):
        qf.align(np.zeros((100, 50), np.uint8), eyes)
