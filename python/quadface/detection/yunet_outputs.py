"""One run of the YuNet network, and the decoding of its outputs.

The network predicts, for each cell of three grids, a score, a box and five landmarks relative to
that cell. Points are complex numbers x + iy.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..imaging.rgb_warp import Similarity
from ..inference.network import load_network
from ..inference.weights import YUNET_WEIGHTS
from ..support.arguments import Array, Shape

_STRIDES = (8, 16, 32)
_MAX_OVERLAP = 0.3
# Cells that score within this margin of a face's best cell are averaged, which steadies landmarks.
_VOTING_MARGIN = 0.15


class Candidate(NamedTuple):
    score: float
    center: complex
    width: float
    height: float
    landmarks: Array

    def transform(self, similarity: Similarity) -> Candidate:
        origin, step = similarity
        return Candidate(
            self.score,
            origin + step * self.center,
            self.width * abs(step),
            self.height * abs(step),
            origin + step * self.landmarks,
        )

    def is_same_face(self, other: Candidate) -> bool:
        """Return whether the boxes overlap by more than those of two adjacent faces do."""
        offset = self.center - other.center
        width = min((self.width + other.width) / 2 - abs(offset.real), self.width, other.width)
        height = min((self.height + other.height) / 2 - abs(offset.imag), self.height, other.height)
        if width <= 0 or height <= 0:
            return False
        union = self.width * self.height + other.width * other.height - width * height
        return width * height > _MAX_OVERLAP * union


def predict_cells(image: Array, min_score: float, size: Shape | None = None) -> list[Candidate]:
    """Return the prediction of each cell that reaches `min_score`, in `image` resized to `size`."""
    network = load_network(YUNET_WEIGHTS)
    compute_output = network.run(image, bgr=True, size=size, multiple=max(_STRIDES))
    candidates: list[Candidate] = []
    for stride in _STRIDES:
        squared_scores = (compute_output(f"cls_{stride}") * compute_output(f"obj_{stride}"))[0]
        rows, columns = np.nonzero(squared_scores >= min_score**2)
        if len(rows) == 0:
            continue
        boxes = compute_output(f"bbox_{stride}")[:, rows, columns]
        points = compute_output(f"kps_{stride}")[:, rows, columns]
        cells = columns + 1j * rows
        candidates += map(
            Candidate,
            np.sqrt(squared_scores[rows, columns]).tolist(),
            ((cells + boxes[0] + 1j * boxes[1]) * stride).tolist(),
            *(np.exp(boxes[2:]) * stride).tolist(),
            ((cells + points[::2] + 1j * points[1::2]) * stride).T,
            strict=True,
        )
    return candidates


def group_candidates(candidates: Iterable[Candidate]) -> list[list[Candidate]]:
    """Group by non-maximum suppression. Groups and their members are in descending score."""
    groups: list[list[Candidate]] = []
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        for group in groups:
            if candidate.is_same_face(group[0]):
                group.append(candidate)
                break
        else:
            groups.append([candidate])
    return groups


def find_candidates(image: Array, min_score: float, size: Shape | None = None) -> list[Candidate]:
    """Return one candidate for each face, with the mean landmarks of its best cells."""
    candidates = []
    for group in group_candidates(predict_cells(image, min_score, size)):
        votes = [cell.landmarks for cell in group if cell.score > group[0].score - _VOTING_MARGIN]
        candidates.append(group[0]._replace(landmarks=np.add.reduce(votes) / len(votes)))
    return candidates
