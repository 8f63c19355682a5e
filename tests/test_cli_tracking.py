"""Tracking with the networks, through the library and `quadface track`, on synthetic videos."""

import csv
import json
import os
import signal
from collections import Counter

import numpy as np
import pytest

import quadface as qf
from mock_camera import install_mock_camera
from pretrained import compose_scene, draw_face, requires_weights
from quadface.cli import main
from quadface.inference.network import Network
from quadface.io.video import resolve_video
from quadface.io.video_writer import VideoWriter

pytestmark = requires_weights
pytest.importorskip("cv2")
SHAPE, FRAME_RATE = (192, 320), 20
LABELS = ("ana", "=1+1")
FACES = [draw_face(person) for person in range(2)]


def draw_frame(index):
    """The first person for one second, then a cut to the second in the same position."""
    return compose_scene(SHAPE, (FACES[index // FRAME_RATE % 2], 40 + 3 * (index % 40), 50, 90))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracking")
    with qf.Gallery(path / "people.qfdb") as gallery:
        for face, label in zip(FACES, LABELS, strict=True):
            gallery.enroll(compose_scene(SHAPE, (face, 100, 50, 90)), label)
    writer = VideoWriter(path / "video.avi")
    for index in range(40):
        writer.write_frame(draw_frame(index), index / FRAME_RATE, FRAME_RATE)
    writer.close()
    return path


@pytest.fixture
def run_track(directory, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(video, *options):
        with pytest.raises(SystemExit) as raised:
            main(["track", str(directory / "people.qfdb"), str(video), *options])
        return raised.value.code, *capsys.readouterr()

    return run


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_csv_rows(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_networks_run_on_few_frames(directory, monkeypatch):
    counts, run = Counter(), Network.run

    def count_run(network, image, **options):
        counts[options.get("size") or image.shape[:2]] += 1
        return run(network, image, **options)

    monkeypatch.setattr(Network, "run", count_run)
    with qf.Gallery(directory / "people.qfdb") as gallery:
        frames = list(gallery.track_faces(directory / "video.avi"))
    tracks = [(face.track_id, face.label) for frame in frames for face in frame.faces]
    assert tracks == [(0, LABELS[0])] * 20 + [(1, LABELS[1])] * 20
    assert 2 <= counts[112, 112] <= 6
    assert 1 <= counts[SHAPE] <= 3


@pytest.mark.parametrize("min_face_size", [None, 12])
def test_face_too_small_for_the_reduced_scan_is_found(min_face_size):
    image = compose_scene((96, 5120), (FACES[0], 1500, 30, 40))
    frames = qf.Gallery(min_face_size=min_face_size).track_faces([image] * 3)
    assert [[face.track_id for face in frame.faces] for frame in frames] == [[0]] * 3


def test_every_output(run_track, directory, tmp_path):
    options = "--csv", "a.csv", "--jsonl", "a.jsonl", "--annotate", "a.mp4", "--json"
    status, output, _ = run_track(directory / "video.avi", *options)
    assert status == 0
    assert json.loads(output)["attendance"][1] == {
        "label": "=1+1",
        "first_seen_seconds": 1,
        "last_seen_seconds": 1.95,
        "duration_seconds": 0.95,
    }
    assert read_csv_rows(tmp_path / "a.csv")[1:] == [
        ["ana", "0.0", "0.95", "0.95"],
        ["'=1+1", "1.0", "1.95", "0.95"],
    ]
    lines = read_json_lines(tmp_path / "a.jsonl")
    assert [line["index"] for line in lines] == list(range(40))
    frames = list(resolve_video(tmp_path / "a.mp4").frames)
    assert len(frames) == 40
    left, top, _, height = lines[30]["faces"][0]["bbox"]
    red, _, blue = frames[30].convert_to_rgb()[top + height // 2, left].astype(int)
    assert blue > red + 40

    status, _, errors = run_track(directory / "video.avi", *options)
    assert (status, "--force" in errors) == (1, True)


def test_json_lines_on_standard_output(run_track, directory):
    status, output, _ = run_track(directory / "video.avi", "--jsonl", "-")
    assert (status, len(list(map(json.loads, output.splitlines())))) == (0, 40)


def test_truncated_video_keeps_outputs_and_fails(run_track, directory, tmp_path):
    data = (directory / "video.avi").read_bytes()
    (tmp_path / "cut.avi").write_bytes(data[: len(data) * 3 // 4])
    status, output, errors = run_track("cut.avi", "--csv", "a.csv", "--jsonl", "a.jsonl")
    assert (status, "cut.avi is truncated" in errors) == (1, True)
    assert "0:00:01.0" in output
    assert 20 < len(read_json_lines(tmp_path / "a.jsonl")) < 40
    assert len(read_csv_rows(tmp_path / "a.csv")) == 3


def test_unreadable_video_leaves_existing_outputs(run_track, tmp_path):
    for name in ("a.csv", "a.jsonl", "a.mp4", "text.mp4"):
        (tmp_path / name).write_text("old")
    options = "--csv", "a.csv", "--jsonl", "a.jsonl", "--annotate", "a.mp4", "--force"
    assert run_track("text.mp4", *options)[0] == 1
    assert "is an input" in run_track("a.mp4", *options)[2]
    assert {path.read_text() for path in tmp_path.iterdir()} == {"old"}


def test_video_without_faces_gives_a_header(run_track, tmp_path):
    writer = VideoWriter(tmp_path / "empty.avi")
    writer.write_frame(np.zeros((*SHAPE, 3), np.uint8), 0, FRAME_RATE)
    writer.close()
    assert run_track("empty.avi", "--csv", "a.csv")[0] == 0
    assert read_csv_rows(tmp_path / "a.csv") == [list(qf.AttendanceRow._fields)]


@pytest.mark.skipif(os.name != "posix", reason="os.kill ends the process on Windows")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_releases_camera_and_keeps_outputs(
    run_track, tmp_path, monkeypatch, signal_number
):
    image, path, signals = draw_frame(0), tmp_path / "a.jsonl", [signal_number]

    def draw_and_interrupt(_):
        if signals and path.exists() and path.read_text().count("\n") >= 3:
            os.kill(os.getpid(), signals.pop())
        return image

    camera = install_mock_camera(monkeypatch, draw_and_interrupt)
    # A process in the background of a shell ignores SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        status, *_ = run_track(0, "--csv", "a.csv", "--jsonl", "a.jsonl", "--annotate", "a.mp4")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (status, camera.is_released) == (130, True)
    assert len(read_json_lines(path)) >= 3
    assert read_csv_rows(tmp_path / "a.csv")[1][0] == "ana"
    assert len(list(resolve_video(tmp_path / "a.mp4").frames)) >= 2
