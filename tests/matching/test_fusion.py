import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

import quadface as qf
from quadface.matching.fusion import compute_fused_ranking

THREE_VOTERS = [[[1, 2, 3, 4]], [[7, 7, 1, 9]], [[5, 5, 5, 5]]]


def test_cases_worked_on_paper():
    assert qf.borda(THREE_VOTERS).tolist() == [
        [3 + 1.5 + 1.5, 2 + 1.5 + 1.5, 1 + 3 + 1.5, 0 + 0 + 1.5]
    ]
    assert qf.borda(THREE_VOTERS, [0, 2, 0]).tolist() == [[3, 3, 6, 0]]
    assert qf.fuse(THREE_VOTERS, "vote").tolist() == [[1.25, 0.25, 1.25, 0.25]]
    assert_allclose(qf.fuse(THREE_VOTERS, "sum"), [[1 + 1 / 4, 2 / 3 + 1 / 4, 1 / 3 + 1, 0]])


def test_borda_agrees_with_scipys_ranks(random):
    distances = random.integers(6, size=(5, 7, 11))
    assert_array_equal(qf.borda(distances), (11 - rankdata(distances, axis=2)).sum(axis=0))


def test_equal_totals_break_by_normalised_distance_not_by_position():
    distances = np.array([[[0.0, 1, 10]], [[9, 0, 10]]])
    for order in ([0, 1, 2], [1, 0, 2]):
        ranked, scores = compute_fused_ranking(distances[..., order], "borda", np.ones(2))
        assert (order[ranked[0, 0]], scores[0, 0], scores[0, 1]) == (1, 3, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]],), "voters, probes"),
        (([[[np.nan]]],), "NaN"),
        ((THREE_VOTERS, "mean"), "fusion"),
        ((THREE_VOTERS, "sum", [1]), "3 voters"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        qf.fuse(*arguments)
