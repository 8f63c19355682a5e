import cv2
import numpy as np
import pytest
from skimage.transform import SimilarityTransform

from pretrained import compose_scene, draw_face, requires_weights
from quadface.descriptors.protocol import compute_embeddings
from quadface.descriptors.sface import CROP_LANDMARKS, SFaceExtractor
from quadface.detection.protocol import Detection
from quadface.inference.weights import SFACE_WEIGHTS, find_weights

LANDMARKS = np.array([[80, 75], [140, 68], [112, 110], [95, 140], [138, 136]], float)


@requires_weights
@pytest.mark.parametrize(
    ("precision", "min_cosine"), [("float32", 0.99999), ("float16", 0.999), ("bfloat16", 0.999)]
)
def test_embeddings_match_opencv(monkeypatch, precision, min_cosine):
    monkeypatch.setenv("QUADFACE_PRECISION", precision)
    crops = np.array([compose_scene((112, 112), (draw_face(i), 10, 20, 90)) for i in range(2)])
    reference = cv2.dnn.readNetFromONNX(str(find_weights(SFACE_WEIGHTS)))
    reference.setInput(crops.transpose(0, 3, 1, 2).astype(np.float32), "data")
    expected = reference.forward()
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert ((compute_embeddings(SFaceExtractor(), crops) * expected).sum(1) > min_cosine).all()


@pytest.mark.parametrize("scale", [1, 3])
def test_alignment_matches_opencv(scale):
    image = compose_scene(
        (220 * scale, 220 * scale), (draw_face(), 40 * scale, 40 * scale, 140 * scale)
    )
    image = cv2.GaussianBlur(image, None, scale)
    targets = np.column_stack([CROP_LANDMARKS.real, CROP_LANDMARKS.imag])
    matrix = SimilarityTransform.from_estimate(LANDMARKS * scale, targets).params[:2]
    expected = cv2.warpAffine(image, matrix, (112, 112))
    crop = SFaceExtractor().align_face(image, Detection((0, 0, 9, 9), LANDMARKS * scale))
    assert np.abs(crop.astype(int) - expected)[12:-12, 12:-12].mean() < 1


@requires_weights
def test_accepts_gray_crops_and_rejects_other_arrays():
    crops = np.array([draw_face(0, 0), draw_face(0, 2), draw_face(1, 0)])
    first, second, other = compute_embeddings(SFaceExtractor(), crops)
    assert first @ second > first @ other
    with pytest.raises(ValueError, match="expected uint8"):
        SFaceExtractor().compute_descriptors(crops / 255)
