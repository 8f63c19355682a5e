"""Measurements of FaceRecognizer that bench/accuracy.py prints and the tests bound."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import protocols
import quadface as qf
from quadface.matching.calibration import TooFewPeopleError

CALIBRATION_SOURCES = ("same set", "another set", "gallery alone")


class AcceptRates(NamedTuple):
    false_identify: float
    true_identify: float
    false_verify: float
    true_verify: float


def measure_accept_rates(task, other_task, person_count, draw_count, rate=0.01, extractor=None):
    """Return the mean AcceptRates by calibration source. A source that was refused is absent.

    Each draw enrols `person_count` random people. Of the others, up to 120 images of one half
    calibrate, and as many of the other half measure false accepts.
    """
    random, rates = np.random.default_rng(0), defaultdict(list)
    all_images = np.concatenate([task.gallery, task.probes])
    all_labels = np.concatenate([task.gallery_labels, task.probe_labels])

    def sample_rows(labels, people):
        return random.permutation(np.flatnonzero(np.isin(labels, people)))[:120]

    for _ in range(draw_count):
        members, others = np.split(
            random.permutation(np.unique(task.gallery_labels)), [person_count]
        )
        # A rate of 1% needs 99 images, which in ORL is 10 people.
        calibrating, unseen = np.split(others, [max(10, len(others) // 2)])
        is_enrolled = np.isin(task.gallery_labels, members)
        model = qf.FaceRecognizer(extractor)
        model.fit(task.gallery[is_enrolled], task.gallery_labels[is_enrolled])
        genuine_rows = sample_rows(task.probe_labels, members)
        truth = task.probe_labels[genuine_rows]
        matches = model.identify(task.probes[genuine_rows], person_count)
        genuine_scores = matches.scores[matches.labels == truth[:, None]]
        is_correct = matches.labels[:, 0] == truth
        impostor_rows = sample_rows(task.probe_labels, unseen)
        impostor_scores = model.identify(task.probes[impostor_rows], person_count).scores

        rows = sample_rows(all_labels, calibrating)
        other_rows = sample_rows(other_task.probe_labels, other_task.probe_labels)
        other_images = protocols.resize_images(other_task.probes[other_rows], *all_images.shape[1:])
        for source, strangers, groups in zip(
            CALIBRATION_SOURCES,
            (all_images[rows], other_images, None),
            (all_labels[rows], -1 - other_task.probe_labels[other_rows], None),
            strict=True,
        ):
            try:
                calibration = model.calibrate(strangers, rate, groups=groups).calibration_
            except TooFewPeopleError:
                continue
            identify, verify = calibration.identify_threshold, calibration.verify_threshold
            rates[source].append(
                [
                    np.mean(impostor_scores[:, 0] > identify),
                    np.mean(is_correct & (genuine_scores > identify)),
                    np.mean(impostor_scores > verify),
                    np.mean(genuine_scores > verify),
                ]
            )
    return {source: AcceptRates(*np.mean(values, axis=0)) for source, values in rates.items()}


def measure_occlusion_margins(model, probes, fraction=0.2):
    """Return the mean lead over the runner-up after occluding a fraction of each probe's pixels.

    The pixels have the most evidence, the least, or the most in another probe's map. They are
    replaced by noise, whereas `explain` fills one small window at a time with its mean.
    """
    maps, pairs = model.explain(probes), model.identify(probes, 2).labels
    noise = np.random.default_rng(0).integers(0, 256, probes.shape, np.uint8)

    def measure_margin(priority):
        cutoffs = np.quantile(priority, 1 - fraction, axis=(1, 2), keepdims=True)
        images = np.where(priority > cutoffs, noise, probes)
        best, runner_up = (model.verify(images, labels).scores for labels in pairs.T)
        return np.mean(best - runner_up)

    return {
        "nothing": measure_margin(np.zeros_like(maps)),
        "least evidence": measure_margin(-maps),
        "another probe's map": measure_margin(np.roll(maps, len(maps) // 2, axis=0)),
        "most evidence": measure_margin(maps),
    }
