import cv2
import numpy as np
import pytest
from PIL import Image

import protocols
from pretrained import compose_scene, draw_face, requires_weights
from quadface.detection.protocol import Detector
from quadface.detection.yunet import YuNetDetector
from quadface.detection.yunet_outputs import group_candidates, predict_cells
from quadface.inference.weights import YUNET_WEIGHTS, find_weights

pytestmark = requires_weights


@pytest.fixture(scope="module")
def face():
    return protocols.load_orl_identity().gallery[0]


def get_centers(detections):
    return np.array([np.add(item.bbox[:2], np.divide(item.bbox[2:], 2)) for item in detections])


def test_outputs_match_opencv():
    scene = compose_scene((270, 410), (draw_face(0), 20, 40, 150), (draw_face(1), 260, 90, 80))
    reference = cv2.FaceDetectorYN.create(str(find_weights(YUNET_WEIGHTS)), "", (410, 270), 0.6)
    expected = reference.detect(np.ascontiguousarray(scene[..., ::-1]))[1]
    rows = [
        [
            face.center.real - face.width / 2,
            face.center.imag - face.height / 2,
            face.width,
            face.height,
            *np.column_stack([face.landmarks.real, face.landmarks.imag]).ravel(),
            face.score,
        ]
        for face, *_ in group_candidates(predict_cells(scene, 0.6))
    ]
    assert len(rows) == 2
    np.testing.assert_allclose(rows, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("size", "widths"), [((480, 640), (26, 300)), ((1500, 2000), (26,)), ((1500, 2000), (130, 900))]
)
def test_finds_faces_of_every_size(face, size, widths):
    placements = [
        (face, 30 + 2 * widths[0] * index, 50, width) for index, width in enumerate(widths)
    ]
    detections = YuNetDetector().detect_faces(compose_scene(size, *placements))
    assert len(detections) == len(widths)
    for center, (_, left, top, width) in zip(get_centers(detections), placements, strict=True):
        np.testing.assert_allclose(center, (left + width / 2, top + 0.68 * width), atol=0.2 * width)


def test_min_face_size_excludes_small_faces_and_searches_every_tile(face):
    scene = compose_scene((1300, 1900), (face, 100, 100, 500), (face, 1520, 1200, 30))
    assert len(YuNetDetector(20).detect_faces(scene)) == 2
    assert len(YuNetDetector(100).detect_faces(scene)) == 1
    assert YuNetDetector(100).spec == YuNetDetector().spec
    with pytest.raises(ValueError, match="min_face_size"):
        YuNetDetector(2)


@pytest.mark.parametrize("degrees", [-50, -25, 35, 90, 180])
def test_landmarks_follow_roll(face, degrees):
    scene = Image.fromarray(compose_scene((300, 300), (face, 90, 70, 120)))
    (detection,) = YuNetDetector().detect_faces(np.asarray(scene.rotate(degrees, 2)))
    eye_line = complex(*(detection.landmarks[1] - detection.landmarks[0]))
    assert abs(np.angle(eye_line * np.exp(1j * np.radians(degrees)), deg=True)) < 13


@pytest.mark.parametrize("scale", [1, 10])
def test_finds_tight_gray_crop(face, scale):
    crop = np.kron(face[35:105, 12:80], np.ones((scale, scale), np.uint8))
    (detection,) = YuNetDetector().detect_faces(crop)
    left, top, width, height = detection.bbox
    assert 0 <= left < left + width <= crop.shape[1]
    assert 0 <= top < top + height <= crop.shape[0]


@pytest.mark.parametrize("shape", [(1, 1), (9, 3000), (200, 300), (200, 300, 3)])
def test_finds_no_face_in_noise_or_constant_image(random, shape):
    assert YuNetDetector().detect_faces(random.integers(0, 256, shape, np.uint8)) == []
    assert YuNetDetector().detect_faces(np.zeros(shape, np.uint8)) == []


def test_implements_protocol_and_validates_image():
    assert isinstance(YuNetDetector(), Detector)
    with pytest.raises(ValueError, match="expected uint8"):
        YuNetDetector().detect_faces(np.zeros((50, 50), np.float32))
