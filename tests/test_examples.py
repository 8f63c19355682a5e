"""The example scripts run on their synthetic faces and write their tables and figures."""

import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("reproduce_papers.py", {".csv": 4, ".json": 4, ".tex": 4, ".pdf": 7}),
        ("compare_descriptor.py", {".json": 2, ".tex": 2, ".pdf": 2}),
    ],
)
def test_the_script_writes_its_files(name, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert Counter(path.suffix for path in tmp_path.iterdir()) == expected
    assert r"\begin{tabular}" in capsys.readouterr().out
