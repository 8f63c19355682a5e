import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from quadface.support import arguments
from quadface.support.jobs import raise_if_cancelled, run_jobs


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_maps_restore_the_blas_limit():
    first_started, second_started, first_finished = (threading.Event() for _ in range(3))

    def signal_then_wait(started, awaited):
        started.set()
        assert awaited.wait(30)
        return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as setup:  # The limit outlives the thread that sets it.
        limits = setup.submit(threadpool_limits, 2).result()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run_jobs, signal_then_wait, [(first_started, second_started)], None)
        assert first_started.wait(30)
        second = pool.submit(run_jobs, signal_then_wait, [(second_started, first_finished)], None)
        assert first.result() == [{1}]
        first_finished.set()
        assert second.result() == [{1}]
        assert get_blas_thread_counts() == {2}
    with ThreadPoolExecutor(1) as teardown:
        teardown.submit(limits.restore_original_limits).result()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("backend", ["threading", "loky", "multiprocessing", "sequential"])
def test_every_backend_gives_ordered_results_and_progress(backend):
    steps = []
    with joblib.parallel_config(backend):
        results = run_jobs(
            pow, [(base, 2) for base in range(5)], 2, lambda *step: steps.append(step)
        )
    assert (results, steps[-1]) == ([0, 1, 4, 9, 16], (5, 5))


def test_interrupt_cancels_running_jobs():
    started, cancelled = threading.Event(), threading.Event()

    def run_until_cancelled(index):
        if index == 0:
            return started.wait(30)
        started.set()
        try:
            for _ in range(3000):
                raise_if_cancelled()
                cancelled.wait(0.01)
        except CancelledError:
            cancelled.set()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_jobs(run_until_cancelled, [(0,), (1,)], 2, interrupt)
    assert cancelled.wait(10)


def test_all_cores_honours_the_cpu_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    arguments._get_cpu_count.cache_clear()
    assert arguments.get_thread_count(-1) == 1
    arguments._get_cpu_count.cache_clear()
