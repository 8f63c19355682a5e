"""Who appears in a video, when, and for how long."""

from collections.abc import Iterable
from typing import NamedTuple

from .tracking import TrackedFrame

# An absence up to this long, as when someone walks past, counts as presence.
_MAX_GAP_SECONDS = 0.5


class AttendanceRow(NamedTuple):
    """One person's presence in a video.

    Parameters
    ----------
    label : str
        The enrolled person.
    first_seen_seconds, last_seen_seconds : float
        The timestamps of the first and last frames in which a face had this label.
    duration_seconds : float
        The time between those frames, less every absence of over half a second.
    """

    label: str
    first_seen_seconds: float
    last_seen_seconds: float
    duration_seconds: float


class Attendance:
    """A table of the enrolled people in a video. Its memory depends only on their number.

    Parameters
    ----------
    frames : iterable of TrackedFrame, optional
        Results of `Gallery.track_faces`, which are added at once.

    Examples
    --------
    >>> Attendance().rows
    []
    """

    def __init__(self, frames: Iterable[TrackedFrame] = ()) -> None:
        self._rows: dict[str, AttendanceRow] = {}
        self._previous_seconds: float | None = None
        for frame in frames:
            self.add_frame(frame)

    @property
    def rows(self) -> list[AttendanceRow]:
        """Return one row for each person, in the order of first appearance."""
        return list(self._rows.values())

    def add_frame(self, frame: TrackedFrame) -> None:
        """Count the labelled faces of the next frame.

        Parameters
        ----------
        frame : TrackedFrame
            A result of `Gallery.track_faces`.

        Raises
        ------
        ValueError
            If `frame` is earlier than the previous one, as when it is from another video.
        """
        now, previous = frame.timestamp_seconds, self._previous_seconds
        if previous is not None and now < previous:
            raise ValueError(
                f"frame.timestamp_seconds falls from {previous:g} to {now:g}: use one Attendance "
                "for each video"
            )
        for label in (face.label for face in frame.faces if face.label is not None):
            _, first, last, duration = self._rows.get(label) or (label, now, now, 0.0)
            if last == previous or now - last <= _MAX_GAP_SECONDS:
                duration += now - last
            self._rows[label] = AttendanceRow(label, first, now, duration)
        self._previous_seconds = now
