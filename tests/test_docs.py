"""The manual's examples run, and every public name has a valid docstring in the reference."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest
from matplotlib import pyplot
from numpydoc.validate import validate
from PIL import Image

import quadface as qf
from pretrained import find_missing_weights

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if re.search("```(python|pycon)", page.read_text("utf-8"))
]
PUBLIC_MODULES = (qf, qf.compat, qf.datasets, qf.evaluation, qf.plot, qf.report)
PUBLIC_NAMES = [
    f"{module.__name__}.{name}"
    for module in PUBLIC_MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
]
NEEDS_WEIGHTS = re.compile(r"Gallery\(|(detect|verify|cluster)_faces\(|yunet")
# An extended summary, See Also and Examples are optional, and the summary is on the first line.
OPTIONAL_CHECKS = {"ES01", "SA01", "EX01", "GL01"}
# typing.Protocol gives a class without a constructor the signature (*args, **kwargs).
PROTOCOL_ARGUMENTS = re.compile(r"Parameters \{'\*+(kw)?args', '\*+(kw)?args'\}")


def list_public_members(name):
    """Return the methods that quadface defines on a class, including the inherited ones."""
    value = pkgutil.resolve_name(name)
    members = inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else []
    return [
        f"{name}.{member_name}"
        for member_name, member in members
        if not member_name.startswith("_")
        and (getattr(member, "__module__", None) or "").startswith("quadface.")
    ]


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_docstring_passes_numpydoc_validation(name):
    errors = [
        f"{member}: {code} {message}"
        for member in (name, *list_public_members(name))
        for code, message in validate(member)["errors"]
        if code not in OPTIONAL_CHECKS and not PROTOCOL_ARGUMENTS.match(message)
    ]
    assert not errors, "\n".join(errors)


def test_api_page_lists_exactly_the_public_names():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    listed = re.findall(r"^   ~(quadface[\w.]+)$", page, re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC_NAMES)


def test_docstring_examples_give_their_output():
    names = [
        module.name
        for module in pkgutil.walk_packages(qf.__path__, "quadface.")
        if "._" not in module.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    pyplot.close("all")
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 50


@pytest.fixture
def example_files(tmp_path, monkeypatch, faces):
    monkeypatch.chdir(tmp_path)
    for index, (image, subject) in enumerate(zip(faces.images, faces.subjects, strict=True)):
        directory = Path("people" if index < 24 else "strangers", subject)
        directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(directory / f"{index}.png")
    Image.fromarray(faces.images[0]).save("new.jpg")
    yield
    pyplot.close("all")


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples_run_and_give_their_output(page):
    namespace = {}
    for language, code in re.findall(r"```(python|pycon)\n(.*?)```", page.read_text("utf-8"), re.S):
        if NEEDS_WEIGHTS.search(code) and (reason := find_missing_weights()):
            pytest.skip(reason)
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        example = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), 0)
        assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
        namespace = example.globs
    assert namespace["qf"] is qf
