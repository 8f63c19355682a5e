import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.feature import hog
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity

import quadface as qf


class HogExtractor(qf.DescriptorExtractor):
    def __init__(self, cell_size=16):
        self.cell_size = cell_size

    @property
    def spec(self):
        return qf.ComponentSpec("hog", 1, {"cell_size": self.cell_size})

    def compute_descriptors(self, crops):
        return [
            hog(crop, pixels_per_cell=(self.cell_size,) * 2, cells_per_block=(2, 2))
            for crop in crops
        ]


def test_hog_extractor_enrolls_identifies_calibrates_saves_and_loads(tmp_path):
    faces = qf.datasets.make_faces(100, 3, size=(96, 96))
    images, subjects = faces.images, faces.subjects
    people = qf.FaceRecognizer(HogExtractor()).enroll(images[:30:3], subjects[:30:3])
    people.enroll(images[1:30:3], subjects[1:30:3])
    assert people.score(images[2:30:3], subjects[2:30:3]) >= 0.9

    people.calibrate(images[30:200], 0.05, groups=subjects[30:200])
    assert people.identify(images[201:]).known.mean() <= 0.1
    assert people.identify(images[2:30:3]).known.mean() >= 0.5

    qf.save(people, tmp_path / "hog.qf")
    for restored in (
        qf.load(tmp_path / "hog.qf", extractor=HogExtractor()),
        pickle.loads(pickle.dumps(people)),
    ):
        assert_array_equal(
            restored.identify(images[:40]).scores, people.identify(images[:40]).scores
        )
        assert restored.calibration_ == people.calibration_
        assert clone(restored).extractor.spec == HogExtractor().spec


def test_scores_are_cosine_similarity_to_the_nearest_template(faces):
    people = qf.FaceRecognizer(HogExtractor()).fit(faces.images[::2], np.arange(24) // 2)
    vectors = np.array(HogExtractor().compute_descriptors(faces.images))
    expected = cosine_similarity(vectors[1::2], vectors[::2]).reshape(24, 12, 2).max(axis=2)
    matches = people.identify(faces.images[1::2], 12)
    assert_allclose(matches.scores, -np.sort(-expected), atol=1e-6)
    assert_array_equal(matches.labels[:, 0], expected.argmax(axis=1))
    assert_allclose(people.verify(faces.images[1::2], 3).scores, expected[:, 3], atol=1e-6)


def test_load_requires_the_extractor_of_the_stored_spec(faces, tmp_path):
    for name, extractor in (("hog.qf", HogExtractor()), ("lbp.qf", None)):
        qf.save(qf.FaceRecognizer(extractor).fit(faces.images[:2], [0, 1]), tmp_path / name)
    for name, extractor, message in [
        ("hog.qf", None, "pass it as"),
        ("hog.qf", HogExtractor(4), "'cell_size': 16.*'cell_size': 4"),
        ("lbp.qf", HogExtractor(), "omit extractor"),
    ]:
        with pytest.raises(ValueError, match=message):
            qf.load(tmp_path / name, extractor=extractor)


def test_extractor_modified_after_fit_raises(faces):
    people = qf.FaceRecognizer(HogExtractor()).fit(faces.images[:2], [0, 1])
    expected = people.identify(faces.images[2]).scores
    people.extractor.cell_size = 4
    for call in (
        lambda: people.identify(faces.images[2]),
        lambda: people.verify(faces.images[2], 0),
        lambda: people.enroll(faces.images[2], 0),
        lambda: pickle.dumps(people),
    ):
        with pytest.raises(ValueError, match=r"'cell_size': 16.*'cell_size': 4"):
            call()
    people.extractor.cell_size = 16
    assert_array_equal(people.identify(faces.images[2]).scores, expected)


@pytest.mark.parametrize(
    ("compute", "error_type", "message"),
    [
        (lambda crops: 1 / 0, ZeroDivisionError, "division"),
        (lambda crops: np.ones((1, 4)), ValueError, r"expected \(3, length\)"),
        (lambda crops: np.full((3, 4), np.nan), ValueError, "NaN"),
    ],
)
def test_extractor_errors_propagate(faces, compute, error_type, message):
    extractor = HogExtractor()
    extractor.compute_descriptors = compute
    with pytest.raises(error_type, match=message):
        qf.FaceRecognizer(extractor).fit(faces.images[:3], [0, 1, 2])


def test_calibration_from_the_gallery_follows_its_size():
    # Every other image is neutral, since HOG does not match across expressions.
    images = qf.datasets.make_faces(50, 4, size=(96, 96)).images[::2]
    people = qf.FaceRecognizer(HogExtractor()).fit(images[:20:2], range(10)).calibrate(None, 0.05)
    people.enroll(images[20:40:2], range(10, 20))
    assert people.identify(images[40:]).known.mean() <= 0.1
    assert people.identify(images[1:40:2]).known.mean() >= 0.5
    for label in range(4, 20):
        people.forget(label)
    assert not people.identify(images[0])
