"""Limits, threads, forks and Ctrl-C. Whatever could hang or exhaust memory runs in a child."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import quadface as qf

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits, signals and fork")


def child(script, *arguments, **environment):
    source = "import os, signal, sys, numpy as np, quadface as qf\n" + textwrap.dedent(script)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | environment
    done = subprocess.run(
        [sys.executable, "-c", source, *arguments],
        capture_output=True,
        text=True,
        timeout=120,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_the_stages_import_nothing_heavier_than_numpy():
    script = """
        images = qf.equalize(np.random.rand(4, 32, 32))
        regions = qf.Regions.quadtree(qf.relevance_map(qf.tan_triggs(images), [0, 1, 0, 1]), 0.5)
        qf.borda(qf.chi_square(qf.LBP().histograms(images, regions))[None])
        qf.align(images[0], [(8, 8), (24, 8)]), qf.IntegralHistogram, qf.compat.local_binary_pattern
        print(sorted({"scipy", "sklearn", "PIL", "matplotlib", "joblib", "cv2"} & set(sys.modules)))
    """
    assert child(script) == ["[]"]


def test_the_environment_forces_an_instruction_set():
    baseline = qf.instruction_sets()[0]
    assert child("print(qf.instruction_set())", QUADFACE_SIMD=baseline) == [baseline]
    script = "try: qf.LBP()\nexcept ValueError as error: print(error)"
    assert "QUADFACE_SIMD is 'mmx'" in child(script, QUADFACE_SIMD="mmx")[0]


@linux
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(tmp_path):
    with (tmp_path / "huge.qf").open("wb") as file:
        file.truncate(2**36 + 1)
    (tmp_path / "huge.pgm").write_bytes(b"P5 60000 60000 255 ")
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        def blank(*shape, dtype="u1"): return np.broadcast_to(np.zeros(1, dtype), shape)
        grid = qf.Regions.grid((64, 64), 8, 8)
        for call in [
            lambda: qf.LBP().codes(blank(10**5, 10**5)),
            lambda: qf.LBP().codes(blank(10**7, 128, 128, dtype="i8")),
            lambda: qf.LBP(24, 3, "circle", "none").histograms(blank(9, 64, 64), grid),
            lambda: qf.IntegralHistogram(blank(4000, 3000), 256),
            lambda: qf.IntegralHistogram(blank(2, 2), 2**25),
            lambda: qf.Regions.grid((4000, 3000), 4000, 3000),
            lambda: qf.Regions.grid((10**6, 10**6), 2, 2),
            lambda: qf.Regions.grid((4000, 3000), 100, 100).masks(),
            lambda: qf.chi_square(blank(10**6, 2)),
            lambda: qf.resize(blank(2, 2), (10**6, 10**6)),
            lambda: qf.align(blank(9, 9), [(1, 1), (7, 1)], (10**5, 10**5)),
            lambda: qf.FaceRecognizer().fit(blank(10**5, 10**5, dtype="f4"), [0]),
            lambda: qf.SubspaceClassifier().fit(np.zeros((40000, 128, 128), "u1"), [0, 1] * 20000),
            lambda: qf.load(sys.argv[1] + "/huge.qf"),
            lambda: qf.load_faces(sys.argv[1] + "/huge.pgm"),
        ]:
            try: print(call())
            except ValueError as error: print("limit" in str(error) or "between" in str(error))
    """
    assert child(script, tmp_path) == ["True"] * 15


@linux
def test_ctrl_c_stops_long_calls_and_leaves_models_whole():
    # Each call would outlast the child's time limit, or change the model, if it ran to its end.
    script = """
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        faces = qf.datasets.make_faces(4, 2, (32, 32))
        people = qf.FaceRecognizer(n_jobs=2).fit(faces.images, faces.subjects)
        before = people.identify(faces.images, 4).scores
        many = np.broadcast_to(faces.images[0], (10**6, 32, 32))
        for call in [
            lambda: qf.chi_square(np.ones((25000, 25000), "u1"), n_jobs=2),
            lambda: people.identify(many),
            lambda: people.enroll(many[:60000], "new"),
            lambda: people.fit(many[:60000], np.arange(60000)),
        ]:
            signal.setitimer(signal.ITIMER_REAL, 0.6)
            try: call()
            except KeyboardInterrupt:
                print((people.identify(faces.images, 9).scores == before).all())
    """
    assert child(script) == ["True"] * 4


@linux
def test_a_forked_child_can_use_threads_and_models():
    script = """
        import threading
        faces = qf.datasets.make_faces(10, 2, (64, 64))
        people = qf.FaceRecognizer(n_jobs=2).fit(faces.images, faces.subjects)
        index, rows = qf.ChiSquareIndex(), np.random.default_rng(0).poisson(4, (2000, 500))
        index.add(rows)
        def search():
            while True: index.search(rows, 1), people.predict(faces.images)
        threading.Thread(target=search, daemon=True).start()
        for _ in range(5):
            if os.fork() == 0:
                signal.alarm(20)
                index.add(rows[:1] + 9, n_jobs=2)
                whole = index.search(rows[:1] + 9, 1)[1][0, 0] == 2000
                new = faces.images[0, ::-1]
                os._exit(0 if whole and people.enroll(new, "new").predict(new)[0] == "new" else 1)
            print(os.wait()[1], flush=True)
        os._exit(0)
    """
    assert child(script) == ["0"] * 5


def test_enrolling_while_searching_loses_nothing(faces):
    people, index = qf.FaceRecognizer().fit(faces.images[:1], [0]), qf.ChiSquareIndex()

    def work(number):
        people.enroll(faces.images[number], number)
        index.add([[number, 1]])
        return people.predict(faces.images[number])[0], index.search([[number, 1]], 1)[0][0, 0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 48))) == [(number, 0) for number in range(1, 48)]
    assert (len(people.classes_), len(index)) == (48, 47)


@pytest.mark.parametrize("n_jobs", [2, 5, -1])
def test_results_do_not_depend_on_n_jobs(n_jobs, random):
    images, grid = (
        random.integers(256, size=(300, 61, 67), dtype=np.uint8),
        qf.Regions.grid((61, 67), 5, 5),
    )
    counts = qf.LBP().histograms(images, grid)
    for stage in [
        lambda **jobs: qf.LBP(12, 2, "circle").codes(images, **jobs),
        lambda **jobs: qf.LBP().histograms(images, grid, **jobs),
        lambda **jobs: qf.IntegralHistogram(images[:40] % 9, 9, **jobs).histograms(grid, **jobs),
        lambda **jobs: qf.chi_square(counts, **jobs),
        lambda **jobs: qf.equalize(images, **jobs),
        lambda **jobs: qf.tan_triggs(images, **jobs),
        lambda **jobs: qf.resize(images, (40, 90), **jobs),
        lambda **jobs: qf.relevance_map(images, np.arange(300) % 3, **jobs),
    ]:
        assert_array_equal(stage(n_jobs=n_jobs), stage())
