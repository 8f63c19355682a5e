"""The command that takes attendance from a video file or a camera."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from . import options as o
from .gallery_database import describe_face, format_count, open_gallery
from .loading import MinFaceSize
from .output import print_result, print_to_stderr, show_progress, validate_output_paths
lazy from ..io.table_formats import format_csv, write_text
lazy from ..recognition.annotated_video import AnnotatedVideoWriter
lazy from ..recognition.attendance import Attendance, AttendanceRow
lazy from ..recognition.tracking import TrackedFrame

_STANDARD_OUTPUT = Path("-")
_INTERRUPTED_STATUS = 130


def track_video(
    gallery_path: Annotated[Path, typer.Argument(metavar="GALLERY", help="A .qfdb gallery.")],
    video: Annotated[str, typer.Argument(help="A video file, or a camera's index such as 0.")],
    csv_path: o.Csv = None,
    jsonl_path: Annotated[
        Path | None,
        typer.Option("--jsonl", help="Write a JSON line for each frame; - is standard output."),
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(help="Write the video with boxes and labels to this file.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option("--rate", help="The false-accept rate per track, as a fraction.")
    ] = None,
    min_face_size: MinFaceSize = None,
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """Take attendance from a video or a camera: who appears, when, and for how long."""
    # The command reports each problem itself, in one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    source = int(video) if video.isdecimal() else video
    is_streaming = jsonl_path == _STANDARD_OUTPUT
    if is_streaming and as_json:
        raise ValueError("--json and --jsonl - both need standard output: give --jsonl a file")
    attendance, frame_count, error = Attendance(), 0, None
    with ExitStack() as stack:
        gallery = stack.enter_context(
            open_gallery(gallery_path, false_accept_rate=rate, min_face_size=min_face_size)
        )
        frames = gallery.track_faces(source, keep_images=annotate is not None)
        inputs = [gallery_path, Path(source) if isinstance(source, str) else None]
        output_paths = csv_path, annotate, None if is_streaming else jsonl_path
        validate_output_paths(force, *output_paths, inputs=inputs)
        if not gallery.labels:
            raise ValueError(f"nobody is enrolled in {gallery_path}")
        data: dict[str, Any] = {"false_accept_rate": gallery.false_accept_rate}
        consumers: list[Callable[[TrackedFrame], None]] = [attendance.add_frame]
        if jsonl_path is not None:
            consumers.append(stack.enter_context(_open_json_lines(jsonl_path)))
        if annotate is not None:
            consumers.append(stack.enter_context(AnnotatedVideoWriter(annotate)).write_frame)
        stack.enter_context(closing(frames))
        stack.enter_context(_interrupt_on_termination())
        stack.enter_context(show_progress("Tracking; Ctrl-C stops"))
        try:
            for frame in frames:
                frame_count += 1
                for consume in consumers:
                    consume(frame)
        except (KeyboardInterrupt, ValueError, OSError) as caught:
            # The frames so far still count. Without any, existing outputs stay as they are.
            if frame_count == 0:
                raise
            error = caught
        rows = list(map(_describe_row, attendance.rows))
        header = ",".join(AttendanceRow._fields) + "\r\n"
        write_text(format_csv(rows) if rows else header, csv_path, "utf-8-sig")
    if not is_streaming:
        data |= {"frames": frame_count, "is_complete": error is None, "attendance": rows}
        people = f"{len(rows)} enrolled {'person' if len(rows) == 1 else 'people'}"
        summary = f"Read {format_count(frame_count, 'frame')} and saw {people}."
        print_result(as_json, data, [summary], list(map(_format_row, rows)))
    if isinstance(error, KeyboardInterrupt):
        print_to_stderr(f"Interrupted after {format_count(frame_count, 'frame')}.")
        raise typer.Exit(_INTERRUPTED_STATUS)
    if error is not None:
        raise error


@contextmanager
def _open_json_lines(path: Path) -> Iterator[Callable[[TrackedFrame], None]]:
    """Yield a function that appends one complete line. The first call creates the file."""
    with ExitStack() as stack:
        file = sys.stdout if path == _STANDARD_OUTPUT else None

        def write_line(frame: TrackedFrame) -> None:
            nonlocal file
            file = file or stack.enter_context(path.expanduser().open("w", encoding="utf-8"))
            file.write(json.dumps(_describe_frame(frame)) + "\n")
            file.flush()

        yield write_line


@contextmanager
def _interrupt_on_termination() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that `timeout` or a service manager loses no output."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, previous)
        yield


def _describe_frame(frame: TrackedFrame) -> dict[str, Any]:
    faces = [{"track_id": face.track_id} | describe_face(face) for face in frame.faces]
    for face in faces:
        del face["path"]
    timestamp = round(frame.timestamp_seconds, 3)
    return {"index": frame.index, "timestamp_seconds": timestamp, "faces": faces}


def _describe_row(row: AttendanceRow) -> dict[str, Any]:
    return dict(zip(row._fields, [row.label, *(round(value, 3) for value in row[1:])], strict=True))


def _format_row(row: dict[str, Any]) -> dict[str, Any]:
    """Show times as h:mm:ss.s."""
    cells = {"label": row["label"]}
    for name in AttendanceRow._fields[1:]:
        minutes, seconds = divmod(round(row[name], 1), 60)
        hours, minutes = divmod(int(minutes), 60)
        cells[name.removesuffix("_seconds")] = f"{hours}:{minutes:02}:{seconds:04.1f}"
    return cells


COMMANDS: dict[str, Callable[..., None]] = {"track": track_video}
