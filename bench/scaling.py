"""Every interface at two sizes, on synthetic faces: python bench/scaling.py [section]

Time should grow by about as much as the input does, or by its square for all pairs.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import protocols
import quadface as qf
from timing import (
    format_duration,
    limit_to_one_thread,
    measure_mean_seconds,
    print_table_heading,
    print_table_row,
)

FACES = qf.datasets.make_faces(100, 2)


def generate_labelled_faces(count, size):
    return (
        protocols.augment_to_count(qf.resize(FACES.images, size), count),
        np.arange(count) % 2,
        np.arange(count) // 2,
    )


def print_stage_timings():
    batches = {
        "one 32x32": (1, (32, 32)),
        "one 128x128": (1, (128, 128)),
        "one 4000x3000": (1, (3000, 4000)),
        "1,000 of 111x93": (1000, (111, 93)),
        "10,000 of 32x32": (10_000, (32, 32)),
        "100,000 of 32x32": (100_000, (32, 32)),
    }
    square, circle, wide = qf.LBP(), qf.LBP(sampling="circle"), qf.LBP(16, 2, "circle")
    rotation_invariant = qf.LBP(24, 3, "circle", "ri")
    columns = []
    for count, size in batches.values():
        images = np.resize(qf.resize(FACES.images[: min(count, 200)], size), (count, *size))
        uint16_images, floats, grid = (
            images * np.uint16(257),
            images / 255,
            qf.Regions.grid(size, 4, 4),
        )
        merged, strips = (
            qf.Regions.quadtree(images[0], 0.4, 4, True),
            qf.Regions.strips(size, 8, overlap=0.75),
        )
        calls = {
            "codes, 3x3": (square.codes, images),
            "codes, circle": (circle.codes, images),
            "codes, 16 points": (wide.codes, images),
            "codes, 24 points, ri": (rotation_invariant.codes, images),
            "codes, uint16": (circle.codes, uint16_images),
            "codes, float64": (circle.codes, floats),
            "histograms, grid": (square.histograms, images, grid),
            "histograms, merged": (square.histograms, images, merged),
            "histograms, overlapped": (square.histograms, images, strips),
            "IntegralHistogram": (qf.IntegralHistogram, square.codes(images), 59, 8),
            "equalize": (qf.equalize, images),
            "equalize, float64": (qf.equalize, floats),
            "tan_triggs": (qf.tan_triggs, images),
            "resize": (qf.resize, images, (45, 35)),
            "relevance_map": (
                qf.relevance_map,
                np.concatenate([images, images[:2], images[:2, ::-1]]),
                np.arange(count + 2 * min(count, 2)) % 2,
            ),
            "merged quadtree": (qf.Regions.quadtree, images[0], 0.1, 4, True),
            "align": (qf.align, images[0], np.array([[0.3, 0.3], [0.7, 0.33]]) * size[::-1]),
            "compat": (qf.compat.local_binary_pattern, images[0], 8, 1, "uniform"),
        }
        columns.append(
            [
                format_duration(measure_mean_seconds(lambda call=call: call[0](*call[1:]), 0.05))
                for call in calls.values()
            ]
        )
    print_table_heading("stage", *batches)
    for cells in zip(calls, *columns, strict=True):
        print_table_row(*cells)


def print_estimator_timings():
    print_table_heading(
        "64x64 faces", "images", "fit", "predict one", "predict 100", "save", "load"
    )
    for model in (
        qf.QuadtreeLBPClassifier(),
        qf.SubspaceClassifier(n_components=50),
        qf.FaceClassifier(),
        qf.FaceRecognizer(),
    ):
        for count in (300, 3000):
            images, expressions, people = generate_labelled_faces(count + 100, (64, 64))
            y = (people if isinstance(model, qf.FaceRecognizer) else expressions)[100:]
            with tempfile.TemporaryDirectory() as directory:
                path = Path(directory, "model")
                calls = [
                    (model.fit, images[100:], y),
                    (model.predict, images[0]),
                    (model.predict, images[:100]),
                    (qf.save, model, path),
                    (qf.load, path),
                ]
                print_table_row(
                    type(model).__name__,
                    count,
                    *(
                        format_duration(measure_mean_seconds(lambda call=call: call[0](*call[1:])))
                        for call in calls
                    ),
                )


def print_command_timings():
    print_table_heading("command, from a cold start", "200 photos", "2,000 photos")
    columns = []
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as directory:
            for index, image in enumerate(generate_labelled_faces(count, (128, 128))[0]):
                Path(directory, "p", str(index % 50)).mkdir(parents=True, exist_ok=True)
                Image.fromarray(image).save(Path(directory, "p", str(index % 50), f"{index}.jpg"))
            lines = [
                "info",
                "enroll g.qf p",
                "identify g.qf p/0/0.jpg",
                "forget g.qf 1",
                "train p m.qf --method quadtree",
                "predict m.qf p",
                "evaluate p --task identity",
            ]
            columns.append(
                [
                    format_duration(
                        measure_mean_seconds(
                            lambda line=line, directory=directory: subprocess.run(
                                [sys.executable, "-m", "quadface", *line.split()],
                                cwd=directory,
                                check=True,
                                capture_output=True,
                            ),
                            0,
                        )
                    )
                    for line in lines
                ]
            )
    for cells in zip(lines, *columns, strict=True):
        print_table_row(*cells)


def get_peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def print_large_model_timings():
    """Run this section alone: the peak covers the entire process."""
    print_table_heading("128x128 faces", "time", "peak memory of the process")
    images, expressions, people = generate_labelled_faces(50_000, (128, 128))
    started = time.perf_counter()
    qf.FaceClassifier().fit(images, expressions, people % 100)
    print_table_row(
        "FaceClassifier.fit, 50,000",
        format_duration(time.perf_counter() - started),
        f"{get_peak_gigabytes():.1f} GB",
    )
    started = time.perf_counter()
    gallery = (
        qf.FaceRecognizer()
        .fit(images, range(50_000))
        .enroll(images[:, :, ::-1], range(50_000, 100_000))
    )
    print_table_row(
        "FaceRecognizer.enroll, 100,000",
        format_duration(time.perf_counter() - started),
        f"{get_peak_gigabytes():.1f} GB",
    )
    print_table_row(
        "enroll one more",
        format_duration(measure_mean_seconds(lambda: gallery.enroll(FACES.images[0], -1))),
        "",
    )
    print_table_row(
        "identify one",
        format_duration(measure_mean_seconds(lambda: gallery.identify(FACES.images[1]), 1)),
        "",
    )


if __name__ == "__main__":
    limit_to_one_thread()
    sections = {
        "stages": print_stage_timings,
        "estimators": print_estimator_timings,
        "commands": print_command_timings,
        "large": print_large_model_timings,
    }
    for name in sys.argv[1:] or ["stages", "estimators", "commands"]:
        sections[name]()
