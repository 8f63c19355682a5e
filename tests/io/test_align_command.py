import json

import pytest
from numpy.testing import assert_array_equal

import quadface as qf
from image_files import write_image
from quadface.cli.loading import align

HEADER = "path,label,split,left_eye_x,left_eye_y,right_eye_x,right_eye_y\n"


@pytest.fixture
def manifest(tmp_path, faces):
    for index, name in enumerate(("a/1.png", "b/1.png", "b/2.png")):
        write_image(tmp_path / name, faces.images[4 * index])
    rows = ["a/1.png,ana,train", "b/1.png,ana,train", "b/2.png,../bo,test", "absent.png,ana,test"]
    path = tmp_path / "faces.csv"
    path.write_text(HEADER + "".join(f"{row},10,12,30,12\n" for row in rows))
    return path


@pytest.mark.filterwarnings("ignore::quadface.io.faces.SkippedFilesWarning")
def test_output_loads_like_the_input(manifest, tmp_path, capsys):
    align(manifest, tmp_path / "out", as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert [row["path"] for row in result["faces"]] == [
        "./train/ana/1.png",
        "./train/ana/1-2.png",
        "./test/_._bo/2.png",
    ]
    assert [row["reason"] for row in result["skipped"]] == ["no such file"]
    expected = qf.load_faces(manifest)
    loaded = qf.load_faces(tmp_path / "out" / "faces.csv", detect=True)
    for field_name in ("images", "labels", "splits"):
        assert_array_equal(getattr(loaded, field_name), getattr(expected, field_name))


def test_input_is_never_overwritten(manifest, tmp_path):
    with pytest.raises(FileExistsError, match="--force"):
        align(manifest, tmp_path)
    with pytest.raises(ValueError, match="is an input"):
        align(manifest, tmp_path, force=True)
