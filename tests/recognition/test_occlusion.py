import numpy as np
import pytest
from numpy.testing import assert_allclose

import protocols
import quadface as qf
import recognizer_protocols
from quadface.recognition.occlusion import compute_occlusion_map

IMAGES = qf.datasets.make_faces(4, 2, (64, 56)).images


def test_evidence_lies_in_the_half_that_shows_the_person():
    people = qf.FaceRecognizer().fit(IMAGES[::2], list("abcd"))
    composite = np.vstack([IMAGES[1, :32], IMAGES[3, 32:]])
    first, second = people.explain([composite, composite], ["a", "b"])
    assert first[:32].sum() > 0 > first[32:].sum()
    assert_allclose(second, -first, atol=1e-9)


@pytest.mark.parametrize("shape", [(12, 18), (5, 3)])
def test_map_peaks_at_the_pixel_that_determines_the_margin(shape):
    image = np.zeros(shape, np.uint8)
    image[0, -1] = 255
    evidence = compute_occlusion_map(image, lambda images: images[:, 0, -1] / 255)
    assert evidence[0, -1] == evidence.max() > 0
    assert evidence[-1, 0] == 0


def test_explain_needs_a_runner_up_and_an_enrolled_label():
    people = qf.FaceRecognizer().fit(IMAGES[:1], ["a"])
    with pytest.raises(ValueError, match="second person"):
        people.explain(IMAGES[1])
    with pytest.raises(ValueError, match="'c' is not enrolled"):
        people.enroll(IMAGES[2], "b").explain(IMAGES[1], "c")


def test_occluding_the_evidence_lowers_the_lead_most_on_orl():
    task = protocols.load_orl_identity()
    people = qf.FaceRecognizer().fit(task.gallery[:20], task.gallery_labels[:20])
    margins = recognizer_protocols.measure_occlusion_margins(people, task.probes[:80:8])
    assert margins["most evidence"] < margins["another probe's map"] < margins["least evidence"]
    losses = [margins["nothing"] - margins[name] for name in ("most evidence", "least evidence")]
    assert losses[0] > 2 * losses[1]
