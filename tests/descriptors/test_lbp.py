import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oracles
import quadface as qf

pytestmark = pytest.mark.usefixtures("instruction_set")

OPERATORS = [
    (8, 1, "square", "u2"),
    (8, 3, "square", "none"),
    (8, 1, "circle", "ri"),
    (8, 2, "circle", "riu2"),
    (7, 1.3, "circle", "u2"),
    (12, 2, "circle", "ri"),
    (16, 2, "circle", "u2"),
    (24, 3, "circle", "none"),
    (32, 4, "circle", "riu2"),
    (1, 1, "circle", "u2"),
]


@pytest.mark.parametrize("operator", OPERATORS)
def test_codes_match_the_oracle(operator, random):
    lbp = qf.LBP(*operator)
    for dtype, levels in [("u1", 3), ("u1", 256), ("u2", 65536), ("f4", 256), ("f8", 65536)]:
        for shape in [(1, 9), (13, 1), (17, 67)]:
            image = random.integers(levels, size=shape).astype(dtype)
            codes = lbp.codes(image)
            assert_array_equal(codes, oracles.compute_codes(image, *operator))
            assert codes.dtype == np.min_scalar_type(lbp.n_bins - 1)


def test_unit_circle_is_exact_for_every_sum_of_sides():
    # Each 2x2 block has a centre, two sides with one sum, and a corner near the decision boundary.
    centres, sums, offsets = np.meshgrid([0, 100, 155, 255], np.arange(511), [-1, 0, 1])
    corners = centres - np.floor((sums - 2 * centres) * 0.4142) + offsets
    blocks = np.array([[sums // 2, corners.clip(0, 255)], [centres, sums - sums // 2]], np.uint8)
    image = blocks.reshape(2, 2, -1).transpose(0, 2, 1).reshape(2, -1)
    for view in (image, image[::-1, ::-1], image[:, 1:], image[::-1, 1:]):
        operator = 8, 1, "circle", "none"
        assert_array_equal(qf.LBP(*operator).codes(view), oracles.compute_codes(view, *operator))


def test_bit_zero_is_east_then_anticlockwise():
    for bit, position in enumerate(
        [(1, 2), (0, 2), (0, 1), (0, 0), (1, 0), (2, 0), (2, 1), (2, 2)]
    ):
        image = np.zeros((3, 3), np.uint8)
        image[1, 1] = image[position] = 5
        assert qf.LBP(mapping="none").codes(image)[1, 1] == 1 << bit


def test_bin_counts():
    assert [qf.LBP(mapping=name).n_bins for name in ("none", "u2", "ri", "riu2")] == [
        256,
        59,
        36,
        10,
    ]
    assert qf.LBP(24, 3, "circle", "ri").n_bins == 699252


def test_codes_match_the_oracle_across_bands(random):
    image = random.integers(256, size=(300, 211), dtype=np.uint8)
    assert_array_equal(
        qf.LBP(8, 2, "circle", "none").codes(image, n_jobs=2),
        oracles.compute_codes(image, 8, 2, "circle", "none"),
    )


@pytest.mark.parametrize("lbp", [qf.LBP(), qf.LBP(8, 2, "circle"), qf.LBP(24, 3, "circle")])
def test_codes_are_invariant_to_brightness_and_position(lbp, random):
    flat = np.arange(256, dtype=np.uint8)[:, None, None] + np.zeros((1, 9, 9), np.uint8)
    for images in (flat, flat / 255, flat.astype("f4")):
        assert (lbp.codes(images) == lbp.n_bins - 2).all()
    image = random.integers(6, size=(40, 40), dtype=np.uint8)
    assert_array_equal(lbp.codes(image + 10), lbp.codes(image))
    assert_array_equal(lbp.codes(image[5:, 7:])[3:, 3:], lbp.codes(image)[8:, 10:])


def test_rotation_invariant_codes_commute_with_rotation(random):
    lbp, image = qf.LBP(16, 2.5, "circle", "ri"), random.integers(4, size=(30, 30)) / 7
    assert_array_equal(lbp.codes(np.rot90(image)), np.rot90(lbp.codes(image)))


@pytest.mark.parametrize("seed", range(4))
def test_direct_and_integral_histograms_match_the_oracle(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(20, 90, 2).tolist())
    images, lbp = random.integers(9, size=(3, *shape), dtype=np.uint8), qf.LBP(*OPERATORS[2 * seed])
    integral = qf.IntegralHistogram(lbp.codes(images), lbp.n_bins)
    for regions in [
        qf.Regions.grid(shape, 3, 7),
        qf.Regions.grid(shape, 1, 1) + qf.Regions.grid(shape, 2, 2) + qf.Regions.grid(shape, 4, 4),
        qf.Regions.strips(shape, 4, "vertical", 0.6),
        qf.Regions.from_masks(random.random((3, *shape)) < 0.6),
        qf.Regions.quadtree(random.random(shape).cumsum(axis=0), 0.4, 2, merge=True),
    ]:
        counts = lbp.histograms(images, regions)
        assert counts.dtype == np.int32
        assert_array_equal(
            counts, oracles.compute_histograms(lbp.codes(images), regions.masks(), lbp.n_bins)
        )
        assert_array_equal(integral.histograms(regions), counts)
        assert (counts.sum(axis=2) == regions.areas).all()


@pytest.mark.parametrize("mapping", ["none", "u2"])
@pytest.mark.parametrize(
    ("shape", "cols"), [((111, 93), 8), ((9, 5), 5), ((7, 2111), 70), ((9, 300), 150)]
)
def test_rows_of_narrow_cells_match_the_oracle(mapping, shape, cols, random):
    images = random.integers(256, size=(2, *shape), dtype=np.uint8)
    lbp, grid = qf.LBP(sampling="circle", mapping=mapping), qf.Regions.grid(shape, 3, cols)
    # Without two of its cells, the grid also has short rows and isolated cells.
    table = np.delete(grid.rectangles, [1, cols + 2], axis=0)
    table[:, 0] = range(len(table))
    for regions in (grid, qf.Regions(shape, table)):
        expected = oracles.compute_histograms(lbp.codes(images), regions.masks(), lbp.n_bins)
        assert_array_equal(lbp.histograms(images, regions), expected)


@pytest.mark.parametrize("points", range(1, 25))
def test_rotation_invariant_codes_index_the_smallest_rotations(points, random):
    image = random.integers(256, size=(20, 37), dtype=np.uint8)
    patterns = qf.LBP(points, 3, "circle", "none").codes(image).astype(np.int64)
    rotations = [(patterns >> i | patterns << (points - i)) % 2**points for i in range(points)]
    lbp = qf.LBP(points, 3, "circle", "ri")
    assert_array_equal(
        lbp._native.smallest_rotations()[lbp.codes(image)], np.min(rotations, axis=0)
    )


def test_coarse_lattice_requires_aligned_regions(random):
    codes = random.integers(5, size=(2, 20, 22))
    integral = qf.IntegralHistogram(codes, 5, cell=4)
    aligned_regions = qf.Regions((20, 22), [[0, 4, 8, 12, 22], [0, 12, 0, 20, 4]])
    assert_array_equal(
        integral.histograms(aligned_regions),
        oracles.compute_histograms(codes, aligned_regions.masks(), 5),
    )
    with pytest.raises(ValueError, match="lattice"):
        integral.histograms(qf.Regions.grid((20, 22), 2, 2))
    for invalid_codes in (codes - 1, codes + 1, (codes + 1).astype("u1")):
        with pytest.raises(ValueError, match="below n_bins"):
            qf.IntegralHistogram(invalid_codes, 5)


def test_counts_never_wrap_or_clip():
    flat, entire_image = np.zeros((300, 300), np.uint8), qf.Regions.grid((300, 300), 1, 1)
    assert qf.LBP().histograms(flat, entire_image).max() == 90000
    assert qf.IntegralHistogram(flat, 1).histograms(entire_image, np.float32).max() == 90000
    assert qf.LBP().histograms(flat, qf.Regions.grid((300, 300), 20, 20), np.uint8).max() == 225
    for dtype in (np.uint8, np.uint16, np.int16, np.float16):
        with pytest.raises(ValueError, match="90000 does not fit"):
            qf.LBP().histograms(flat, entire_image, dtype=dtype)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"radius": 0}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"radius": 1e9}, "radius"),
        ({"points": 0}, "points"),
        ({"points": 8.5}, "points must"),
        ({"points": 16}, "sampling='circle'"),
        ({"radius": 1.5}, "integer radius"),
        ({"points": 32, "sampling": "circle", "mapping": "none"}, "too many bins"),
        ({"mapping": "uniform"}, "'u2'.*'riu2'"),
        ({"sampling": "round"}, "sampling"),
    ],
)
def test_invalid_operators_raise(arguments, message):
    with pytest.raises(ValueError, match=message):
        qf.LBP(**arguments)


def test_operator_is_an_immutable_value():
    lbp = qf.LBP(16, 2, "circle")
    assert pickle.loads(pickle.dumps(lbp)) == lbp
    with pytest.raises(dataclasses.FrozenInstanceError):
        lbp.points = 8
