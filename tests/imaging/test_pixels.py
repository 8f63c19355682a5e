import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import oracles
import quadface as qf

pytestmark = pytest.mark.usefixtures("instruction_set")


def test_t_and_f_agree_with_scipy(random):
    images, y = random.normal(1e6, 1, (30, 37, 41)), np.arange(30) % 3
    t = stats.ttest_ind(images[y == 0], images[y > 0]).statistic
    assert_allclose(qf.t_map(images, y > 0), t, atol=1e-7)
    assert_allclose(qf.relevance_map(images, y > 0), abs(t), atol=1e-7)
    f = stats.f_oneway(*(images[y == label] for label in range(3))).statistic
    assert_allclose(qf.relevance_map(images, y, n_jobs=2), np.sqrt(f), atol=1e-7)
    with pytest.raises(ValueError, match="two classes"):
        qf.t_map(images, y)


def test_pixels_without_variance_get_a_defined_relevance():
    images = np.array(
        [[[0.1, 0.3, 0]], [[0.1, 0.3, 2]], [[0.1, 0.3, 1]], [[0.1, 0.7, 4]], [[0.1, 0.7, 6]]]
    )
    constant, separating, ordinary = qf.relevance_map(images[..., None], list("aaabb"))[0]
    assert (constant, separating) == (0, ordinary)
    assert qf.relevance_map(images[..., :2], list("aaabb")).tolist() == [[0, 1]]


def test_equalize_agrees_with_opencv(faces):
    assert_allclose(
        qf.equalize(faces.images).astype(int),
        [cv2.equalizeHist(image) for image in faces.images],
        atol=1,
    )
    assert_array_equal(qf.equalize(np.full((5, 5), 77, np.uint8)), np.full((5, 5), 77))


def test_tan_triggs_matches_the_oracle(random):
    image = random.integers(256, size=(33, 47), dtype=np.uint8)
    for scaled in (image, image / 255, image * np.uint16(257)):
        assert_allclose(qf.tan_triggs(scaled), oracles.tan_triggs(image), atol=0.02)
    assert not qf.tan_triggs(np.full((20, 20), 9)).any()
    with pytest.raises(ValueError, match="between 0"):
        qf.tan_triggs(-np.ones((5, 5)))


@pytest.mark.parametrize(
    ("size", "method"),
    [((45, 35), cv2.INTER_AREA), ((1, 1), cv2.INTER_AREA), ((350, 201), cv2.INTER_LINEAR)],
)
def test_resize_agrees_with_opencv(size, method, random):
    image = random.random((301, 187), np.float32)
    assert_allclose(
        qf.resize(image, size), cv2.resize(image, size[::-1], interpolation=method), atol=1e-3
    )
