"""Naming the faces of one image: a shortlist by embedding, re-ranked by LBP if it is not decisive.

LBP changes only which label is nearest. Acceptance always depends on that label's cosine, so
re-ranking cannot raise the false accept rate.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..detection.protocol import Detection
from ..imaging.featureless import is_featureless
from ..imaging.pyramid import ImagePyramid
from ..io.gallery_database import GalleryDatabase
from ..matching.collaborative import CollaborativeMatcher
from ..support.arguments import Array
from .components import Components, is_tight_crop
from .faces import DetectedFace, build_face
from .snapshot import GallerySnapshot, Shortlist

# These three were chosen on the LFW people outside the benchmark's protocols.
_DECISIVE_MARGIN = 0.1
_LBP_WEIGHT = 1.0
# LBP has its full weight once its best label leads by this much.
_CONFIDENT_LBP_MARGIN = 0.05

_MAX_LBP_TEMPLATES_PER_LABEL = 4
# A well-lit face that is further below the threshold is a stranger, whichever label is nearest.
_MAX_THRESHOLD_DEFICIT = 0.05
_MIN_WELL_LIT_BRIGHTNESS = 50
# An undetected crop counts as a face only if it is this similar to an enrolled one.
_MIN_UNDETECTED_CROP_SCORE = 0.3
_MAX_LANDMARK_SAMPLES = 32


@dataclass(frozen=True)
class Identifier:
    """The state that identification needs, at one revision of a gallery."""

    components: Components
    database: GalleryDatabase
    snapshot: GallerySnapshot
    false_accept_rate: float

    def identify_faces(self, pyramid: ImagePyramid, source: str | None) -> list[DetectedFace]:
        detections = self.components.detect_faces(pyramid)
        crop_rows = self.snapshot.find_crops(pyramid.shape)
        if not detections and len(crop_rows):
            return self._identify_undetected_crop(pyramid, crop_rows, source)
        if not detections:
            return []
        is_crop = len(crop_rows) > 0 and is_tight_crop(pyramid.shape, detections)
        embeddings = self.components.compute_embeddings(pyramid, detections)
        return [
            self.name_face(build_face(detection, embedding, source), pyramid, detection, is_crop)
            for detection, embedding in zip(detections, embeddings, strict=True)
        ]

    def _identify_undetected_crop(
        self, pyramid: ImagePyramid, crop_rows: Array, source: str | None
    ) -> list[DetectedFace]:
        """Try an image of the enrolled crops' shape at their mean landmarks, as in hard light."""
        template_ids = self.snapshot.template_ids[crop_rows[:_MAX_LANDMARK_SAMPLES]]
        records = [record for _, _, record in self.database.read_records(template_ids)]
        if not records or is_featureless(pyramid.read_level()[None])[0]:
            return []
        landmarks = np.mean(
            [record.landmarks[: min(len(r.landmarks) for r in records)] for record in records],
            axis=0,
        )
        detection = Detection((0, 0, pyramid.shape[1], pyramid.shape[0]), landmarks, 0)
        embedding = self.components.compute_embeddings(pyramid, [detection])[0]
        face = self.name_face(build_face(detection, embedding, source), pyramid, detection, True)
        is_face = (
            self.components.prior is not None and (face.score or 0) >= _MIN_UNDETECTED_CROP_SCORE
        )
        return [face] if is_face or face.label is not None else []

    def name_face(
        self, face: DetectedFace, pyramid: ImagePyramid, detection: Detection, is_crop: bool
    ) -> DetectedFace:
        shortlist = self.snapshot.rank_labels(face.embedding)
        if len(shortlist.scores) == 0:
            return face
        threshold, index = self.snapshot.compute_threshold(self.false_accept_rate), 0
        if (
            self.components.lbp_extractor is not None
            and len(shortlist.scores) > 1
            and shortlist.scores[0] - shortlist.scores[1] < _DECISIVE_MARGIN
            and (
                is_crop
                or shortlist.scores[0] > threshold - _MAX_THRESHOLD_DEFICIT
                or _is_poorly_lit(pyramid, detection)
            )
        ):
            index = self._rerank_shortlist(shortlist, face.embedding, pyramid, detection, is_crop)
        label, score = (
            self.snapshot.labels[shortlist.label_ids[index]],
            float(shortlist.scores[index]),
        )
        return replace(
            face,
            label=label if score > threshold else None,
            nearest_label=label,
            score=score,
            threshold=threshold,
        )

    def _rerank_shortlist(
        self,
        shortlist: Shortlist,
        embedding: Array,
        pyramid: ImagePyramid,
        detection: Detection,
        is_crop: bool,
    ) -> int:
        """Return the index of the best label by cosine plus LBP score."""
        snapshot, extractor = self.snapshot, self.components.lbp_extractor
        # Descriptors of entire crops and of aligned faces are not comparable.
        rows = (
            snapshot.find_crops(pyramid.shape)
            if is_crop
            else np.flatnonzero(snapshot.crop_keys == 0)
        )
        rows = rows[snapshot.mark_rows(shortlist.label_ids)[rows]]
        rows = rows[np.argsort(-(snapshot.get_embeddings(rows) @ embedding), kind="stable")]
        template_ids, label_ids = snapshot.template_ids[rows], snapshot.label_ids[rows]
        shortlist_indices = {
            int(template_id): index
            for index, label_id in enumerate(shortlist.label_ids)
            for template_id in template_ids[label_ids == label_id][:_MAX_LBP_TEMPLATES_PER_LABEL]
        }
        descriptors = self.database.read_lbp_descriptors(shortlist_indices)
        indices, class_indices = np.unique(
            [shortlist_indices[template_id] for template_id in descriptors], return_inverse=True
        )
        if extractor is None or len(indices) < 2 or indices[0] != 0:
            return 0
        matcher = CollaborativeMatcher(
            extractor,
            self.components.lbp_matcher_config,
            [np.stack(list(descriptors.values()))],
            class_indices,
        )
        if (crop := self.components.crop_for_lbp(pyramid, detection, is_crop)) is None:
            return 0
        (order,), (lbp_scores,) = matcher.identify(crop[None], len(indices))
        # Collaborative scores share a total of about 1, so they are larger among fewer labels.
        lbp_scores = lbp_scores * min(1, np.sqrt(len(indices) / 16))
        confidence = min(1, (lbp_scores[0] - lbp_scores[1]) / _CONFIDENT_LBP_MARGIN)
        candidates: Array = indices[order]
        fused = shortlist.scores[candidates] + _LBP_WEIGHT * confidence * lbp_scores
        return int(candidates[fused.argmax()])


def _is_poorly_lit(pyramid: ImagePyramid, detection: Detection) -> bool:
    """Return whether the left or right half of the face is dark."""
    level = pyramid.read_level(0)
    left, top, width, height = (max(0, round(v * pyramid.get_scale(level))) for v in detection.bbox)
    halves = np.array_split(level[top : top + height, left : left + width], 2, axis=1)
    return any(half.size and half.mean() < _MIN_WELL_LIT_BRIGHTNESS for half in halves)
