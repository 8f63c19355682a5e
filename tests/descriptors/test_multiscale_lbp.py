from dataclasses import replace

import numpy as np
import pytest

import face_oracles
from quadface.datasets import make_faces
from quadface.descriptors.multiscale_lbp import CellGrid, Channel, MultiScaleLbpExtractor


def test_mirror_permutation_gives_descriptor_of_mirrored_image(random, instruction_set):
    grid = CellGrid(2, 4, 2)
    extractor = MultiScaleLbpExtractor((Channel(False, 2, 1), Channel(False, 3, 3)), (grid,))
    image = random.integers(256, size=(1, 96, 96), dtype=np.uint8)
    plain, mirrored = (
        extractor.compute_descriptors(each)[0].astype(int)
        for each in (image, image[..., ::-1].copy())
    )
    # They differ by the dither alone.
    permuted = plain[grid.compute_mirror_permutation()]
    assert abs(permuted - mirrored).mean() < 0.2 * abs(plain - mirrored).mean()


@pytest.mark.parametrize(
    "extractor",
    [
        MultiScaleLbpExtractor(),
        MultiScaleLbpExtractor(
            grids=(CellGrid(2, 4, 4), CellGrid(4, 2, 2, 2)),
            face_units=20,
            margin_units=2,
            quantization_scale=100,
            inner_sigma=0.7,
            outer_sigma=3,
            black_level=8,
        ),
    ],
    ids=["default", "custom"],
)
@pytest.mark.parametrize("shape", [(45, 35), (128, 117)])
def test_descriptors_match_reference(extractor, shape):
    image = make_faces(1, 1).images[0, : shape[0], : shape[1]]
    codes = face_oracles.compute_code_images(extractor, image)
    # The reference works in float64, which changes a few LBP codes per image.
    expected = face_oracles.compute_descriptor(extractor, codes)
    assert np.mean(extractor.compute_descriptors(image[None])[0] != expected) < 0.005

    expected = face_oracles.compute_descriptor(extractor, codes, (1, -2))
    reference = face_oracles.compute_tiles(extractor, codes, extractor.grids[0], (1, -2))[0].astype(
        np.uint8
    )
    descriptors, shifts = extractor.compute_registered_descriptors(image[None], reference)
    assert shifts.tolist() == [[1, -2]]
    assert np.mean(descriptors[0] != expected) < 0.005


def test_spec_round_trips_and_invalid_parameters_raise():
    spec = MultiScaleLbpExtractor(black_level=2).spec
    assert MultiScaleLbpExtractor.from_spec(spec).black_level == 2
    for name, value in [("unknown", 1), ("face_units", 1e9), ("margin_units", 0.5)]:
        with pytest.raises(ValueError, match=name):
            MultiScaleLbpExtractor.from_spec(
                replace(spec, parameters={**spec.parameters, name: value})
            )
