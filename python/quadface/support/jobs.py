"""The one parallel map. It runs through joblib, so that any of its backends can spread the jobs."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any
lazy from concurrent.futures import CancelledError, ThreadPoolExecutor

lazy import joblib
lazy from threadpoolctl import ThreadpoolController

from .arguments import get_thread_count

# Called with (completed count, total count).
type Progress = Callable[[int, int], None] | None

_BATCH_BYTES = 2**26

_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


class _BlasLimit:
    """Holds BLAS at one thread while any caller needs it.

    OpenBLAS's limit is process-wide, and threadpoolctl lets only the thread that set it restore it.
    Callers finish in any order, so a dedicated thread does both.
    """

    def __init__(self) -> None:
        self._lock, self._holder_count, self._cleanup = threading.Lock(), 0, ExitStack()

    @contextmanager
    def hold(self) -> Iterator[ThreadpoolController]:
        controller = ThreadpoolController()  # It scans the loaded libraries, so jobs share it.
        with self._lock:
            if self._holder_count == 0:
                owner = self._cleanup.enter_context(ThreadPoolExecutor(1))
                limits = owner.submit(controller.limit, limits=1, user_api="blas").result()
                self._cleanup.callback(
                    lambda: owner.submit(limits.restore_original_limits).result()
                )
            self._holder_count += 1
        try:
            with controller.limit(limits=1):  # for libraries whose limit is per thread
                yield controller
        finally:
            with self._lock:
                self._holder_count -= 1
                if self._holder_count == 0:
                    self._cleanup.close()


_blas_limit = _BlasLimit()


def iterate_jobs[Result](
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progress: Progress = None,
    *,
    limit_blas: bool = True,
) -> Generator[Result]:
    """Yield `function(*job)` for each job, in order.

    The default backend is threads, because the core releases the GIL. `limit_blas` gives each job
    one BLAS thread: more would oversubscribe the cores and make rounding depend on `n_jobs`.
    If the caller stops early, running jobs are cancelled at their next `raise_if_cancelled`.
    """
    get_thread_count(n_jobs if n_jobs != -1 else None)
    with ExitStack() as stack:
        controller = stack.enter_context(_blas_limit.hold()) if limit_blas else None
        if len(jobs) <= 1 or n_jobs == 1:
            results: Iterator[Result] = (function(*job) for job in jobs)
        else:
            results = stack.enter_context(_start_parallel(function, jobs, n_jobs, controller))
        for completed_count, result in enumerate(results, 1):
            if progress:
                progress(completed_count, len(jobs))
            yield result


def run_jobs[Result](
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    progress: Progress = None,
) -> list[Result]:
    """Return the results of `iterate_jobs` as a list."""
    return list(iterate_jobs(function, jobs, n_jobs, progress))


def raise_if_cancelled() -> None:
    """Stop a job whose caller was interrupted. Only the main thread receives Ctrl-C itself."""
    if (event := _cancellation.get()) is not None and event.is_set():
        raise CancelledError


def iterate_batches(count: int, bytes_per_item: int) -> Iterator[slice]:
    """Yield slices of at most about 64 MB of work, and check for cancellation before each."""
    step = max(1, _BATCH_BYTES // bytes_per_item)
    for start in range(0, count, step):
        raise_if_cancelled()
        yield slice(start, start + step)


@contextmanager
def _start_parallel[Result](
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    controller: ThreadpoolController | None,
) -> Iterator[Iterator[Result]]:
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    # An Event or a controller cannot be sent to another process; joblib terminates those itself.
    is_shared = getattr(backend, "supports_sharedmem", False)
    cancellation = threading.Event() if is_shared else None
    limit_blas: Callable[[], AbstractContextManager[Any]] = nullcontext
    if controller is not None:
        limit_blas = partial(controller.limit, limits=1) if is_shared else _hold_blas_limit
    return_as = "generator" if backend.supports_return_generator else "list"
    results = None
    try:
        results = joblib.Parallel(n_jobs, prefer="threads", return_as=return_as)(
            joblib.delayed(_run_job)(function, job, cancellation, limit_blas) for job in jobs
        )
        yield iter(results)
    finally:
        if cancellation is not None:
            cancellation.set()
        if isinstance(results, Generator):
            # joblib warns about unused results, which an early exit implies.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results.close()


def _hold_blas_limit() -> AbstractContextManager[Any]:
    return _blas_limit.hold()


def _run_job[Result](
    function: Callable[..., Result],
    job: tuple[Any, ...],
    cancellation: threading.Event | None,
    limit_blas: Callable[[], AbstractContextManager[Any]],
) -> Result:
    # A nested map keeps the outer event, which is the one that Ctrl-C sets.
    with _cancellation.set(_cancellation.get() or cancellation), limit_blas():
        raise_if_cancelled()
        return function(*job)
