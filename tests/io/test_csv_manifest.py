import unicodedata

import numpy as np
import pytest

from image_files import write_image
from quadface.io.csv_manifest import read_manifest
from quadface.io.entries import Entry
from quadface.io.layouts import collect_entries, collect_person_entries

EYES = "left_eye_x,left_eye_y,right_eye_x,right_eye_y"
CLEAN = f"path,label,subject,{EYES}\na/1.png,007,NA,10.5,12,30,12\na/2.png,José,2,11,12,31,12.25\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("10.5", '"10,5"'),
        CLEAN.replace("path,label", "File Name, LABEL ").replace("left_eye_x", "Left Eye X (px)"),
        "My photos,,\n\n" + CLEAN.replace("\n", ",,\n,,,\n"),
        f"```csv\n{CLEAN}```\n",
        "Photo,,,,,,\n" + CLEAN,
        CLEAN.replace("_y\n", "_y,notes\n").replace(",12\n", ',12,"a, b\nc\nd"\n'),
        CLEAN.replace("a/", "a\\").replace(",", " , "),
        CLEAN.replace("é", "e\u0301"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()),
    ],
)
def test_spreadsheet_dialects_equal_the_clean_csv(tmp_path, text):
    (tmp_path / "faces.csv").write_bytes(text.encode())
    assert read_manifest(tmp_path / "faces.csv") == [
        Entry(tmp_path / "a" / "1.png", "007", "NA", ((10.5, 12), (30, 12))),
        Entry(tmp_path / "a" / "2.png", "José", "2", ((11, 12), (31, 12.25))),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (b"a/1.png,x,y\n", "headed 'path'"),
        (b"Bild;Alter\n1.png;30\n", "headed 'path'"),
        (b"1.png;\n2.png;1\n", "line 1 has no 'label'"),
        (b"path,label,label\n", "two columns"),
        (b"path,label\n1.png,Smith, Ann\n", "line 2 has 3 cells"),
        (b"path,label\n1.png,a\n2.png,\n", "line 3 has no 'label'"),
        (b'path,label\n1.png,"a\n2.png,b\n', "line 2 opens a quote"),
        (b'path,label\n1.png,"a\n2.png,"b\n', "line 2 opens a quote"),
        (b'path,label\n1.png,"a\n2.png,b"\n', "line 2 opens a quote"),
        (b"path,label\n1.png,0.0\n2.png,nan\n", "line 3 has no 'label'"),
        (b"path,label\n1.png,#N/A\n", "line 2 has no 'label'"),
        (b"path;label\n1.png;#WERT!\n", "line 2 has no 'label'"),
        (b"path,label\n1.png,Male\n2.png,male\n", "only in case"),
        (b"path,label\n1.png,male.\n2.png,male\n", "punctuation"),
        (CLEAN.replace(",", ";").replace("10.5", "1.234").encode(), "decimals or thousands"),
        (b"path,left_eye_x,left_eye_y\n1.png,1,2\n", "four columns"),
        (CLEAN.replace("10.5", "ten").encode(), "line 2.*'ten'"),
        (CLEAN.replace("10.5", '"1,234"').encode(), "decimals or thousands"),
    ],
)
def test_ambiguous_csv_names_the_cause(tmp_path, content, message):
    (tmp_path / "faces.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        collect_entries(tmp_path / "faces.csv")


def test_formula_escape_is_removed_from_labels(tmp_path):
    (tmp_path / "faces.csv").write_text("path,label\n1.png,'-1\n2.png,'t Hart\n")
    assert [entry.label for entry in read_manifest(tmp_path / "faces.csv")] == ["-1", "'t Hart"]


def test_any_column_can_be_the_label(tmp_path):
    (tmp_path / "faces.csv").write_text("file,Gender\n1.png,f\n")
    assert read_manifest(tmp_path / "faces.csv", "gender")[0].label == "f"
    with pytest.raises(ValueError, match="no column 'age'"):
        read_manifest(tmp_path / "faces.csv", "age")


def write_csv(directory, text):
    (directory / "faces.csv").write_text(text, "utf-8")
    return directory / "faces.csv"


@pytest.mark.parametrize("cell", ["1411.25", "1,411.25", "1.411,25", "1\xa0411,25", "1'411.25"])
def test_unambiguous_thousands_separators_are_read(tmp_path, cell):
    path = write_csv(tmp_path, f'path,{EYES}\n1.png,"{cell}",500,1600,500\n')
    assert read_manifest(path)[0].eyes[0] == (1411.25, 500)


@pytest.mark.parametrize("delimiter", ";,\t")
@pytest.mark.parametrize("title", ["", "My faces;\n\n", "sep=;\n"])
def test_opencv_format_has_no_header(tmp_path, delimiter, title):
    path = write_csv(tmp_path, f"{title}s1/1.pgm;0\ns2/1.pgm;1\n".replace(";", delimiter))
    assert read_manifest(path) == [
        Entry(tmp_path / "s1" / "1.pgm", "0"),
        Entry(tmp_path / "s2" / "1.pgm", "1"),
    ]


def test_name_column_is_the_person(tmp_path):
    rows = "\n1.png,smiling,ana\n2.png,neutral,bo\n"
    entries, _ = collect_person_entries(write_csv(tmp_path, "path,label,name" + rows))
    assert [entry.label for entry in entries] == ["ana", "bo"]
    path = write_csv(tmp_path, "path,label,student" + rows)
    with pytest.raises(ValueError, match=r"\['student', 'label'\].*--label-column"):
        collect_person_entries(path)
    assert collect_person_entries(path, label_column="student").entries[0].label == "ana"


def test_name_column_of_file_names_is_not_the_person(tmp_path):
    entries, _ = collect_person_entries(write_csv(tmp_path, "path,name,label\na/1.png,1.png,ana\n"))
    assert entries[0].label == "ana"


def test_split_column_is_read(tmp_path):
    path = write_csv(tmp_path, "path,Usage\n1.png,Training\n2.png,val\n3.png,test\n")
    assert [entry.split for entry in read_manifest(path)] == ["train", "validation", "test"]


def test_probes_may_have_blank_labels(tmp_path):
    entries, _ = collect_entries(
        write_csv(tmp_path, "path,label\n1.png,\n2.png,bo\n"), keep_unlabeled=True
    )
    assert [entry.label for entry in entries] == [None, "bo"]


@pytest.mark.parametrize(("file_form", "cell_form"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_path_matches_in_either_unicode_form(tmp_path, faces, file_form, cell_form):
    file = write_image(tmp_path / unicodedata.normalize(file_form, "José/é.png"), faces.images[0])
    path = write_csv(tmp_path, unicodedata.normalize(cell_form, "path\nJosé/é.png\n"))
    assert read_manifest(path)[0].path.samefile(file)


@pytest.mark.parametrize("heading", ["pixels", "image"])
@pytest.mark.parametrize("pixel_count", [48 * 48, 256 * 256])
def test_pixel_strings_give_a_short_error(tmp_path, heading, pixel_count):
    path = write_csv(tmp_path, f"emotion,{heading}\n" + f"0,{'128 ' * pixel_count}\n" * 3)
    with pytest.raises(ValueError, match="pixel values") as raised:
        read_manifest(path)
    assert len(str(raised.value)) < len(str(path)) + 200


@pytest.mark.parametrize(
    ("shape", "eyes", "unit"),
    [
        ((480, 640), "44.7,48.8,56,48.8", "percent"),
        ((300, 250), "30,40,70,40", "percent"),
        ((480, 640), "44%,48%,56%,48%", "percent"),
        ((480, 640), "0.44,0.48,0.56,0.48", "fractions"),
    ],
)
def test_eyes_in_another_unit_raise(tmp_path, shape, eyes, unit):
    write_image(tmp_path / "1.png", np.zeros(shape, np.uint8))
    with pytest.raises(ValueError, match=unit):
        read_manifest(write_csv(tmp_path, f"path,{EYES}\n1.png,{eyes}\n"))


@pytest.mark.parametrize(
    ("shape", "suffix"), [((112, 92), ""), ((128, 128), ""), ((480, 640), " (px)")]
)
def test_small_eye_positions_in_pixels_are_accepted(tmp_path, shape, suffix):
    write_image(tmp_path / "1.png", np.zeros(shape, np.uint8))
    path = write_csv(tmp_path, f"path,{EYES}{suffix}\n1.png,40,50,82,50\n")
    assert read_manifest(path)[0].eyes == ((40, 50), (82, 50))
