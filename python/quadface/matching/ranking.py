"""The results of matching, and the reduction from templates to classes."""

from dataclasses import dataclass

import numpy as np

from ..support.arguments import Array


@dataclass(frozen=True, eq=False)
class Matches:
    """The nearest candidates for each image, best first.

    For one image, ``bool(matches)`` is `known`. It raises ValueError if `known` is None.

    Parameters
    ----------
    labels : array of shape (n, top)
        The nearest labels, whether or not they pass a threshold.
    scores : array of shape (n, top)
        Higher is closer. They are not probabilities or percentages.
    known : bool array of shape (n,), or None
        False for a stranger. None unless a `FaceRecognizer` is calibrated: the first label is
        then only the nearest, not a finding that the image shows that person.
    """

    labels: Array
    scores: Array
    known: Array | None = None

    def __bool__(self) -> bool:
        return _get_single_decision(self.known, "known")


@dataclass(frozen=True, eq=False)
class Verification:
    """Whether each image shows the claimed person.

    For one image, ``bool(verification)`` is `accepted`. It raises ValueError if that is None.

    Parameters
    ----------
    scores : array of shape (n,)
        Higher is closer. They are not probabilities or percentages.
    accepted : bool array of shape (n,), or None
        None until the recognizer is calibrated.
    """

    scores: Array
    accepted: Array | None

    def __bool__(self) -> bool:
        return _get_single_decision(self.accepted, "accepted")


def compute_class_minima(distances: Array, class_indices: Array) -> Array:
    """Reduce (probes, templates) to (probes, classes)."""
    order = np.argsort(class_indices, kind="stable")
    class_starts = np.flatnonzero(np.diff(class_indices[order], prepend=-1))
    return np.minimum.reduceat(distances[:, order], class_starts, axis=1)


def _get_single_decision(decisions: Array | None, attribute_name: str) -> bool:
    # An object is true by default, which here would accept every face.
    if decisions is None:
        raise ValueError(
            f"`{attribute_name}` is None, so this result has no truth value: call calibrate first"
        )
    if len(decisions) != 1:
        raise ValueError(
            f"a result for {len(decisions)} images has no truth value: use `{attribute_name}`"
        )
    return bool(decisions[0])
