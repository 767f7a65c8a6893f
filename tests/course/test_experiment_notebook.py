"""Notebook 11 runs with and without PyTorch. It trains at a tiny size here, to take seconds."""

import re

import pytest
from nbformat.v4 import new_code_cell

from opslab._files import shipped
from opslab.course import refresh
from opslab.course.experiment import Study
from tests.course.notebooks import complaints, first_edition, read, run_and_go_back

LESSON = shipped("notebooks") / "11_experiment.ipynb"
TINY = """
from dataclasses import replace
from opslab.course.experiment import PRESETS

for _name, _preset in PRESETS.items():
    PRESETS[_name] = replace(_preset, train_images=200, test_images=50, epochs=2, seeds=2, passes=2)
"""
NO_TORCH = "import sys; sys.modules['torch'] = None"
OWN_DATA = """
from opslab.course.experiment import mnist

images, labels, test_images, test_labels = (a[:50] for a in (*mnist("train"), *mnist("test")))
"""


@pytest.mark.slow
def test_the_lesson_trains_and_any_cell_can_be_run_again(tmp_path, monkeypatch):
    pytest.importorskip("torch", reason="training needs PyTorch")
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = read(LESSON)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    examples = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    notebook.cells.insert(0, new_code_cell(TINY))
    assert not run_and_go_back(notebook, tmp_path, then=[OWN_DATA, *examples])
    assert not complaints(notebook)
    assert list(Study.load(tmp_path / "my_study.json").results.runs) == ["baseline", "RReLU"]


@pytest.mark.slow
def test_the_lesson_is_complete_without_pytorch(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = read(LESSON)
    notebook.cells.insert(0, new_code_cell(NO_TORCH))
    refresh.execute(notebook, tmp_path)
    assert not complaints(notebook)
    assert "Trained here" not in str(notebook)


@pytest.mark.slow
def test_the_lesson_of_0_1_0_still_runs(tmp_path):
    notebook = first_edition()[LESSON.name]
    notebook.cells.insert(0, new_code_cell(TINY))
    refresh.execute(notebook, tmp_path)


@pytest.mark.parametrize("preset", ["quick", "thorough"])
def test_the_records_that_the_lesson_of_0_1_0_reads_are_still_there(preset):
    names = ["ReLU", "leaky ReLU", "RReLU, uniform slope", "RReLU, uniform divisor"]
    names += ["2\N{MULTIPLICATION SIGN}2", "fixed regions", "a slope per map", "fine centre"]
    names += [f"{a}, {b}" for a in ("pseudorandom", "random") for b in ("disjoint", "overlapping")]
    assert list(Study(preset, live=False).compare(dict.fromkeys(names)).runs) == names
