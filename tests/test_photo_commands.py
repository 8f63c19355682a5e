"""The commands that use the pretrained networks."""

import csv
import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import protocols
from pretrained import requires_weights
from quadface.cli import main

pytestmark = requires_weights

INJECTION_LABEL = "=<b>x"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output, errors = capsys.readouterr()
        assert stop.value.code == status, errors
        return errors if status == 1 else json.loads(output) if "--json" in line else output

    return run_command


def write_photos():
    """Write people/, and group.png with the second person and a stranger."""
    images = protocols.load_orl_images().reshape(40, 10, 112, 92)
    for label, photos in zip(["ana", "bo", "cy"], images, strict=False):
        Path("people", label).mkdir(parents=True)
        for index in range(3):
            Image.fromarray(photos[index]).save(f"people/{label}/{index}.png")
    Image.fromarray(np.pad(np.hstack([images[1, 5], images[9, 0]]), 30)).save("group.png")
    Image.new("RGB", (64, 64)).save("blank.png")
    Path("damaged.png").write_bytes(b"\x89PNG")


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_identify_gives_one_row_per_face_and_annotated_copies(run):
    write_photos()
    assert run("enroll g.qfdb people --json")["added"] == 9
    assert run("enroll g.qfdb people --json")["already_enrolled"] == 9
    line = "identify g.qfdb group.png blank.png damaged.png --csv faces.csv --annotate out"
    result = run(f"{line} --json")
    assert [face["label"] for face in result["results"]] == ["bo", None]
    assert result["no_face"] == ["blank.png"]
    rows = read_csv("faces.csv")
    assert [(row["label"], bool(row["note"])) for row in rows] == [
        ("bo", False),
        ("", False),
        ("", True),
        ("", True),
    ]
    assert sorted(path.name for path in Path("out").iterdir()) == ["blank.png", "group.png"]
    left, top, _, height = result["results"][0]["bbox"]
    assert Image.open("out/group.png").getpixel((left, top + height // 2)) == (0, 114, 178)
    assert "--force" in run(line, 1)
    assert "(unknown)" in run(f"{line} --force")
    original = Path("group.png").read_bytes()
    run("identify g.qfdb group.png --annotate . --force")
    assert "is an input" in run("identify g.qfdb people --csv people/bo/0.png --force", 1)
    assert Path("group.png").read_bytes() == original


def test_maintenance_commands(run):
    write_photos()
    run("enroll g.qfdb people --name ana", 1)
    assert not Path("g.qfdb").exists()
    Path("people/bo/2.png").rename("people/ana/wrong.png")
    run("enroll g.qfdb people")
    (wrong,) = run("find-mislabeled g.qfdb --json")["templates"]
    assert (Path(wrong["source"]).name, wrong["nearest_label"]) == ("wrong.png", "bo")
    run("backup g.qfdb g.backup")
    assert "does not exist" in run(f"remove g.qfdb {wrong['template_id']} 999", 1)
    assert run(f"remove g.qfdb {wrong['template_id']} --json")["templates"] == 8
    assert run("forget g.qfdb cy --json")["labels"] == ["ana", "bo"]
    assert run("merge g.qfdb g.backup --json")["added"] == 4
    run(f"rename g.qfdb cy {INJECTION_LABEL}")
    run(f"list g.qfdb {INJECTION_LABEL} --csv list.csv")
    assert [row["label"] for row in read_csv("list.csv")] == [f"'{INJECTION_LABEL}"] * 3
    assert "templates: 9" in run("info g.qfdb")
    assert "different people" in run("calibrate g.qfdb group.png", 1)


@pytest.mark.parametrize("command", ["list", "info", "find-mislabeled", "forget", "backup"])
def test_missing_database_is_not_created(run, command):
    argument = "x" if command in ("forget", "backup") else ""
    assert "does not exist" in run(f"{command} missing.qfdb {argument}", 1)
    assert not Path("missing.qfdb").exists()


def test_verify_status_and_errors(run):
    write_photos()
    assert run("verify people/ana/0.png people/ana/2.png --json")["is_match"]
    assert "No match" in run("verify people/ana/0.png people/bo/0.png", 3)
    assert "2 faces were found" in run("verify people/ana/0.png group.png", 1)
    assert "no face was found" in run("verify blank.png people/ana/0.png", 1)


def test_cluster_writes_private_escaped_contact_sheet(run):
    write_photos()
    name = "group.png" if os.name == "nt" else "<b>.png"
    Path("group.png").rename(name)
    result = run(f"cluster people {name} blank.png --report sheet.html --csv c.csv --json")
    assert result["cluster_sizes"] == [4, 3, 3, 1]
    assert len(read_csv("c.csv")) == 12
    page = Path("sheet.html").read_text()
    assert (page.count("<img"), page.count("<b>"), page.count("blank.png")) == (11, 0, 1)
    assert os.name == "nt" or stat.S_IMODE(Path("sheet.html").stat().st_mode) == 0o600


def test_evaluate_counts_unusable_probes_and_drops_copies(run):
    write_photos()
    Path("people/ana/0.png").copy("people/ana/copy.png")
    Path("blank.png").rename("people/bo/blank.png")
    result = run("evaluate people --task identity --pretrained --json")
    assert (result["accuracy"], result["accepted_accuracy"]) == (0.75, 0.75)
    assert (result["false_accept_rate"], len(result["skipped"])) == (0, 2)


def test_download_verifies_present_files_without_a_connection(run, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert len(run("download --json")["paths"]) == 2
    assert "HF_HUB_OFFLINE" in run("download empty", 1)
