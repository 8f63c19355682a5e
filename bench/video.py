"""Tracking on synthetic videos: python bench/video.py [quality] [false-accepts] [memory]

The videos are composed from LFW photos by video_scenes.py, and the gallery is LFW's 158 people.
With --development they use LFW's other people, on whom the built-in constants were chosen.
"""

import itertools
import os
import sys
import tempfile
import tracemalloc
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

import opencv_recipe
import protocols
import quadface as qf
from quadface.inference.network import Network
from quadface.recognition.attendance import Attendance
from timing import (
    limit_to_one_thread,
    print_table_heading,
    print_table_row,
)
from video_scenes import (
    FRAME_RATE,
    Actor,
    Scene,
    build_scenes,
    move_linearly,
    render_scene,
    write_scene,
)

SHAPES = ((480, 640), (720, 1280))
TARGET_SPEEDUP = 5
IS_DEVELOPMENT = "--development" in sys.argv
# A face counts as present from this visible fraction, and as hidden below the next.
MIN_PRESENT_FRACTION, MAX_HIDDEN_FRACTION = 0.9, 0.2
# cv2.setNumThreads does not limit the decoder.
os.environ["OPENCV_FFMPEG_THREADS"] = "1"


@cache
def list_photos():
    """Return the IdentityTask, and one photo of each stranger."""
    if not IS_DEVELOPMENT:
        return protocols.list_lfw_identity(), protocols.list_lfw_strangers()
    others = protocols.list_lfw_other_people().values()
    strangers = [paths[0] for paths in others if len(paths) == 1]
    return protocols.list_lfw_development_identity(), strangers[:1000]


@cache
def enroll_gallery():
    task, gallery = list_photos()[0], qf.Gallery()
    gallery.enroll(list(task.gallery), task.gallery_labels.tolist())
    return gallery


@cache
def enroll_peer():
    """Return OpenCV's recipe and the embedding of the central face of each gallery photo."""
    peer, task, embeddings, labels = opencv_recipe.OpenCvRecipe(), list_photos()[0], [], []
    for path, label in zip(task.gallery, task.gallery_labels.tolist(), strict=True):
        image = opencv_recipe.read_bgr(path)
        if len(rows := peer.detect_faces(image)):
            row = min(rows, key=lambda row: abs(get_center(row) - (125 + 125j)))
            embeddings.append(peer.compute_embedding(image, row))
            labels.append(label)
    return peer, np.array(embeddings), labels


@cache
def get_scratch_directory():
    return tempfile.TemporaryDirectory()


@cache
def list_scenes(shape):
    """Return the scenes by name, with other people for each frame size."""
    (task, strangers), random = list_photos(), np.random.default_rng(shape)
    photos = dict(zip(task.probe_labels.tolist(), task.probes, strict=True))
    labels, stranger_photos = (
        iter(random.permutation(list(i)).tolist()) for i in (photos, strangers)
    )
    return build_scenes(
        lambda: (photos[label := next(labels)], label), lambda: (next(stranger_photos), None)
    )


@cache
def write_video(name, shape):
    path = Path(get_scratch_directory().name, f"{name}-{shape[0]}.mp4")
    return path, write_scene(list_scenes(shape)[name], shape, path)


def iterate_bgr_frames(path):
    capture = cv2.VideoCapture(str(path))
    while (result := capture.read())[0]:
        yield result[1]


def get_center(bbox):
    return complex(bbox[0] + bbox[2] / 2, bbox[1] + bbox[3] / 2)


def label_with_peer(path):
    """Return (bbox, label, track id) for each face of each frame."""
    (peer, embeddings, labels), frames = enroll_peer(), []
    for image in iterate_bgr_frames(path):
        frames.append([])
        for bbox, embedding in peer.describe_faces(image):
            scores = embeddings @ embedding
            label = labels[scores.argmax()] if scores.max() > opencv_recipe.THRESHOLD else None
            frames[-1].append((bbox, label, None))
    return frames


def label_with_quadface(video, **options):
    return [
        [(face.bbox, face.label, face.track_id) for face in frame.faces]
        for frame in enroll_gallery().track_faces(video, **options)
    ]


def label_as_live_stream(path):
    frames = (cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image in iterate_bgr_frames(path))
    return label_with_quadface(frames, frame_rate=FRAME_RATE)


def match_faces(frames, truths):
    """Yield (frame index, TrueFace, label, track id) for each reported face that is a true one."""
    for index, (faces, true_faces) in enumerate(zip(frames, truths, strict=True)):
        for bbox, label, track_id in faces:
            near = [t for t in true_faces if abs(t.center - get_center(bbox)) < 0.6 * t.width]
            # Where two heads overlap, either label is right while that head can be seen.
            named = [
                t
                for t in near
                if label and t.label == label and t.visible_fraction > MAX_HIDDEN_FRACTION
            ]
            if near:
                yield index, max(named or near, key=lambda t: t.visible_fraction), label, track_id


def score_frames(frames, truths):
    """Return the set of rightly named (frame index, actor), and counts of errors."""
    named, counts = set(), Counter()
    track_ids, first_reports, track_labels = defaultdict(set), {}, defaultdict(set)
    for index, truth, label, track_id in match_faces(frames, truths):
        first_reports.setdefault(truth.actor_index, index)
        if truth.visible_fraction >= MIN_PRESENT_FRACTION:
            track_ids[truth.actor_index].add(track_id)
        if label is not None:
            track_labels[track_id].add(label)
            if label == truth.label:
                named.add((index, truth.actor_index))
            else:
                counts["wrong"] += 1
    first_presences = {
        truth.actor_index: index
        for index, true_faces in reversed(list(enumerate(truths)))
        for truth in true_faces
        if truth.visible_fraction >= MIN_PRESENT_FRACTION
    }
    delays = [first_reports.get(actor, len(truths)) - i for actor, i in first_presences.items()]
    counts["latency"] = max(0, *delays) / FRAME_RATE
    counts["switches"] = sum(len(labels) - 1 for labels in track_labels.values())
    counts["extra tracks"] = sum(len(ids) - 1 for ids in track_ids.values())
    return named, counts


def count_network_runs(call):
    """Return the result, the number of SFace runs, and the pixels that YuNet read."""
    counts, run = Counter(), Network.run

    def count_run(network, image, **options):
        if "multiple" in options:
            counts["pixels"] += np.prod(options.get("size") or image.shape[:2])
        else:
            counts["embeddings"] += 1
        return run(network, image, **options)

    with mock.patch.object(Network, "run", count_run):
        return call(), counts["embeddings"], counts["pixels"]


@cache
def run_peer(name, shape):
    return label_with_peer(write_video(name, shape)[0])


def print_quality():
    print_table_heading(
        *("synthetic video", "read as", "peer: right, wrong", "quadface: right, wrong"),
        *("of the peer's right", "label switches", "extra tracks", "worst latency"),
        *("SFace runs (peer)", "YuNet pixels, of the peer's"),
    )
    enroll_gallery()
    for shape in SHAPES:
        for name in list_scenes(shape):
            (path, truths), peer_frames = write_video(name, shape), run_peer(name, shape)
            peer_named, peer_counts = score_frames(peer_frames, truths)
            peer_pixels = len(truths) * opencv_recipe.MAX_WIDTH**2 * shape[0] / shape[1]
            for kind, label in (("file", label_with_quadface), ("live", label_as_live_stream)):
                frames, embedding_count, pixels = count_network_runs(partial(label, path))
                named, counts = score_frames(frames, truths)
                print_table_row(
                    f"{name}, {shape[1]}x{shape[0]}",
                    kind,
                    f"{len(peer_named)}, {peer_counts['wrong']}",
                    f"{len(named)}, {counts['wrong']}",
                    f"{len(named & peer_named) / max(1, len(peer_named)):.1%}",
                    counts["switches"],
                    counts["extra tracks"],
                    f"{counts['latency']:.2f} s",
                    f"{embedding_count} ({sum(map(len, peer_frames))})",
                    f"{pixels / peer_pixels:.1%}",
                )


def print_false_accepts():
    print_table_heading("strangers", "seconds each", "requested rate", "ever named", "tracks")
    gallery, frame_rate = enroll_gallery(), 5
    for count, seconds, rate in ((1000, 1, 0.01), (100, 1, 0.1), (100, 30, 0.1)):
        gallery.false_accept_rate, named_count, track_count = rate, 0, 0
        for photo in list_photos()[1][:count]:
            actor = Actor(photo, None, 0, seconds, move_linearly(-0.1, 0.1, 0.45, 0.3))
            scene = render_scene(Scene(seconds, [actor], (), True), (192, 192), frame_rate)
            frames = label_with_quadface((i[..., ::-1] for i, _ in scene), frame_rate=frame_rate)
            named_count += any(label for faces in frames for _, label, _ in faces)
            track_count += len({track_id for faces in frames for *_, track_id in faces})
        print_table_row(count, seconds, f"{rate:.0%}", f"{named_count / count:.1%}", track_count)
    gallery.false_accept_rate = 0.01


def print_memory():
    """Loop a scene with cuts for an hour, at 2 frames per second so that most run the networks."""
    print_table_heading("minutes of video", "tracks", "Python and NumPy memory")
    scenes = [list_scenes(shape)["cuts"] for shape in SHAPES]
    images = [i[..., ::-1].copy() for s in scenes for i, _ in render_scene(s, (192, 256), 2)]
    gallery, attendance, track_count = enroll_gallery(), Attendance(), 0
    tracemalloc.start()
    for frame in gallery.track_faces(itertools.islice(itertools.cycle(images), 7201), frame_rate=2):
        attendance.add_frame(frame)
        track_count = max([track_count, *(face.track_id + 1 for face in frame.faces)])
        if (minutes := frame.timestamp_seconds / 60) in (1, 10, 30, 60):
            kilobytes = tracemalloc.get_traced_memory()[0] / 1000
            print_table_row(f"{minutes:.0f}", track_count, f"{kilobytes:.0f} kB")
    tracemalloc.stop()


def prepare_speed_case(shape, name):
    """Return the peer's call and quadface's, which decode and label one scene, for speed.py."""
    path = write_video(name, shape)[0]
    enroll_gallery(), enroll_peer()
    return lambda: label_with_peer(path), lambda: label_with_quadface(path)


TABLES = {
    "quality": print_quality,
    "false-accepts": print_false_accepts,
    "memory": print_memory,
}

if __name__ == "__main__":
    limit_to_one_thread()
    for table in [name for name in sys.argv[1:] if name != "--development"] or TABLES:
        TABLES[table]()
