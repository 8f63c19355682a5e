"""Faces with stable track ids and labels, for each frame of a video."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from ..io.video import VideoLike, VideoSource, resolve_video
from ..support.arguments import Array, check_bool
from .faces import DetectedFace, round_bbox
from .identification import Identifier
from .tracker import SCAN_INTERVAL_SECONDS, FaceTracker, FrameRecord

_MAX_READ_AHEAD_BYTES = 2**28
_MAX_READ_AHEAD_FRAMES = 128


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """The faces in one frame of a video.

    Parameters
    ----------
    index : int
        The frame's number, from 0. A camera's dropped frames leave gaps.
    timestamp_seconds : float
        The time since the first frame.
    faces : list of DetectedFace
        From left to right, each with a `track_id`. Its `embedding`, `score` and `label` are those
        of the track so far.
    frame_rate : float
        The video's nominal frames per second.
    image : uint8 array of shape (height, width, 3), or None
        The upright RGB frame, if `keep_images` was true.
    """

    index: int
    timestamp_seconds: float
    faces: list[DetectedFace]
    frame_rate: float = field(repr=False)
    image: Array | None = field(default=None, repr=False)


def track_faces(
    create_identifier: Callable[[], Identifier],
    video: VideoLike,
    *,
    frame_rate: float | None = None,
    keep_images: bool = False,
) -> Generator[TrackedFrame]:
    """Validate the arguments of `Gallery.track_faces`, and return its generator."""
    source = resolve_video(video, frame_rate)
    return _iterate_frames(create_identifier, source, check_bool(keep_images, "keep_images"))


def _iterate_frames(
    create_identifier: Callable[[], Identifier], source: VideoSource, keep_images: bool
) -> Generator[TrackedFrame]:
    tracker = FaceTracker(create_identifier, source.is_live)
    with closing(source.frames):
        for record in _iterate_records(tracker, source):
            yield _build_frame(tracker, record, source, keep_images)


def _iterate_records(tracker: FaceTracker, source: VideoSource) -> Iterator[FrameRecord]:
    pending = tracker.pending
    while True:
        try:
            frame = next(source.frames, None)
        except Exception:
            yield from pending
            raise
        if frame is None:
            break
        tracker.process_frame(frame)
        max_count = min(_MAX_READ_AHEAD_FRAMES, _MAX_READ_AHEAD_BYTES // frame.pixels.nbytes)
        min_seconds = frame.timestamp_seconds - SCAN_INTERVAL_SECONDS
        while pending and (
            source.is_live
            or len(pending) > max_count
            or pending[0].frame.timestamp_seconds < min_seconds
        ):
            yield pending.popleft()
    yield from pending


def _build_frame(
    tracker: FaceTracker, record: FrameRecord, source: VideoSource, keep_images: bool
) -> TrackedFrame:
    frame, faces, image = record.frame, [], None
    for track_id, (face, evidence) in record.observations.items():
        detection = tracker.search.build_detection(face, frame.shape)
        faces.append(
            replace(
                evidence.result,
                bbox=round_bbox(detection.bbox),
                landmarks=detection.landmarks,
                detection_score=detection.score,
                source=source.path,
                track_id=track_id,
            )
        )
    faces.sort(key=lambda face: face.bbox)
    if keep_images:
        pixels = frame.convert_to_rgb()
        # The copy of a caller's array outlasts the reuse of its buffer.
        image = pixels if frame.is_bgr else np.dstack([pixels] * (3 if pixels.ndim == 2 else 1))
    return TrackedFrame(frame.number, frame.timestamp_seconds, faces, frame.frame_rate, image)
