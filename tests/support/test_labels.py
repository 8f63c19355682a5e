import numpy as np
import pandas as pd
import pytest

from quadface.support.label_text import resolve_label_texts
from quadface.support.labels import broadcast_labels, check_labels


@pytest.mark.parametrize(
    "column", [[["a"], ["b"]], np.array([["a"], ["b"]]), pd.DataFrame({"y": ["a", "b"]})]
)
def test_one_column_is_a_sequence_of_labels(column):
    assert check_labels(column, 2).tolist() == broadcast_labels(column, 2).tolist() == ["a", "b"]


def test_tuple_is_one_label_unless_it_is_ambiguous():
    assert broadcast_labels(("ana", 1), 3).tolist() == [("ana", 1)] * 3
    assert broadcast_labels([("ana", 1)] * 2, 2).tolist() == [("ana", 1)] * 2
    with pytest.raises(ValueError, match="ambiguous"):
        broadcast_labels(("ana", 1), 2)


def test_text_denotes_the_label_that_prints_as_it():
    texts = ["7", " Jose\u0301", "007", "bo"]
    assert resolve_label_texts(texts, [7, "José"]) == [7, "José", "007", "bo"]


@pytest.mark.parametrize(
    ("texts", "existing_labels", "message"),
    [
        (["7"], [7, "7"], "could be"),
        (["ana"], ["Ana"], "differ only"),
        (["ana", "ANA"], [], "differ only"),
        (["\u200b "], [], "blank"),
    ],
)
def test_ambiguous_text_raises(texts, existing_labels, message):
    with pytest.raises(ValueError, match=message):
        resolve_label_texts(texts, existing_labels)
