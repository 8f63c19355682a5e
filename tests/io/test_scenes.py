"""Scenes are rejected by their content, and crops are not."""

import numpy as np
import pytest
from PIL import Image

import protocols
import quadface as qf
from image_files import write_image
from quadface.io import scenes


def create_scene(random, shape, face=None):
    """Return a synthetic background of smooth blobs, with `face` at a third of its width."""
    scene = qf.resize(random.integers(256, size=(18, 24), dtype=np.uint8), shape)
    if face is not None:
        side, top, left = min(shape) // 3, shape[0] // 3, shape[1] // 3
        scene[top : top + side, left : left + side] = qf.resize(face, (side, side))
    return scene


@pytest.mark.parametrize("shape", [(480, 640), (640, 480), (500, 500), (240, 320), (200, 200)])
def test_directory_of_scenes_raises_unless_size_is_given(tmp_path, faces, random, shape):
    for index in range(6):
        scene = create_scene(random, shape, faces.images[index])
        write_image(tmp_path / faces.subjects[index] / f"{index}.jpg", scene)
    with pytest.raises(ValueError, match=r"\d\.jpg.*whole scene.*--detect.*--size"):
        qf.load_faces(tmp_path)
    assert qf.load_faces(tmp_path, (48, 40)).images.shape == (6, 48, 40)


def test_scene_with_the_aspect_ratio_of_the_crops_raises(faces, random):
    model = qf.FaceRecognizer().fit(qf.load_faces(faces.images).images, faces.subjects)
    for scene in (create_scene(random, (576, 480), face) for face in (None, faces.images[0])):
        with pytest.raises(ValueError, match=r"<image 0>.*whole scene"):
            qf.load_faces(scene, like=model)
        with pytest.raises(ValueError, match=r"<image 48>.*whole scene"):
            qf.load_faces([faces.images, scene])


@pytest.mark.parametrize("shape", [(2400, 2000), (240, 320)])
def test_very_large_or_differently_shaped_image_raises(tmp_path, faces, shape):
    crop = faces.images[0]
    write_image(tmp_path / "a.png", crop)
    write_image(tmp_path / "b.png", crop)
    path = write_image(tmp_path / "c.jpg", qf.resize(crop, shape), quality=95)
    model = qf.FaceRecognizer().fit(qf.load_faces(crop).images, [0])
    for source, like in ((tmp_path, None), (path, model)):
        with pytest.raises(ValueError, match=r"c\.jpg.*--detect.*--size 48x40"):
            qf.load_faces(source, like=like)
        declared = qf.load_faces(source, (48, 40), like=like).images[-1]
        assert abs(declared.astype(int) - crop).mean() < 5


@pytest.mark.parametrize("size", [(160, 160), (300, 250), (400, 400), (300, 400)])
def test_synthetic_faces_are_crops(size):
    for image in qf.datasets.make_faces(8, 2, size).images:
        assert len(qf.load_faces(image)) == 1


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("orl", "s*/*.pgm"), ("fei", "**/*.jpg"), ("yale-b", "**/*E[+-]*.pgm"), ("lfw", "A*/*.jpg")],
)
def test_public_data_sets_are_crops(name, pattern):
    paths = sorted(protocols.find_dataset_path(name).glob(pattern))
    sample = paths[:: len(paths) // 30]
    # At their own size, ORL's images are too small to be checked.
    images = [Image.open(path).resize((276, 336)) for path in sample] if name == "orl" else sample
    assert len(qf.load_faces(images)) == len(sample)
    assert [len(qf.load_faces(image)) for image in images] == [1] * len(sample)


def test_blank_image_is_not_a_scene():
    assert len(qf.load_faces(np.zeros((400, 400), np.uint8))) == 1


def test_only_a_sample_is_scored(faces, monkeypatch):
    scored = []
    monkeypatch.setattr(scenes, "compute_crop_score", lambda *image: scored.append(image) or 0)
    qf.load_faces(qf.resize(faces.images, (200, 200)))
    assert len(scored) == 12
