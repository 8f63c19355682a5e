import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from quadface.matching.cosine import CosineIndex

pytestmark = pytest.mark.usefixtures("instruction_set")


def compute_similarities(probes, rows):
    probes, rows = (
        array / np.linalg.norm(array, axis=1, keepdims=True)
        for array in (probes.astype(float), rows.astype(float))
    )
    return probes @ rows.T


@pytest.mark.parametrize("dimension", [3, 128, 1001])
@pytest.mark.parametrize("distribution", ["normal", "clustered", "heavy-tailed"])
def test_search_equals_brute_force(dimension, distribution, random):
    draw = random.standard_cauchy if distribution == "heavy-tailed" else random.standard_normal
    vectors = draw((2340, dimension))
    if distribution == "clustered":  # differences are below the quantization error
        vectors = 0.002 * vectors + vectors[0]
    vectors = (vectors * 10 ** random.uniform(-20, 20, (2340, 1))).astype(np.float32)
    probes, rows = vectors[:40], vectors[40:]
    index = CosineIndex(rows[:0])
    for part in np.split(rows, [1, 17, 1024, 1030]):
        index = index.append(part)
    assert_array_equal(index.get_vectors(), rows)

    expected, groups = compute_similarities(probes, rows), random.integers(3, size=len(rows))
    for k, n_jobs, grouped in [(1, None, False), (10, 2, True), (9999, None, False)]:
        allowed = np.where(grouped & (groups[:40, None] == groups), -np.inf, expected)
        options = {"groups": groups[:40], "gallery_groups": groups} if grouped else {}
        similarities, indices = index.search(probes, k, n_jobs=n_jobs, **options)
        assert_allclose(similarities, -np.sort(-allowed)[:, :k], rtol=0, atol=1e-13)
        assert_allclose(np.take_along_axis(allowed, indices, 1), similarities, rtol=0, atol=1e-13)


def test_append_leaves_the_original_unchanged_and_ties_are_ordered_by_index():
    original = CosineIndex([[1, 2], [2, -1]])
    first, second = original.append([[1, 2]]), original.append([[-1, -2]])
    assert original.search([[1, 2]])[1].tolist() == [[0, 1]]
    assert first.search([[1, 2]])[1].tolist() == [[0, 2, 1]]
    assert pickle.loads(pickle.dumps(second)).search([[1, 2]])[1].tolist() == [[0, 1, 2]]


def test_invalid_arguments_raise():
    index = CosineIndex([[1, 2]])
    for message, call in [
        ("vectors must not contain NaN", lambda: index.append([[1, np.nan]])),
        ("probes must not contain a zero", lambda: index.search([[0, 0]])),
        (r"\(1, 3\); expected \(n, 2\)", lambda: index.search([[1, 2, 3]])),
        ("empty", lambda: CosineIndex(np.empty((0, 2))).search([[1, 2]])),
        ("index -1 is not in", lambda: index.get_vectors([-1])),
        ("must be integers", lambda: index.get_vectors([True])),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
