"""How a gallery's time and memory grow with its size, through the public calls.

Usage: python bench/gallery_scaling.py [--lfw-gallery PATH] [scaling] [memory]
The large gallery has synthetic templates, unless --lfw-gallery names a database in which to enroll
all of LFW. That takes about ten minutes, once.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

import protocols
import quadface as qf
from quadface.io.gallery_database import GalleryDatabase
from quadface.io.gallery_schema import FaceRecord
from timing import format_duration, limit_to_one_thread, print_table_heading, print_table_row

ROUND_COUNT = 5
LFW_PHOTO_COUNT, LFW_PERSON_COUNT = 13_233, 5_749

MEMORY_SCRIPT = """
import resource, sys, quadface
quadface.Gallery(sys.argv[1]).identify(sys.argv[2])
print(int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize())
"""


def measure_seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def print_ratio(title, numerator, denominator, target):
    """Alternate two calls that return seconds, and print their medians and the ratio's range."""
    numerator(), denominator()
    rounds = [(numerator(), denominator()) for _ in range(ROUND_COUNT)]
    ratios = sorted(first / second for first, second in rounds)
    medians = [format_duration(statistics.median(column)) for column in zip(*rounds, strict=True)]
    spread = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    print_table_row(title, *medians, spread, target)


def measure_seconds_per_item(function, items):
    return measure_seconds(lambda: [function(item) for item in items]) / len(items)


@cache
def create_small_gallery(directory):
    """Return the path of a gallery of 100 LFW photos, five each of 20 people."""
    task = protocols.list_lfw_identity()
    with qf.Gallery(directory / "small.qfdb") as gallery:
        gallery.enroll(list(task.gallery[:100]), task.gallery_labels[:100])
        return gallery.path


@cache
def create_large_gallery(directory, lfw_path):
    if lfw_path is not None:
        with qf.Gallery(lfw_path, n_jobs=-1) as gallery:
            gallery.enroll(protocols.find_dataset_path("lfw"))
            gallery.write_backup(directory / "large.qfdb")
        return directory / "large.qfdb"
    path = create_small_gallery(directory).copy(directory / "large.qfdb")
    database, random = GalleryDatabase(path), np.random.default_rng(0)
    descriptor = database.read_lbp_descriptors([1])[1]
    with database.begin_transaction(write=True):
        label_ids = [database.insert_label(f"person {i}") for i in range(LFW_PERSON_COUNT - 20)]
        for index in range(LFW_PHOTO_COUNT - 100):
            embedding = random.normal(size=128)
            record = FaceRecord(
                f"/synthetic/{index}.jpg",
                random.bytes(32).hex(),
                datetime.now(UTC),
                (80, 70, 95, 120),
                random.uniform(80, 170, (5, 2)),
                None,
                embedding / np.linalg.norm(embedding),
                descriptor,
            )
            database.insert_template(label_ids[index % len(label_ids)], record)
    database.close()
    return path


def run_scaling(directory, lfw_path):
    task = protocols.list_lfw_identity()
    paths = create_large_gallery(directory, lfw_path), create_small_gallery(directory)
    large, small = map(qf.Gallery, paths)
    # In memory, so that its content is not that of an enrolled file.
    photo = np.asarray(Image.open(task.probes[0]))
    bbox = qf.detect_faces(photo)[0].bbox

    def measure_change(gallery, step_index):
        steps = (
            partial(gallery.enroll, photo, "new", bbox=bbox),
            partial(gallery.remove_label, "new"),
        )
        # Reading `labels` would sort them; `threshold` includes the refresh that a change causes.
        return [measure_seconds(lambda s=s: (s(), gallery.threshold)) for s in steps][step_index]

    def measure_command(gallery):
        command = [sys.executable, "-m", "quadface", "identify", gallery.path, task.probes[0]]
        return measure_seconds(lambda: subprocess.run(command, capture_output=True, check=True))

    timers = {
        "enroll one": lambda gallery: measure_change(gallery, 0),
        "remove one": lambda gallery: measure_change(gallery, 1),
        "identify one": lambda gallery: measure_seconds_per_item(
            gallery.identify, task.probes[:20]
        ),
        "quadface identify, with start-up": measure_command,
    }
    sizes = [f"{gallery.template_count} templates" for gallery in (large, small)]
    print_table_heading(describe_large_gallery(lfw_path), *sizes, "ratio", "target")
    for title, timer in timers.items():
        print_ratio(title, partial(timer, large), partial(timer, small), "at most 2x")


def run_memory(directory, lfw_path):
    """Compare the resident sizes of two new processes. It needs Linux."""
    paths = create_large_gallery(directory, lfw_path), create_small_gallery(directory)
    probe = protocols.list_lfw_identity().probes[0]
    sizes = [
        int(subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, path, probe]))
        for path in paths
    ]
    counts = [qf.Gallery(path).template_count for path in paths]
    print_table_heading(describe_large_gallery(lfw_path), "bytes per face", "target")
    resident_bytes = (sizes[0] - sizes[1]) // (counts[0] - counts[1])
    print_table_row("resident memory", resident_bytes, "at most 2,000")
    print_table_row("file", paths[0].stat().st_size // counts[0], "")


def describe_large_gallery(lfw_path):
    return "gallery of synthetic templates" if lfw_path is None else "gallery of LFW"


SECTIONS = {
    "scaling": run_scaling,
    "memory": run_memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--lfw-gallery", type=Path)
    arguments = parser.parse_args()
    limit_to_one_thread()
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](Path(directory), arguments.lfw_gallery)


if __name__ == "__main__":
    main()
