import csv
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import quadface as qf
from quadface import evaluation
from quadface.evaluation import rerun_result

STRIPS = qf.Regions.strips((48, 40), 3, overlap=0.5)
SMALL_SWEEP = {"thresholds": [0.4], "grids": [2], "lbp": qf.LBP(4, 2, "circle"), "min_size": 3}
EXPERIMENTS = {
    "cross_validate": lambda *data: evaluation.cross_validate(
        make_pipeline(qf.LBPFeatures((2, 3), lbp=qf.LBP(radius=2)), LinearSVC(C=1e-4, dual=False)),
        *data,
        folds=GroupShuffleSplit(2, test_size=0.4),  # not seeded
    ),
    "optimistic": lambda *data: evaluation.cross_validate(
        qf.QuadtreeLBPClassifier(), *data, optimistic=True
    ),
    "evaluate_identity": lambda images, _, subjects: evaluation.evaluate_identity(
        qf.SubspaceClassifier("lda", STRIPS), images, subjects, repeats=2, seed=5
    ),
    "quadtree_study": lambda *data: evaluation.quadtree_study(
        *data, folds=2, seed=1, relevance=np.eye(48, 40), **SMALL_SWEEP
    ),
    "strips_study": lambda images, _, subjects: evaluation.strips_study(
        images, subjects, gallery=np.arange(48) % 4 == 1, methods=["pca"], counts=range(2, 4)
    ),
    "compare_methods": lambda images, y, _: evaluation.compare_methods(
        {"a": qf.QuadtreeLBPClassifier(), "b": qf.SubspaceClassifier()}, images, y, folds=2
    ),
}


@pytest.fixture
def data(faces):
    return faces.images, faces.labels, faces.subjects


@pytest.fixture
def result_path(data, tmp_path):
    path = tmp_path / "result.json"
    evaluation.cross_validate(qf.QuadtreeLBPClassifier(), *data, folds=2).to_json(path)
    return path


def update_json(path, keys, **values):
    target = document = json.loads(path.read_text())
    for key in keys:
        target = target[key]
    target.update(values)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_result_exports_and_reruns(name, faces, data, tmp_path):
    result = EXPERIMENTS[name](*data)
    result.to_json(tmp_path / "result.json")
    rerun = rerun_result(tmp_path / "result.json", faces)
    assert (rerun.differences, rerun.changed_versions) == ([], {})
    assert rerun.result.provenance == result.provenance
    result.to_csv(tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8-sig") as file:
        assert 0 <= float(next(csv.DictReader(file))["accuracy"]) <= 1
    assert r"\%" in result.to_latex()


def test_a_transfer_study_reruns_on_its_two_data_sets(data, tmp_path):
    halves = [tuple(part[rows] for part in data) for rows in np.s_[:24, 24:]]
    evaluation.transfer_study(*halves, **SMALL_SWEEP).to_json(tmp_path / "result.json")
    assert rerun_result(tmp_path / "result.json", *halves).differences == []
    with pytest.raises(ValueError, match="images_sha256"):
        rerun_result(tmp_path / "result.json", *halves[::-1])


def test_different_strip_layouts_leave_different_records(faces):
    first, second = (
        evaluation.evaluate_identity(
            qf.SubspaceClassifier("pca", qf.Regions.strips((48, 40), 3, orientation)),
            faces.images,
            faces.subjects,
        ).provenance
        for orientation in ("horizontal", "vertical")
    )
    assert first.parameters != second.parameters
    assert first.datasets == second.datasets


def test_other_data_and_other_figures_are_reported(result_path, data):
    with pytest.raises(ValueError, match=r"differs from the result's in labels_sha256$"):
        rerun_result(result_path, (data[0], data[1][::-1], data[2]))
    with pytest.raises(ValueError, match="names no source"):
        rerun_result(result_path)
    update_json(result_path, [], accuracy=0.123)
    update_json(result_path, ["provenance", "versions"], numpy="1")
    rerun = rerun_result(result_path, data)
    assert (rerun.differences, list(rerun.changed_versions)) == (["accuracy"], ["numpy"])


def test_a_function_is_passed_again(data, tmp_path):
    def compute_variance_map(images, y):
        return images.var(axis=0)

    path = tmp_path / "result.json"
    evaluation.quadtree_study(*data, relevance=compute_variance_map, **SMALL_SWEEP).to_json(path)
    assert "images.var(axis=0)" in path.read_text()
    with pytest.raises(ValueError, match=r"compute_variance_map.*relevance=\.\.\."):
        rerun_result(path, data)
    assert rerun_result(path, data, relevance=compute_variance_map).differences == []


@pytest.mark.parametrize(
    "estimator",
    [
        {"type": "object", "name": "pathlib.Path", "parameters": {}},
        {"type": "object", "name": "quadface.load", "parameters": {"path": "model.qf"}},
        {"type": "object", "name": "sklearn.GridSearchCV", "parameters": {}},
        {"type": "object", "name": "sklearn.Pipeline", "parameters": {"steps": [], "memory": "."}},
        {"type": "function", "name": "builtins.print", "source": "print()"},
    ],
)
def test_a_result_file_constructs_only_listed_classes(result_path, data, estimator):
    update_json(result_path, ["provenance", "parameters"], estimator=estimator)
    with pytest.raises(ValueError, match="cannot construct"):
        rerun_result(result_path, data)


@pytest.mark.parametrize(
    "change",
    [{"function": "rerun_result"}, {"format": 2}, {"datasets": []}, {"parameters": {"fold": 2}}],
)
def test_invalid_provenance_is_refused(result_path, data, change):
    update_json(result_path, ["provenance"], **change)
    with pytest.raises(ValueError, match=r"provenance|result format|do not match"):
        rerun_result(result_path, data)


@pytest.mark.parametrize(
    "name", ["attribute_result", "identity_result", "quadtree_study", "strips_study"]
)
def test_results_pickled_by_version_0_1_0_export_and_render(name, faces, tmp_path):
    result = pickle.loads((Path(__file__).parents[1] / "models/v1/values.pickle").read_bytes())[
        name
    ]
    assert json.loads(result.to_json())["protocol"] == result.protocol
    assert "accuracy" in result.to_csv()
    qf.report.write_report(result, tmp_path / "page.html", faces)
    assert "<figure>" in (tmp_path / "page.html").read_text("utf-8")


def test_labels_stay_text_in_csv_and_latex(faces):
    y = np.where(faces.labels == "neutral", "=1+1", "[a]_\\input{x}&$^%")
    result = evaluation.cross_validate(qf.SubspaceClassifier(), faces.images, y, faces.subjects)
    assert result.to_csv().splitlines()[1].startswith("'=1+1,24,")
    assert r"{}[a]\_\textbackslash{}input\{x\}\&\$\textasciicircum{}\% & 24" in result.to_latex()
