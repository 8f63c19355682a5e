import hashlib
import io
import logging
import pickle
import subprocess
import sys
from datetime import UTC, datetime

import joblib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import quadface as qf
from quadface.descriptors.multiscale_lbp import MultiScaleLbpExtractor
from quadface.io.gallery_database import GalleryDatabase
from quadface.recognition import enrollment
from tile_components import (
    TileDetector,
    TileExtractor,
    draw_tiles,
    enroll_people,
    identify_labels,
    open_gallery,
    write_tiles,
)


@pytest.fixture
def gallery(tmp_path):
    with open_gallery(tmp_path / "people.qfdb") as gallery:
        enroll_people(gallery, range(5))
        yield gallery


def test_identify_names_every_face_and_rejects_strangers(gallery):
    known, stranger = gallery.identify(draw_tiles(3, 50, photo=9))
    assert (known.label, known.nearest_label, known.bbox) == ("p3", "p3", (0, 0, 32, 32))
    assert known.score > known.threshold == gallery.threshold > stranger.score
    assert stranger.label is None
    assert stranger.nearest_label in gallery.labels
    assert gallery.identify(draw_tiles()) == []
    assert [face.nearest_label for face in open_gallery().identify(draw_tiles(1))] == [None]


def test_identify_accepts_every_kind_of_image(gallery, tmp_path):
    path = write_tiles(tmp_path / "probe.png", 2, photo=5)
    data = path.read_bytes()
    for image in (path, str(path), data, io.BytesIO(data), Image.open(io.BytesIO(data))):
        assert [face.label for face in gallery.identify(image)] == ["p2"]
    assert gallery.identify(path)[0].source == str(path)
    with pytest.raises(FileNotFoundError):
        gallery.identify(tmp_path / "missing.png")
    with pytest.raises(ValueError, match="image: "):
        gallery.identify(data[:60])


def test_identify_images_reports_unreadable_files(gallery, tmp_path):
    write_tiles(tmp_path / "new/1.png", 1, 2)
    (tmp_path / "new/2.png").write_bytes(b"\x89PNG")
    gallery.n_jobs = 2
    first, second = gallery.identify_images(tmp_path / "new")
    assert [face.label for face in first.faces] == ["p1", "p2"]
    assert not second.faces
    assert second.skipped_reason


def test_scores_match_brute_force_after_random_changes(random):
    gallery, templates = open_gallery(), {}
    for step in range(400):
        if random.random() < (0.8 if step < 220 else 0.15) or len(templates) < 3:
            image = draw_tiles(person := int(random.integers(40)), photo=step)
            (added,) = gallery.enroll(image, person).added
            templates[added.template_id] = str(person), gallery.identify(image)[0].embedding
        else:
            template_id = int(random.choice(list(templates)))
            gallery.remove_template(template_id)
            del templates[template_id]
        (face,) = gallery.identify(draw_tiles(int(next(iter(templates.values()))[0]), photo=999))
        vectors = np.array(
            [vector for label, vector in templates.values() if label == face.nearest_label]
        )
        mean = vectors.mean(axis=0)
        expected = max(
            mean @ face.embedding / np.linalg.norm(mean), max(vectors @ face.embedding) - 0.1
        )
        assert face.nearest_label == next(iter(templates.values()))[0]
        assert face.score == pytest.approx(expected, abs=1e-5)
    assert set(gallery.labels) == {label for label, _ in templates.values()}


def test_lbp_reranks_only_when_the_embedding_is_indecisive(gallery, monkeypatch):
    class ConstantExtractor(TileExtractor):
        def compute_descriptors(self, crops):
            return np.ones((len(crops), 2))

    for extractors, expected_count in [([], 1), ([MultiScaleLbpExtractor()], 4)]:
        indecisive = open_gallery(extractors=[ConstantExtractor(), *extractors])
        enroll_people(indecisive, range(4))
        faces = indecisive.identify(draw_tiles(0, 1, 2, 3, photo=9))
        assert sum(face.nearest_label == f"p{i}" for i, face in enumerate(faces)) == expected_count
    monkeypatch.delattr(GalleryDatabase, "read_lbp_descriptors")
    assert identify_labels(gallery, 1, 2) == ["p1", "p2"]


def test_landmarks_without_an_lbp_frame_do_not_stop_enrollment():
    class VerticalEyesDetector(TileDetector):
        def detect_faces(self, image):
            return [qf.Detection((0, 0, 32, 32), [(16, 8), (16, 24)])]

    gallery = open_gallery(detector=VerticalEyesDetector())
    assert len(enroll_people(gallery, range(3)).added) == 6
    assert identify_labels(gallery, 2) == ["p2"]


def test_draw_faces_marks_known_and_unknown_faces(gallery):
    image = draw_tiles(1, 50, photo=9)
    faces = gallery.identify(image)
    ax = qf.plot.draw_faces(np.pad(image, [(0, 40), (0, 0)]), faces, Figure().subplots())
    pixels = ax.images[0].get_array()
    assert [pixels[5, left].tolist() for left in (0, 32)] == [[0, 114, 178], [213, 94, 0]]


def test_templates_record_provenance(tmp_path):
    gallery, start = open_gallery(), datetime.now(UTC)
    path = write_tiles(tmp_path / "people/José/\udcff.png", 1)
    assert gallery.enroll(tmp_path / "people").added == gallery.list_templates("José")
    (template,) = gallery.list_templates()
    assert (template.label, template.source, template.bbox) == ("José", str(path), (0, 0, 32, 32))
    assert template.content_sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert start <= template.enrolled_at <= datetime.now(UTC)


def test_enrolled_image_is_skipped_under_any_label(gallery):
    for label, reason in [("p1", "already enrolled"), ("other", "enrolled as 'p1'")]:
        report = gallery.enroll(draw_tiles(1), label)
        assert not report.added
        assert reason in report.skipped[0].reason
    assert "other" not in gallery.labels
    assert len(gallery.enroll([draw_tiles(9)] * 2, "new").added) == 1


@pytest.mark.parametrize("label", ["P1", "", ("a", 1), 1.5, True, ["a"]])
def test_invalid_or_colliding_label_enrolls_nothing(gallery, label):
    with pytest.raises(ValueError, match="label"):
        gallery.enroll([draw_tiles(8), draw_tiles(8, photo=1)], label)
    assert len(gallery.list_templates()) == 10


@pytest.mark.parametrize(
    ("photos", "expected_lefts", "reason"),
    [
        ([(7,), (8, 7), (7, 9, 10)], [0, 32, 0], None),
        ([(8, 7), (7, 9)], [32, 0], None),
        ([(7,), (7, 8), (8, 7)], [0, 0, 32], None),
        ([(7, 8)], [], "none of them recurs"),
        ([(7, 8), (8, 7)], [], "several people recur"),
        ([(7,), (7,), (7, 8), (8, 9)], [0, 0, 0], "none of them matches"),
        ([(7,), (7, 7)], [0], "several"),
    ],
)
def test_group_photos_give_recurring_face_or_reason(gallery, photos, expected_lefts, reason):
    images = [draw_tiles(*people, photo=index) for index, people in enumerate(photos)]
    report = gallery.enroll(images, "new")
    assert [template.bbox[0] for template in report.added] == expected_lefts
    assert len(report.added) + len(report.skipped) == len(photos)
    assert all(reason in item.reason for item in report.skipped)


def test_one_group_photo_enrolls_each_of_its_people(gallery):
    photo = draw_tiles(1, 20, photo=7)
    assert gallery.enroll(photo, "p1").added[0].bbox[0] == 0
    gallery.enroll(photo, "new", bbox=gallery.identify(photo)[1].bbox)
    assert identify_labels(gallery, 20, 1) == ["new", "p1"]


def test_interrupted_enrollment_keeps_complete_batches_and_resumes(monkeypatch, tmp_path):
    monkeypatch.setattr(enrollment, "TEMPLATES_PER_TRANSACTION", 4)
    for person in range(10):
        write_tiles(tmp_path / f"p{person}/1.png", person)
    gallery, counts = open_gallery(), []

    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gallery.enroll(tmp_path, progress=interrupt)
    assert len(gallery.labels) == 4
    report = gallery.enroll(tmp_path, progress=lambda *count: counts.append(count))
    assert (len(report.added), len(report.skipped)) == (6, 4)
    assert counts == [(done, 10) for done in range(1, 11)]


def test_exception_in_custom_component_propagates_and_enrolls_nothing():
    class FailingExtractor(TileExtractor):
        def align_face(self, image, detection):
            if image.shape[1] > 64:
                raise ValueError("injected fault")
            return super().align_face(image, detection)

    gallery = open_gallery(extractors=[FailingExtractor()])
    with pytest.raises(ValueError, match="injected fault"):
        gallery.enroll([draw_tiles(1), draw_tiles(1, 2)], "a")
    assert gallery.labels == []


def test_enrollment_over_dask_matches_one_thread(gallery):
    distributed = pytest.importorskip("distributed")
    other = open_gallery(n_jobs=2)
    with (
        distributed.Client(
            processes=False,
            n_workers=1,
            dashboard_address=None,
            host="127.0.0.1",
            protocol="tcp://",
        ),
        joblib.parallel_config("dask"),
    ):
        enroll_people(other, range(5))
    assert (
        other.identify(draw_tiles(1, photo=9))[0].score
        == gallery.identify(draw_tiles(1, photo=9))[0].score
    )


def test_remove_and_rename(gallery):
    first, second = gallery.list_templates("p0")
    gallery.remove_template(first.template_id)
    assert gallery.list_templates("p0") == [second]
    gallery.remove_template(second.template_id)
    assert gallery.remove_label("p1") == 2
    gallery.rename_label("p2", "P2")
    assert identify_labels(gallery, 0, 1, 2) == [None, None, "P2"]
    for call in (
        lambda: gallery.remove_template(first.template_id),
        lambda: gallery.remove_label("p2"),
        lambda: gallery.rename_label("p3", "p2"),
        lambda: gallery.rename_label("p3", "p4"),
    ):
        with pytest.raises(ValueError, match=r"not exist|not enrolled|differ only|merge=True"):
            call()
    gallery.rename_label("p3", "p4", merge=True)
    assert gallery.labels == ["P2", "p4"]
    assert len(open_gallery(gallery.path).list_templates("p4")) == 4


def test_integer_label_is_its_text(gallery):
    gallery.enroll(draw_tiles(7), 7)
    assert identify_labels(gallery, 7) == ["7"]
    assert gallery.remove_label(" 7") == 1


def test_find_mislabeled(gallery):
    assert gallery.find_mislabeled() == []
    (wrong,) = gallery.enroll(draw_tiles(1, photo=5), "p2").added
    (alias,) = gallery.enroll(draw_tiles(3, photo=5), "alias").added
    found = {item.template_id: item for item in gallery.find_mislabeled()}
    assert (found[wrong.template_id].label, found[wrong.template_id].nearest_label) == ("p2", "p1")
    assert (found[alias.template_id].nearest_label, found[alias.template_id].own_score) == (
        "p3",
        None,
    )
    assert {item.label for item in found.values()} <= {"p2", "alias", "p3"}


def test_merge_is_atomic_and_skips_duplicates(gallery, tmp_path):
    other = open_gallery(tmp_path / "other.qfdb")
    enroll_people(other, [4, 5])
    other.enroll(draw_tiles(6), "P0")
    with pytest.raises(ValueError, match="differ only"):
        gallery.merge_gallery(other)
    assert "p5" not in gallery.labels
    other.rename_label("P0", "p6")
    report = gallery.merge_gallery(other.path)
    assert (len(report.added), len(report.skipped)) == (3, 2)
    assert report.added[0].enrolled_at == other.list_templates("p5")[0].enrolled_at
    assert identify_labels(gallery, 5, 6) == ["p5", "p6"]
    with pytest.raises(ValueError, match="into itself"):
        gallery.merge_gallery(gallery.path)
    with pytest.raises(ValueError, match="not comparable"):
        gallery.merge_gallery(qf.Gallery())


def test_custom_components_are_checked_against_stored_specs(gallery):
    class OtherExtractor(TileExtractor):
        spec = qf.ComponentSpec("tile-pixels", 2)

    with pytest.raises(ValueError, match="custom component 'tiles'"):
        qf.Gallery(gallery.path)
    with pytest.raises(ValueError, match="custom component 'tile-pixels'"):
        qf.Gallery(gallery.path, detector=TileDetector())
    with pytest.raises(ValueError, match="version=2"):
        open_gallery(gallery.path, extractors=[OtherExtractor(), MultiScaleLbpExtractor()])
    assert identify_labels(pickle.loads(pickle.dumps(gallery)), 1) == ["p1"]


def test_threshold_follows_rate_and_gallery_size(gallery):
    small = gallery.threshold
    assert open_gallery(gallery.path, false_accept_rate=1e-4).threshold > small
    enroll_people(gallery, range(5, 60), 1)
    assert gallery.threshold > small
    assert (
        np.mean([label is not None for label in identify_labels(gallery, *range(100, 400))]) < 0.02
    )


def test_calibration_persists_and_counts_people():
    gallery = open_gallery()
    gallery.enroll(draw_tiles(0), "p0")
    assert identify_labels(gallery, 0) == [None]  # One label and no prior give no threshold.
    with pytest.raises(ValueError, match="different people"):
        gallery.calibrate([draw_tiles(50, photo=photo) for photo in range(40)])
    strangers = [draw_tiles(person) for person in range(100, 200)]
    with pytest.raises(ValueError, match="enrolled person 'p0'"):
        gallery.calibrate([*strangers, draw_tiles(0, photo=3)])
    calibration = gallery.calibrate(strangers, 0.02)
    assert identify_labels(gallery, 0, 300) == ["p0", None]
    gallery.enroll(draw_tiles(1), "p1")
    assert (gallery.false_accept_rate, calibration.impostor_count) == (0.02, 100)
    assert gallery.threshold >= calibration.threshold


def test_logs_have_no_labels_or_paths_above_debug(tmp_path, caplog):
    caplog.set_level(logging.INFO, "quadface")
    write_tiles(tmp_path / "secret/secret.png", 1)
    write_tiles(tmp_path / "secret/secret2.png")
    gallery = open_gallery(tmp_path / "secret.qfdb")
    gallery.enroll(tmp_path / "secret", "secret")
    gallery.remove_label("secret")
    assert "enrolled 1 faces" in caplog.text
    assert "secret" not in caplog.text


def test_gallery_does_not_import_heavy_libraries():
    code = (
        "import sys, quadface; quadface.Gallery(); "
        "print(*{'sklearn', 'cv2', 'onnx', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_missing_directory_and_list_of_paths_raise_one_error(gallery, tmp_path):
    with pytest.raises(FileNotFoundError, match="does not exist"):
        open_gallery(tmp_path / "absent" / "people.qfdb")
    with pytest.raises(ValueError, match="identify_images"):
        gallery.identify(["a.jpg", "b.jpg"])
    with pytest.raises(ValueError, match="open it with Gallery"):
        qf.load(gallery.path)
