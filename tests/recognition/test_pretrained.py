"""The default components on real faces, which are ORL's in composed scenes."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image

import protocols
import quadface as qf
from pretrained import compose_scene, draw_face, requires_weights
from quadface.recognition import components

pytestmark = requires_weights


def get_face(person, photo=0):
    return protocols.load_orl_images()[10 * person + photo]


def create_gallery():
    gallery = qf.Gallery()
    gallery.enroll([get_face(person) for person in range(4)], list("abcd"))
    return gallery


def encode_jpeg(image, orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=90, exif=exif)
    return buffer.getvalue()


def test_identify_names_faces_of_several_sizes_in_a_rotated_jpeg():
    placements = (
        (get_face(0, 2), 20, 30, 60),
        (get_face(20), 200, 40, 120),
        (get_face(1, 2), 380, 20, 240),
    )
    scene = compose_scene((360, 640), *placements)
    faces = create_gallery().identify(encode_jpeg(np.rot90(scene), 6))
    assert [face.label for face in faces] == ["a", None, "b"]
    for face, (_, left, top, width) in zip(faces, placements, strict=True):
        assert np.allclose(
            face.landmarks[2], (left + width / 2, top + 0.65 * width), atol=width / 4
        )


@pytest.mark.parametrize("degrees", [35, 90, 180])
def test_identify_names_a_tilted_head(degrees):
    scene = Image.fromarray(compose_scene((240, 240), (get_face(1, 2), 74, 64, 92)))
    assert [face.label for face in create_gallery().identify(scene.rotate(degrees))] == ["b"]


def test_large_jpeg_is_decoded_once_at_reduced_size(monkeypatch):
    gallery, reductions, read_image = create_gallery(), [], components.read_image

    def record_reduction(*arguments):
        reductions.append((decoded := read_image(*arguments)).reduction)
        return decoded

    monkeypatch.setattr(components, "read_image", record_reduction)
    scene = compose_scene((3000, 4000), (get_face(1, 2), 2000, 900, 270))
    assert [face.label for face in gallery.identify(encode_jpeg(scene))] == ["b"]
    assert reductions == [4]


def test_featureless_and_noisy_crops_have_no_face(random):
    gallery = create_gallery()
    for image in (np.full((112, 92), 90), random.integers(0, 256, (112, 92))):
        assert gallery.identify(image.astype(np.uint8)) == []
        assert not gallery.enroll(image.astype(np.uint8), "e").added


def test_verify_faces_needs_one_dominant_face():
    with_bystander = compose_scene(
        (300, 400), (get_face(0, 2), 120, 50, 160), (get_face(1), 5, 5, 60)
    )
    assert qf.verify_faces(get_face(0), with_bystander)
    result = qf.verify_faces(get_face(1), with_bystander)
    assert not result
    assert result.score < result.threshold
    expected = qf.detect_faces(get_face(1))[0].embedding @ result.faces[1].embedding
    assert result.score == pytest.approx(expected)
    couple = compose_scene((160, 300), (get_face(0), 30, 20, 92), (get_face(1), 178, 20, 92))
    with pytest.raises(ValueError, match="image_b: 2 faces"):
        qf.verify_faces(get_face(0), couple)
    with pytest.raises(ValueError, match="image_a: no face"):
        qf.verify_faces(np.zeros((64, 64), np.uint8), couple)


def test_cluster_faces_groups_by_person_and_lists_skipped_images():
    images = [get_face(person, photo) for person, photo in [(1, 0), (0, 0), (1, 2), (0, 2), (1, 3)]]
    faces = qf.cluster_faces([*images, np.zeros((64, 64), np.uint8)], n_jobs=2)
    assert [face.cluster_id for face in faces] == [0, 1, 0, 1, 0]
    assert [str(path) for path, _ in faces.skipped] == ["<image 5>"]


def test_same_image_in_another_format_is_skipped_or_rejected(tmp_path):
    first, second = (
        compose_scene((240, 320), (draw_face(person), 90, 40, 128)) for person in (0, 1)
    )
    Image.fromarray(first).save(tmp_path / "copy.png")
    gallery = qf.Gallery()
    gallery.enroll(first, "ana")
    assert "already enrolled" in gallery.enroll(tmp_path / "copy.png", "ana").skipped[0].reason
    assert "enrolled as 'ana'" in gallery.enroll(tmp_path / "copy.png", "bo").skipped[0].reason
    Image.fromarray(second).save(tmp_path / "second.png")
    assert len(gallery.enroll([tmp_path / "second.png", second], ["bo", "cy"]).added) == 1
    assert gallery.labels == ["ana", "bo"]
