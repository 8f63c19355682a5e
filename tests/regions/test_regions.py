import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import oracles
from quadface import Regions, resize


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_quadtrees_match_the_oracle_and_tile_the_image(seed, merge):
    random = np.random.default_rng(seed)
    relevance = ndimage.gaussian_filter(random.random(random.integers(17, 40, 2)), 5)
    relevance = np.round(relevance * 200) if seed % 2 else relevance  # whole numbers make ties
    threshold = random.uniform(0.3, 0.8)
    regions = Regions.quadtree(relevance, threshold, 3, merge)
    masks = regions.masks()
    assert_array_equal(masks, oracles.quadtree_masks(relevance, threshold, 3, merge))
    assert (masks.sum(axis=0) == 1).all()
    assert_allclose(regions.mean(relevance), [relevance[mask].mean() for mask in masks])


def test_a_constant_map_is_one_region():
    assert len(Regions.quadtree(np.full((64, 64), 3.0), 0.0)) == 1


@pytest.mark.parametrize("overlap", [0, 0.25, 0.5, 0.9])
def test_strips_are_equal_cover_the_image_and_overlap_as_asked(overlap):
    for length in (8, 35, 45, 128):
        for count in range(1, 9):
            strips = Regions.strips((length, 5), count, overlap=overlap)
            rows = strips.masks()[:, :, 0]
            assert rows.any(axis=0).all()
            assert np.ptp(rows.sum(axis=1)) <= 1
            assert_allclose(
                (rows[1:] & rows[:-1]).sum(axis=1),
                overlap * rows[1:].sum(axis=1),
                atol=1.5 * (overlap > 0),
            )
            assert_array_equal(
                Regions.strips((5, length), count, "vertical", overlap).masks(),
                strips.masks().swapaxes(1, 2),
            )


def test_masks_come_back_unchanged(random):
    masks = random.random((4, 19, 23)) < 0.7
    regions = Regions.from_masks(masks)
    assert_array_equal(regions.masks(), masks)
    assert_array_equal(regions.indices()[2], np.flatnonzero(masks[2]))
    assert pickle.loads(pickle.dumps(regions)) == regions


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Regions.grid((8, 8), 0, 2), "at least 1"),
        (lambda: Regions.grid((8, 8), 9, 2), "more cells"),
        (lambda: Regions.grid(8, 2, 2), "height, width"),
        (lambda: Regions.strips((8, 8), 9), "fewer strips"),
        (lambda: Regions.strips((8, 8), 2, overlap=1), "overlap"),
        (lambda: Regions.strips((8, 8), 2, "diagonal"), "orientation"),
        (lambda: Regions.from_masks(np.zeros((2, 4, 4), bool)), "mask 0 is empty"),
        (lambda: Regions.from_masks(np.arange(16).reshape(4, 4)), "boolean"),
        (lambda: Regions.quadtree(-np.eye(16), 0.5), "negative"),
        (lambda: Regions.quadtree(np.full((16, 16), np.nan), 0.5), "NaN"),
        (lambda: Regions.quadtree(np.eye(16), 75), "between 0 and 1"),
        (lambda: Regions((8, 8), [[0, -1, 0, 4, 4]]), "leaves the image"),
        (lambda: Regions((8, 8), [[0, 0, 0, 4, 4], [0, 3, 3, 5, 5]]), "overlap"),
        (lambda: Regions.grid((8, 6), 2, 2).mean(np.ones((6, 8))), r"\(6, 8\).*\(8, 6\)"),
    ],
)
def test_bad_regions_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("shape", [(37, 91), (128, 128), (256, 512)])
def test_a_resized_partition_is_a_partition_of_the_same_regions(shape, random):
    regions = Regions.quadtree(resize(random.random((6, 6)), (128, 128)), 0.4, merge=True)
    resized = regions.resize(shape)
    assert (len(resized), resized.shape) == (len(regions), shape)
    assert (resized.masks().sum(axis=0) == 1).all()
    if shape[0] >= 128:
        expected = regions.masks().repeat(shape[0] // 128, 1).repeat(shape[1] // 128, 2)
        assert (resized.masks() == expected).all()
    with pytest.raises(ValueError, match="has no pixel at shape"):
        regions.resize((3, 3))


def test_regions_are_saved_and_loaded(tmp_path):
    regions, path = Regions.strips((45, 35), 3, overlap=0.5), tmp_path / "regions.json"
    regions.save(path)
    assert Regions.load(path) == regions
    text = path.read_text()
    for invalid in (text[:-9], "[]", text.replace("[45, 35]", "[4, 3]"), text.replace("rect", "")):
        path.write_text(invalid)
        with pytest.raises(ValueError, match="not a valid regions file"):
            Regions.load(path)


@pytest.mark.parametrize(("side", "min_size"), [(16, 2), (48, 3), (128, 8), (256, 16)])
def test_the_default_min_size_scales_with_the_image(side, min_size, random):
    assert Regions.quadtree(random.random((side, side)), 0).areas.min() == min_size**2
