"""Tracks, labels and attendance, on textured squares that need no weights."""

import itertools
import sys
import tracemalloc

import numpy as np
import pytest

from mock_camera import install_mock_camera
from quadface.recognition.attendance import Attendance
from square_components import create_square_gallery, draw_squares

STRANGER = 99
each_reading_mode = pytest.mark.parametrize("as_video", [list, iter], ids=["recorded", "live"])


@pytest.fixture
def gallery():
    return create_square_gallery()[0]


def list_tracks(frames):
    return [[(face.track_id, face.label) for face in frame.faces] for frame in frames]


@each_reading_mode
def test_moving_face_is_followed_with_few_network_runs(as_video, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    gallery, detector, extractor = create_square_gallery()
    positions = [(2 * index, 40 + round(30 * np.sin(index / 9))) for index in range(90)]
    frames = list(gallery.track_faces(as_video([draw_squares((1, *p)) for p in positions])))
    assert list_tracks(frames) == [[(0, "p1")]] * 90
    assert [(frame.index, frame.timestamp_seconds) for frame in frames][30] == (30, 1)
    np.testing.assert_allclose([frame.faces[0].bbox[:2] for frame in frames], positions, atol=1)
    assert frames[0].image is None
    assert extractor.call_count <= 3
    assert detector.call_count <= 20


@each_reading_mode
@pytest.mark.parametrize(("successor", "label"), [(2, "p2"), (STRANGER, None)])
def test_label_does_not_pass_to_a_face_in_the_same_position(gallery, as_video, successor, label):
    # The bystanders keep the frames similar, so only the LBP check can notice.
    bystanders = [(3, 10, 10), (4, 190, 70), (STRANGER + 1, 10, 70), (STRANGER + 2, 190, 10)]
    images = [draw_squares((p, 100, 40), *bystanders) for p in [1] * 20 + [successor] * 20]
    middle = [tracks[2] for tracks in list_tracks(gallery.track_faces(as_video(images)))]
    assert middle == [(middle[0][0], "p1")] * 20 + [(5, label)] * 20


@each_reading_mode
@pytest.mark.parametrize("front", [2, STRANGER])
def test_crossing_faces_keep_their_tracks_and_labels(gallery, as_video, front):
    images = [draw_squares((1, 2 * i, 40), (front, 198 - 2 * i, 36)) for i in range(100)]
    frames = list(gallery.track_faces(as_video(images)))
    assert list_tracks(frames)[-1] == list_tracks(frames)[0][::-1]
    for frame in frames:
        for face in frame.faces:
            if face.label is not None:
                left = {"p1": 2 * frame.index, "p2": 198 - 2 * frame.index}[face.label]
                assert face.bbox[0] == pytest.approx(left, abs=2)


@each_reading_mode
@pytest.mark.parametrize(("eye_distance", "track_id"), [(24, 1), (6, 0)], ids=["clear", "profile"])
def test_gradual_change_removes_the_label_until_the_face_returns(as_video, eye_distance, track_id):
    gallery, detector, _ = create_square_gallery()
    detector.eye_distance = eye_distance
    known, other = draw_squares((1, 50, 40)), draw_squares((STRANGER, 50, 40))
    fade = [np.rint(known * (1 - t) + other * t).astype(np.uint8) for t in np.linspace(0, 1, 20)]
    tracks = list_tracks(
        gallery.track_faces(as_video(fade + [other] * 9 + fade[::-1] + [known] * 9))
    )
    assert (tracks[0], tracks[-1]) == ([(0, "p1")], [(2 * track_id, "p1")])
    assert tracks[25:34] == [[(track_id, None)]] * 9
    # A blend of two squares has the stranger's LBP, so only a later verification notices.
    assert as_video is iter or {label for ((_, label),) in tracks[13:30]} == {None}


@pytest.mark.parametrize("frame_rate", [2, 10, 30, 60])
@pytest.mark.parametrize("first_index", [7, 16])
def test_new_face_is_reported_within_half_a_second(gallery, frame_rate, first_index):
    bystanders = [(3, 10, 10), (4, 190, 70), (STRANGER, 10, 70), (0, 190, 10)]
    images = [draw_squares(*bystanders)] * first_index
    images += [draw_squares((1, 100, 40), *bystanders)] * frame_rate
    for video, max_delay in ((images, 0), (iter(images), 0.25)):
        frames = gallery.track_faces(video, frame_rate=frame_rate)
        index = next(frame.index for frame in frames if "p1" in [f.label for f in frame.faces])
        assert 0 <= index - first_index <= max_delay * frame_rate


def test_live_iterable_is_not_read_ahead_and_may_reuse_its_buffer(gallery):
    buffer, read_indices = draw_squares(), []

    def generate_frames():
        for index in range(20):
            read_indices.append(index)
            buffer[...] = draw_squares((1, 3 * index, 40))
            yield buffer

    frames = []
    for frame in gallery.track_faces(generate_frames(), keep_images=True):
        assert read_indices[-1] == frame.index
        frames.append(frame)
    np.testing.assert_array_equal(frames[2].image, draw_squares((1, 6, 40)))


def test_track_resumes_after_a_short_absence_only(gallery):
    present, absent = draw_squares((1, 20, 40)), draw_squares()
    images = [present, *[absent] * 3, draw_squares((1, 150, 10)), *[absent] * 9, present]
    tracks = list_tracks(gallery.track_faces(images, frame_rate=1))
    assert [item for item in tracks if item] == [[(0, "p1")], [(0, "p1")], [(1, "p1")]]


def test_frame_size_may_change(gallery):
    image = draw_squares((1, 20, 40))
    tracks = list_tracks(gallery.track_faces([image, image[:90, :100], image[:1, :1], image]))
    assert tracks == [[(0, "p1")], [(0, "p1")], [], [(0, "p1")]]


def test_changes_to_the_gallery_apply_to_a_running_track(gallery):
    image = draw_squares((7, 20, 40))
    frames = gallery.track_faces(itertools.repeat(image), frame_rate=10)

    def get_label_after_half_a_second():
        return list(itertools.islice(frames, 5))[-1].faces[0].label

    assert get_label_after_half_a_second() is None
    gallery.enroll(image, "new")
    assert get_label_after_half_a_second() == "new"
    gallery.rename_label("new", "renamed")
    assert get_label_after_half_a_second() == "renamed"
    gallery.remove_label("renamed")
    assert get_label_after_half_a_second() is None


def test_empty_gallery_gives_tracks_without_labels():
    gallery = create_square_gallery([])[0]
    assert list_tracks(gallery.track_faces([draw_squares((1, 9, 9))] * 70)) == [[(0, None)]] * 70
    assert list(gallery.track_faces([])) == []


def test_frames_that_were_read_ahead_precede_an_error(gallery):
    frames = []
    with pytest.raises(ValueError, match="frame 5 of video"):
        frames.extend(gallery.track_faces([draw_squares((1, 9, 9))] * 5 + [None]))
    assert len(frames) == 5


def test_exception_in_a_component_propagates_and_releases_the_camera(monkeypatch):
    gallery, detector, _ = create_square_gallery()
    camera = install_mock_camera(monkeypatch, lambda _: draw_squares())
    monkeypatch.setattr(detector, "detect_faces", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        next(gallery.track_faces(0))
    assert camera.is_released


def test_memory_does_not_grow_with_the_number_of_tracks(gallery):
    images = [draw_squares((person, 9, 9))[:56, :56] for person in range(20)]
    frames, sizes = gallery.track_faces(itertools.cycle(images), frame_rate=1), []
    tracemalloc.start()
    try:
        for _ in range(2):
            *_, last = itertools.islice(frames, 100)
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert last.faces[0].track_id == 199
    # A track has over 5 kB.
    assert sizes[1] - sizes[0] < 100_000


def test_attendance_counts_presence_and_not_absence(gallery):
    people = [[1, STRANGER]] * 11 + [[2]] * 20 + [[1, 1]] * 5 + [[]] * 2 + [[1]] * 3
    images = [draw_squares(*((p, 90 * i, 9) for i, p in enumerate(row))) for row in people]
    attendance = Attendance(gallery.track_faces(images, frame_rate=10))
    assert [row.label for row in attendance.rows] == ["p1", "p2"]
    np.testing.assert_allclose([row[1:] for row in attendance.rows], [[0, 4, 1.9], [1.1, 3, 1.9]])
    with pytest.raises(ValueError, match="one Attendance for each video"):
        attendance.add_frame(next(gallery.track_faces(images)))
