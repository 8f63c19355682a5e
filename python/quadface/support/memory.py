"""Checking, before a large computation starts, that the process can hold it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# Smaller computations are not worth the system calls.
_MIN_CHECKED_BYTES = 2**26


def check_memory(required_bytes: float, description: str, advice: str) -> None:
    """Raise ValueError if `required_bytes` exceeds what this process can still allocate."""
    if required_bytes > _MIN_CHECKED_BYTES and required_bytes > (limit := _get_memory_limit()):
        raise ValueError(
            f"{description} needs about {required_bytes / 1e9:.1f} GB of memory, but this process "
            f"can use {limit / 1e9:.1f} GB: {advice}"
        )


def _get_memory_limit() -> float:
    """Return the least of the physical memory, the container's limit and the resource limits."""
    limits = [float("inf")]
    if sys.platform != "win32":
        import resource

        page_size, used_bytes = os.sysconf("SC_PAGE_SIZE"), 0
        limits.append(page_size * os.sysconf("SC_PHYS_PAGES"))
        with suppress(OSError, ValueError):  # The file is Linux's, and holds "max" for no limit.
            limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
        with suppress(OSError):
            used_bytes = page_size * int(Path("/proc/self/statm").read_text().split()[0])
        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                limits.append(max(0, limit - used_bytes))
    return min(limits)
