"""Accuracy of the pretrained pipeline under its defaults, beside OpenCV's recipe.

Usage: python bench/pretrained.py [--no-peer] [TASK ...]
bench/speed.py has the times, and bench/gallery_scaling.py the memory.
"""

import argparse
import math
from collections import defaultdict
from functools import cache

import numpy as np
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import opencv_recipe
import protocols
import quadface as qf
from timing import limit_to_one_thread, print_table_heading, print_table_row

LFW_CENTER = (125, 125)
EMBEDDING_LENGTH = 128
CLUSTERED_PHOTO_COUNT = 2000
PEER_CLUSTER_DISTANCE = 0.6


def find_central_index(boxes, image):
    """Return the index of the face at the centre of an image, or None."""
    is_array = isinstance(image, np.ndarray)
    center = np.array(image.shape[1::-1]) / 2 if is_array else np.array(LFW_CENTER)
    distances = {
        index: math.dist(np.add(box[:2], np.divide(box[2:], 2)), center)
        for index, box in enumerate(boxes)
        if (box[:2] <= center).all() and (center <= np.add(box[:2], box[2:])).all()
    }
    return min(distances, key=distances.get, default=None)


def select_central_face(faces, image):
    index = find_central_index([face.bbox for face in faces], image)
    return None if index is None else faces[index]


class QuadfaceMethod:
    def identify(self, task, strangers):
        """Return the nearest label of each probe and stranger, and whether it is accepted."""
        gallery = qf.Gallery()
        gallery.enroll(list(task.gallery), task.gallery_labels)
        faces = [select_central_face(gallery.identify(i), i) for i in [*task.probes, *strangers]]
        return (
            np.array([face.nearest_label if face else "" for face in faces]),
            np.array([face is not None and face.label is not None for face in faces]),
        )

    def compute_embedding(self, path):
        """Return what verify_faces compares, for the face that the protocol designates."""
        face = select_central_face(qf.detect_faces(path), path)
        return np.zeros(EMBEDDING_LENGTH) if face is None else face.embedding

    def cluster(self, paths):
        faces_by_path = {str(path): [] for path in paths}
        for face in qf.cluster_faces(paths):
            faces_by_path[face.source].append(face)
        faces = [select_central_face(faces_by_path[str(path)], path) for path in paths]
        return [face.cluster_id if face else -1 - index for index, face in enumerate(faces)]


class OpenCvMethod:
    def __init__(self):
        self._recipe = opencv_recipe.OpenCvRecipe()
        self._embed_file = cache(self._embed_image)
        self._rows_by_crop_shape = defaultdict(list)

    def _embed_image(self, image):
        bgr = opencv_recipe.read_bgr(image)
        is_crop = isinstance(image, np.ndarray)
        if is_crop:  # YuNet misses many tight crops that have no margin.
            bgr = np.pad(bgr, [(len(bgr) // 4,) * 2] * 2 + [(0, 0)])
        rows = self._recipe.detect_faces(bgr)
        if (index := find_central_index(rows[:, :4], bgr)) is not None:
            if is_crop:
                self._rows_by_crop_shape[image.shape].append(rows[index])
            return self._recipe.compute_embedding(bgr, rows[index])
        # The crops of one set are aligned, so earlier landmarks locate a face that YuNet misses.
        if is_crop and (earlier_rows := self._rows_by_crop_shape[image.shape]):
            return self._recipe.compute_embedding(bgr, np.median(earlier_rows, axis=0))
        return np.zeros(EMBEDDING_LENGTH)

    def compute_embedding(self, image):
        return (self._embed_image if isinstance(image, np.ndarray) else self._embed_file)(image)

    def identify(self, task, strangers):
        gallery, probes = (
            np.array([self.compute_embedding(image) for image in images])
            for images in (task.gallery, [*task.probes, *strangers])
        )
        scores = probes @ gallery.T
        labels = task.gallery_labels[scores.argmax(axis=1)].astype(str)
        is_accepted = scores.max(axis=1) > opencv_recipe.THRESHOLD
        return np.where(probes.any(axis=1), labels, ""), is_accepted

    def cluster(self, paths):
        embeddings = np.array([self.compute_embedding(path) for path in paths])
        return AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=PEER_CLUSTER_DISTANCE
        ).fit_predict(1 - embeddings @ embeddings.T)


def measure_identity(method, task, strangers=()):
    """Return the percentages: right at rank 1, right and accepted, and strangers unknown."""
    labels, is_accepted = method.identify(task, strangers)
    count = len(task.probes)
    is_right = labels[:count] == task.probe_labels.astype(str)
    rates = [is_right, is_right & is_accepted[:count], ~is_accepted[count:]]
    return [100 * values.mean() for values in rates if len(values)]


def measure_lfw_identity(method):
    return measure_identity(method, protocols.list_lfw_identity(), protocols.list_lfw_strangers())


def measure_open_set(method, task):
    """Enroll the first 100 people; the probes of the others are strangers."""
    enrolled = protocols.IdentityTask(*(column[:100] for column in task))
    return measure_identity(method, enrolled, task.probes[100:])[1:]


def load_disturbed_fei():
    return protocols.transform_probes(
        protocols.load_fei_identity(), protocols.apply_random_similarity
    )


def measure_lfw_pairs(method):
    task, embed = protocols.list_lfw_pairs(), cache(method.compute_embedding)
    scores = np.array([embed(a) @ embed(b) for a, b in zip(task.first, task.second, strict=True)])
    is_right = (scores > np.linspace(0, 1, 1001)[:, None]) == task.is_match
    accuracies = [
        is_right[is_right[:, task.folds != fold].mean(axis=1).argmax(), task.folds == fold].mean()
        for fold in range(10)
    ]
    return [100 * np.mean(accuracies)]


def measure_clustering(method):
    """Cluster the 1,580 photos of the identity protocol and the first of its strangers."""
    task = protocols.list_lfw_identity()
    paths = [*task.gallery, *task.probes, *protocols.list_lfw_strangers()][:CLUSTERED_PHOTO_COUNT]
    return [adjusted_rand_score([path.parent.name for path in paths], method.cluster(paths))]


def build_fei_rows(name):
    return {f"{name}, 100 enrolled from one image: named": 97, f"{name}, the other 100 unknown": 97}


# Each task has a function, and the target of each figure that is printed.
TASKS = {
    "lfw": (
        measure_lfw_identity,
        {
            "LFW identity, rank 1": 99.4,
            "the same, right and accepted": 97,
            "LFW's 1,000 strangers unknown": 98,
        },
    ),
    "fei": (
        lambda method: measure_open_set(
            method, protocols.load_fei_identity(protocols.load_fei_photos())
        ),
        build_fei_rows("FEI photos"),
    ),
    "fei-disturbed-open-set": (
        lambda method: measure_open_set(method, load_disturbed_fei()),
        build_fei_rows("disturbed FEI"),
    ),
    "pairs": (measure_lfw_pairs, {"LFW pairs": 99.2}),
    "yale": (
        lambda method: measure_identity(method, protocols.load_yale_identity())[:1],
        {"Yale B, rank 1": 98.5},
    ),
    "orl": (
        lambda method: measure_identity(method, protocols.load_orl_identity())[:1],
        {"ORL, rank 1": 99.5},
    ),
    "fei-disturbed": (
        lambda method: measure_identity(method, load_disturbed_fei())[:1],
        {"disturbed FEI, rank 1": 99.5},
    ),
    "clustering": (measure_clustering, {"clustering 2,000 LFW photos, adjusted Rand index": 0.97}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=TASKS)
    parser.add_argument("--no-peer", action="store_true", help="leave out OpenCV's recipe")
    arguments = parser.parse_args()
    limit_to_one_thread()
    methods = {} if arguments.no_peer else {"OpenCV's recipe": OpenCvMethod()}
    methods["quadface"] = QuadfaceMethod()
    print_table_heading("task", *methods, "target")
    for name in arguments.tasks or TASKS:
        measure, targets = TASKS[name]
        try:
            columns = [measure(method) for method in methods.values()]
        except protocols.DatasetNotFoundError as error:
            print_table_row(name, *[error] * len(methods), "")
            continue
        for (title, target), *values in zip(targets.items(), *columns, strict=True):
            print_table_row(title, *(f"{value:.4g}" for value in values), target)


if __name__ == "__main__":
    main()
