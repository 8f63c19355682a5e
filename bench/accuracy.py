"""Accuracy on the sets in $QUADFACE_DATA: python bench/accuracy.py [key of SECTIONS ...]"""

import sys
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np

import baselines
import protocols
import quadface as qf
import recognizer_protocols
from quadface import evaluation
from quadface.descriptors.multiscale_lbp import MultiScaleLbpExtractor
from quadface.estimators.classifier_training import ClassifierConfig
from quadface.matching.collaborative import CollaborativeConfig
from quadface.recognition.pipeline import RecognitionPipeline
from timing import print_table_heading, print_table_row

JOB_COUNT = -1


def format_percent(fraction):
    return f"{100 * fraction:.1f}"


def load_available_tasks(loaders):
    tasks = {}
    for name, load_task in loaders.items():
        try:
            tasks[name] = load_task()
        except protocols.DatasetNotFoundError as error:
            print(f"Skipped {name}: {error}", file=sys.stderr)
    return tasks


def apply_motion_and_shadow(images):
    moved = protocols.apply_random_similarity(images, 8, 0.08, 0.08)
    return protocols.apply_side_illumination(moved)


@cache
def load_identity_tasks():
    load_orl, load_fei = protocols.load_orl_identity, protocols.load_fei_identity
    disturb = partial(protocols.transform_probes, transform=protocols.apply_random_similarity)
    return load_available_tasks(
        {
            "ORL": load_orl,
            "FEI": load_fei,
            "FEI, disturbed": lambda: disturb(load_fei()),
            "Yale B": protocols.load_yale_identity,
            "ORL, one photo a person": lambda: load_orl(gallery=[6]),
            "ORL, one or seven photos": protocols.load_orl_imbalanced,
            "ORL, 32x32": lambda: load_orl(
                protocols.resize_images(protocols.load_orl_images(), 32, 32)
            ),
            "ORL, loose": lambda: load_orl(
                protocols.add_random_background(protocols.load_orl_images())
            ),
            "FEI, loose": lambda: load_fei(
                protocols.add_random_background(protocols.load_fei_crops())
            ),
            "FEI, moved and side-lit": lambda: protocols.transform_probes(
                load_fei(), apply_motion_and_shadow
            ),
            "Yale B, disturbed": lambda: disturb(protocols.load_yale_identity()),
        }
    )


def select_identity_tasks(*names):
    return {name: task for name, task in load_identity_tasks().items() if name in names}


@cache
def load_attribute_tasks():
    transforms = {
        "": lambda images: images,
        ", off centre": lambda images: protocols.apply_random_similarity(images, 3, 0.03, 0.1),
        ", 32x32": lambda images: protocols.resize_images(images, 32, 32),
        ", loose": protocols.add_random_background,
        ", moved and side-lit": apply_motion_and_shadow,
    }

    def load_task(name, transform):
        return protocols.load_fei_attribute(name, transform(protocols.load_fei_crops()))

    return load_available_tasks(
        {
            f"FEI {name}{suffix}": partial(load_task, name, transform)
            for suffix, transform in transforms.items()
            for name in ("gender", "expression")
        }
    )


def score_recognizer(task, extractor=None, config=None):
    pipeline = RecognitionPipeline.create(task.gallery, task.gallery_labels, extractor)
    pipeline = replace(pipeline, matcher_config=config or pipeline.matcher_config)
    return np.mean(pipeline.identify(task.probes).labels[:, 0] == task.probe_labels)


def score_classifier(task, config=None):
    subclass = type("FaceClassifier", (qf.FaceClassifier,), {"_config": config})
    model = subclass() if config else qf.FaceClassifier()
    return evaluation.cross_validate(model, *task, folds=task.folds, n_jobs=JOB_COUNT).accuracy


def cross_validate_baseline(predict, features, task):
    test_masks = [task.folds == fold for fold in range(10)]
    return np.mean(
        [
            predict(features[~mask], task.labels[~mask], features[mask]) == task.labels[mask]
            for mask in test_masks
        ]
    )


def print_comparison_row(name, accuracy, baseline_accuracies):
    best = max(baseline_accuracies, key=baseline_accuracies.get)
    print_table_row(
        name,
        format_percent(accuracy),
        f"{format_percent(baseline_accuracies[best])} ({best})",
        f"{(1 - accuracy) / (1 - baseline_accuracies[best]):.2f}",
    )


def print_identity_accuracy():
    print_table_heading("identity", "FaceRecognizer", "best peer", "fraction of its errors")
    for name, task in load_identity_tasks().items():
        # OpenCV's Fisherfaces fails with fewer than two images per person on average.
        has_repeats = len(task.gallery_labels) >= 2 * len(set(task.gallery_labels))
        accuracies = {
            baseline: (
                baselines.predict_with_opencv(baseline, *task[:3]) == task.probe_labels
            ).mean()
            for baseline in baselines.OPENCV_RECOGNIZERS
            if has_repeats or baseline != "Fisherfaces"
        }
        print_comparison_row(name, score_recognizer(task), accuracies)


def print_attribute_accuracy():
    print_table_heading("attribute", "FaceClassifier", "best peer", "fraction of its errors")
    for name, task in load_attribute_tasks().items():
        features = baselines.compute_hog_features(task.images)
        accuracies = {
            "HOG, SVM": cross_validate_baseline(baselines.predict_with_svm, features, task)
        }
        if "," not in name:
            for baseline in ("LBPH", "Fisherfaces"):
                predict = partial(baselines.predict_with_opencv, baseline)
                accuracies[baseline] = cross_validate_baseline(predict, task.images, task)
        print_comparison_row(name, score_classifier(task), accuracies)


def print_ablation_table(title, variants, tasks, score_task):
    print_table_heading(title, *list(tasks)[:4], f"mean of all {len(tasks)}")
    for name, options in variants.items():
        scores = [score_task(task, **options) for task in tasks.values()]
        print_table_row(name, *map(format_percent, [*scores[:4], np.mean(scores)]))


def list_extractor_ablations(extractor):
    changes = {"no band-pass": {"band_pass": False}, "one radius": {"radius": 2, "smoothing": 1}}
    return {
        name: replace(
            extractor, channels=tuple(channel._replace(**change) for channel in extractor.channels)
        )
        for name, change in changes.items()
    }


def print_recognizer_ablations():
    default = CollaborativeConfig()
    fine, coarse = default.matcher_configs

    def replace_matchers(*matchers):
        return replace(default, matcher_configs=matchers)

    def replace_both_matchers(**changes):
        return replace_matchers(fine._replace(**changes), coarse._replace(**changes))

    def replace_elastic(config=default, **changes):
        return replace(config, elastic=config.elastic._replace(**changes))

    configs = {
        "as shipped": default,
        "no elastic regression": replace_elastic(
            default.disable_early_stops(), elastic_weight=1e-6
        ),
        "no per-tile regression": replace_elastic(max_tile_regression_size=0),
        "no coarse regression": replace_matchers(fine, coarse._replace(weight=0)),
        "no lighting agreement": replace_elastic(min_lighting_ratio=99, max_lighting_ratio=100),
        "no mirrored probe": replace_elastic(mirror_weight=0),
        "no shifts": replace_both_matchers(max_shift=0, max_tile_shift=0),
        "no early stops": default.disable_early_stops(),
    }
    variants = {name: {"config": config} for name, config in configs.items()}
    for name, extractor in list_extractor_ablations(MultiScaleLbpExtractor()).items():
        variants[name] = {"extractor": extractor}
    print_ablation_table("FaceRecognizer", variants, load_identity_tasks(), score_recognizer)


def print_classifier_ablations():
    default = ClassifierConfig()
    configs = {
        "as shipped": default,
        "no registration": default._replace(registers=False),
        "no mirror symmetry": default._replace(asymmetries=(1.0,)),
    }
    for name, extractor in list_extractor_ablations(default.extractor).items():
        configs[name] = default._replace(extractor=extractor)
    variants = {name: {"config": config} for name, config in configs.items()}
    print_ablation_table("FaceClassifier", variants, load_attribute_tasks(), score_classifier)


def print_shortlist_accuracy():
    """The gallery is padded with 10,000 moved copies of another set's faces."""
    sizes = (CollaborativeConfig().shortlist_size, 256)
    print_table_heading("among 10,000 more", *(f"shortlist of {size}" for size in sizes))
    distractor_sets = {
        "ORL": protocols.load_fei_crops(),
        "FEI, disturbed": protocols.load_orl_images(),
    }
    for name, task in select_identity_tasks(*distractor_sets).items():
        resized = protocols.resize_images(distractor_sets[name], *task.gallery.shape[1:])
        distractors = protocols.augment_to_count(resized, 10_000)
        padded = task._replace(
            gallery=np.concatenate([task.gallery, distractors]),
            gallery_labels=np.concatenate([task.gallery_labels, -1 - np.arange(len(distractors))]),
        )
        configs = [CollaborativeConfig(shortlist_size=size) for size in sizes]
        print_table_row(
            name, *(format_percent(score_recognizer(padded, config=config)) for config in configs)
        )


def print_accept_rates():
    """Each cell is false / true accepts of identify, then of verify, calibrated to 1%."""
    sources = recognizer_protocols.CALIBRATION_SOURCES
    print_table_heading("false / true accepts (verify)", "people", *sources)
    tasks = select_identity_tasks("ORL", "Yale B", "FEI, disturbed")
    for name, task in tasks.items():
        other_task = (
            protocols.load_fei_identity() if name == "ORL" else protocols.load_orl_identity()
        )
        for person_count in (1, 2, 5, 10, 20, 100):
            if person_count > len(set(task.gallery_labels)) - 15:
                continue
            draw_count = 12 if person_count < 100 else 3
            rates = recognizer_protocols.measure_accept_rates(
                task, other_task, person_count, draw_count
            )
            cells = [
                "{} / {} ({} / {})".format(*map(format_percent, rates[source]))
                if source in rates
                else "refused"
                for source in sources
            ]
            print_table_row(name, person_count, *cells)


def print_occlusion_margins():
    """The mean lead over the runner-up when noise replaces 20% of each of 20 probes."""
    for index, (name, task) in enumerate(select_identity_tasks("ORL", "FEI", "Yale B").items()):
        model = qf.FaceRecognizer(n_jobs=JOB_COUNT).fit(task.gallery, task.gallery_labels)
        probes = task.probes[np.linspace(0, len(task.probes) - 1, 20, dtype=int)]
        margins = recognizer_protocols.measure_occlusion_margins(model, probes)
        if index == 0:
            print_table_heading("lead after occluding", *margins)
        print_table_row(name, *(f"{margin:.3f}" for margin in margins.values()))


def print_quadtree_study():
    print_table_heading(
        "FEI",
        "layout",
        "paper's protocol",
        "regions",
        "learned in the fold",
        "moved to the other half",
    )
    for name, threshold, side in (("gender", 0.9, 16), ("expression", 0.75, 8)):
        task = protocols.load_fei_attribute(name)
        studies = [
            evaluation.quadtree_study(*task, folds=task.folds, optimistic=flag, n_jobs=JOB_COUNT)
            for flag in (True, False)
        ]
        halves = (tuple(part[task.subjects % 2 == half] for part in task) for half in (0, 1))
        transfer = evaluation.transfer_study(*halves, n_jobs=JOB_COUNT)
        layouts = [
            ("split", threshold),
            ("split-merge", threshold),
            ("weighted grid", side),
            ("plain grid", 16),
        ]
        for layout, transferred in zip(layouts, transfer.rows, strict=True):
            optimistic, in_fold = (
                next(row for row in study.rows if row[:2] == layout) for study in studies
            )
            print_table_row(
                name,
                f"{layout[0]} {layout[1]}",
                format_percent(optimistic.accuracy),
                f"{optimistic.regions:.0f}",
                format_percent(in_fold.accuracy),
                f"{format_percent(transferred.accuracy)} (at {transferred.setting})",
            )


def print_strips_study():
    print_table_heading(
        "set",
        "method",
        "whole face",
        "horizontal",
        "vertical",
        "overlapped horizontal",
        "overlapped vertical",
        "best on the test set",
    )
    for name, task in select_identity_tasks("ORL", "FEI", "Yale B").items():
        images = protocols.resize_images(np.concatenate([task.gallery, task.probes]), 45, 35)
        study = evaluation.strips_study(
            protocols.equalize_images(images) if name == "Yale B" else images,
            np.concatenate([task.gallery_labels, task.probe_labels]),
            gallery=np.arange(len(images)) < len(task.gallery_labels),
            n_jobs=JOB_COUNT,
        )
        for method in dict.fromkeys(row.method for row in study.rows):
            cells = [
                format_percent(row.accuracy) + (f" ({row.strips})" if row.strips > 1 else "")
                for row in study.best()
                if row.method == method
            ]
            max_accuracy = max(
                row.accuracy for row in study.rows if row.method == method and row.strips > 1
            )
            print_table_row(name, method.upper(), *cells, format_percent(max_accuracy))


def print_detection_accuracy():
    """FEI's photos are rotated by up to 10 degrees, rescaled and padded, then aligned both ways."""
    random, detect, faces = np.random.default_rng(1), qf.CascadeDetector(), []
    for photo, eyes in zip(protocols.load_fei_photos(), protocols.load_fei_eyes(), strict=True):
        scale = random.uniform(0.7, 1.6)
        size = (np.array([250, 300]) * scale + random.integers(40, 240, 2)).astype(int)
        matrix = cv2.getRotationMatrix2D((125, 150), random.uniform(-10, 10), scale)
        matrix[:, 2] += size / 2 - (125, 150)
        scene = cv2.warpAffine(photo, matrix, tuple(size), borderValue=128)
        detected = detect(scene)
        by_landmarks = qf.align(scene, eyes @ matrix[:, :2].T + matrix[:, 2])
        by_detection = qf.align(scene, detected[0]) if len(detected) == 1 else 0 * by_landmarks
        faces.append((by_landmarks, by_detection))
    print_table_heading("FEI identity, aligned by", "accuracy", "photos without exactly one face")
    for name, images in zip(
        ("published landmarks", "detection"), np.swapaxes(faces, 0, 1), strict=True
    ):
        task = protocols.load_fei_identity(images)
        is_found = task.gallery.any(axis=(1, 2))
        task = task._replace(
            gallery=task.gallery[is_found], gallery_labels=task.gallery_labels[is_found]
        )
        missed_count = (~images.any(axis=(1, 2))).sum()
        print_table_row(name, format_percent(score_recognizer(task)), missed_count)


SECTIONS = {
    "identity": print_identity_accuracy,
    "attributes": print_attribute_accuracy,
    "recognizer-ablations": print_recognizer_ablations,
    "classifier-ablations": print_classifier_ablations,
    "shortlist": print_shortlist_accuracy,
    "strangers": print_accept_rates,
    "explain": print_occlusion_margins,
    "quadtree": print_quadtree_study,
    "strips": print_strips_study,
    "detection": print_detection_accuracy,
}

if __name__ == "__main__":
    for section_name in sys.argv[1:] or SECTIONS:
        try:
            SECTIONS[section_name]()
        except protocols.DatasetNotFoundError as error:
            print(f"Skipped {section_name}: {error}", file=sys.stderr)
