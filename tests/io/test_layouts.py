"""What a directory, a pattern and a wildcard mean. Listing decodes nothing, so files are empty."""

import mimetypes
import re
import unicodedata

import pytest

import quadface as qf
from image_files import get_skip_reasons, write_image
from quadface.io.faces import SkippedFilesWarning
from quadface.io.layouts import collect_entries, collect_person_entries


def create_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def get_labels(listing):
    return [entry.label for entry in listing.entries]


def test_loose_file_is_named_and_people_are_never_merged(tmp_path):
    create_files(tmp_path, "ana/1.png", "bo/1.png", "dee.png")
    listing = collect_person_entries(tmp_path)
    assert get_labels(listing) == ["ana", "bo"]
    assert get_skip_reasons(listing) == {"dee.png": "not inside a label's directory"}
    with pytest.raises(ValueError, match=r"several people.*dee\.png"):
        collect_person_entries(tmp_path, "dee")
    assert len(collect_person_entries(tmp_path / "dee.png", "dee").entries) == 1
    assert get_labels(collect_entries(tmp_path, keep_unlabeled=True)) == ["ana", "bo", None]


@pytest.mark.parametrize(
    "directory",
    [
        *("#recycle", "$RECYCLE.BIN", ".Trash-1000", "@eaDir", "#snapshot", "__MACOSX"),
        *("lost+found", "System Volume Information", "@Recycle", ".ipynb_checkpoints"),
    ],
)
def test_system_directories_are_ignored_at_any_depth(tmp_path, directory):
    create_files(tmp_path, "ana/1.png", f"{directory}/cleo/1.png", f"ana/{directory}/2.png")
    listing = collect_entries(tmp_path)
    assert (get_labels(listing), listing.skipped) == (["ana"], [])


def test_documents_are_ignored_and_every_other_unread_file_is_listed(tmp_path, faces):
    png = write_image(tmp_path / "ana" / "1.png", faces.images[0]).read_bytes()
    for name in (".DS_Store", "Thumbs.db", "._1.jpg", "README", "notes.pdf", "list.xlsx"):
        (tmp_path / "ana" / name).write_bytes(b"\0\1 not an image")
    (tmp_path / "ana" / "SHA256SUMS").write_text("plain text\n")
    (tmp_path / "ana" / "loop").symlink_to(tmp_path)
    unread = {
        "cut.png": png[:200],
        "empty.jpg": b"",
        "page.jpg": b"<html>",
        "bare": png[9:],
        "phone.heic": b"\0\0\0 ftypheic",
        "clip.mp4": b"\0\0\0 ftypisom",
        "more.zip": b"PK\3\4",
    }
    for name, content in unread.items():
        (tmp_path / "ana" / name).write_bytes(content)
    (tmp_path / "ana" / "moved.jpg").symlink_to(tmp_path / "absent")
    (tmp_path / "nobody").mkdir()
    with pytest.warns(SkippedFilesWarning, match="Skipped 9 of the files"):
        loaded = qf.load_faces(tmp_path)
    assert len(loaded) == 1
    assert {*get_skip_reasons(loaded)} == {*unread, "moved.jpg", "nobody"}
    with pytest.raises(ValueError, match=r"none of the photos.*cut\.png"):
        qf.load_faces(tmp_path / "ana" / "cut.png")


def test_listing_does_not_depend_on_mimetypes(tmp_path, faces, monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".123", "application/vnd.lotus-1-2-3")
    for name in ("s.123", "s.txt"):
        write_image(tmp_path / name, faces.images[0], format="JPEG")
    assert len(qf.load_faces(tmp_path)) == 2


def test_names_sort_naturally(tmp_path):
    names = ["s2/1.png", "s2/2.png", "s2/10.png", "S3/a.png", "S3/B.png", "s10/1.png"]
    entries = collect_entries(str(create_files(tmp_path, *reversed(names)))).entries
    assert [entry.path.relative_to(tmp_path).as_posix() for entry in entries] == names


@pytest.mark.parametrize(
    "template", ["{split}/{label}", "{label}/{split}", "data/{split}/{label}", "{split}/{label}/x"]
)
@pytest.mark.parametrize("names", [("train", "test"), ("Training_Set", "Testing Images")])
def test_split_directories_are_not_labels(tmp_path, template, names):
    for name in names:
        for label in ("ana", "bo"):
            create_files(tmp_path, template.format(split=name, label=label) + "/1.png")
    assert sorted((entry.label, entry.split) for entry in collect_entries(tmp_path).entries) == [
        (label, split) for label in ("ana", "bo") for split in ("test", "train")
    ]


def test_split_names_are_told_from_names_of_people(tmp_path):
    people = create_files(tmp_path / "people", "Val/1.png", "Dev/1.png", "test/1.png")
    assert get_labels(collect_entries(people)) == ["Dev", "test", "Val"]
    mixed = create_files(tmp_path / "mixed", "train/ana/1.png", "test/ana/1.png", "bo/1.png")
    with pytest.raises(ValueError, match=r"split directories.*beside \['bo'\]"):
        collect_entries(mixed)
    flat = create_files(tmp_path / "flat", "train/1.png", "test/2.png")
    with pytest.raises(ValueError, match="has no label"):
        collect_person_entries(flat)


def test_wrapper_directory_is_not_one_person(tmp_path):
    create_files(tmp_path, "download/ana/1.png", "download/bo/1.png")
    with pytest.raises(ValueError, match="has no label"):
        collect_person_entries(tmp_path)
    with pytest.raises(ValueError, match="several people"):
        collect_person_entries(tmp_path, "ana")


@pytest.mark.parametrize(
    ("template", "labels"),
    [
        ("User.{}.{}.jpg", ["1", "2", "10"]),
        ("subject{}_{}.png", ["01", "02", "03"]),
        ("{}_000{}.jpg", ["Ana_Lee", "Ana_Ng", "Bo_Lee"]),
        ("{} ({}).jpg", ["ana", "bo", "cleo"]),
    ],
)
def test_suggested_label_pattern_gives_the_labels(tmp_path, template, labels):
    create_files(tmp_path, *(template.format(label, index) for label in labels for index in (1, 2)))
    with pytest.raises(ValueError, match="--label-pattern") as raised:
        collect_person_entries(tmp_path)
    assert "--name" not in str(raised.value)
    pattern = re.search("--label-pattern '(.*)'", str(raised.value))[1]
    assert get_labels(collect_person_entries(tmp_path, label_pattern=pattern))[::2] == labels


def test_patterns_give_labels_and_subjects(tmp_path, faces):
    for name in ("a/s1.happy.png", "a/s2.sad.png", "a/cover.png"):
        write_image(tmp_path / name, faces.images[0])
    with pytest.warns(SkippedFilesWarning, match="captures no label"):
        loaded = qf.load_faces(tmp_path, label_pattern=r"\.(\w+)", subject_pattern=r"s(\d+)")
    assert (loaded.labels.tolist(), loaded.subjects.tolist()) == (["happy", "sad"], ["1", "2"])
    assert get_labels(collect_entries(tmp_path, label_pattern=r"^(\w/.)")) == ["a/c", "a/s", "a/s"]
    assert get_labels(collect_person_entries(tmp_path, subject_pattern=r"s\d")) == ["s1", "s2"]
    for pattern, message in [("(", "not a regular expression"), ("(a)(b)", "2 groups")]:
        with pytest.raises(ValueError, match=message):
            collect_entries(tmp_path, label_pattern=pattern)


@pytest.mark.parametrize(
    "labels", [("Ana", "ana"), ("ana lee", "ana_lee"), ("Jr.", "Jr"), ("1", "1.0"), ("A", "\uff21")]
)
def test_labels_that_differ_only_in_spelling_raise(tmp_path, labels):
    # Two parent directories keep them apart on a case-insensitive file system.
    roots = [create_files(tmp_path / str(i), f"{label}/1.png") for i, label in enumerate(labels)]
    with pytest.raises(ValueError, match="differ only in"):
        qf.load_faces(roots)


def test_unicode_forms_of_a_name_are_one_label(tmp_path):
    roots = [
        create_files(tmp_path / form, f"{unicodedata.normalize(form, 'José')}/1.png")
        for form in ("NFC", "NFD")
    ]
    assert get_labels(collect_entries(roots)) == ["José", "José"]


def test_wildcards_and_home_directory_are_expanded(tmp_path, monkeypatch):
    create_files(tmp_path, "[x]/10.jpg", "[x]/2.jpg", "[x]/3.png")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    entries = collect_entries("~/[x]/*.jpg").entries
    assert [entry.path.name for entry in entries] == ["2.jpg", "10.jpg"]
    with pytest.raises(FileNotFoundError, match=r"\*\.gif does not exist"):
        collect_entries(tmp_path / "*.gif")
