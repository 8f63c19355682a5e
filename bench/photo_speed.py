"""The cases of bench/speed.py that label photos, beside OpenCV's recipe on the same weights."""

import sys
import tempfile
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

import protocols
import quadface as qf
from opencv_recipe import THRESHOLD, OpenCvRecipe

LFW_FACE_WIDTH = 95
# In the composed 4000x3000 photos: the number of LFW photos, the width of their central faces in
# pixels, and whether they also show smaller faces. OpenCV's recipe misses many of those.
SCENES = {
    "one face of 900 pixels": (1, 900, False),
    "one face of 200 pixels": (1, 200, False),
    "three faces of 350 pixels": (3, 350, False),
    "one face of 200 pixels and smaller ones": (1, 200, True),
}
PHOTO_COUNT = 50


@cache
def get_scratch_directory():
    return tempfile.TemporaryDirectory()


def write_scene(path, photos, face_width):
    """Write a synthetic 12-megapixel JPEG: enlarged LFW photos on a noisy background."""
    random = np.random.default_rng(0)
    background = Image.fromarray(random.integers(60, 200, (12, 16, 3), np.uint8))
    scene, side = background.resize((4000, 3000)), round(250 * face_width / LFW_FACE_WIDTH)
    for index, photo in enumerate(photos):
        scene.paste(Image.open(photo).resize((side, side)), (300 + index * (side + 100), 300))
    noisy = np.asarray(scene) + random.integers(-6, 7, (3000, 4000, 1), np.int16)
    Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return path


@cache
def enroll_both():
    """Return a gallery of 100 LFW photos, and OpenCV's function from a path to labels."""
    task, recipe, gallery = protocols.list_lfw_identity(), OpenCvRecipe(), qf.Gallery()
    gallery.enroll(list(task.gallery[:100]), task.gallery_labels[:100])
    enrolled = np.array([recipe.describe_faces(path)[0][1] for path in task.gallery[:100]])

    def identify_with_opencv(path):
        scores = [enrolled @ embedding for _, embedding in recipe.describe_faces(path)]
        return [row.argmax() if row.max() > THRESHOLD else None for row in scores]

    return gallery, identify_with_opencv


def prepare_paths(paths):
    gallery, identify_with_opencv = enroll_both()
    calls = [
        partial(lambda f: [f(path) for path in paths], f)
        for f in (identify_with_opencv, gallery.identify)
    ]
    peer_count, count = (sum(map(len, call())) for call in calls)
    print(f"Faces found: {peer_count} by OpenCV, {count} by quadface", file=sys.stderr)
    return calls


def prepare_lfw(is_enrolled):
    paths = protocols.list_lfw_identity().probes if is_enrolled else protocols.list_lfw_strangers()
    return prepare_paths(paths[:PHOTO_COUNT])


def prepare_scenes(photo_count, face_width, has_other_faces):
    directory = Path(get_scratch_directory().name)
    photos = (
        path
        for path in protocols.list_lfw_identity().probes[::5]
        if (len(qf.detect_faces(path)) > 1) == has_other_faces
    )
    return prepare_paths(
        [
            write_scene(directory / f"{index}.jpg", islice(photos, photo_count), face_width)
            for index in range(3)
        ]
    )


def prepare_two_threads(operation):
    gallery, paths = enroll_both()[0], list(protocols.list_lfw_identity().probes[:100])

    def run(n_jobs):
        if operation == "enroll":
            return qf.Gallery(n_jobs=n_jobs).enroll(paths, [path.parent.name for path in paths])
        gallery.n_jobs = n_jobs
        return list(gallery.identify_images(paths))

    return partial(run, 1), partial(run, 2)


def list_cases():
    """Return (name, baseline name, target speedup, prepare) rows; prepare returns two calls."""
    peer, small_target = "OpenCV's YuNet and SFace", 2 if qf.instruction_set() == "avx512" else 1
    return [
        *(
            (f"250x250 photos to labels, {name}", peer, small_target, partial(prepare_lfw, flag))
            for name, flag in (("enrolled people", True), ("strangers", False))
        ),
        *(
            (f"12-megapixel JPEGs to labels, {name}", peer, 2, partial(prepare_scenes, *scene))
            for name, scene in SCENES.items()
        ),
        *(
            (
                f"two threads, {operation} 100 photos",
                "one thread",
                1.8,
                partial(prepare_two_threads, operation),
            )
            for operation in ("identify", "enroll")
        ),
    ]
