"""The one reader of a video argument: a file, a camera index, or an iterable of frames."""

import itertools
import math
import os
import re
import threading
import time
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import Array, Shape, check_finite_float, check_integer
from .images import ImageLike, read_image
from .video_containers import Container, inspect_container

type VideoLike = str | os.PathLike[str] | int | Iterable[ImageLike | tuple[float, ImageLike]]

DEFAULT_FRAME_RATE = 30.0
_MAX_FRAME_RATE = 1000
# Decoding continues after damage of up to this many packets.
_MAX_CONSECUTIVE_FAILURES = 500
_DURATION_TOLERANCE_SECONDS = 0.5
# Pixels that are closer to square than this ratio do not affect recognition.
_MAX_PIXEL_ASPECT_RATIO = 1.2
_CAMERA_TIMEOUT_SECONDS = 10.0


class TruncatedVideoError(ValueError):
    """A video file is incomplete or damaged. It is raised after the frames that were decoded."""


class VideoFrame(NamedTuple):
    """One upright frame. OpenCV's BGR order is kept, because most frames need no colour."""

    number: int
    timestamp_seconds: float
    frame_rate: float
    pixels: Array
    is_bgr: bool

    @property
    def shape(self) -> Shape:
        return self.pixels.shape[0], self.pixels.shape[1]

    def convert_to_rgb(self) -> Array:
        """Return the RGB or grey pixels."""
        if not self.is_bgr:
            return self.pixels
        cv2 = import_opencv()
        return cv2.cvtColor(self.pixels, cv2.COLOR_BGR2RGB)  # type: ignore[no-any-return]


class VideoSource(NamedTuple):
    """Frames that are read on demand. Closing `frames` releases the file or the device."""

    frames: Generator[VideoFrame]
    # Whether reading ahead could delay a result, or overwrite the pixels of an earlier frame.
    is_live: bool
    path: str | None = None


def import_opencv() -> Any:
    try:
        import cv2
    except ImportError as error:
        raise ImportError(
            f"video files and cameras need OpenCV ({error}): install quadface with its [detect] "
            "extra, or pass an iterable of RGB frames"
        ) from None
    return cv2


def resolve_video(video: VideoLike, frame_rate: float | None = None) -> VideoSource:
    """Validate the arguments. Nothing is opened until the first frame is requested."""
    if frame_rate is not None and check_finite_float(frame_rate, "frame_rate") <= 0:
        raise ValueError(f"frame_rate must be a positive number per second, not {frame_rate}")
    if isinstance(video, int | np.integer):
        if frame_rate is not None:
            raise ValueError("frame_rate does not apply to a camera, whose frames are timed")
        return VideoSource(_read_camera(check_integer(video, "the camera index", 0)), True)
    if isinstance(video, str | os.PathLike):
        path = _check_video_path(video)
        return VideoSource(_read_file(path, frame_rate), False, os.fspath(path))
    if isinstance(video, np.ndarray) and (
        video.ndim == 2 or (video.ndim == 3 and video.shape[2] in (1, 3, 4))
    ):
        raise ValueError(
            f"video of shape {video.shape} is one image: use identify, or pass [video]"
        )
    is_binary = isinstance(video, bytes | bytearray) or hasattr(video, "readinto")
    if is_binary or not isinstance(video, Iterable):
        raise ValueError(
            "video must be a path, a camera index or an iterable of RGB frames, not "
            f"{type(video).__name__}"
        )
    is_live = not isinstance(video, Sequence | np.ndarray)
    return VideoSource(_read_iterable(video, frame_rate or DEFAULT_FRAME_RATE), is_live)


def _check_video_path(video: str | os.PathLike[str]) -> Path:
    path = Path(video).expanduser()
    if path.is_file():
        return path
    if re.match(r"\w\w+://", os.fspath(video)):
        # The address is not repeated, because it may contain a password.
        raise ValueError("video is a URL: pass a file, or read the stream and pass its frames")
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    advice = "its images as a list of frames" if path.is_dir() else "a camera by its index"
    raise ValueError(f"{path} is not a regular file: pass a video file, or {advice}")


def _read_iterable(items: Iterable[Any], frame_rate: float) -> Generator[VideoFrame]:
    previous_timestamp = -math.inf
    for number, item in enumerate(items):
        timestamp = number / frame_rate
        try:
            if isinstance(item, tuple) and len(item) == 2:
                timestamp, item = check_finite_float(item[0], "timestamp_seconds"), item[1]
            if timestamp < previous_timestamp:
                raise ValueError(
                    f"timestamp_seconds falls from {previous_timestamp} to {timestamp}"
                )
            pixels = np.ascontiguousarray(read_image(item).pixels)
        except ValueError as error:
            raise ValueError(f"frame {number} of video: {error}") from None
        previous_timestamp = timestamp
        yield VideoFrame(number, timestamp, frame_rate, pixels, False)


def _get_frame_rate(capture: Any) -> float:
    rate = float(capture.get(import_opencv().CAP_PROP_FPS))
    return rate if 0 < rate < _MAX_FRAME_RATE else DEFAULT_FRAME_RATE


def _read_file(path: Path, frame_rate: float | None) -> Generator[VideoFrame]:
    cv2 = import_opencv()
    # Python opens the file. OpenCV crashes on a name that is not UTF-8, and takes one with a colon
    # for a protocol.
    with path.open("rb") as file:
        if (container := inspect_container(file)) is None:
            raise ValueError(f"{path} is not a video in a known container, such as MP4, MKV or AVI")
        capture = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])
        try:
            frame_count, is_damaged = yield from _decode_frames(capture, container, frame_rate)
        finally:
            capture.release()
    if container.is_truncated or is_damaged:
        problem = "truncated" if container.is_truncated else "damaged"
        raise TruncatedVideoError(
            f"{path} is {problem}: only {frame_count} frames could be decoded"
        )
    if frame_count == 0:
        raise ValueError(
            f"{path} has no frame that OpenCV can decode: it has no video track, its recording was "
            "not finished, or its codec is not supported"
        )


def _decode_frames(
    capture: Any, container: Container, frame_rate: float | None
) -> Generator[VideoFrame, None, tuple[int, bool]]:
    """Yield every frame; return their number, and whether others could not be decoded."""
    cv2 = import_opencv()
    rate = frame_rate or _get_frame_rate(capture)
    stretch = _get_pixel_aspect_ratio(capture)
    a, b, c, d = container.display_matrix or (1, 0, 0, 1)
    # OpenCV takes a reflection for a rotation, which turns faces upside down.
    is_mirrored = a * d < b * c
    if is_mirrored:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
    is_transposed = abs(b) > abs(a) or capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
    scales = (1, stretch) if is_transposed else (stretch, 1)
    frame_count = failure_count = 0
    timestamp, end_seconds, is_damaged = -1 / rate, 0.0, False
    while failure_count < _MAX_CONSECUTIVE_FAILURES:
        is_read, pixels = capture.read()
        if not is_read:
            failure_count += 1
            continue
        is_damaged, failure_count = is_damaged or failure_count > 0, 0
        if is_mirrored:
            pixels = cv2.transpose(pixels) if is_transposed else pixels
            pixels = cv2.flip(pixels, 1) if a + c < 0 else pixels
            pixels = cv2.flip(pixels, 0) if b + d < 0 else pixels
        if stretch != 1:
            pixels = cv2.resize(pixels, None, None, *scales)
        # The position is 0 in a stream without timestamps, and restarts in concatenated ones.
        position = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        is_timed = frame_rate is None and position > timestamp
        timestamp = position if is_timed else timestamp + 1 / rate
        end_seconds = max(end_seconds, position)
        yield VideoFrame(frame_count, timestamp, rate, pixels, True)
        frame_count += 1
    # Each test alone fails a valid file: one with an edit list, or with a long last frame.
    ends_early = frame_count < capture.get(cv2.CAP_PROP_FRAME_COUNT) and (
        end_seconds + 1 / rate + _DURATION_TOLERANCE_SECONDS < (container.duration_seconds or 0)
    )
    return frame_count, is_damaged or ends_early


def _get_pixel_aspect_ratio(capture: Any) -> float:
    cv2 = import_opencv()
    width, height = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    shorter, longer = sorted([width, height])
    return float(width / height) if _MAX_PIXEL_ASPECT_RATIO * shorter < longer < 4 * shorter else 1


class _CameraThread(threading.Thread):
    """Reads a camera continuously and keeps its newest frame, so a slow consumer never lags."""

    def __init__(self, capture: Any) -> None:
        super().__init__(name="quadface-camera", daemon=True)
        self.stop_event = threading.Event()
        self._capture = capture
        self._condition = threading.Condition()
        self._frame: VideoFrame | None = None
        self._error: Exception | None = None

    def run(self) -> None:
        try:
            rate, start_time = _get_frame_rate(self._capture), None
            for number in itertools.count():
                if self.stop_event.is_set():
                    break
                is_read, pixels = self._capture.read()
                if not is_read:
                    raise OSError(f"it delivered no frame after {number}")
                now = time.monotonic()
                start_time = start_time or now
                with self._condition:
                    self._frame = VideoFrame(number, now - start_time, rate, pixels, True)
                    self._condition.notify()
        except Exception as error:  # The consumer's thread raises it.
            with self._condition:
                self._error = error
                self._condition.notify()
        finally:
            # A release from another thread, during a read, would crash.
            self._capture.release()

    def take_frame(self) -> VideoFrame:
        with self._condition:
            self._condition.wait_for(lambda: self._frame or self._error, _CAMERA_TIMEOUT_SECONDS)
            frame, self._frame = self._frame, None
        if frame is None:
            raise self._error or OSError(f"it delivered no frame in {_CAMERA_TIMEOUT_SECONDS:g} s")
        return frame


def _read_camera(index: int) -> Generator[VideoFrame]:
    cv2 = import_opencv()
    capture = cv2.VideoCapture(index)
    if not capture.isOpened():
        capture.release()
        raise OSError(f"cannot open camera {index}: it is absent, in use, or not permitted")
    thread = _CameraThread(capture)
    try:
        thread.start()
        while True:
            yield thread.take_frame()
    except (OSError, cv2.error) as error:
        raise OSError(f"camera {index} stopped: {error}") from error
    finally:
        thread.stop_event.set()
        if thread.is_alive():
            thread.join(_CAMERA_TIMEOUT_SECONDS)
