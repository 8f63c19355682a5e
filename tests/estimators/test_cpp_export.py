"""The C++ loader against the Python estimators. tests/cpp/models.cpp covers invalid exports."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import quadface as qf
from quadface._core import ExportedModel
from quadface.imaging.alignment import align_face
from quadface.imaging.preprocessing import Preprocessing, attach_preprocessing

TESTS_DIRECTORY = Path(__file__).parents[1]


@pytest.fixture
def export_model(tmp_path):
    def export_and_load(model):
        qf.export_cpp(model, tmp_path / "model.qfx")
        return ExportedModel(tmp_path / "model.qfx")

    return export_and_load


def assert_same_results(exported, model, probes):
    matches = model.rank(probes, 99)
    for probe, labels, scores in zip(probes, matches.labels, matches.scores, strict=True):
        assert exported.rank(probe, 99) == list(zip(map(str, labels), scores, strict=True))
    expected = [None if label is None else str(label) for label in model.predict(probes)]
    assert [exported.predict(probe) for probe in probes] == expected


@pytest.mark.parametrize(
    "model",
    [
        qf.FaceRecognizer(),
        qf.FaceClassifier(class_weight="balanced"),
        qf.QuadtreeLBPClassifier(0.5, merge=True, min_size=4),
        qf.QuadtreeLBPClassifier(n_neighbors=5),
        qf.QuadtreeLBPClassifier(regions=1, weighted=False, lbp=qf.LBP(12, 2.5, "circle", "ri")),
        qf.QuadtreeLBPClassifier(regions=qf.Regions.strips((48, 40), 3, overlap=0.5)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_export_gives_identical_labels_and_scores(model, faces, export_model):
    model.fit(faces.images[:32:2], faces.subjects[:32:2])
    assert_same_results(export_model(model), model, faces.images[1::2])


@pytest.mark.parametrize("name", ["FaceRecognizer", "FaceClassifier", "QuadtreeLBPClassifier"])
def test_migrated_model_file_exports(name, export_model):
    directory = TESTS_DIRECTORY / "models" / "v1"
    model = qf.load(directory / f"{name}.qf")
    assert_same_results(export_model(model), model, np.load(directory / "answers.npz")["probes"])


@pytest.mark.parametrize(
    "path", sorted(TESTS_DIRECTORY.glob("models/v*/*.qfx")), ids=lambda path: path.stem
)
def test_saved_export_gives_the_saved_scores(path):
    exported, expected = ExportedModel(path), np.load(path.with_name("answers.npz"))
    scores = [[score for _, score in exported.rank(probe, 2)] for probe in expected["probes"]]
    assert_allclose(scores, expected[path.stem], rtol=1e-4)


def test_format_1_gives_the_results_of_version_0_1_0():
    # Version 0.1.0 wrote both files, from synthetic faces.
    exported = ExportedModel(TESTS_DIRECTORY / "exports" / "format_1.txt")
    expected = np.load(TESTS_DIRECTORY / "exports" / "format_1_results.npz")
    labels, scores = np.transpose(
        [exported.rank(probe, 2) for probe in expected["probes"]], (2, 0, 1)
    )
    assert_array_equal(labels.astype(int), expected["class_indices"])
    assert_allclose(scores.astype(float), expected["scores"], rtol=1e-12)


def test_thresholds_give_identical_decisions(export_model):
    faces = qf.datasets.make_faces(50, 2, size=(48, 40))
    model = qf.FaceRecognizer().fit(faces.images[:20:2], faces.subjects[:20:2])
    model.calibrate(faces.images[40:], 0.1, groups=faces.subjects[40:])
    exported, probes, claim = export_model(model), faces.images[1:40:2], faces.subjects[0]
    matches, verification = model.identify(probes), model.verify(probes, claim)
    assert set(matches.known) == set(verification.accepted) == {False, True}
    expected = np.where(matches.known, matches.labels[:, 0], None).tolist()
    assert [exported.identify(probe) for probe in probes] == expected
    assert [exported.verify(probe, claim) for probe in probes] == list(
        zip(verification.accepted, verification.scores, strict=True)
    )
    assert_same_results(exported, model, probes)


@pytest.mark.parametrize("frame", ["paper", "head"])
def test_alignment_uses_the_model_frame(frame, faces, export_model):
    preprocessing = Preprocessing((48, 40), "eyes", frame=frame)
    crops = attach_preprocessing(faces.images[:8], preprocessing)
    exported = export_model(qf.FaceRecognizer().fit(crops, faces.subjects[:8]))
    photo, eyes = qf.resize(faces.images[0], (240, 200)), [(135.5, 92), (66, 90.25)]
    assert_array_equal(exported.align(photo, eyes), align_face(photo, eyes, (48, 40), frame))
    with pytest.raises(ValueError, match="call align"):
        exported.resize(photo)

    crops = attach_preprocessing(faces.images[:8], replace(preprocessing, alignment="none"))
    exported = export_model(qf.FaceRecognizer().fit(crops, faces.subjects[:8]))
    assert_array_equal(exported.resize(photo), qf.resize(photo, (48, 40)))
    with pytest.raises(ValueError, match="call resize"):
        exported.align(photo, eyes)


def test_alignment_repeats_a_resize_to_another_aspect_ratio(faces, export_model):
    crops = attach_preprocessing(faces.images[:8], Preprocessing((48, 40), "eyes"))
    exported = export_model(qf.FaceRecognizer().fit(qf.resize(crops, (32, 60)), faces.subjects[:8]))
    photo, eyes = faces.images[0], [(12, 18), (27, 19)]
    assert_array_equal(
        exported.align(photo, eyes), qf.resize(qf.align(photo, eyes, (72, 60)), (32, 60))
    )


def test_labels_of_any_type_become_text(faces, export_model):
    labels = ["Zoë 李", "two\nlines", "", 7, ("ana", 1), 2.5]
    model = qf.QuadtreeLBPClassifier(regions=2, weighted=False).fit(faces.images[:6], labels)
    assert export_model(model).get_labels() == list(map(str, model.classes_))


def test_unsupported_model_raises_and_keeps_the_existing_file(faces, tmp_path):
    path = tmp_path / "model.qfx"
    path.write_text("previous")
    for model, message in [
        (qf.SubspaceClassifier(), "not a SubspaceClassifier"),
        (qf.FaceClassifier(), "call fit"),
        (qf.FaceRecognizer().fit(faces.images[:8:4], [1, "1"]), "same text"),
    ]:
        with pytest.raises(ValueError, match=message):
            qf.export_cpp(model, path)
    assert path.read_text() == "previous"


def test_custom_extractor_raises(faces, tmp_path):
    class PixelExtractor(qf.DescriptorExtractor):
        spec = qf.ComponentSpec("pixels", 1, {})

        def compute_descriptors(self, crops):
            return np.reshape(crops, (len(crops), -1))

    model = qf.FaceRecognizer(PixelExtractor()).fit(faces.images[:8], faces.subjects[:8])
    with pytest.raises(ValueError, match="PixelExtractor"):
        qf.export_cpp(model, tmp_path / "model.qfx")


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX")
def test_export_is_private(faces, tmp_path):
    qf.export_cpp(qf.FaceRecognizer().fit(faces.images[:1], ["ana"]), tmp_path / "model.qfx")
    assert (tmp_path / "model.qfx").stat().st_mode & 0o777 == 0o600


def test_other_files_raise_with_the_path(tmp_path):
    for path, message in [
        (TESTS_DIRECTORY / "models" / "v1" / "FaceRecognizer.qf", "quadface.export_cpp"),
        (tmp_path, "not a regular file"),
        (tmp_path / "missing.qfx", "missing.qfx"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            ExportedModel(path)
