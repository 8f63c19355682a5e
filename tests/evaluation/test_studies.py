import numpy as np
import pytest
from numpy.testing import assert_array_equal

import quadface as qf
from quadface.evaluation import cross_validate, quadtree_study, strips_study, transfer_study
from quadface.evaluation.cell_histograms import CellHistograms

STRIPS = {"methods": ["pca"], "counts": [2, 3, 5], "overlaps": [0.5]}


def compute_variance_map(images, y):
    return images.var(axis=0)


@pytest.fixture
def noisy(faces, random):
    return (faces.images + random.normal(0, 60, faces.images.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("optimistic", [False, True])
@pytest.mark.parametrize(
    "components", [{}, {"lbp": qf.LBP(radius=2), "relevance": compute_variance_map, "min_size": 5}]
)
def test_the_quadtree_study_agrees_with_the_estimator(faces, optimistic, components):
    data = faces.images, np.arange(48) // 4 % 2, faces.subjects  # hard, so that layouts differ
    options = {"folds": 3, "optimistic": optimistic}
    study = quadtree_study(*data, n_jobs=2, **options, **components)
    layouts = [row[:2] for row in study.rows]
    assert (len(layouts), len(study.best())) == (46, 4)
    assert len({row.accuracy for row in study.rows}) > 3
    for layout, settings in [
        (("split", 0.9), {"threshold": 0.9}),
        (("split-merge", 0.65), {"threshold": 0.65, "merge": True}),
        (("weighted grid", 4), {"regions": 4}),
        (("plain grid", 8), {"regions": 8, "weighted": False}),
    ]:
        model, index = qf.QuadtreeLBPClassifier(**settings, **components), layouts.index(layout)
        expected = cross_validate(model, *data, **options)
        assert study.rows[index].accuracy == expected.accuracy
        assert_array_equal(study.predictions[index], expected.predictions)


@pytest.mark.parametrize("lbp", [qf.LBP(), qf.LBP(12, 2, "circle", "none")], ids=["sums", "direct"])
def test_histograms_from_cells_equal_those_from_pixels(faces, lbp):
    relevance = qf.relevance_map(faces.images, faces.labels)
    layouts = [qf.Regions.quadtree(relevance, 0.4, 5, merge) for merge in (False, True)]
    layouts += [qf.Regions.grid((48, 40), 3, 7), qf.Regions.grid((48, 40), 1, 1)]
    cells = CellHistograms(lbp, faces.images, layouts)
    for regions in layouts:
        assert_array_equal(cells.compute_histograms(regions), lbp.histograms(faces.images, regions))


def test_a_relevance_function_sees_only_each_folds_training_images(faces):
    calls = []

    def record_call(images, y):
        calls.append((images, y))
        return images.var(axis=0)

    data = faces.images, faces.labels, faces.subjects
    study = quadtree_study(*data, thresholds=[0.5], grids=[], relevance=record_call, folds=3)
    assert len(calls) == 3
    for fold, (images, y) in enumerate(calls):
        assert_array_equal(images, faces.images[study.folds != fold])
        assert_array_equal(y, faces.labels[study.folds != fold])


def test_thresholds_give_distinct_layouts_on_small_images():
    faces = qf.datasets.make_faces(12, 2, size=(48, 48))
    data, options = (faces.images, faces.labels, faces.subjects), {"optimistic": True, "grids": []}
    scaled, fixed = (
        {row.regions for row in quadtree_study(*data, **options, min_size=min_size).rows[:19]}
        for min_size in (None, 8)
    )
    assert len(scaled) >= 3 * len(fixed)


@pytest.mark.parametrize("size", [(48, 40), (72, 60)])
def test_transfer_applies_the_source_regions_and_weights(faces, size):
    y = np.arange(48) // 4 % 2
    source = faces.images[:24], y[:24], faces.subjects[:24]
    target = qf.resize(faces.images[24:], size), y[24:], faces.subjects[24:]
    components = {"lbp": qf.LBP(radius=2), "min_size": 4}
    study = transfer_study(source, target, **components)
    model = qf.QuadtreeLBPClassifier(study.rows[0].setting, **components).fit(*source[:2])
    regions = model.regions_.resize(size)
    model.set_params(regions=regions, relevance=regions.paint(model.weights_))
    expected = cross_validate(model, *target, optimistic=True)
    assert_array_equal(study.predictions[0], expected.predictions)


def test_each_subject_is_scored_with_the_layout_selected_on_the_others(faces, noisy):
    options = {"metric": "cosine", "fusion": "sum"}
    study = strips_study(noisy, faces.subjects, size=None, **STRIPS, **options)
    in_gallery = np.arange(48) % 4 < 2
    subjects = faces.subjects[~in_gallery]
    for best in study.best():
        correct = []
        for row in (row for row in study.rows if row.kind == best.kind):
            orientation = "vertical" if "vertical" in row.kind else "horizontal"
            regions = qf.Regions.strips((48, 40), row.strips, orientation, row.overlap)
            model = qf.SubspaceClassifier("pca", regions, candidates="images", **options)
            model.fit(noisy[in_gallery], faces.subjects[in_gallery])
            correct.append(model.predict(noisy[~in_gallery]) == subjects)
            assert row.accuracy == correct[-1].mean()
        expected = [
            max(correct, key=lambda values: values[subjects != subject].sum())[probe]
            for probe, subject in enumerate(subjects)
        ]
        assert best.accuracy == np.mean(expected)
    assert any(row.accuracy < row.selection for row in study.best())


def test_the_optimistic_strips_study_reports_the_maximum(faces, noisy):
    study = strips_study(noisy, faces.subjects, optimistic=True, **STRIPS)
    for best in study.best():
        assert best.accuracy == max(row.accuracy for row in study.rows if row.kind == best.kind)
    assert "Optimistic" in study.protocol


def test_renaming_a_subject_does_not_change_the_strips_study(faces, noisy):
    renamed, order = np.where(faces.subjects == "person1", "zoe", faces.subjects), np.r_[4:48, 0:4]
    first, second = (
        [(*row[:6], row.cmc) for row in strips_study(*data, **STRIPS).best()]
        for data in ((noisy, faces.subjects), (noisy[order], renamed[order]))
    )
    assert first == second
