import numpy as np
import pytest

import baselines
import protocols
import tuned_baselines


@pytest.fixture(scope="module")
def identity_task(faces):
    # The disturbance makes the recognisers err, so that equal accuracies are informative.
    images = protocols.apply_random_similarity(np.array(faces.images), 15, 0.1, 0.1)
    return protocols.split_gallery_and_probes(images, faces.labels, np.arange(len(images)) % 4 < 2)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LBPH", {"radius": 1, "grid": 8}),
        ("Eigenfaces", {"whiten": False, "metric": "euclidean", "dropped": 0, "fraction": 1}),
    ],
)
def test_baseline_at_default_parameters_matches_opencv(identity_task, name, parameters):
    # By default OpenCV also keeps an eigenface of eigenvalue 0, which is rounding error.
    options = {"num_components": len(identity_task.gallery) - 1} if name == "Eigenfaces" else {}
    predictions = baselines.predict_with_opencv(name, *identity_task[:3], **options)
    task = tuned_baselines.convert_identity_task(identity_task._replace(probe_labels=predictions))
    score, _ = tuned_baselines.BASELINES[name]
    assert (predictions != identity_task.probe_labels).any()
    assert score(task, "raw", **parameters) == 1


def test_skipped_probes_count_as_errors(identity_task):
    task = tuned_baselines.convert_identity_task(identity_task, 2 * len(identity_task.probes))
    assert task.compute_accuracy(lambda _, test: task.labels[test]) == 0.5


def test_search_repeats_until_no_parameter_improves_the_score():
    assert tuned_baselines.search_parameters(
        lambda _, x, y: [[1, 2], [0, 3]][x][y], None, {"x": (0, 1), "y": (0, 1)}
    ) == (3, {"x": 1, "y": 1})
