"""Writing a video file frame by frame."""

import os
from typing import Any

import numpy as np

from ..support.arguments import Array
from ..support.atomic_write import AnyPath, resolve_output_path
from .video import import_opencv

# OpenCV's wheels have no H.264 encoder.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}
# A longer pause between two frames is shortened to this.
_MAX_PAUSE_SECONDS = 10


class VideoWriter:
    """A file of constant frame rate and size, which is created at the first frame.

    It is written in place, so that an interrupted recording keeps its frames.
    """

    def __init__(self, path: AnyPath) -> None:
        self._cv2 = import_opencv()
        self._path = resolve_output_path(path)
        if self._path.suffix.lower() not in _CODECS:
            raise ValueError(
                f"the name of the video {path} must end in one of {', '.join(_CODECS)}"
            )
        if any("\ud800" <= character <= "\udfff" for character in os.fspath(self._path)):
            raise ValueError(f"OpenCV cannot write {self._path}, because that path is not UTF-8")
        self._writer: Any = None
        self._size = (0, 0)
        self._frame_rate = self._next_timestamp = 0.0
        self._previous: Array | None = None

    def write_frame(self, image: Array, timestamp_seconds: float, frame_rate: float) -> None:
        """Append an RGB frame. The previous one is repeated to fill any gap before it."""
        if self._writer is None:
            self._open_file(image, frame_rate)
            self._next_timestamp = timestamp_seconds
        pixels = self._cv2.cvtColor(image, self._cv2.COLOR_RGB2BGR)
        if pixels.shape[0] % 2 or pixels.shape[1] % 2:
            padding = (0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)
            pixels = np.pad(pixels, padding, "edge")
        if pixels.shape[1::-1] != self._size:
            pixels = self._cv2.resize(pixels, self._size)
        self._next_timestamp = max(self._next_timestamp, timestamp_seconds - _MAX_PAUSE_SECONDS)
        repeat_count = round((timestamp_seconds - self._next_timestamp) * self._frame_rate)
        for item in [*[self._previous] * repeat_count, pixels]:
            if self._writer.write(item) is False:
                raise OSError(f"cannot write a frame to {self._path}: the disk may be full")
            self._next_timestamp += 1 / self._frame_rate
        self._previous = pixels

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()

    def _open_file(self, image: Array, frame_rate: float) -> None:
        # The codecs need even sides.
        self._size = image.shape[1] + image.shape[1] % 2, image.shape[0] + image.shape[0] % 2
        # MPEG-4 stores the rate as a fraction whose numerator is at most 65535.
        self._frame_rate = max(0.01, round(frame_rate, 2 if frame_rate < 600 else 0))
        self._path.touch(0o600)
        codec = _CODECS[self._path.suffix.lower()]
        self._writer = self._cv2.VideoWriter(
            os.fspath(self._path),
            self._cv2.CAP_FFMPEG,
            self._cv2.VideoWriter_fourcc(*codec),
            self._frame_rate,
            self._size,
        )
        if not self._writer.isOpened():
            raise OSError(f"OpenCV cannot write {self._path} with the codec {codec}")
