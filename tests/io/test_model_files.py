import asyncio
import io
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import quadface as qf
from quadface.io.model_files import compute_checksum

MODELS = Path(__file__).parents[1] / "models"
FIXTURES = sorted(MODELS.glob("v*/*.qf"))
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")


def compute_result(model, expected):
    if isinstance(model, qf.ChiSquareKNN):
        return model.kneighbors(expected["LBPFeatures"])[0]
    return (
        model.rank(expected["probes"], 2).scores
        if hasattr(model, "rank")
        else model.transform(expected["probes"])
    )


def read_contents(path):
    with safe_open(path, "numpy") as file:
        return file.metadata(), load_file(path)


@pytest.fixture
def gallery(faces, tmp_path):
    qf.save(qf.FaceRecognizer().fit(faces.images[:8:4], ["ana", "bo"]), tmp_path / "gallery")
    return tmp_path / "gallery"


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_give_the_saved_results(path, instruction_set, tmp_path):
    expected, model = dict(np.load(path.with_name("answers.npz"))), qf.load(path)
    assert_allclose(compute_result(model, expected), expected[path.stem], rtol=1e-4)
    qf.save(model, tmp_path / "again")
    again = qf.load(tmp_path / "again")
    assert_array_equal(compute_result(again, expected), compute_result(model, expected))
    assert again.get_params() == model.get_params()
    assert getattr(again, "calibration_", None) == getattr(model, "calibration_", None)


def test_a_fortran_ordered_parameter_survives(faces, tmp_path, random):
    relevance = np.asfortranarray(random.random((48, 40)))
    qf.save(qf.QuadtreeLBPClassifier(relevance=relevance), tmp_path / "unfitted")
    assert_array_equal(
        qf.load(tmp_path / "unfitted").fit(faces.images, faces.labels).relevance_, relevance
    )


def test_forgetting_leaves_nothing_of_the_person(gallery, faces):
    before = read_contents(gallery)
    with qf.edit(gallery) as people:
        people.enroll(faces.images[8:12], "a very secret name")
    with qf.edit(gallery) as people:
        people.forget("a very secret name")
    assert read_contents(gallery)[0] == before[0]  # which holds the checksum of all the arrays
    assert [path.name for path in gallery.parent.iterdir() if path.stat().st_size] == ["gallery"]


def test_damaged_and_foreign_files_raise_with_the_path(gallery, random):
    original, (metadata, arrays) = gallery.read_bytes(), read_contents(gallery)
    damaged = [b"", pickle.dumps({}), original + b"\0", original.replace(b"ana", b"eve")]
    damaged += [original[:length] for length in (4, 100, len(original) - 1)]
    for offset in [*random.integers(600, size=150), *random.integers(len(original), size=20)]:
        damaged.append(original[:offset] + bytes([original[offset] ^ 4]) + original[offset + 1 :])
    for content in damaged:
        gallery.write_bytes(content)
        with pytest.raises(ValueError, match="gallery"):
            qf.load(gallery)
    for changed, message in [
        (None, "not a quadface model"),
        (metadata | {"version": "3"}, "upgrade quadface"),
    ]:
        save_file(arrays, gallery, changed)
        with pytest.raises(ValueError, match=message):
            qf.load(gallery)


def iterate_nodes(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from iterate_nodes(tree[key])


def corrupt_model(tree, arrays, random):
    if random.random() < 0.6:
        nodes = list(iterate_nodes(tree))
        (holder, key), (other, other_key) = (nodes[i] for i in random.integers(len(nodes), size=2))
        invalid_values = [
            None,
            -1,
            0,
            2**31,
            10**30,
            0.5,
            True,
            "",
            "os.system",
            [],
            [[]],
            {},
            json.loads(json.dumps(other[other_key])),
        ]
        holder[key] = invalid_values[random.integers(len(invalid_values))]
        return
    name = random.choice(list(arrays))
    array = arrays[name]
    invalid_values = [
        array[1:],
        array[..., 1:],
        array[None],
        array[:0],
        array.T,
        array.astype("f4"),
        array.astype("i8"),
        array * 0,
        array * np.nan,
        -1 - array.astype(int),
    ]
    arrays[name] = invalid_values[random.integers(len(invalid_values))].copy()


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_corrupt_model_with_valid_checksum_raises_or_works(path, tmp_path, random):
    expected, error_count = dict(np.load(path.with_name("answers.npz"))), 0
    for _ in range(int(os.environ.get("QUADFACE_FUZZ_ROUNDS", 200))):
        metadata, arrays = read_contents(path)
        del metadata["sha256"]
        corrupt_model(tree := json.loads(metadata["model"]), arrays, random)
        metadata["model"] = json.dumps(tree)
        save_file(
            arrays, tmp_path / "fuzzed", metadata | {"sha256": compute_checksum(metadata, arrays)}
        )
        try:
            scores = compute_result(qf.load(tmp_path / "fuzzed").set_params(n_jobs=None), expected)
        except ValueError as error:
            assert "checksum" not in str(error)  # noqa: PT017
            error_count += 1
        else:
            assert np.isfinite(scores).all()
    assert error_count > 50


@posix
def test_new_file_is_private_and_replaced_file_keeps_mode_owner_and_link(gallery):
    assert gallery.stat().st_mode & 0o777 == 0o600
    gallery.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(gallery, 1234, 5678)
    before = gallery.stat()
    (link := gallery.with_name("link")).symlink_to(gallery)
    with qf.edit(link) as people:
        people.forget("bo")
    after = gallery.stat()
    assert (after.st_mode, after.st_uid, after.st_gid) == (
        before.st_mode,
        before.st_uid,
        before.st_gid,
    )
    assert qf.load(gallery).classes_.tolist() == ["ana"]


@posix
@pytest.mark.parametrize(
    "injected_fault",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))",
        "os.fsync = lambda _: os.kill(os.getpid(), 9)",
    ],
    ids=["full disk", "kill"],
)
def test_save_is_atomic_on_write_failure(gallery, injected_fault):
    before = gallery.read_bytes()
    script = (
        "import os, resource, sys, quadface as qf\n"
        f"with qf.edit(sys.argv[1]) as people: people.forget('bo'); {injected_fault}"
    )
    failed = subprocess.run([sys.executable, "-c", script, gallery], capture_output=True, text=True)
    assert failed.returncode == -9 or "OSError" in failed.stderr
    assert gallery.read_bytes() == before
    with qf.edit(gallery) as people:
        people.forget("ana")
    assert [path.name for path in gallery.parent.iterdir() if path.stat().st_size] == ["gallery"]


def test_a_failed_edit_saves_nothing(gallery):
    with pytest.raises(ValueError, match="not enrolled"), qf.edit(gallery) as people:
        people.forget("ana").forget("nobody")
    assert len(qf.load(gallery).classes_) == 2


def test_writers_in_threads_and_processes_lose_nothing(gallery):
    script = (
        "import quadface as qf\n"
        "for n, image in enumerate(qf.datasets.make_faces(5, 1, (48, 40), ord(who)).images):\n"
        " with qf.edit(path) as people: people.enroll(image, f'{who}{n}')"
    )

    def write(who):
        if who in "ab":
            exec(script, {"path": gallery, "who": who})
        else:
            subprocess.run(
                [sys.executable, "-c", f"path, who = {str(gallery)!r}, {who!r}\n{script}"],
                check=True,
            )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, "abcd"))
    assert len(qf.load(gallery).classes_) == 22


def test_save_rejects_unsupported_models_and_labels(faces, tmp_path):
    with pytest.raises(ValueError, match="takes a quadface estimator"):
        qf.save(tmp_path / "swapped", qf.FaceRecognizer())
    with pytest.raises(ValueError, match="cannot hold"):
        qf.save(qf.FaceRecognizer().fit(faces.images[:1], [frozenset()]), tmp_path / "model")


def test_nested_edit_raises_and_outer_edit_is_saved(gallery):
    with qf.edit(gallery) as people:
        people.forget("bo")
        with pytest.raises(RuntimeError, match="already open"), qf.edit(gallery):
            pass
    assert qf.load(gallery).classes_.tolist() == ["ana"]


def test_interleaved_asyncio_edits_raise_instead_of_losing_an_update(gallery, faces):
    async def enroll(index):
        with qf.edit(gallery) as people:
            await asyncio.sleep(0)
            people.enroll(faces.images[index], str(index))

    async def enroll_both():
        return await asyncio.gather(enroll(8), enroll(12), return_exceptions=True)

    assert [type(result) for result in asyncio.run(enroll_both())] == [type(None), RuntimeError]
    assert qf.load(gallery).classes_.tolist() == ["8", "ana", "bo"]


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
@pytest.mark.parametrize(("lock_owner", "expected"), [("kept", "saved"), ("root", "delete it")])
def test_lock_file_of_another_user_works_or_names_the_remedy(gallery, lock_owner, expected):
    os.chown(gallery, 1234, 1234)
    os.chown(gallery.parent, 1234, 1234)
    # The first edit imports every module; the chroot hides the private parent directories.
    script = """if True:
        import os, sys, quadface as qf
        with qf.edit(sys.argv[1]): pass
        if sys.argv[2] == "root": os.chown(os.path.dirname(sys.argv[1]) + "/.gallery.lock", 0, 0)
        os.chroot(os.path.dirname(sys.argv[1])), os.chdir("/"), os.setuid(1234)
        try:
            with qf.edit("/gallery"): pass
            print("saved")
        except PermissionError as error: print(error)
    """
    command = [sys.executable, "-c", script, gallery, lock_owner]
    assert expected in subprocess.check_output(command, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")
def test_load_needs_little_more_memory_than_the_file_and_reports_too_little(gallery, random):
    images = random.integers(256, size=(1500, 8, 8), dtype=np.uint8)
    qf.save(qf.FaceRecognizer().fit(images, range(1500)), gallery)
    script = """if True:
        import os, re, resource, sys, quadface as qf
        qf.load(sys.argv[2])
        used = 1024 * int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1])
        for factor in (0.5, 1.2):
            limit = used + int(factor * os.path.getsize(sys.argv[1]))
            resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
            try: print(len(qf.load(sys.argv[1]).classes_))
            except MemoryError as error: print(error)
    """
    command = [sys.executable, "-c", script, gallery, MODELS / "v1" / "FaceRecognizer.qf"]
    too_little, enough = subprocess.check_output(command, text=True).splitlines()
    assert "not enough memory to load" in too_little
    assert enough == "1500"


def test_file_truncated_during_load_raises(gallery, monkeypatch):
    def open_then_truncate(path, **options):
        file = safe_open(path, **options)
        os.truncate(path, 4096)
        return file

    monkeypatch.setattr("quadface.io.model_files.safe_open", open_then_truncate)
    with pytest.raises(ValueError, match="truncated"):
        qf.load(gallery)


@pytest.mark.parametrize(
    "path",
    sorted(MODELS.glob("v*/[A-Z]*.pickle")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_pickles_of_every_version_give_the_saved_results(path):
    expected, model = dict(np.load(path.with_name("answers.npz"))), pickle.loads(path.read_bytes())
    assert_allclose(compute_result(model, expected), expected[path.stem], rtol=1e-4)
    from_file = qf.load(path.with_suffix(".qf"))
    assert (type(model), model.get_params()) == (type(from_file), from_file.get_params())
    assert getattr(model, "calibration_", None) == getattr(from_file, "calibration_", None)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_pickle_refers_to_no_private_class(path):
    referenced = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            referenced.add(f"{module}.{name}")
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(qf.load(path)))).load()
    assert [name for name in referenced if "quadface" in name] == [
        "quadface.io.migrations.create_estimator"
    ]


def test_other_values_pickled_by_version_0_1_0_load():
    values = pickle.loads((MODELS / "v1" / "values.pickle").read_bytes())
    assert (values["lbp"], values["function"]) == (qf.LBP(16, 2, "circle"), qf.equalize)
    assert values["regions"] == qf.Regions.grid((8, 8), 2, 2)
    assert values["index"].search([[0, 3]], 1)[1].tolist() == [[1]]
    expected = qf.QuadtreeLBPClassifier(0.5, min_size=8, lbp=qf.LBP(radius=2))
    assert values["unfitted"].get_params() == expected.get_params()
    assert values["faces"].images.preprocessing.alignment == "detect"
    assert values["faces"].skipped[0].reason == "damaged"
    assert values["matches"].known.shape == values["verification"].accepted.shape == (3,)
    assert values["calibration"].strangers == 12
    assert values["attribute_result"].confusion.sum() == 16
    assert len(values["identity_result"].probes) == 8
    assert (len(values["quadtree_study"].best()), len(values["strips_study"].best())) == (4, 3)


@pytest.mark.parametrize("suffix", ["qf", "pickle"])
def test_migrated_gallery_can_grow(suffix, tmp_path):
    path = MODELS / "v1" / f"FaceRecognizer.{suffix}"
    people = qf.load(path) if suffix == "qf" else pickle.loads(path.read_bytes())
    images = qf.datasets.make_faces(8, 2, size=(32, 32)).images
    qf.save(people.enroll(images[4], "new"), tmp_path / "grown")
    ranked = qf.load(tmp_path / "grown").rank(images[[1, 3, 5]])
    assert ranked.labels[:, 0].tolist() == ["ana", 7, "new"]
