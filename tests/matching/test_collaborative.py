from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import face_oracles
from quadface.datasets import make_faces
from quadface.descriptors.multiscale_lbp import MultiScaleLbpExtractor
from quadface.matching.collaborative import CollaborativeConfig, CollaborativeMatcher

EXTRACTOR, DEFAULT_CONFIG = MultiScaleLbpExtractor(), CollaborativeConfig()
VERSION_1_CONFIG = replace(DEFAULT_CONFIG, elastic=None)
IMAGES = make_faces(5, 4).images
GALLERY_INDICES = np.array([0, 1, 2, 4, 5, 8, 12, 13, 16])
CLASS_INDICES = GALLERY_INDICES // 4
PROBES = np.array([np.roll(IMAGES[3], (9, -5), (0, 1)), IMAGES[11]])
# The reference works in float64, which changes a few LBP codes per image.
TOLERANCE = 1e-3


def build_matcher(config):
    descriptors = EXTRACTOR.compute_descriptors(IMAGES[GALLERY_INDICES])
    matcher = CollaborativeMatcher(EXTRACTOR, config, np.split(descriptors, [4]), CLASS_INDICES)
    return matcher, descriptors


def replace_matchers(**changes):
    matchers = tuple(matcher._replace(**changes) for matcher in VERSION_1_CONFIG.matcher_configs)
    return replace(VERSION_1_CONFIG, matcher_configs=matchers)


def replace_elastic(config, **changes):
    return replace(config, elastic=config.elastic._replace(**changes))


# Every term has a weight strictly between 0 and its maximum for PROBES.
EXHAUSTIVE_CONFIG = replace_elastic(
    DEFAULT_CONFIG.disable_early_stops(),
    min_lighting_ratio=0,
    max_lighting_ratio=1,
    max_mirror_ratio=3,
)


def compute_all_scores(config):
    return build_matcher(config)[0].verify(PROBES, np.tile(np.arange(5), 2)).reshape(2, 5)


EXHAUSTIVE_SCORES = compute_all_scores(EXHAUSTIVE_CONFIG)
VARIANTS = {
    "no-residual": replace_matchers(residual_weight=0),
    "no-tile-shift": replace_matchers(max_tile_shift=0),
    "ridge": replace_matchers(ridge=0.5),
    "l1-shift": replace(VERSION_1_CONFIG, max_l1_shift=1),
    "exponent": replace(VERSION_1_CONFIG, class_size_exponent=-0.25),
    "default": DEFAULT_CONFIG,
    "early-stop": replace_elastic(EXHAUSTIVE_CONFIG, decisive_margin=0),
    "tile-margin": replace_elastic(EXHAUSTIVE_CONFIG, max_tile_regression_margin=0),
    "no-mirror": replace_elastic(EXHAUSTIVE_CONFIG, mirror_weight=0),
    "no-tile-regression": replace_elastic(EXHAUSTIVE_CONFIG, max_tile_regression_size=8),
    "tile-penalty": replace_elastic(EXHAUSTIVE_CONFIG, tile_shift_penalty=0.3),
    "elastic-penalty": replace_elastic(EXHAUSTIVE_CONFIG, elastic_shift_penalty=0.05),
    "coarse-fraction": replace_elastic(EXHAUSTIVE_CONFIG, elastic_coarse_fraction=0.9),
}


@pytest.mark.parametrize(
    "config",
    [VERSION_1_CONFIG, EXHAUSTIVE_CONFIG, *VARIANTS.values()],
    ids=["version-1", "exhaustive", *VARIANTS],
)
def test_scores_match_reference(config):
    descriptors, scores = build_matcher(config)[1], compute_all_scores(config)
    for probe, actual in zip(PROBES, scores, strict=True):
        codes = face_oracles.compute_code_images(EXTRACTOR, probe)
        expected = face_oracles.compute_scores(
            EXTRACTOR, config, descriptors, CLASS_INDICES, codes, 5
        )
        assert_allclose(actual, expected, atol=TOLERANCE)
    if config in VARIANTS.values():
        baseline = EXHAUSTIVE_CONFIG if config.elastic else VERSION_1_CONFIG
        assert abs(scores - compute_all_scores(baseline)).max() > 5 * TOLERANCE


def test_guided_search_matches_reference_for_displaced_templates():
    offsets = [(0, 0), (-10, 10), (10, 0), (0, -10), (10, 10)]
    images = [np.roll(IMAGES[index], offsets[index // 4], (0, 1)) for index in GALLERY_INDICES]
    descriptors = EXTRACTOR.compute_descriptors(np.array(images))
    codes, results = face_oracles.compute_code_images(EXTRACTOR, PROBES[1]), []
    for count in (1, 5):
        config = replace_elastic(
            EXHAUSTIVE_CONFIG, min_guided_agreement=0, guided_class_count=count
        )
        matcher = CollaborativeMatcher(EXTRACTOR, config, [descriptors], CLASS_INDICES)
        results.append(matcher.verify(PROBES[1:], np.arange(5)))
        expected = face_oracles.compute_scores(
            EXTRACTOR, config, descriptors, CLASS_INDICES, codes, 5
        )
        assert_allclose(results[-1], expected, atol=TOLERANCE)
    assert abs(results[0] - results[1]).max() > 5 * TOLERANCE


@pytest.mark.parametrize("class_fraction", [0, 0.5, 1])
@pytest.mark.parametrize(
    "config", [VERSION_1_CONFIG, replace_elastic(DEFAULT_CONFIG, max_full_size=8)]
)
def test_shortlist_scores_match_reference(config, class_fraction):
    config = replace(config, shortlist_size=4, shortlist_class_fraction=class_fraction)
    matcher, descriptors = build_matcher(config)
    codes = face_oracles.compute_code_images(EXTRACTOR, PROBES[0])
    selection = face_oracles.select_shortlist(EXTRACTOR, config, descriptors, CLASS_INDICES, codes)
    classes = CLASS_INDICES[selection]
    expected = face_oracles.compute_scores(
        EXTRACTOR, config, descriptors[selection], classes, codes, 5
    )
    class_indices, scores = matcher.identify(PROBES[:1], len(expected))
    assert_array_equal(class_indices[0], np.unique(classes)[np.argsort(-expected)])
    assert_allclose(scores[0], np.sort(expected)[::-1], atol=TOLERANCE)


def test_scores_are_identical_on_every_instruction_set(instruction_set):
    assert_array_equal(compute_all_scores(EXHAUSTIVE_CONFIG), EXHAUSTIVE_SCORES)


def test_descriptor_of_a_template_matches_its_class():
    matcher, descriptors = build_matcher(DEFAULT_CONFIG)
    class_indices, scores = matcher.identify_descriptors(descriptors, 1)
    assert_array_equal(class_indices[:, 0], CLASS_INDICES)
    assert_allclose(scores, matcher.identify(IMAGES[GALLERY_INDICES], 1)[1], atol=0.05)


@pytest.mark.parametrize(
    "changes",
    [
        {"max_full_size": 10**6},
        {"residual_floor": 0},
        {"max_mirror_ratio": 1},
        {"mirror_weight": -1},
        {"guided_class_count": 0},
    ],
)
def test_out_of_range_elastic_parameter_raises(changes):
    with pytest.raises(ValueError, match="must"):
        build_matcher(replace_elastic(DEFAULT_CONFIG, **changes))


@pytest.mark.parametrize("config", [VERSION_1_CONFIG, DEFAULT_CONFIG])
def test_spec_round_trips_and_unknown_parameter_raises(config):
    assert CollaborativeConfig.from_spec(config.spec) == config
    with pytest.raises(ValueError, match="does not implement"):
        CollaborativeConfig.from_spec(
            replace(config.spec, parameters={**config.spec.parameters, "unknown": 1})
        )
