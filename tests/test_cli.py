import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import protocols
import quadface as qf
from quadface.cli import main

INJECTION_LABELS = ["=1+1", "[red]<b>x</b>\x1b[2J$\\x$"]


def write_image(path, image):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch, faces):
    """Runs a command beside people/ and strangers/ (one directory per person) and moods.csv."""
    monkeypatch.chdir(tmp_path)
    rows = [["path", "label", "subject"]]
    for number, (image, subject) in enumerate(zip(faces.images, faces.subjects, strict=True)):
        path = Path("people" if number < 24 else "strangers", subject, f"{number}.png")
        write_image(path, image)
        rows.append([path, INJECTION_LABELS[number % 2], subject])
    with Path("moods.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)

    def command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split() if isinstance(line, str) else line)
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return command


def test_the_demo_runs_as_a_module():
    done = subprocess.run(
        [sys.executable, "-m", "quadface", "demo", "--json"], capture_output=True, check=True
    )
    assert all(row["accuracy"] > 0.9 for row in json.loads(done.stdout)["results"])


def test_evaluate_on_orl(run):
    result = run(
        [
            "evaluate",
            str(protocols.find_dataset_path("orl")),
            "--task",
            "identity",
            "--json",
            "--report",
            "report.html",
        ]
    )
    assert (result["accuracy"] >= 0.95, result["instruction_set"], result["skipped"]) == (
        True,
        qf.instruction_set(),
        [],
    )
    assert f"{result['accuracy']:.1%}" in Path("report.html").read_text()


@pytest.mark.parametrize(
    "method",
    [
        "classifier",
        "recognizer",
        "quadtree --merge",
        "grid",
        "pca --strips 3 --vertical",
        "lda",
        "ica",
    ],
)
def test_every_method_evaluates_trains_and_predicts(run, method):
    assert run(f"evaluate people --task identity --method {method} --json")["accuracy"] > 0.5
    run(f"train moods.csv model.qf --method {method}")
    (result,) = run("predict model.qf people/person1/1.png --json")["results"]
    assert result["nearest_label" if method == "recognizer" else "label"] == INJECTION_LABELS[1]


def test_sweeps(run):
    assert (
        len(run("sweep moods.csv --optimistic --json --csv sweep.csv --report sweep.html")["rows"])
        == 46
    )
    assert len(Path("sweep.csv").read_text().splitlines()) == 47
    assert "learned on one set" in run("sweep people --transfer strangers")
    assert (
        len(run("sweep people --task identity --size 16x12 --json --report strips.html")["best"])
        == 15
    )


@pytest.fixture
def population(run):
    """Adds members/ (12 people), impostors/ (100 images) and probes/, of disjoint strangers."""
    faces = qf.datasets.make_faces(82, 3, size=(48, 40), seed=5)
    for index, image in enumerate(faces.images):
        person, photo = divmod(index, 3)
        if person < 12:
            write_image(
                f"members/p{person}/{photo}.png" if photo < 2 else f"own/{person}.png", image
            )
        elif person < 62 and photo < 2:
            write_image(f"impostors/p{person}/{photo}.png", image)
        elif person >= 62:
            write_image(f"probes/{index}.png", image)


def identify_labels(run, source):
    return [result["label"] for result in run(f"identify gallery.qf {source} --json")["results"]]


@pytest.mark.usefixtures("population")
def test_strangers_stay_unknown_through_enroll_calibrate_and_forget(run):
    assert "p0, p1, p2" in run("enroll gallery.qf members")
    for command in (
        "info gallery.qf",
        "calibrate gallery.qf impostors --rate 0.02",
        "enroll gallery.qf people/person1/0.png --name 007",
        "forget gallery.qf 007",
        "calibrate gallery.qf",
    ):
        assert run(f"{command} --json")["calibration"] is not None
        assert identify_labels(run, "probes").count(None) >= 58
        labels = identify_labels(run, "own")
        assert sum(label == f"p{person}" for person, label in enumerate(labels)) >= 8
    assert "(unknown)" in run("identify gallery.qf probes")
    assert "is enrolled" in run("calibrate gallery.qf members --rate 0.1", 1)


@pytest.mark.parametrize("command", ["identify", "predict"])
def test_gallery_of_one_person_gives_only_the_nearest_label(run, command):
    run("enroll gallery.qf people/person1 --name ana")
    (result,) = run(f"{command} gallery.qf strangers/person12/45.png --json")["results"]
    assert (result["label"], result["nearest_label"], result["known"]) == (None, "ana", None)
    assert "too few people" in run(f"{command} gallery.qf strangers/person12/45.png")


def test_identify_with_a_closed_set_model_gives_no_label(run):
    run("train people model.qf --task identity --method pca")
    (result,) = run("identify model.qf people/person1/1.png --json")["results"]
    assert (result["label"], result["nearest_label"]) == (None, "person1")


def test_repeated_enrollment_is_skipped_and_under_another_name_fails(run):
    run("enroll gallery.qf people")
    repeated = run("enroll gallery.qf people --json")
    assert (repeated["added"], repeated["already_enrolled"], repeated["photos"]) == (0, 24, 24)
    error = run("enroll gallery.qf people/person1/0.png --name other", 1)
    assert "0.png, labelled 'other', is identical to an image of 'person1'" in error
    assert "other" not in run("info gallery.qf --json")["labels"]


def test_numeric_label_and_typed_name_are_one_person(run, faces):
    qf.save(qf.FaceRecognizer().fit(faces.images[[0, 4]], [7, 8]), "gallery.qf")
    assert run("enroll gallery.qf people/person1/1.png --name 7 --json")["labels"] == [7, 8]
    assert run("forget gallery.qf 7 --json")["labels"] == [8]


def test_forgetting_the_last_person_keeps_the_preprocessing(run):
    before = run("enroll gallery.qf people/person1 --name ana --size 32x32 --json")
    run("forget gallery.qf ana")
    assert "holds no faces" in run("identify gallery.qf people", 1)
    after = run("enroll gallery.qf people/person2 --name bo --json")
    assert after["preprocessing"] == before["preprocessing"]


def test_skipped_photo_has_a_csv_row_with_the_reason(run):
    run("enroll gallery.qf people")
    Path("people/person1/damaged.png").write_bytes(b"\x89PNG")
    run("identify gallery.qf people/person1 --csv results.csv")
    with Path("results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [bool(row["skipped"]) for row in rows] == [False] * 4 + [True]
    assert (rows[-1]["path"].endswith("damaged.png"), rows[-1]["nearest_label"]) == (True, "")


@pytest.mark.usefixtures("population")
def test_calibrate_keeps_the_stored_rate_by_default(run):
    run("enroll gallery.qf members")
    run("calibrate gallery.qf --rate 0.001")
    assert run("calibrate gallery.qf --json")["calibration"]["false_accept_rate"] == 0.001


def test_gallery_that_can_name_nobody_says_so(run):
    run("enroll gallery.qf people")
    for person in range(2, 7):
        output = run(f"forget gallery.qf person{person}")
    assert "too few people" in output
    assert "too few people" in run("identify gallery.qf people/person1")


def test_advice_for_person_directories_names_their_parent_and_no_pattern(run, faces):
    for index in range(4):
        write_image(f"numbered/{'ab'[index // 2]}/{index % 2}.png", faces.images[2 * index])
    error = run("enroll gallery.qf numbered/a numbered/b", 1)
    assert error.strip().endswith(str(Path("numbered").absolute()))
    assert "--label-pattern" not in error


def test_wildcards_are_expanded_without_a_shell(run):
    run("enroll gallery.qf people")
    assert len(run("identify gallery.qf people/person1/*.png --json")["results"]) == 4


def test_identify_imports_no_heavy_library(run):
    run("enroll gallery.qf people")
    script = """if True:
        import atexit, sys
        heavy = {"sklearn", "scipy", "joblib", "matplotlib", "cv2", "ncnn", "filelock"}
        atexit.register(lambda: print(sorted(heavy & set(sys.modules))))
        from quadface.cli import main
        main(["identify", "gallery.qf", "people/person1/0.png"])
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines()[-1] == "[]"


def test_memory_error_without_a_message_is_named(run, monkeypatch):
    def raise_memory_error(path):
        raise MemoryError

    monkeypatch.setattr("quadface.cli.models.open_model", raise_memory_error)
    assert run("info model.qf", 1) == "Error: MemoryError\n"


def test_align_writes_faces_that_load_again(run):
    rows = [
        f"people/person{person}/{4 * person - 4}.png;../up;10;12,5;30;12" for person in (1, 1, 2)
    ]
    Path("eyes.csv").write_text(
        "\n".join(["path;label;left_eye_x;left_eye_y;right_eye_x;right_eye_y", *rows])
    )
    run("align eyes.csv aligned --size 32x32")
    again = qf.load_faces("aligned/faces.csv")
    assert (again.images == qf.load_faces("eyes.csv", (32, 32)).images).all()
    assert (again.labels.tolist(), len(list(Path("aligned").rglob("*.png")))) == (["../up"] * 3, 3)
    assert "--force" in run("align eyes.csv aligned", 1)
    assert "detected eyes to 32x32" in run("enroll gallery.qf aligned")
    assert len(run("identify gallery.qf aligned --json")["results"]) == 3


def test_large_image_is_a_crop_only_with_an_explicit_size(run):
    run("enroll gallery.qf people")
    with Image.open("people/person1/0.png") as photo:
        photo.resize((1200, 1200)).save("large.jpg")
        size = f"--size {photo.height}x{photo.width}"
    assert size in run("identify gallery.qf large.jpg", 1)
    assert run(f"identify gallery.qf large.jpg {size} --json")["results"][0]["label"] == "person1"


def test_enroll_neither_merges_nor_splits_people(run):
    Path("wrapper").mkdir()
    Path("strangers").rename("wrapper/strangers")
    assert "subdirectories are the labels" in run("enroll gallery.qf wrapper", 1)
    for name in (" José", "Jose\u0301"):
        run(["enroll", "gallery.qf", "people/person1", "--name", name])
    assert run("info gallery.qf --json")["labels"] == ["José"]
    assert "only in case" in run("enroll gallery.qf people/person2 --name josé", 1)


def test_labels_stay_text_everywhere(run):
    shown = run("evaluate moods.csv --folds 3 --report report.html --csv table.csv")
    assert "[red]<b>x</b>\\x1b[2J$\\x$" in shown
    assert "\x1b" not in shown
    assert "<b>" not in Path("report.html").read_text()
    assert Path("table.csv").read_text("utf-8-sig").splitlines()[1].startswith("'=1+1,")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate nowhere", "does not exist"),
        ("evaluate people/person1", "has no label"),
        ("evaluate people --task mood", "mood"),
        ("evaluate people --size big", "HEIGHTxWIDTH"),
        ("evaluate people --strips 3", "--method"),
        ("evaluate", "PATH"),
        ("evaluate people --report no/report.html", "does not exist"),
        ("evaluate people --csv moods.csv", "--force"),
        ("train people moods.csv", "--force"),
        ("enroll moods.csv people", "not a quadface model"),
        ("predict none.qf people", "none.qf"),
        ("enroll new.qf people/person1/0.png", "--name"),
        ("enroll new.qf people --name zed", "several people"),
        ("enroll people new.qf", "comes first"),
        ("train moods.csv moods.csv --force", "is an input"),
        ("frobnicate", "frobnicate"),
        ("evaluate people --jobs 0", "n_jobs"),
    ],
)
def test_usage_error_prints_one_line_and_changes_no_file(run, line, message):
    before = Path("moods.csv").read_bytes()
    error = run(line, 2 if message in ("mood", "PATH", "frobnicate") else 1)
    assert message in error
    assert error.count("\n") == 1
    assert Path("moods.csv").read_bytes() == before
