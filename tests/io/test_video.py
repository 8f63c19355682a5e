"""Reading and writing video: files that OpenCV writes here, a mock camera, and iterables."""

import os
import struct
import sys
import threading
import time

import numpy as np
import pytest
from PIL import Image

from mock_camera import install_mock_camera
from quadface.io.video import TruncatedVideoError, resolve_video
from quadface.io.video_writer import VideoWriter

cv2 = pytest.importorskip("cv2")
ONE = 1 << 16


def draw_frame(index, shape=(48, 64)):
    """Return noise with a red top left corner."""
    frame = np.random.default_rng(index).integers(0, 100, (*shape, 3), np.uint8)
    frame[:16, :16] = 255, 0, 0
    return frame


def write_video(path, timestamps=None, shape=(48, 64)):
    writer = VideoWriter(path)
    for index, timestamp in enumerate(np.arange(40) / 10 if timestamps is None else timestamps):
        writer.write_frame(draw_frame(index, shape), timestamp, 10)
    writer.close()
    return path


def read_frames(video, frame_rate=None):
    return list(resolve_video(video, frame_rate).frames)


def find_red_corner(frame):
    pixels = frame.convert_to_rgb().astype(int)
    redness = pixels[..., 0] - pixels[..., 2]
    return [(y, x) for y in (4, -4) for x in (4, -4) if redness[y, x] > 150]


def read_until_error(path, message):
    frames = []
    with pytest.raises(TruncatedVideoError, match=message):
        frames.extend(resolve_video(path).frames)
    return frames


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".webm"])
def test_written_video_is_read_with_every_frame_and_timestamp(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}")
    frames = read_frames(path)
    assert [frame.number for frame in frames] == list(range(40))
    assert [frame.timestamp_seconds for frame in frames] == pytest.approx(np.arange(40) / 10)
    assert find_red_corner(frames[0]) == [(4, 4)]
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_writer_fills_gaps_and_pads_odd_sides(tmp_path):
    frames = read_frames(write_video(tmp_path / "a.avi", [5, 5.1, 5.5, 5.51], (47, 63)))
    assert len(frames) == 7
    assert frames[0].shape == (48, 64)
    np.testing.assert_allclose(frames[4].pixels.astype(int), frames[1].pixels, atol=40)


def test_writer_rejects_unknown_suffix(tmp_path):
    with pytest.raises(ValueError, match=r"must end in one of \.mp4"):
        VideoWriter(tmp_path / "a.gif")


def test_variable_frame_rate_gives_true_timestamps(tmp_path):
    images = [Image.fromarray(draw_frame(index)) for index in range(4)]
    images[0].save(tmp_path / "a.gif", append_images=images[1:], duration=[100, 700, 50, 100])
    timestamps = [frame.timestamp_seconds for frame in read_frames(tmp_path / "a.gif")]
    assert timestamps == pytest.approx([0, 0.1, 0.8, 0.85])
    assert read_frames(tmp_path / "a.gif", 2)[-1].timestamp_seconds == pytest.approx(1.5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
@pytest.mark.parametrize("name", ["12:30.mp4", os.fsdecode(b"caf\xe9.mp4"), "a%03d.mp4"])
def test_names_that_opencv_misreads(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", [0, 0.1]).rename(name)
    assert len(read_frames(name)) == 2


@pytest.mark.parametrize(
    ("matrix", "corner"),
    [
        ((0, 1, -1, 0), (4, -4)),
        ((-1, 0, 0, -1), (-4, -4)),
        ((0, -1, 1, 0), (-4, 4)),
        ((-1, 0, 0, 1), (4, -4)),
        ((1, 0, 0, -1), (-4, 4)),
        ((0, 1, 1, 0), (4, 4)),
        ((0, -1, -1, 0), (-4, -4)),
    ],
)
def test_display_matrix_is_applied(tmp_path, matrix, corner):
    path = write_video(tmp_path / "a.mp4", [0])
    data = bytearray(path.read_bytes())
    values = (ONE * value for value in matrix)
    struct.pack_into(">2i4x2i", data, data.index(b"tkhd") + 44, *values)
    path.write_bytes(data)
    (frame,) = read_frames(path)
    assert frame.shape == ((64, 48) if matrix[0] == 0 else (48, 64))
    assert find_red_corner(frame) == [corner]


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".webm"])
def test_truncated_file_gives_its_frames_and_then_raises(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}")
    os.truncate(path, path.stat().st_size * 2 // 3)
    assert 10 < len(read_until_error(path, "is truncated")) < 40


def test_mp4_without_its_index_raises(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    os.truncate(path, path.stat().st_size // 2)
    assert read_until_error(path, "truncated: only 0 frames") == []


def test_mp4_with_zeros_for_its_last_frames_raises(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    data = path.read_bytes()
    end = data.rindex(b"moov") - 4
    path.write_bytes(data[: end // 2].ljust(end, b"\0") + data[end:])
    assert 10 < len(read_until_error(path, "is damaged")) < 40


def test_playlists_and_urls_never_reach_opencv(tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: pytest.fail("OpenCV was called"))
    for text in ("#EXTM3U\nother.ts\n", "ffconcat version 1.0\nfile other.mp4\n", ""):
        (tmp_path / "a.mp4").write_text(text)
        with pytest.raises(ValueError, match="not a video in a known container"):
            read_frames(tmp_path / "a.mp4")
    with pytest.raises(ValueError, match="is a URL"):
        resolve_video((tmp_path / "a.mp4").as_uri())


@pytest.mark.parametrize(
    ("video", "frame_rate", "message"),
    [
        (draw_frame(0), None, "is one image"),
        (b"abc", None, "not bytes"),
        (None, None, "not NoneType"),
        (True, None, "camera index"),
        (-1, None, "camera index"),
        (0, 25, "does not apply"),
        ([], 0, "must be a positive"),
        (".", None, "not a regular file"),
        ([draw_frame(0), None], None, "frame 1 of video"),
        ([(2, draw_frame(0)), (1, draw_frame(0))], None, "falls from 2"),
    ],
)
def test_invalid_arguments_raise(video, frame_rate, message):
    with pytest.raises(ValueError, match=message):
        read_frames(video, frame_rate)


def test_iterable_takes_any_image_and_needs_no_opencv(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    image = draw_frame(0)
    frames = read_frames(iter([image, Image.fromarray(image), image / 255, (9.5, image)]), 10)
    assert [frame.timestamp_seconds for frame in frames] == [0, 0.1, 0.2, 9.5]
    for frame in frames:
        np.testing.assert_array_equal(frame.convert_to_rgb(), image)
    with pytest.raises(ImportError, match=r"\[detect\] extra"):
        read_frames(0)


def test_camera_drops_frames_for_a_slow_consumer_and_is_released(monkeypatch):
    camera = install_mock_camera(monkeypatch, draw_frame)
    frames = resolve_video(0).frames
    first = next(frames)
    while camera.read_count < first.number + 10:
        time.sleep(0.001)
    second = next(frames)
    assert second.number >= first.number + 8
    assert second.timestamp_seconds > first.timestamp_seconds
    np.testing.assert_array_equal(second.convert_to_rgb(), draw_frame(second.number))
    frames.close()
    assert camera.is_released
    assert "quadface-camera" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(("frame_count", "message"), [(None, "cannot open"), (3, "after 3")])
def test_absent_or_disconnected_camera_raises(monkeypatch, frame_count, message):
    camera = install_mock_camera(monkeypatch, draw_frame, frame_count)
    with pytest.raises(OSError, match=message):
        read_frames(0)
    assert camera.is_released
