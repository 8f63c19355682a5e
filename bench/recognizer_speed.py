"""The cases of bench/speed.py that compare FaceRecognizer with OpenCV's LBPH.

The gallery is FEI's neutral faces, with moved copies beyond 200. Probes are the smiling faces of
enrolled people, or strangers, for whom the shift search cannot stop early.
"""

import itertools
from functools import partial

import numpy as np

import baselines
import protocols
import quadface as qf

GALLERY_SIZES = (20, 200, 2000)
PROBE_COUNT = 20


def build_gallery(faces, size):
    """`faces` holds two consecutive images of each person."""
    neutral = faces[::2]
    images = neutral[:size] if size <= len(neutral) else protocols.augment_to_count(neutral, size)
    return images, np.arange(size, dtype=np.int32) % len(neutral)


def prepare_fit(faces, size, is_batch):
    """Return the calls of the baseline and of quadface."""
    images, labels = build_gallery(faces, size)
    batches = [slice(None)] if is_batch else [slice(index, index + 1) for index in range(size)]

    def fit_baseline():
        model = baselines.OPENCV_RECOGNIZERS["LBPH"]()
        for batch in batches:
            model.update(list(images[batch]), labels[batch])

    def fit_candidate():
        model = qf.FaceRecognizer()
        for batch in batches:
            model.enroll(images[batch], labels[batch])

    return fit_baseline, fit_candidate


def prepare_predict(faces, size, is_batch, strangers=None):
    """Return the calls of the baseline, which has no batch call, and of quadface."""
    images, labels = build_gallery(faces, size)
    probes = (faces[1::2] if strangers is None else strangers)[:PROBE_COUNT]
    probes = protocols.resize_images(probes, *images.shape[1:])
    baseline, model = (
        baselines.OPENCV_RECOGNIZERS["LBPH"](),
        qf.FaceRecognizer().fit(images, labels),
    )
    baseline.train(list(images), labels)
    batches = [probes] if is_batch else probes
    return (
        lambda: [baseline.predict(probe) for probe in probes],
        lambda: [model.predict(batch) for batch in batches],
    )


def list_cases(faces, strangers):
    """Return (name, baseline name, target speedup, prepare) rows; prepare returns two calls."""
    operations = {
        "fit": prepare_fit,
        "predict": prepare_predict,
        "predict strangers": partial(prepare_predict, strangers=strangers),
    }
    return [
        (
            f"FaceRecognizer, {operation}, {size:,} enrolled, {'batch' if is_batch else 'singly'}",
            "LBPH",
            5,
            partial(prepare, faces, size, is_batch),
        )
        for (operation, prepare), size, is_batch in itertools.product(
            operations.items(), GALLERY_SIZES, (True, False)
        )
    ]
