import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data

import oracles
import quadface as qf
from quadface.imaging.alignment import align_face
from quadface.imaging.face_pose import MODEL_LANDMARKS, FacePose, fit_pose
from quadface.imaging.face_sampling import sample_face_patch

PORTRAIT = np.ascontiguousarray(data.astronaut()[:256, 100:356, 1])
EYES = np.array([[103.0, 101.0], [147.0, 103.0]])


def project_landmarks(pose):
    points = pose.project_points(MODEL_LANDMARKS)
    return np.column_stack([points.real, points.imag])


def compute_mean_difference(first, second):
    return cv2.absdiff(first, second).mean()


def test_fit_pose_inverts_projection():
    pose = FacePose(120 + 80j, 40 + 9j, 0.3 - 0.1j)
    assert tuple(fit_pose(project_landmarks(pose))) == pytest.approx(tuple(pose))


def test_fit_pose_is_the_least_squares_solution(random):
    landmarks = project_landmarks(FacePose(120 + 80j, 40 + 9j, 0.2)) + random.normal(0, 1, (5, 2))
    residuals = (project_landmarks(fit_pose(landmarks)) - landmarks) @ (1, 1j)
    for column in (np.ones(5), MODEL_LANDMARKS, FacePose(0, 1, 1).project_points(MODEL_LANDMARKS)):
        assert abs(np.vdot(column, residuals)) < 1e-9


@pytest.mark.parametrize("origin", [125 + 102j, 3 + 250j])
def test_patch_matches_the_oracle(origin):
    arguments = PORTRAIT, FacePose(origin, 40 + 9j, 0.3 - 0.1j), (111, 93), 0.95, -1, 1.4
    assert abs(sample_face_patch(*arguments) - oracles.sample_face_patch(*arguments)).max() < 0.51


@pytest.mark.parametrize("parallax", [0, 0.35, -0.3 + 0.2j])
def test_landmarks_reach_fixed_crop_positions_under_yaw_and_pitch(parallax):
    landmarks = project_landmarks(FacePose(200 + 150j, 90 + 20j, parallax))
    y, x = np.mgrid[:400, :400]
    photo = np.uint8(sum(255 * (np.hypot(x - u, y - v) < 4) for u, v in landmarks))
    _, _, _, centroids = cv2.connectedComponentsWithStats(
        np.uint8(align_face(photo, landmarks) > 0)
    )
    expected = [[29.8, 52.8], [35.5, 105.6], [63.5, 81.1], [91.5, 105.6], [97.2, 52.8]]
    assert sorted(centroids[1:].tolist()) == pytest.approx(np.array(expected), abs=0.7)


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (25, 1.3), (-10, 6)])
def test_crop_is_invariant_to_similarity_transform(degrees, scale):
    matrix = cv2.getRotationMatrix2D((125, 110), degrees, scale)
    matrix[:, 2] += (700, 600)
    scene = cv2.warpAffine(PORTRAIT, matrix, (1500, 1400), flags=cv2.INTER_CUBIC)
    eyes = EYES @ matrix[:, :2].T + matrix[:, 2]
    assert compute_mean_difference(align_face(scene, eyes), align_face(PORTRAIT, EYES)) < 4


def test_palette_image_is_aligned_by_its_colours():
    image = Image.fromarray(PORTRAIT).convert("RGB").quantize(16)
    assert_array_equal(qf.align(image, EYES), qf.align(image.convert("RGB"), EYES))


def test_head_frame_covers_the_same_region_at_every_size():
    reduced = cv2.resize(align_face(PORTRAIT, EYES), (32, 64), interpolation=cv2.INTER_AREA)
    assert compute_mean_difference(align_face(PORTRAIT, EYES, (64, 32)), reduced) < 12


def test_paper_frame_equals_align():
    landmarks = project_landmarks(fit_pose(EYES))
    assert_array_equal(
        align_face(PORTRAIT, landmarks, frame="paper"), qf.align(PORTRAIT, landmarks[:2])
    )


@pytest.mark.parametrize(
    ("landmarks", "message"),
    [
        (np.zeros((3, 2)), "shape"),
        (np.zeros((5, 2)), "not those of a face"),
        (np.full((5, 2), 50), "not those of a face"),
        (project_landmarks(FacePose(900 + 50j, 40)), "not those of a face"),
        (project_landmarks(FacePose(50 + 50j, 1e30)), "not those of a face"),
    ],
)
def test_impossible_landmarks_raise(landmarks, message):
    with pytest.raises(ValueError, match=message):
        align_face(PORTRAIT, landmarks)
