"""Timing, and Markdown tables."""

import platform
import re
import time
from importlib.metadata import version
from pathlib import Path

import cv2
from threadpoolctl import threadpool_info, threadpool_limits

import quadface as qf


def limit_to_one_thread():
    """Limit OpenCV and BLAS to one thread, and print the hardware and library versions."""
    import sklearn.svm  # noqa: F401  Loads every BLAS, so that all are limited.

    cv2.setNumThreads(1)
    threadpool_limits(1)
    cpu_info = Path("/proc/cpuinfo")
    cpu_name = (
        re.search(r"model name\s*: (.*)", cpu_info.read_text()) if cpu_info.exists() else None
    )
    kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scikit-image", "scikit-learn")
    )
    print(
        f"{cpu_name[1] if cpu_name else platform.machine()}; {qf.instruction_set()}; BLAS "
        f"{', '.join(sorted(kernels))}; OpenCV {cv2.__version__}, {libraries}\n"
    )


def measure_mean_seconds(call, min_seconds=0.15):
    """Return the mean time of `call`, repeated for at least `min_seconds`."""
    started, call_count = time.perf_counter(), 0
    while True:
        call()
        call_count += 1
        if (elapsed := time.perf_counter() - started) >= min_seconds:
            return elapsed / call_count


def format_duration(value):
    unit, scale = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("us", 1e6)
    return f"{value * scale:.3g} {unit}"


def print_table_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table_heading(*names):
    print()
    print_table_row(*names)
    print_table_row(*["---"] * len(names))
