"""From images to crops: sources in memory, detectors, batches and the record of preprocessing."""

import io
import os
import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import protocols
import quadface as qf
from image_files import create_exif, encode_image, get_skip_reasons, write_image
from quadface.detection.protocol import Detection
from quadface.io import faces as faces_module
from quadface.io.aligned_images import write_aligned_image
from quadface.io.faces import FaceLoader, SkippedFilesWarning
from quadface.io.layouts import collect_entries
from quadface.support import jobs
from quadface.support.specs import ComponentSpec

EYES = [(10, 12), (30, 12)]
EYE_HEADINGS = "left_eye_x,left_eye_y,right_eye_x,right_eye_y"


def locate_fixed_eyes(image):
    return [EYES]


@dataclass
class FixedDetector:
    name: str = "fixed"

    @property
    def spec(self):
        return ComponentSpec(self.name)

    def detect_faces(self, image):
        self.last_shape = image.shape
        return [Detection((0, 0, 40, 48), EYES)]


def test_mixed_sizes_take_the_stated_or_the_most_common_size(tmp_path, faces):
    for name, size in (("a", (48, 40)), ("b", (960, 800)), ("c", (48, 40))):
        write_image(tmp_path / f"{name}.jpg", qf.resize(faces.images[0], size), quality=95)
    images = qf.load_faces(tmp_path, n_jobs=2).images.astype(int)
    assert images.shape == (3, 48, 40)
    assert abs(images[1] - images[0]).mean() < 5
    assert qf.load_faces(tmp_path, (20, 30)).images.shape == (3, 20, 30)


@pytest.mark.parametrize("detect", [False, locate_fixed_eyes, FixedDetector()])
def test_images_in_memory_equal_the_file(tmp_path, faces, detect):
    color = np.dstack(faces.images[:3])
    path = write_image(tmp_path / "a.png", np.rot90(color), exif=create_exif(6))
    expected = qf.load_faces(path, detect=detect).images
    data = path.read_bytes()
    (written_buffer := io.BytesIO()).write(data)
    with path.open("rb") as file:
        images = [data, bytearray(data), file, written_buffer, Image.open(io.BytesIO(data))]
        images += [color, color / 255, color.tolist(), color[None]]
        for image in images:
            loaded = qf.load_faces(image, detect=detect).images
            assert_array_equal(loaded, expected)
            assert loaded.preprocessing == expected.preprocessing
        assert_array_equal(qf.load_faces(iter(images), detect=detect).images, [expected[0]] * 9)


def test_damaged_image_in_memory_is_listed_by_index(faces):
    with pytest.warns(SkippedFilesWarning):
        loaded = qf.load_faces([faces.images[0], encode_image(faces.images[1], "PNG")[:200]])
    assert [*get_skip_reasons(loaded)] == ["<image 1>"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([None], "cv2.imread"),
        (io.StringIO("a"), "mode 'rb'"),
        ({"ana": "1.png"}, "dict"),
        (np.zeros(100), "shape"),
        ([], "no images"),
    ],
)
def test_invalid_source_names_the_cause(source, message):
    with pytest.raises(ValueError, match=message):
        qf.load_faces(source)


def test_no_face_or_several_is_reported_by_file(tmp_path, faces):
    for face_count in range(3):
        image = faces.images[0].copy()
        image[0, 0] = face_count
        write_image(tmp_path / f"{face_count}.png", image)
    with pytest.warns(SkippedFilesWarning):
        loaded = qf.load_faces(tmp_path, detect=lambda image: [EYES] * int(image[0, 0]))
    assert {name: reason[:7] for name, reason in get_skip_reasons(loaded).items()} == {
        "0.png": "no face",
        "2.png": "2 faces",
    }
    assert loaded.images.shape == (1, 128, 128)


def test_detector_receives_color_and_function_receives_gray(faces):
    color, detector, shapes = np.dstack(faces.images[:3]), FixedDetector(), []
    qf.load_faces(color, detect=detector)
    loaded = qf.load_faces(color, detect=lambda image: shapes.append(image.shape) or [EYES])
    assert (detector.last_shape, shapes) == ((48, 40, 3), [(48, 40)])
    assert_array_equal(loaded.images[0], qf.align(color, EYES))


@pytest.mark.parametrize("error_type", [ValueError, OSError, KeyError])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_detector_exception_propagates(faces, error_type, n_jobs):
    def raise_error(image):
        raise error_type("injected")

    detector = FixedDetector()
    detector.detect_faces = raise_error
    for detect in (detector, raise_error):
        with pytest.raises(error_type, match=r"^'?injected"):
            qf.load_faces(faces.images[:4], detect=detect, n_jobs=n_jobs)


@pytest.mark.parametrize("name", ["cascade", "yunet"])
def test_builtin_detector_is_recorded_and_reused(name):
    directory = protocols.find_dataset_path("orl")
    if name == "yunet" and "QUADFACE_MODELS" not in os.environ:
        pytest.skip("QUADFACE_MODELS is not set")

    def create_scene(person, index, position):
        scene = Image.new("L", (400, 300), 120)
        scene.paste(Image.open(directory / f"s{person}/{index}.pgm").resize((138, 168)), position)
        return scene

    gallery = qf.load_faces([create_scene(p, 1, (40, 30)) for p in (1, 5, 7)], detect=name)
    model = qf.FaceRecognizer().fit(gallery.images, [1, 5, 7])
    assert model.preprocessing_.detector.name == name
    probes = qf.load_faces([create_scene(p, 3, (200, 90)) for p in (7, 1, 5)], like=model)
    assert model.predict(probes.images).tolist() == [7, 1, 5]
    with pytest.raises(ValueError, match=r"no face was found.*min_face_size"):
        qf.load_faces(Image.new("L", (400, 300)), detect=name)
    with pytest.raises(ValueError, match="another detector"):
        qf.load_faces(create_scene(1, 1, (0, 0)), like=model, detect=FixedDetector())


def test_crops_of_two_detectors_or_frames_never_mix(faces):
    crops, other_detector, other_frame = (
        qf.load_faces(faces.images[:8:4], detect=detect).images
        for detect in (FixedDetector(), FixedDetector("other"), locate_fixed_eyes)
    )
    model = qf.FaceRecognizer().fit(crops, [0, 1])
    for others in (other_detector, other_frame):
        with pytest.raises(ValueError, match="like=model"):
            model.predict(others)
        with pytest.raises(ValueError, match="like=model"):
            model.enroll(others, 2)
        with pytest.raises(ValueError, match="same options"):
            np.concatenate([crops, others])
        with pytest.raises(ValueError, match="same options"):
            qf.FaceRecognizer().fit([crops[0], others[1]], [0, 1])
    with pytest.raises(ValueError, match="custom detector 'fixed'"):
        qf.load_faces(faces.images[0], like=model, detect=True)


@pytest.mark.parametrize("names", [("0.png", "1.png"), ("1.png", "0.png")])
def test_aligned_and_raw_files_are_prepared_alike_or_raise(tmp_path, faces, names):
    expected = qf.load_faces(faces.images[0], detect=FixedDetector()).images
    write_aligned_image(expected[0], expected.preprocessing, tmp_path / names[0])
    write_image(tmp_path / names[1], faces.images[0])
    with pytest.raises(ValueError, match=f"{names[1]} must be aligned too"):
        qf.load_faces(tmp_path)
    assert_array_equal(qf.load_faces(tmp_path, detect=FixedDetector()).images, [expected[0]] * 2)


def test_model_records_its_preprocessing(tmp_path, faces):
    rows = [f"path,label,{EYE_HEADINGS}"]
    for index in range(4):
        image = np.pad(qf.resize(faces.images[4 * index], (960, 800)), 101)
        write_image(tmp_path / f"{index}.jpg", image, quality=95)
        rows.append(f"{index}.jpg,p{index},701,341,301,341")
    (tmp_path / "faces.csv").write_text("\n".join(rows))
    loaded = qf.load_faces(tmp_path / "faces.csv", (64, 64))
    expected = qf.align(
        np.asarray(Image.open(tmp_path / "0.jpg")), [(301, 341), (701, 341)], (64, 64)
    )
    assert abs(loaded.images[0].astype(int) - expected).mean() < 2

    qf.save(qf.FaceRecognizer().fit(loaded.images[:3], loaded.labels[:3]), tmp_path / "model")
    model = qf.load(tmp_path / "model")
    assert model.preprocessing_ == qf.Preprocessing((64, 64), "eyes")
    assert_array_equal(qf.load_faces(tmp_path / "faces.csv", like=model).images, loaded.images)
    with pytest.raises(ValueError, match="must be aligned too"):
        qf.load_faces(tmp_path / "0.jpg", like=model)
    with pytest.raises(ValueError, match="like=model"):
        model.predict(qf.load_faces(tmp_path / "0.jpg", (64, 64)).images)


@pytest.mark.parametrize(
    "transform",
    [
        lambda images: np.concatenate([images[:1], images[1:]]),
        lambda images: np.stack(list(images)),
        lambda images: images / 255,
        lambda images: pickle.loads(pickle.dumps(images)),
        lambda images: qf.tan_triggs(images) * 12 + 128,
        lambda images: qf.resize(images, (64, 64)),
        lambda images: [qf.equalize(image) for image in images],
        qf.equalize,
    ],
)
def test_alignment_survives_array_operations(faces, transform):
    images = transform(qf.load_faces(faces.images[:2], detect=locate_fixed_eyes).images)
    assert qf.FaceRecognizer().fit(images, [0, 1]).preprocessing_.alignment == "custom"


def test_resizing_to_another_aspect_ratio_is_repeated_for_probes(tmp_path, faces):
    aligned = qf.load_faces(faces.images[:2], detect=locate_fixed_eyes).images
    resized = qf.resize(aligned, (96, 64))
    qf.save(qf.FaceRecognizer().fit(resized, [0, 1]), tmp_path / "model")
    model = qf.load(tmp_path / "model")
    probes = qf.load_faces(faces.images[:2], like=model, detect=locate_fixed_eyes).images
    unstretched = qf.load_faces(faces.images[:2], (96, 64), detect=locate_fixed_eyes).images
    error, unstretched_error = (abs(i.astype(int) - resized).mean() for i in (probes, unstretched))
    assert error < unstretched_error / 4


def test_aligned_images_do_not_meet_a_model_of_unaligned_ones(faces):
    model = qf.FaceRecognizer().fit(qf.load_faces(faces.images[0]).images, [0])
    with pytest.raises(ValueError, match="anew"):
        qf.load_faces(faces.images[0], like=model, detect=locate_fixed_eyes)
    with pytest.raises(ValueError, match="like=model"):
        model.enroll(qf.load_faces(faces.images[4], (48, 40), detect=locate_fixed_eyes).images, 1)


def test_model_of_arrays_takes_the_alignment_from_the_caller(faces):
    gallery = np.array([qf.align(image, EYES) for image in faces.images[:12:4]])
    model = qf.FaceRecognizer().fit(gallery, [0, 1, 2])
    with pytest.warns(UserWarning, match="fitted on arrays"):
        qf.load_faces(faces.images[0], like=model)
    probes = qf.load_faces(faces.images[[10, 2, 6]], like=model, detect=locate_fixed_eyes).images
    assert_array_equal(probes[0], qf.align(faces.images[10], EYES))
    assert model.predict(probes).tolist() == [2, 0, 1]


def test_label_without_a_usable_image_is_named(tmp_path, faces):
    write_image(tmp_path / "ana" / "0.png", faces.images[0])
    (tmp_path / "bo").mkdir()
    (tmp_path / "bo" / "0.png").write_bytes(b"cut")
    with pytest.warns(SkippedFilesWarning), pytest.warns(UserWarning, match="left of.*'bo'"):
        qf.load_faces(tmp_path)


def test_batches_equal_one_load_in_bounded_memory(faces, monkeypatch):
    size = 256, 256
    files = [encode_image(image, "PNG") for image in faces.images] * 4
    expected, steps = qf.load_faces(files, size).images, []
    monkeypatch.setattr(jobs, "_BATCH_BYTES", 10 * expected[0].nbytes)
    loader, offset = FaceLoader(collect_entries(files), size), 0
    tracemalloc.start()
    try:
        for batch in loader.iterate_batches(lambda *step: steps.append(step)):
            assert np.array_equal(batch.images, expected[offset : offset + 10])
            offset += len(batch)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < expected.nbytes / 3
    assert steps == [(index + 1, len(files)) for index in range(len(files))]


@pytest.mark.parametrize("size", [None, (16, 16), (100, 90)])
def test_crops_do_not_depend_on_read_ahead(faces, monkeypatch, size):
    shapes = [(48, 40), (48, 40), (240, 200)]
    files = [encode_image(qf.resize(faces.images[0], shape), "JPEG") for shape in shapes]
    expected = qf.load_faces(files, size).images
    monkeypatch.setattr(faces_module, "_MAX_READ_AHEAD_BYTES", 0)
    assert_array_equal(qf.load_faces(files, size).images, expected)


def test_loading_crops_imports_no_heavy_library(tmp_path, faces):
    write_image(tmp_path / "a.png", qf.resize(faces.images[0], (300, 250)))
    code = "import sys, quadface; quadface.load_faces(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert {"cv2", "joblib", "ncnn", "pillow_heif", "scipy", "sklearn"}.isdisjoint(modules)
