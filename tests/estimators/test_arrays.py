"""Every kind of array that users bring, through the image functions and every classifier."""

import enum
import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import quadface as qf


def iterate_layouts(images, directory):
    np.save(directory / "images.npy", images)
    yield np.load(directory / "images.npy", mmap_mode="r")
    yield np.pad(images, 3)[3:-3, 3:-3, 3:-3]
    yield images.T.copy().T
    yield images[:, ::-1].copy()[:, ::-1]
    yield images[:, :, ::-1].copy()[:, :, ::-1]
    yield list(images)
    yield images.tolist()
    yield images.astype(np.int64)
    yield images[..., None]
    yield np.stack([images] * 3, axis=-1)
    yield np.stack([images] * 3 + [np.full_like(images, 255)], axis=-1)


def iterate_scales(images):
    yield from (
        images * np.uint16(257),
        (images * np.uint16(257)).astype(">u2"),
        images.astype("u2"),
    )
    yield from (images / 255, (images / 255).astype("f4"), images.astype("f4"), images.astype("f2"))
    yield [images[0] / 255, *images[1:]]


def test_function_results_are_equal_for_every_layout(faces, tmp_path):
    images, lbp = faces.images[:5], qf.LBP(8, 2, "circle")
    for variant in iterate_layouts(images, tmp_path):
        assert_array_equal(lbp.codes(variant), lbp.codes(images))
        assert_array_equal(qf.equalize(variant), qf.equalize(images))
        assert_array_equal(qf.t_map(variant, faces.labels[:5]), qf.t_map(images, faces.labels[:5]))


def test_lbp_compares_at_full_precision():
    for image in (np.array([[300, 299]], "u2"), np.array([[0.5, 0.5 - 1e-12]]), [[-70000, -70001]]):
        assert qf.LBP(mapping="none").codes(image)[0, 0] & 1 == 0


def test_model_results_are_equal_for_every_layout_and_scale(classifier, faces, tmp_path):
    images = faces.images[40:45]
    expected = classifier.fit(faces.images[:40], faces.labels[:40]).rank(images, 2)
    for variant in (*iterate_layouts(images, tmp_path), *iterate_scales(images)):
        assert_array_equal(classifier.rank(variant, 2).scores, expected.scores)
    assert classifier.predict(images[0]).tolist() == [expected.labels[0, 0]]
    assert_array_equal(
        classifier.fit(faces.images[:40] / 255, faces.labels[:40]).rank(images, 2).scores,
        expected.scores,
    )


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda images: images / 127.5 - 1, "range -0"),
        (lambda images: images / 100, "not a known pixel scale"),
        (lambda images: images * 4.0, "not a known pixel scale"),
        (lambda images: images * np.uint16(16), "uint16 in the range"),
        (lambda images: images.astype(int) * 257, "int64 in the range"),
        (
            lambda images: np.where(images == images.max(), np.nan, images),
            "images must not contain NaN",
        ),
        (
            lambda images: np.where(images == images.max(), np.inf, images),
            "images must not contain NaN",
        ),
        (lambda images: images.swapaxes(1, 2), r"\(40, 48\).*\(48, 40\).*swapped"),
        (lambda images: images[:, 1:], r"\(47, 40\).*\(48, 40\)"),
        (lambda images: np.stack([images[0]] * 3, axis=-1), r"images\[None\]"),
        (lambda images: [images[0], images[1, 1:]], "one shape"),
        (lambda images: images[:0], "at least one image"),
        (lambda images: images.astype(complex), "real numbers"),
        (lambda images: np.ma.masked_greater(images, 9), "masked"),
        (lambda images: ["photo.jpg"], "load_faces"),
    ],
)
def test_models_reject_bad_probes(classifier, faces, corrupt, message):
    classifier.fit(faces.images[:8], faces.labels[:8])
    with pytest.raises(ValueError, match=message):
        classifier.predict(corrupt(faces.images[:3]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_functions_reject_nan(dtype):
    images = np.ones((2, 9, 70), dtype)
    images[1, 8, 69] = np.nan
    for function in (
        qf.LBP().codes,
        qf.equalize,
        qf.tan_triggs,
        lambda batch: qf.t_map(batch, [0, 1]),
    ):
        with pytest.raises(ValueError, match="images must not contain NaN"):
            function(images)


def test_models_reject_bad_labels(classifier, faces):
    cases = [
        ([1, 2, 3], "4 images but 3"),
        ([1, 2, None, 1], "None"),
        ([1, 2, np.nan, 1], "NaN"),
        (np.eye(4), "flat"),
        (None, "needed"),
    ]
    if not isinstance(classifier, qf.FaceRecognizer):
        cases.append((list("aaaa"), "one class"))
    for labels, message in cases:
        with pytest.raises(ValueError, match=message):
            classifier.fit(faces.images[:4], labels)


def test_labels_that_numpy_would_merge_stay_apart(faces):
    person = enum.Enum("Person", {"ana": "ana", "bob": "bob"}, type=str)
    for names in ([person.ana, person.bob], [5, 2**63 + 1, 2**63 + 2], [uuid.UUID(int=1), "x"]):
        images = faces.images[: 4 * len(names) : 4]
        assert qf.FaceRecognizer().fit(images, names).predict(images).tolist() == names
        assert qf.FaceRecognizer().enroll(images, names[0]).classes_.tolist() == names[:1]


def test_pillow_images_and_columns_of_arrays_are_read_as_images(faces):
    grey = [Image.fromarray(image) for image in faces.images[:3]]
    palette_images = [photo.convert("P").remap_palette(list(range(255, -1, -1))) for photo in grey]
    for images in (grey, palette_images, pd.Series(list(faces.images[:3]))):
        assert (qf.equalize(images) == qf.equalize(faces.images[:3])).all()


def test_one_channel_image_is_one_image(classifier, faces):
    image = faces.images[0]
    classifier.fit(faces.images[:8], faces.labels[:8, None])
    for single in (image[..., None], Image.fromarray(image).convert("RGB")):
        assert_array_equal(classifier.rank(single, 2).scores, classifier.rank(image, 2).scores)


@pytest.mark.parametrize(
    "function",
    [
        qf.equalize,
        qf.tan_triggs,
        qf.LBP().codes,
        lambda image: qf.resize(image, (9, 8)),
        lambda image: qf.align(image, [(10, 12), (30, 12)]),
        lambda image: qf.load_faces(image).images,
        lambda image: qf.FaceRecognizer().enroll(image, "ana").identify(image).scores,
    ],
)
def test_functions_share_the_shape_rule(faces, function):
    image = faces.images[0]
    palette_image = Image.fromarray(image).convert("P").remap_palette(range(255, -1, -1))
    for single in (image[..., None], palette_image):
        assert_array_equal(function(single), function(image), strict=True)


def test_tuple_with_one_item_per_image_is_ambiguous(faces):
    with pytest.raises(ValueError, match="ambiguous"):
        qf.FaceRecognizer().enroll(faces.images[:2], ("ana", 1))
    assert qf.FaceRecognizer().enroll(faces.images[:3], ("ana", 1)).classes_.tolist() == [
        ("ana", 1)
    ]


def test_paths_and_flattened_rows_are_not_images(faces):
    for images, message in [
        (["a.jpg"], "load_faces"),
        (faces, "load_faces"),
        (faces.images.reshape(48, -1), "flattened"),
    ]:
        with pytest.raises(ValueError, match=message):
            qf.FaceRecognizer().enroll(images, "ana")
