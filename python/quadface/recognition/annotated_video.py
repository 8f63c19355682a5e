"""A copy of a video with boxes and labels."""

from typing import Self

import numpy as np

from ..io.video_writer import VideoWriter
from ..support.atomic_write import AnyPath
from .drawing import annotate_image
from .tracking import TrackedFrame


class AnnotatedVideoWriter:
    """A video file that shows each face's box, label and track id. It has no sound.

    Use it in a ``with`` block, which leaves a playable file even after an error or Ctrl-C.

    Parameters
    ----------
    path : path
        A name that ends in .mp4, .mov, .mkv, .avi or .webm. The first frame creates the file,
        private to its owner, or replaces its content.

    Raises
    ------
    ValueError
        If `path` has another suffix.
    ImportError
        If OpenCV, of the ``detect`` extra, is not installed.
    """

    def __init__(self, path: AnyPath) -> None:
        self._writer = VideoWriter(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write_frame(self, frame: TrackedFrame) -> None:
        """Draw the faces on a copy of the frame, and append it.

        Parameters
        ----------
        frame : TrackedFrame
            A result of ``Gallery.track_faces(video, keep_images=True)``.

        Raises
        ------
        ValueError
            If `frame` has no image.
        OSError
            If the file cannot be written.
        """
        if frame.image is None:
            raise ValueError("frame.image is None: pass keep_images=True to track_faces")
        image = np.asarray(annotate_image(frame.image, frame.faces)) if frame.faces else frame.image
        self._writer.write_frame(image, frame.timestamp_seconds, frame.frame_rate)

    def close(self) -> None:
        """Finish the file."""
        self._writer.close()
