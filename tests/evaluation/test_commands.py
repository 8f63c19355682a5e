import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import quadface as qf
from pretrained import compose_scene, draw_face, requires_weights
from quadface.cli import main


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output, errors = capsys.readouterr()
        assert stop.value.code == status, errors
        return json.loads(output) if "--json" in line else output or errors

    return run


@pytest.fixture
def write_faces(faces, tmp_path):
    """Write the synthetic faces to the paths that `template` gives."""

    def write(template, splits=("train", "train", "train", "test")):
        for index, image in enumerate(faces.images):
            fields = {"subject": faces.subjects[index], "label": faces.labels[index]}
            split = splits[index % len(splits)]
            path = tmp_path / template.format(index=index, split=split, **fields)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path)

    return write


@pytest.mark.parametrize("task", ["attribute", "identity"])
def test_evaluate_uses_the_given_split_unless_an_option_overrides_it(
    run_command, write_faces, task
):
    write_faces("data/{split}/{subject}/{index}.png", ["train", "train", "validation", "test"])
    expected = np.flatnonzero(qf.load_faces("data").splits == "test").tolist()
    result = run_command(f"evaluate data --task {task} --method grid --json")
    assert (result["probe_indices"], len(expected)) == (expected, 12)
    assert "12 images are on neither side" in result["notes"][0]
    option = "--folds 2" if task == "attribute" else "--gallery 1"
    overridden = run_command(f"evaluate data --task {task} --method grid {option} --json")
    assert len(overridden["probe_indices"]) == (48 if task == "attribute" else 36)


def test_a_given_split_with_a_subject_on_both_sides_is_refused(run_command, write_faces):
    write_faces("data/{split}/{label}/{subject}_{index}.png")
    assert "--folds" in run_command(r"evaluate data --subject-pattern (person\d+)", status=1)


def test_skipped_photos_are_counted_in_the_headline_and_the_csv(run_command, write_faces):
    write_faces("people/{subject}/{index}.png")
    Path("people/person1/damaged.png").write_bytes(Path("people/person1/0.png").read_bytes()[:99])
    output = run_command("evaluate people --task identity --csv table.csv")
    assert "Accuracy 96.0% with 1 skipped photo counted as an error" in output
    with Path("table.csv").open(encoding="utf-8-sig") as file:
        last_row = list(csv.DictReader(file))[-1]
    assert (Path(last_row["skipped"]).name, bool(last_row["reason"])) == ("damaged.png", True)
    result = run_command("evaluate people --task identity --json")
    assert (result["accuracy"], result["accuracy_including_skipped"]) == (1, 24 / 25)


def test_compare_prints_and_writes_both_tables(run_command, write_faces):
    write_faces("flat/{label}_{subject}_{index}.png")
    output = run_command(
        r"compare flat --label-pattern ^([a-z]+)_ --subject-pattern (person\d+) --folds 3 "
        "--method classifier --method pca --csv table.csv --latex table.tex --report page.html"
    )
    assert "3-fold cross-validation by subject" in output
    assert "adjusted p" in output
    assert Path("table.tex").read_text().count(r"\begin{tabular}") == 2
    assert len(Path("table.csv").read_text("utf-8-sig").splitlines()) == 4
    assert "Paired differences" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    "line",
    [
        r"evaluate data --method quadtree --subject-pattern (person\d+) --folds 3 --seed 4",
        r"evaluate data --task identity --subject-pattern (person\d+) --method lda --strips 3",
        "evaluate data --method grid --size 32x32",
        r"compare data --task identity --subject-pattern (person\d+) --repeats 2",
        "sweep data --transfer data",
    ],
)
def test_rerun_reproduces_the_json_output(run_command, write_faces, line):
    write_faces("data/{split}/{label}/{subject}_{index}.png")
    Path("result.json").write_text(json.dumps(run_command(f"{line} --json")))
    assert run_command("rerun result.json").startswith("Reproduced")


def test_rerun_reports_moved_data_other_data_and_other_figures(run_command, write_faces):
    write_faces("people/{subject}/{index}.png")
    result = run_command("evaluate people --task identity --method pca --json")
    Path("result.json").write_text(json.dumps(result | {"accuracy": 0.123}))
    shutil.move("people", "moved")
    assert "does not exist" in run_command("rerun result.json", status=1)
    assert run_command("rerun result.json --source moved --json", 1)["differences"] == ["accuracy"]
    Path("moved/person1/0.png").unlink()
    assert "the data differs" in run_command("rerun result.json --source moved", status=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate . --gallery 3", "need --task identity"),
        ("sweep . --task identity --folds 3", "needs --task attribute"),
        ("compare . --method pca --method pca", "two or more"),
        ("evaluate . --pretrained", "needs --task identity"),
        ("evaluate . --task identity --pretrained --method pca", "--method does not apply"),
        ("evaluate . --task identity --pretrained --seed 0", "--seed does not apply"),
    ],
)
def test_options_that_do_not_apply_are_refused(run_command, line, message):
    assert message in run_command(line, status=1)


@requires_weights
def test_pretrained_evaluates_a_gallery_on_scenes(run_command):
    for person, photo in np.ndindex(3, 3):
        Path(f"people/{person}").mkdir(parents=True, exist_ok=True)
        scene = compose_scene((240, 320), (draw_face(person, photo), 90, 50, 128))
        Image.fromarray(scene).save(f"people/{person}/{photo}.png")
    result = run_command("evaluate people --task identity --pretrained --latex table.tex --json")
    assert [row["expected_label"] for row in result["probes"]] == ["0", "1", "2"]
    assert "accepted accuracy" in Path("table.tex").read_text()
    Path("result.json").write_text(json.dumps(result))
    assert run_command("rerun result.json").startswith("Reproduced")
    shutil.move("people", "moved")
    qf.report.write_report(qf.evaluation.rerun_result("result.json", "moved").result, "page.html")
    assert "Rank-1 accuracy" in Path("page.html").read_text("utf-8")
    assert run_command("rerun result.json --source moved").startswith("Reproduced")
    Path("moved/0/0.png").unlink()
    assert "the data differs" in run_command("rerun result.json --source moved", status=1)
