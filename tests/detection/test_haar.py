import os
import shutil
import sys
import threading
from importlib import metadata

import cv2.data
import numpy as np
import pytest
from skimage import data

import quadface as qf
from quadface.detection import haar

CASCADE_DIRECTORY = cv2.data.haarcascades
CASCADE_FILE_NAME = "haarcascade_frontalface_alt2.xml"
PORTRAIT = data.astronaut()[:256, 100:356]


@pytest.fixture
def use_cascade_directory(monkeypatch):
    monkeypatch.setattr(haar, "_thread_cascades", threading.local())
    return lambda directory: monkeypatch.setattr(cv2.data, "haarcascades", str(directory))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_cascades_load_from_a_path_that_is_not_utf_8(tmp_path, use_cascade_directory):
    directory = tmp_path / os.fsdecode(b"caf\xe9")
    shutil.copytree(CASCADE_DIRECTORY, directory)
    use_cascade_directory(directory)
    assert len(qf.CascadeDetector()(PORTRAIT)) == 1


def test_unreadable_cascade_raises_instead_of_skipping_photos(tmp_path, use_cascade_directory):
    # Permission bits do not bind root, but nobody can read a directory as a file.
    (tmp_path / CASCADE_FILE_NAME).mkdir()
    use_cascade_directory(tmp_path)
    with pytest.raises(OSError, match=f"cannot read the cascade .*{CASCADE_FILE_NAME}"):
        qf.load_faces([PORTRAIT], detect=True)


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", b'<?xml version="1.0"?>\n<opencv_st'])
def test_corrupt_cascade_raises(tmp_path, use_cascade_directory, content):
    (tmp_path / CASCADE_FILE_NAME).write_bytes(content)
    use_cascade_directory(tmp_path)
    with pytest.raises(OSError, match=f"{CASCADE_FILE_NAME}' is corrupt"):
        qf.CascadeDetector()(np.zeros((60, 60), np.uint8))


def test_plain_opencv_that_hides_the_contrib_build_is_named(tmp_path, monkeypatch):
    distribution = tmp_path / "opencv_python-5.1.0.dist-info"
    distribution.mkdir()
    (distribution / "METADATA").write_text("Name: opencv-python\nVersion: 5.1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert metadata.version("opencv-python") == "5.1.0"
    monkeypatch.delattr(cv2, "CascadeClassifier")
    with pytest.raises(ImportError, match=r"overwrites the contrib build.*uninstall opencv-python"):
        qf.CascadeDetector()


def test_missing_opencv_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "cv2")
    monkeypatch.delitem(sys.modules, "cv2.data")
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(ImportError, match=r"\[detect\] extra"):
        qf.CascadeDetector()
