import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

import protocols
import quadface as qf
from quadface.detection import cascade_v2
from quadface.detection.protocol import Detector
from quadface.support.specs import ComponentSpec

PORTRAIT = data.astronaut()[:256, 100:356, 1]
PORTRAIT_EYES = np.array([[103, 101], [147, 103]])


def compose_scene(shape, *placements):
    """Paste each (image, (left, top)) on a uniform background."""
    scene = Image.new("L", shape[::-1], 140)
    for image, position in placements:
        scene.paste(image, position)
    return np.asarray(scene)


def load_orl_face(person_index, size):
    return Image.fromarray(protocols.load_orl_images()[10 * person_index]).resize(size)


def get_box_centres(detections):
    boxes = np.array([face.bbox for face in detections])
    return boxes[:, :2] + boxes[:, 2:] / 2


def test_call_returns_the_eyes_of_each_face():
    detector = qf.CascadeDetector()
    assert isinstance(detector, Detector)
    for image in (PORTRAIT, PORTRAIT[None], data.astronaut()[:256, 100:356]):
        (eyes,) = detector(image)
        assert eyes == pytest.approx(PORTRAIT_EYES, abs=4)
    assert len(detector(np.hstack([PORTRAIT, PORTRAIT]))) == 2


def test_images_without_faces_give_no_detections(random):
    noise = random.integers(256, size=(90, 120), dtype=np.uint8)
    for image in (data.brick(), noise, noise[:1], noise[:, :1], np.zeros((3, 5), np.uint8)):
        assert qf.CascadeDetector()(image) == []


@pytest.mark.parametrize("degrees", [-35, -15, 15, 35])
def test_eyes_follow_in_plane_rotation(degrees):
    rotated = Image.fromarray(PORTRAIT).rotate(degrees, Image.Resampling.BICUBIC)
    centre = 127.5 + 127.5j
    expected = centre + (PORTRAIT_EYES @ (1, 1j) - centre) * np.exp(-1j * np.radians(degrees))
    (eyes,) = qf.CascadeDetector()(rotated)
    assert abs(eyes @ (1, 1j) - expected).max() < 5


def test_eyes_outside_the_image_are_not_returned(monkeypatch):
    monkeypatch.setattr(cascade_v2, "_estimate_eyes", lambda *_: PORTRAIT_EYES - (105, 0))
    assert qf.CascadeDetector()(PORTRAIT) == []


def test_tilted_face_is_detected_beside_an_upright_bystander():
    upright = compose_scene((900, 700), (load_orl_face(0, (480, 580)), (110, 160)))
    tilted = Image.fromarray(upright).rotate(28, Image.Resampling.BICUBIC, fillcolor=140)
    scene = compose_scene(
        (900, 1200), (tilted, (0, 0)), (load_orl_face(20, (160, 194)), (900, 100))
    )
    centres = sorted(get_box_centres(qf.CascadeDetector().detect_faces(scene)).tolist())
    assert centres == pytest.approx(np.array([[350, 450], [980, 197]]), abs=50)


def test_twenty_small_faces_are_detected_in_twelve_megapixels():
    corners = [(300 + index % 5 * 750, 300 + index // 5 * 650) for index in range(20)]
    faces = [load_orl_face(index, (200, 244)) for index in range(20)]
    scene = compose_scene((3000, 4000), *zip(faces, corners, strict=True))
    centres = get_box_centres(qf.CascadeDetector().detect_faces(scene))
    distances = np.linalg.norm(centres[:, None] - np.add(corners, (100, 122)), axis=2)
    assert sorted(distances.argmin(axis=1)) == list(range(20))
    assert distances.min(axis=1).max() < 60


def test_no_face_error_names_min_face_size_and_lowering_it_finds_the_face():
    scene = compose_scene((200, 4500), (Image.fromarray(PORTRAIT).reduce(2), (900, 30)))
    with pytest.raises(ValueError, match=r"no face was found.*min_face_size=150"):
        qf.load_faces([scene], detect=True)
    assert len(qf.load_faces([scene], detect=True, min_face_size=45)) == 1


@pytest.mark.parametrize("offset", [-30, 0, 15, 30])
def test_face_on_a_tile_boundary_is_detected_once(offset):
    # At this min_face_size the first pyramid level is reduced by 2.
    left = 2 * cascade_v2._TILE_SIDE - 62 + offset
    scene = compose_scene((128, 1500), (Image.fromarray(PORTRAIT).reduce(2), (left, 0)))
    (eyes,) = qf.CascadeDetector(min_face_size=40)(scene)
    assert eyes == pytest.approx(PORTRAIT_EYES / 2 + (left, 0), abs=3)


@pytest.mark.parametrize("min_face_size", [0, 23, 30.5, "40", True])
def test_invalid_min_face_size_raises(min_face_size):
    with pytest.raises(ValueError, match="min_face_size"):
        qf.CascadeDetector(min_face_size)


@pytest.mark.parametrize(
    ("degrees", "expected_eyes", "expected_digest"),
    [
        (0, [[100.506, 100.156], [145.769, 103.025]], "92e01afd9adf26e1"),
        (30, [[91.151, 116.845], [130.514, 97.478]], "adce4f846c5b2218"),
    ],
)
def test_version_1_reproduces_release_0_1_0(degrees, expected_eyes, expected_digest):
    """The expected values are the output of that release's CascadeDetector and align."""
    photo = np.asarray(Image.fromarray(PORTRAIT).rotate(degrees, Image.Resampling.BICUBIC))
    spec = ComponentSpec("cascade", 1)
    (eyes,) = qf.CascadeDetector.from_spec(spec)(photo)
    assert eyes == pytest.approx(np.array(expected_eyes), abs=1e-3)
    (crop,) = qf.load_faces([photo], like=qf.Preprocessing((128, 128), "detect", spec)).images
    assert hashlib.sha256(crop.tobytes()).hexdigest().startswith(expected_digest)


@pytest.mark.parametrize(
    "spec", [ComponentSpec("cascade", 1), ComponentSpec("cascade", 2, {"min_face_size": 50})]
)
def test_spec_survives_from_spec_and_pickle(spec):
    assert pickle.loads(pickle.dumps(qf.CascadeDetector.from_spec(spec))).spec == spec


@pytest.mark.parametrize(
    "spec",
    [
        ComponentSpec("yunet", 1),
        ComponentSpec("cascade", 3),
        ComponentSpec("cascade", 1, {"min_face_size": 50}),
        ComponentSpec("cascade", 2, {"stride": 1}),
    ],
)
def test_unknown_spec_raises(spec):
    with pytest.raises(ValueError, match="does not describe a CascadeDetector"):
        qf.CascadeDetector.from_spec(spec)


def test_concurrent_calls_give_the_sequential_result():
    detector, photos = qf.CascadeDetector(), [PORTRAIT, PORTRAIT[:200, 30:]] * 2
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(list(pool.map(detector, photos)), list(map(detector, photos)))
