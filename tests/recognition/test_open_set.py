import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import protocols
import quadface as qf
import recognizer_protocols
from quadface.matching.calibration import TooFewPeopleError
from quadface.matching.collaborative import CollaborativeConfig, ElasticConfig
from quadface.recognition.open_set import LeaveOneOutEstimator
from quadface.recognition.pipeline import RecognitionPipeline

# Two synthetic images of each of 200 people. People from 100 up are never enrolled.
GALLERY, PROBES = (
    qf.datasets.make_faces(200, 2, (40, 40), seed=2).images.reshape(200, 2, 40, 40).swapaxes(0, 1)
)
CALIBRATION_IMAGES, STRANGERS = GALLERY[100:], PROBES[100:]


def fit_people(count):
    return qf.FaceRecognizer().fit(GALLERY[:count], range(count))


def assert_separates_strangers(people, members):
    assert people.identify(STRANGERS).known.mean() <= 0.03
    assert people.verify(STRANGERS, np.resize(members, 100)).accepted.mean() <= 0.03
    assert (people.predict(PROBES[members]) == members).mean() >= 0.9
    assert people.verify(PROBES[members], members).accepted.mean() >= 0.9


@pytest.fixture
def estimate_calls(monkeypatch):
    calls, estimate = [], LeaveOneOutEstimator.estimate_distribution

    def record_call(estimator, *arguments):
        calls.append(estimator.class_count)
        return estimate(estimator, *arguments)

    monkeypatch.setattr(LeaveOneOutEstimator, "estimate_distribution", record_call)
    return calls


@pytest.mark.parametrize(
    ("count", "strangers"),
    [(5, None), (40, None), (2, CALIBRATION_IMAGES), (40, CALIBRATION_IMAGES)],
)
def test_calibrated_recognizer_rejects_strangers(count, strangers):
    people = fit_people(count)
    assert people.identify(STRANGERS[0]).known is people.verify(PROBES[0], 0).accepted is None
    assert people.predict(STRANGERS[0]).item() in range(count)
    assert_separates_strangers(people.calibrate(strangers), np.arange(count))
    assert people.calibration_.strangers == (0 if strangers is None else 100)
    assert people.predict(STRANGERS[0]).item() is None
    assert people.rank(STRANGERS[0]).labels.item() in range(count)


def test_result_is_true_only_for_one_accepted_image():
    people = fit_people(8)
    for result in (people.identify(PROBES[0]), people.verify(PROBES[0], 0)):
        with pytest.raises(ValueError, match="calibrate"):
            bool(result)
    people.calibrate()
    assert people.identify(PROBES[0])
    assert not people.identify(STRANGERS[0])
    with pytest.raises(ValueError, match="2 images"):
        bool(people.identify(PROBES[:2]))


@pytest.mark.parametrize(("count", "strangers"), [(1, None), (4, None), (1, CALIBRATION_IMAGES)])
def test_too_few_people_raises(count, strangers):
    people = fit_people(count)
    with pytest.raises(TooFewPeopleError, match=f"enrolled people, not {count}"):
        people.calibrate(strangers)
    assert people.calibration_ is None


@pytest.mark.parametrize(
    ("strangers", "options", "message"),
    [
        (STRANGERS[:50], {}, "at least 99"),
        (STRANGERS[:10].repeat(20, axis=0), {}, "not 10"),
        (np.arange(120, dtype=np.uint8).repeat(1600).reshape(-1, 40, 40), {}, "not 0"),
        (PROBES[:100], {"groups": range(100)}, "0 is enrolled"),
        (GALLERY[:100], {}, "strangers is enrolled"),
        (None, {"false_accept_rate": 1}, "fraction"),
        (None, {"groups": [1, 2]}, "which is None"),
    ],
)
def test_invalid_calibration_arguments_raise(strangers, options, message):
    with pytest.raises(ValueError, match=message):
        fit_people(6).calibrate(strangers, **options)


def test_thresholds_follow_enrolment_and_removal():
    people = fit_people(2).calibrate(CALIBRATION_IMAGES)
    assert_separates_strangers(people.enroll(GALLERY[2:30], range(2, 30)), np.arange(30))
    for label in range(3, 30):
        people.forget(label)
    assert_separates_strangers(pickle.loads(pickle.dumps(people)), np.arange(3))
    people.forget(1).forget(2)
    assert people.predict(GALLERY[0]).item() is None
    assert not people.verify(GALLERY[0], 0)
    people.forget(0).enroll(GALLERY[50:56], range(50, 56))
    assert_separates_strangers(people, np.arange(50, 56))


def test_thresholds_do_not_depend_on_enrolment_order_or_labels(random):
    order = random.permutation(12)
    grown = qf.FaceRecognizer().fit(GALLERY[order[:6]], list("fedcba")).calibrate()
    grown.enroll(GALLERY[order[6:]], list("uvwxyz"))
    assert grown.calibration_ == fit_people(12).calibrate().calibration_


def test_enrolments_share_one_estimate_and_small_changes_need_none(estimate_calls):
    people = fit_people(30).calibrate()
    for label in range(30, 40):
        people.enroll(GALLERY[label], label)
    assert estimate_calls == [30]
    for label in range(40, 43):
        people.identify(PROBES[0])
        # The count of changes must survive saving, as it does between commands.
        people = pickle.loads(pickle.dumps(people.enroll(GALLERY[label], label)))
    assert estimate_calls == [30, 40, 43]


def test_threshold_is_estimated_again_when_the_shortlist_starts(estimate_calls):
    config = CollaborativeConfig(shortlist_size=8, elastic=ElasticConfig(max_full_size=60))
    pipeline = replace(RecognitionPipeline.create(GALLERY[:60], range(60)), matcher_config=config)
    pipeline = pipeline.calibrate(None, 0.01).enroll(GALLERY[60], 60)
    assert pipeline.identify(STRANGERS).known.mean() <= 0.03
    assert estimate_calls == [60, 61]


def test_person_under_two_labels_does_not_reject_everyone():
    people = fit_people(30).enroll(PROBES[0], 99).calibrate()
    assert people.identify(PROBES[1:30]).known.mean() >= 0.7


def test_format_1_gallery_keeps_rejecting_strangers():
    people = qf.load(Path(__file__).parents[1] / "models/v1/FaceRecognizer.qf")
    images = qf.datasets.make_faces(60, 2, people.preprocessing_.size, seed=5).images
    people.enroll(images[:20:2], range(100, 110))
    assert people.identify(images[20:]).known.mean() <= 0.4  # It was calibrated to 0.2.
    assert people.calibrate().identify(images[20:]).known.mean() <= 0.03
    assert people.score(images[1:20:2], range(100, 110)) >= 0.8


def test_featureless_image_is_never_enrolled_or_accepted(random):
    blank = (128 + random.normal(0, 2, (40, 40))).astype(np.uint8)
    people = fit_people(6)
    with pytest.raises(ValueError, match="image 1, labelled 'bo', is featureless"):
        people.enroll([GALLERY[7], blank], ["ana", "bo"])
    assert_array_equal(people.labels_, range(6))
    people.calibrate(false_accept_rate=1 - 1e-9)
    assert people.identify(blank).scores.item() > people.calibration_.identify_threshold
    assert not people.identify(blank)
    assert not people.verify(blank, people.rank(blank).labels.item())


@pytest.mark.parametrize("person_count", [1, 2, 10, 20])
def test_false_accept_rate_holds_on_orl(person_count):
    other_task = protocols.IdentityTask(None, None, PROBES, np.arange(200))
    rates = recognizer_protocols.measure_accept_rates(
        protocols.load_orl_identity(), other_task, person_count, draw_count=4
    )
    assert len(rates) == {1: 0, 2: 2}.get(person_count, 3)
    for rate in rates.values():
        assert max(rate.false_identify, rate.false_verify) <= 0.03
        assert min(rate.true_identify, rate.true_verify) >= 0.5


def test_frames_of_one_stranger_do_not_lower_the_threshold_on_orl():
    images = protocols.load_orl_images().reshape(40, 10, 112, 92)
    people = qf.FaceRecognizer().fit(np.concatenate(images[:10, :2]), np.arange(20) // 2)
    people.calibrate(protocols.apply_random_similarity(images[10, [0] * 120], 2, 0.02, 0.02))
    assert people.identify(np.concatenate(images[11:])).known.mean() <= 0.03
    assert people.identify(np.concatenate(images[:10, 2:])).known.mean() >= 0.6
