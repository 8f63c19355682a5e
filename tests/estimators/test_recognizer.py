import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import quadface as qf
from quadface.imaging.preprocessing import Preprocessing, attach_preprocessing


@pytest.fixture(scope="module")
def large_face_dataset():
    return qf.datasets.make_faces(1033, 2, size=(40, 40), seed=2)


def assert_same_matches(first, second, probes):
    actual, expected = first.identify(probes, 9999), second.identify(probes, 9999)
    assert_array_equal(actual.labels, expected.labels)
    assert_array_equal(actual.scores, expected.scores)


@pytest.mark.parametrize("count", [20, 290, 1030])
def test_matches_do_not_depend_on_order_batches_or_removals(large_face_dataset, count, random):
    gallery, names, probes = (
        large_face_dataset.images[::2],
        large_face_dataset.subjects[::2],
        large_face_dataset.images[1:12:2],
    )
    fresh, grown = (
        qf.FaceRecognizer().fit(gallery[:count], names[:count]),
        qf.FaceRecognizer(n_jobs=2),
    )
    for batch in np.split(random.permutation(count + 3), [1, 2, 9]):
        grown.enroll(gallery[batch], names[batch])
    for name in names[count : count + 3]:
        grown.forget(name)
    assert_same_matches(fresh, grown, probes)
    matches = fresh.identify(probes, 9999)
    assert_array_equal(matches.labels[:, 0], names[:6])
    assert (np.diff(matches.scores) <= 0).all()
    assert all(sorted(row) == sorted(names[:count]) for row in matches.labels)
    assert_array_equal(fresh.identify(probes[3]).scores[0], matches.scores[3, :1])
    assert (
        fresh.verify(probes, names[:6]).scores.min()
        > fresh.verify(probes, matches.labels[:, -1]).scores.max()
    )


@pytest.mark.parametrize("method", ["fit", "enroll"])
def test_repeated_image_is_skipped_and_under_another_label_raises(faces, method):
    people = qf.FaceRecognizer().fit(faces.images[[0, 4, 0]], ["ana", "bo", "ana"])
    assert people.enroll(faces.images[[4, 5]], "bo").labels_.tolist() == ["ana", "bo", "bo"]
    with pytest.raises(ValueError, match=r"'twin'.*identical to an image of 'ana'") as raised:
        getattr(people, method)(faces.images[[0, 8, 0]], ["ana", "cy", "twin"])
    assert raised.value.image_index == 2
    assert people.labels_.tolist() == ["ana", "bo", "bo"]


def test_tuple_with_one_item_per_image_raises(faces):
    with pytest.raises(ValueError, match="ambiguous"):
        qf.FaceRecognizer().enroll(faces.images[:2], ("ana", 1))
    assert qf.FaceRecognizer().enroll(faces.images[:3], ("ana", 1)).classes_.tolist() == [
        ("ana", 1)
    ]


def test_crops_of_two_detectors_cannot_join_one_gallery(faces):
    def attach_detector(image_index, name):
        detector = name and qf.ComponentSpec(name)
        preprocessing = Preprocessing((48, 40), "detect" if name else "eyes", detector, "head")
        return attach_preprocessing(faces.images[[image_index]], preprocessing)

    people = qf.FaceRecognizer().fit(attach_detector(0, None), ["ana"])
    people.enroll(attach_detector(1, "first"), "ana")
    with pytest.raises(ValueError, match="first"):
        people.enroll(attach_detector(2, "second"), "ana")
    assert len(people.labels_) == 2


def test_failed_enrolment_changes_nothing(faces):
    people, untouched = (
        qf.FaceRecognizer().fit(faces.images[:8], faces.subjects[:8]) for _ in range(2)
    )
    invalid_images = faces.images[8:12].astype(float)
    invalid_images[3, 0, 0] = np.nan
    for images, labels in [
        (invalid_images, "x"),
        (faces.images[8:12], ["x"] * 3),
        (faces.images[8:12, 1:], "x"),
    ]:
        with pytest.raises(ValueError, match="images"):
            people.enroll(images, labels)
    for call in (lambda: people.forget("x"), lambda: people.verify(faces.images[0], "x")):
        with pytest.raises(ValueError, match="'x' is not enrolled"):
            call()
    assert_same_matches(people, untouched, faces.images)


def test_mixed_label_types_and_emptied_gallery(faces):
    people = qf.FaceRecognizer().enroll(faces.images[:2], 7).enroll(faces.images[4], "7")
    assert people.predict(faces.images[[3, 5]]).tolist() == [7, "7"]
    with pytest.raises(NotFittedError):
        people.forget(7).forget("7").predict(faces.images)
    assert people.preprocessing_.size == (48, 40)


def test_enrolling_singly_equals_one_fit():
    faces = qf.datasets.make_faces(20, 2, size=(32, 32))
    people = qf.FaceRecognizer()
    for image, subject in zip(faces.images[:37], faces.subjects, strict=False):
        people.enroll(image, subject)
    expected = (
        qf.FaceRecognizer().fit(faces.images[:37], faces.subjects[:37]).rank(faces.images[37:])
    )
    assert_array_equal(people.rank(faces.images[37:]).scores, expected.scores)
