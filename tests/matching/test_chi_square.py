import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import additive_chi2_kernel

import oracles
import quadface as qf

pytestmark = pytest.mark.usefixtures("instruction_set")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "i8", "f4", "f8", ">f8"])
def test_chi_square_matches_the_oracle_and_scikit_learn(dtype, random):
    a, b = (random.exponential(3, (2, 14, 21, 59)) * (random.random((2, 14, 21, 59)) < 0.7)).astype(
        dtype
    )
    b, weights = b[::2, :, ::-1], random.random(21)
    assert_allclose(qf.chi_square(a, b, weights), oracles.chi_square(a, b, weights), rtol=1e-6)
    rows = a.reshape(14, -1)
    assert_allclose(qf.chi_square(rows), -additive_chi2_kernel(rows.astype(float)), rtol=1e-6)
    assert_array_equal(qf.chi_square(a, weights=weights), qf.chi_square(a, a.copy(), weights))


def test_nearly_equal_large_counts_keep_relative_precision():
    for count in (255, 65535, 2**24, 2**40):
        assert qf.chi_square([[count, 7]], [[count + 1, 7]])[0, 0] == pytest.approx(
            1 / (2 * count + 1), rel=1e-6, abs=0
        )


def test_tiny_weights_do_not_underflow():
    assert qf.chi_square([[[1], [1]]], [[[1], [3]]], [1, 1e-60])[0, 0] == pytest.approx(
        1e-60, rel=1e-6, abs=0
    )


@pytest.mark.parametrize("seed", range(8))
def test_search_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 12), random.integers(1, 60)
    centres = random.exponential([0.3, 4, 90, 1e5][seed % 4], (30, *shape))
    rows = random.poisson(centres[random.integers(30, size=1500)])
    rows[700:720] = rows[:20]
    probes = np.concatenate([rows[:20], random.poisson(centres[:5] * 3)]) * (
        1 if seed < 6 else np.float32(0.7)
    )
    probes = probes.astype("f4") if seed == 6 else probes
    weights = random.exponential(1, shape[0]) ** 3 if seed % 2 else None
    index = qf.ChiSquareIndex(weights)
    for part in np.split(rows, [1, 300, 333, 1400]):
        index.add(part)
    assert_array_equal(index.histograms(), rows)

    all_distances, groups = (
        qf.chi_square(probes, rows, weights),
        random.choice(list("abc"), len(rows)),
    )
    for k, n_jobs, grouped in [(1, None, False), (10, 2, False), (7, 3, True)]:
        allowed = np.where(grouped & (groups[:25, None] == groups), np.inf, all_distances)
        extra = {"groups": groups[:25], "gallery_groups": groups} if grouped else {}
        distances, indices = index.search(probes, k, n_jobs=n_jobs, **extra)
        assert_array_equal(indices, np.argsort(allowed, axis=1, kind="stable")[:, :k])
        assert_array_equal(distances, np.sort(allowed, axis=1)[:, :k])


@pytest.mark.parametrize("weighted", [False, True])
def test_search_is_exact_for_probes_unlike_the_gallery(weighted, random):
    # All distances are similar, so the search switches to the tables with fractions.
    rows, probes = (
        random.poisson(4, (6000, 11, 59)),
        random.poisson(random.exponential(9, (3, 11, 59))),
    )
    weights = random.random(11) if weighted else None
    index = qf.ChiSquareIndex(weights)
    index.add(rows)
    expected = np.argsort(qf.chi_square(probes, rows, weights), axis=1, kind="stable")
    for k in (1, 10, 50):
        assert_array_equal(index.search(probes, k)[1], expected[:, :k])


def test_index_widens_dtype_and_pickles(random):
    rows = np.concatenate([random.integers(9, size=(300, 40)), random.random((5, 40)) * 1e6])
    index = qf.ChiSquareIndex()
    index.add(rows[:300].astype("u1"))
    index.add(rows[300:])
    index = pickle.loads(pickle.dumps(index))
    assert_array_equal(index.search(rows, 1)[1][:, 0], np.arange(305))
    assert index.search(rows[:2], 999)[1].shape == (2, 305)


def test_index_stores_under_two_bytes_per_bin_with_sparse_overflow(random):
    counts = random.poisson(4, (1024, 64, 59))
    counts[:, 0, 57] = 256
    index = qf.ChiSquareIndex()
    index.add(counts)
    assert index.nbytes < 2 * counts.size


@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf, -1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_invalid_values_raise_with_parameter_name(value, dtype):
    valid = np.ones((3, 2, 50), dtype)
    invalid = valid.copy()
    invalid[2, 1, 48] = value
    index = qf.ChiSquareIndex()
    index.add(valid)
    for name, call in [
        ("a", lambda: qf.chi_square(invalid, valid)),
        ("b", lambda: qf.chi_square(valid, invalid)),
        ("weights", lambda: qf.chi_square(valid, weights=[1, value])),
        ("weights", lambda: qf.ChiSquareIndex([value])),
        ("histograms", lambda: index.add(invalid)),
        ("histograms", lambda: index.search(invalid)),
    ]:
        with pytest.raises(ValueError, match=f"^{name} must not"):
            call()
    assert len(index) == 3


def test_invalid_shapes_raise():
    index = qf.ChiSquareIndex()
    with pytest.raises(ValueError, match="empty"):
        index.search(np.ones((1, 4)))
    index.add(np.ones((2, 3, 4)))
    for message, call in [
        (r"\(4, 3\).*\(3, 4\)", lambda: index.search(np.ones((1, 4, 3)))),
        ("k must", lambda: index.search(np.ones((1, 3, 4)), 0)),
        (
            "own group",
            lambda: index.search(np.ones((1, 3, 4)), 1, groups=[1], gallery_groups=[1, 1]),
        ),
        (r"\(4,\).*\(5,\)", lambda: qf.chi_square(np.ones((1, 4)), np.ones((1, 5)))),
        ("3 regions", lambda: qf.chi_square(np.ones((1, 3, 4)), weights=[1, 1])),
        ("all zero", lambda: qf.chi_square(np.ones((1, 2, 4)), weights=[0, 0])),
        (r"a\[None\]", lambda: qf.chi_square([1, 2])),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("n_neighbors", [1, 2, 5])
@pytest.mark.parametrize("top", [1, 2, 6])
def test_class_ranking_matches_the_oracle(n_neighbors, top, random):
    # Rare classes need a repeated search, and small counts give ties.
    class_indices = random.permutation(np.repeat(np.arange(6), [400, 150, 40, 8, 1, 1]))
    rows, probes = random.integers(3, size=(600, 7)), random.integers(3, size=(30, 7))
    index = qf.ChiSquareIndex()
    index.add(rows)
    classes, scores = index._rank_classes(probes, class_indices, n_neighbors, top, None, None)
    for probe, distances in enumerate(qf.chi_square(probes, rows)):
        expected = oracles.rank_neighbor_classes(distances, class_indices, n_neighbors)[:top]
        assert list(zip(classes[probe], scores[probe], strict=True)) == expected
