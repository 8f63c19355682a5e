import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose

import protocols
import quadface as qf
from quadface.report.mean_face import compute_mean_face

# Loads the report in frames of two widths, and notes any overflow or broken image.
PROBE = """
<iframe src="report.html" width=360></iframe><iframe src="report.html" width=1400></iframe>
<script>onload = () => document.title = [...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, root = page.documentElement;
  const shown = [...page.images].filter(image => image.naturalWidth).length;
  return `${root.scrollWidth <= root.clientWidth}:${shown}`;
}).join(" ")</script>"""


@pytest.fixture
def render_report(faces, tmp_path):
    labels = np.where(
        faces.labels == "neutral", "<script>alert(1)</script>", "$\\bad{$ 写真" + "long" * 40
    )
    labels[0] = labels[1]  # so that there is an error
    injected = dataclasses.replace(
        faces, labels=labels, skipped=[(Path("<img src=x>" + "deep/" * 40), "damaged")]
    )
    model = qf.QuadtreeLBPClassifier()
    result = qf.evaluation.cross_validate(model, faces.images, labels, faces.subjects, folds=3)

    def render(faces=injected, **options):
        qf.report.write_report(
            result, tmp_path / "report.html", faces, model.fit(injected.images, labels), **options
        )
        return (tmp_path / "report.html").read_text("utf-8")

    return render


def test_the_page_is_self_contained_and_shows_faces_only_when_asked(render_report, faces):
    page = render_report(settings={"note": "<i>"})
    assert all(
        source.startswith("data:image/png")
        for source in re.findall(r'(?:src|href)="([^"]*)"', page)
    )
    assert not re.search("<script|<i>|<img src=x", page)
    for text in (
        "95% interval",
        "baseline",
        "by subject",
        "damaged",
        "scikit-learn",
        qf.instruction_set(),
    ):
        assert text in page
    assert "An error:" not in page
    assert "An error:" in render_report(show_faces=True)
    assert "mean face" not in render_report(dataclasses.replace(faces, subjects=faces.labels))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_fits_narrow_and_wide_in_a_browser(render_report, tmp_path):
    render_report()
    (tmp_path / "probe.html").write_text(PROBE)
    options = [
        "--headless",
        "--no-sandbox",
        "--allow-file-access-from-files",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    browser = subprocess.run(
        ["chromium", *options, "--dump-dom", (tmp_path / "probe.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "<title>true:3 true:3</title>" in browser.stdout


def test_a_users_style_does_not_affect_the_page(render_report):
    expected = render_report()
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "red"}):
        assert render_report() == expected
        assert matplotlib.rcParams["text.usetex"]


def test_skipped_photos_are_errors_in_the_headline(render_report):
    assert "with 1 skipped photo counted as an error" in render_report()


@pytest.mark.skipif(sys.platform == "win32", reason="it has no POSIX modes")
def test_a_page_with_a_mean_face_is_private(render_report, tmp_path):
    (tmp_path / "report.html").touch(0o644)
    assert "mean face" in render_report()
    assert (tmp_path / "report.html").stat().st_mode & 0o077 == 0


def test_each_subject_has_equal_weight_in_the_mean_face(faces):
    rows = [0, 1, 2, 3, 4, 8, 12, 16]
    expected = (faces.images[:4].mean(axis=0) + faces.images[4:20:4].sum(axis=0)) / 5
    assert_allclose(compute_mean_face(faces.images[rows], faces.subjects[rows]), expected)
    assert compute_mean_face(faces.images[:16], faces.subjects[:16]) is None


@pytest.mark.parametrize(("subject_count", "has_mean_face"), [(1, False), (4, False), (40, True)])
def test_the_mean_face_needs_several_estimated_subjects_on_orl(
    subject_count, has_mean_face, tmp_path
):
    images = protocols.load_orl_images()[: 10 * subject_count]
    faces = qf.Faces(images, np.arange(len(images)) % 2, None)
    model = qf.QuadtreeLBPClassifier()
    result = qf.evaluation.cross_validate(model, images, faces.labels, folds=2)
    qf.report.write_report(result, tmp_path / "page.html", faces, model.fit(images, faces.labels))
    page = (tmp_path / "page.html").read_text("utf-8")
    assert ("on the mean face" in page) == ("averages estimated subjects" in page) == has_mean_face
    assert ("could be a portrait" in page) != has_mean_face
