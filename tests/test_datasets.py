import functools
import http.server
import threading
import zipfile

import pytest
from numpy.testing import assert_array_equal

from image_files import encode_image
from quadface import datasets


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve tmp_path on loopback."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def write_archive(path, images, names, image_format):
    with zipfile.ZipFile(path, "w") as contents:
        contents.writestr("README", "terms")
        for name, image in zip(names, images, strict=False):
            contents.writestr(name, encode_image(image, image_format))


def test_orl_is_downloaded_once_or_read_from_a_copy(server, tmp_path, faces, capsys):
    write_archive(tmp_path / "orl.zip", faces.images, ["s2/1.pgm", "s2/10.pgm", "s10/1.pgm"], "PPM")
    options = {"cache": tmp_path / "cache", "urls": [f"{server}/orl.zip"]}
    fetched = datasets.fetch_orl(**options)
    assert fetched.subjects.tolist() == ["s2", "s2", "s10"]
    assert "Olivetti" in capsys.readouterr().err
    copy = (tmp_path / "orl.zip").rename(tmp_path / "copy.zip")
    for source in (None, copy, fetched.paths[0].parents[1]):
        assert_array_equal(datasets.fetch_orl(source, **options).images, faces.images[:3])


def test_fei_joins_its_parts_and_recovers_from_a_bad_download(server, tmp_path, faces):
    write_archive(tmp_path / "1.zip", faces.images, ["1a.jpg", "1b.jpg"], "JPEG")
    (tmp_path / "2.zip").write_text("<html>moved</html>")
    options = {"cache": tmp_path / "cache", "urls": [f"{server}/{part}.zip" for part in (1, 2)]}
    with pytest.raises(ValueError, match="valid zip"):
        datasets.fetch_fei(**options)
    write_archive(tmp_path / "2.zip", faces.images, ["part2/101a.jpg"], "JPEG")
    fetched = datasets.fetch_fei(**options)
    assert (fetched.labels.tolist(), fetched.subjects.tolist()) == (
        ["neutral", "smiling", "neutral"],
        ["1", "1", "101"],
    )


def test_cache_expands_the_home_directory(server, tmp_path, faces, monkeypatch):
    write_archive(tmp_path / "orl.zip", faces.images, ["s1/1.pgm"], "PPM")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for source in (None, "~/orl.zip"):
        fetched = datasets.fetch_orl(source, cache="~/c", urls=[f"{server}/orl.zip"])
        assert fetched.paths[0].is_relative_to(tmp_path / "c")


def test_synthetic_faces_are_seeded():
    assert_array_equal(datasets.make_faces(1, 2).images, datasets.make_faces(2, 3).images[:2])
    assert (datasets.make_faces(1, 2).images != datasets.make_faces(1, 2, seed=1).images).any()
