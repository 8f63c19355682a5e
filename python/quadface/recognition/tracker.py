"""The tracks of a video: when to run the networks, and which track a face belongs to.

A face keeps its track's label only while it looks, by LBP, like a view of it whose embedding was
verified. Otherwise it is embedded again before the frame is reported, so that a label cannot pass
to another person.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..detection.yunet_outputs import Candidate
from ..io.video import VideoFrame
from .face_following import Continuity, FaceFollower
from .faces import DetectedFace, build_face
from .frame_search import CutDetector, FramePyramid, create_frame_search
from .identification import Identifier
from .track_evidence import Sample, TrackEvidence, TrackThresholds, Verdict

# A recorded video is read ahead by one scan interval, and a new face is followed backwards to its
# first frame. A live one cannot wait, so it is scanned more often, the more so if little changes.
SCAN_INTERVAL_SECONDS = 0.49
_LIVE_SCAN_INTERVALS_SECONDS = (0.11, 0.25)
# A face that has not changed is embedded again after an interval that grows between these bounds.
_MIN_SAMPLE_INTERVAL_SECONDS = 0.2
_MAX_SAMPLE_INTERVAL_SECONDS = 4.0
_LABELED_SAMPLE_INTERVAL_SECONDS = 2.0
_FOLLOW_UP_INTERVAL_SECONDS = 0.4
_MIN_UNLABELED_CHECK_SECONDS = 0.25
# Relative to a track's best view, one below the first adds little and one above the second much.
_MIN_RELATIVE_QUALITY, _CLEARER_RELATIVE_QUALITY = 0.6, 1.4
# A lost face is looked for at its last position, then recognized only by its embedding.
_RETRY_SECONDS = 0.3
_MAX_LOST_SECONDS = 5.0
_MAX_LOST_TRACK_COUNT = 256
_MAX_BACKFILL_SAMPLE_COUNT = 2
_MIN_CLEAR_CONFIDENCE = 0.7

# A sample below this quality may fail to match its own person.
_MIN_RELIABLE_QUALITY = 0.5
_FULL_QUALITY_EYE_DISTANCE = 24
# The eye distance of a frontal face, in box widths.
_FRONTAL_EYE_DISTANCE = 0.42


class Observation(NamedTuple):
    """One face in one frame. Its label is read from `evidence` when the frame is reported."""

    face: Candidate
    evidence: TrackEvidence


class FrameRecord(NamedTuple):
    frame: VideoFrame
    is_cut: bool
    observations: dict[int, Observation]


@dataclass(eq=False)
class _Track:
    track_id: int
    follower: FaceFollower
    evidence: TrackEvidence
    last_seen_seconds: float
    is_visible: bool = True
    # Unlabeled evidence that is reported while the face does not match `evidence`.
    unconfirmed: TrackEvidence | None = None
    sample_seconds: float = -math.inf
    sample_interval: float = 0


class FaceTracker:
    """The state between frames. Its size does not depend on the length of the video."""

    def __init__(self, create_identifier: Callable[[], Identifier], is_live: bool) -> None:
        self._create_identifier = create_identifier
        self._thresholds = TrackThresholds.compute(create_identifier())
        self.search = create_frame_search(self._thresholds.identifier.components)
        self._cut_detector = CutDetector()
        self._is_live = is_live
        self._scan_deadline = self._previous_seconds = -math.inf
        self._tracks: list[_Track] = []
        self._track_ids = itertools.count()
        # The frames that the caller has not reported yet. Later frames may still correct them.
        self.pending: deque[FrameRecord] = deque()

    def process_frame(self, frame: VideoFrame) -> None:
        """Append the frame's record to `pending`, and add any new face to the earlier records."""
        now, pyramid = frame.timestamp_seconds, FramePyramid(frame)
        record = FrameRecord(frame, self._cut_detector.detect_cut(frame), {})
        # Scan now if the next frame would be too late.
        is_scan_due = 2 * now - self._previous_seconds > self._scan_deadline
        if is_scan_due or record.is_cut:
            self._refresh_gallery()
        # Faces that were barely detected come and go without a change of scene.
        clear_tracks = {
            track
            for track in self._tracks
            if track.is_visible
            and self.search.get_confidence(track.follower.face) > _MIN_CLEAR_CONFIDENCE
        }
        followed = self._follow_tracks(pyramid, record.is_cut)
        for track in self._tracks:
            track.is_visible = track in followed
            if record.is_cut:
                track.sample_seconds = -math.inf

        unassigned = []
        for track, continuity in followed.items():
            if not self._prepare_sample(track, continuity, pyramid):
                continue
            sample = self._take_sample(pyramid, track.follower.face)
            verified_seconds = track.sample_seconds
            if not self._update_track(track, sample, continuity, now):
                track.is_visible = False
                unassigned.append((track.follower.face, sample))
            is_missed_change = continuity is Continuity.SAME and not record.is_cut
            if is_missed_change and (track.unconfirmed or not track.is_visible):
                self._retract_label(track.track_id, verified_seconds)

        has_lost_track = not clear_tracks <= followed.keys()
        if is_scan_due or record.is_cut or has_lost_track:
            known_faces = [track.follower.face for track in followed]
            faces = self.search.find_new_faces(pyramid, known_faces, record.is_cut)
            self._scan_deadline = now + self._compute_scan_interval()
            unassigned += [(face, self._take_sample(pyramid, face)) for face in faces]
        for face, sample in unassigned:
            track = self._assign_track(FaceFollower.start(frame, face), sample, now)
            if not record.is_cut:
                self._backfill_track(track)

        for track in self._tracks:
            if track.is_visible:
                track.last_seen_seconds = now
                evidence = track.unconfirmed or track.evidence
                record.observations[track.track_id] = Observation(track.follower.face, evidence)
        self._remove_expired_tracks(now)
        self._previous_seconds = now
        self.pending.append(record)

    def _compute_scan_interval(self) -> float:
        if not self._is_live:
            return SCAN_INTERVAL_SECONDS
        shortest, longest = _LIVE_SCAN_INTERVALS_SECONDS
        return max(shortest, longest * self.search.scanned_fraction)

    def _refresh_gallery(self) -> None:
        previous, current = self._thresholds.identifier, self._create_identifier()
        if (
            current.snapshot is previous.snapshot
            and current.false_accept_rate == previous.false_accept_rate
        ):
            return
        self._thresholds = TrackThresholds.compute(current)
        for track in self._tracks:
            track.evidence.apply_gallery_change(self._thresholds)
            track.sample_seconds = -math.inf

    def _follow_tracks(self, pyramid: FramePyramid, is_cut: bool) -> dict[_Track, Continuity]:
        """Return the tracks that have a face in this frame, no two of them the same face."""
        results = []
        for track in self._tracks:
            age = pyramid.frame.timestamp_seconds - track.last_seen_seconds
            if track.is_visible or age < _RETRY_SECONDS:
                follower = copy(track.follower)
                continuity = follower.follow_face(pyramid, self.search)
                if continuity is Continuity.CHANGED and (is_cut or not track.is_visible):
                    continuity = Continuity.REPLACED
                if continuity is not Continuity.LOST:
                    results.append((continuity, track, follower))
        followed: dict[_Track, Continuity] = {}
        for continuity, track, follower in sorted(results, key=lambda result: result[0].value):
            if not any(follower.face.is_same_face(other.follower.face) for other in followed):
                track.follower, followed[track] = follower, continuity
        return followed

    def _prepare_sample(self, track: _Track, continuity: Continuity, pyramid: FramePyramid) -> bool:
        """Return whether the face must be embedded in this frame, and if so locate it."""
        age = pyramid.frame.timestamp_seconds - track.sample_seconds
        has_label = track.unconfirmed is None and track.evidence.result.label is not None
        if continuity is Continuity.REPLACED or (continuity is Continuity.CHANGED and has_label):
            return True
        quality = self._estimate_quality(track.follower.face)
        relative_quality = quality / track.evidence.best_quality
        if has_label:
            interval = track.sample_interval
        elif quality >= _MIN_RELIABLE_QUALITY and relative_quality > _CLEARER_RELATIVE_QUALITY:
            interval = 0
        elif continuity is Continuity.CHANGED:
            # A track without a label has none to pass on, so its check can wait.
            is_new = track.evidence.sample_test_count == 0
            interval = _MIN_UNLABELED_CHECK_SECONDS / (3 if is_new else 1)
        elif relative_quality > _MIN_RELATIVE_QUALITY:
            interval = track.sample_interval
        else:
            interval = _MAX_SAMPLE_INTERVAL_SECONDS
        return age >= interval and self._relocate_face(track, pyramid)

    def _relocate_face(self, track: _Track, pyramid: FramePyramid) -> bool:
        """Return whether the track's landmarks were detected in this frame, as alignment needs."""
        if track.follower.detection_seconds == pyramid.frame.timestamp_seconds:
            return True
        if face := self.search.relocate_face(pyramid, track.follower.face):
            track.follower.set_detection(pyramid.frame, face)
        return face is not None

    def _take_sample(self, pyramid: FramePyramid, face: Candidate) -> Sample:
        identifier = self._thresholds.identifier
        detection = self.search.build_detection(face, pyramid.shape)
        (embedding,) = identifier.components.compute_embeddings(pyramid, [detection])

        def name_face(probe: DetectedFace, rate: float) -> DetectedFace:
            at_rate = replace(identifier, false_accept_rate=rate)
            return at_rate.name_face(probe, pyramid, detection, False)

        return Sample(build_face(detection, embedding), self._estimate_quality(face), name_face)

    def _estimate_quality(self, face: Candidate) -> float:
        eye_distance = abs(face.landmarks[1] - face.landmarks[0])
        resolution = min(1, eye_distance / _FULL_QUALITY_EYE_DISTANCE)
        frontality = min(1, eye_distance / (_FRONTAL_EYE_DISTANCE * face.width))
        quality = (resolution * frontality * self.search.get_confidence(face)) ** 2
        return max(float(quality), 1e-3)

    def _update_track(
        self, track: _Track, sample: Sample, continuity: Continuity, now: float
    ) -> bool:
        """Add the sample to its track, or return False if it may show another person."""
        is_continuous = continuity is not Continuity.REPLACED
        verdict = track.evidence.compare_sample(
            sample, self._thresholds, is_continuous and track.unconfirmed is None
        )
        if verdict is Verdict.SAME_PERSON:
            certainty = track.evidence.estimate_certainty(sample, self._thresholds)
            track.follower.add_appearance(certainty, keep_earlier=track.unconfirmed is None)
            self._add_evidence(track, sample, now)
            if continuity is not Continuity.SAME and certainty < 1:
                track.sample_interval = min(track.sample_interval, _FOLLOW_UP_INTERVAL_SECONDS)
            return True
        # A head that turns away keeps its track, but not its label.
        is_unlabeled = track.evidence.result.label is None
        quality = min(sample.quality, track.evidence.best_quality if is_unlabeled else 1)
        if verdict is Verdict.OTHER_PERSON or not is_continuous or quality >= _MIN_RELIABLE_QUALITY:
            return False
        track.follower.add_appearance(keep_earlier=track.unconfirmed is not None)
        if is_unlabeled:
            track.evidence = track.evidence.restart(sample)
            self._add_evidence(track, sample, now)
        else:
            self._schedule_sample(track, now, track.unconfirmed is None)
            track.unconfirmed = TrackEvidence.describe_sample(sample, self._thresholds)
        return True

    def _add_evidence(self, track: _Track, sample: Sample, now: float) -> None:
        track.unconfirmed, earlier, thresholds = None, copy(track.evidence), self._thresholds
        track.evidence.add_sample(sample, thresholds)
        self._schedule_sample(track, now, False)
        if (label := track.evidence.result.label) is None:
            return
        track.sample_interval = max(track.sample_interval, _LABELED_SAMPLE_INTERVAL_SECONDS)
        if (
            label != earlier.result.label
            and earlier.weight > 0
            and thresholds.score_label(earlier.reference, label)[0] <= thresholds.label_support
        ):
            # The earlier views are not of this person, or were too poor to tell.
            self._retract_label(track.track_id, -math.inf)
            track.follower.add_appearance(0, keep_earlier=False)
            if earlier.best_quality >= _MIN_RELIABLE_QUALITY:
                track.track_id = next(self._track_ids)

    def _schedule_sample(self, track: _Track, now: float, is_urgent: bool) -> None:
        interval = 0 if is_urgent else min(3 * track.sample_interval, _MAX_SAMPLE_INTERVAL_SECONDS)
        track.sample_seconds = now
        track.sample_interval = max(interval, _MIN_SAMPLE_INTERVAL_SECONDS)

    def _assign_track(self, follower: FaceFollower, sample: Sample, now: float) -> _Track:
        """Resume the most similar lost track if it is of this person, or start a track."""
        track = max(
            (track for track in self._tracks if not track.is_visible),
            key=lambda track: float(track.evidence.result.embedding @ sample.face.embedding),
            default=None,
        )
        if (
            track is None
            or track.evidence.compare_sample(sample, self._thresholds, False)
            is not Verdict.SAME_PERSON
        ):
            track = _Track(next(self._track_ids), follower, TrackEvidence(sample.face), now)
            self._tracks.append(track)
        track.follower, track.is_visible, track.sample_interval = follower, True, 0
        self._add_evidence(track, sample, now)
        return track

    def _backfill_track(self, track: _Track) -> None:
        """Follow a face backwards through the frames in which no scan looked for it."""
        follower, sample_count = copy(track.follower), 0
        for record in reversed(self.pending):
            if track.track_id in record.observations:
                return
            pyramid = FramePyramid(record.frame)
            continuity = follower.follow_face(pyramid, self.search)
            if continuity is Continuity.LOST or any(
                follower.face.is_same_face(other.face) for other in record.observations.values()
            ):
                return
            if continuity is not Continuity.SAME:
                if (sample_count := sample_count + 1) > _MAX_BACKFILL_SAMPLE_COUNT:
                    return
                sample = self._take_sample(pyramid, follower.face)
                is_continuous = continuity is Continuity.CHANGED
                verdict = track.evidence.compare_sample(sample, self._thresholds, is_continuous)
                if verdict is not Verdict.SAME_PERSON:
                    return
                follower.add_appearance(track.evidence.estimate_certainty(sample, self._thresholds))
            record.observations[track.track_id] = Observation(follower.face, track.evidence)
            if record.is_cut:
                return

    def _retract_label(self, track_id: int, verified_seconds: float) -> None:
        """Remove a track's label from the pending frames after `verified_seconds`."""
        for frame, _, observations in self.pending:
            if frame.timestamp_seconds > verified_seconds and track_id in observations:
                face, evidence = observations[track_id]
                unlabeled = TrackEvidence(replace(evidence.result, label=None))
                observations[track_id] = Observation(face, unlabeled)

    def _remove_expired_tracks(self, now: float) -> None:
        lost = [
            track
            for track in self._tracks
            if not track.is_visible and now - track.last_seen_seconds <= _MAX_LOST_SECONDS
        ]
        visible = [track for track in self._tracks if track.is_visible]
        self._tracks = visible + lost[:_MAX_LOST_TRACK_COUNT]
