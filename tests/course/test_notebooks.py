"""The committed notebooks read well on a code host, run, and have solutions that work."""

import re

import pytest

from opslab._files import shipped
from opslab.course import refresh, source
from tests.course.notebooks import (
    ambiguous_names,
    code_cells,
    complaints,
    exercises,
    outputs,
    read,
    run_and_go_back,
    tagged,
)

COURSE = shipped("notebooks")
PATHS = sorted(COURSE.glob("*.ipynb"))
QUICK = [path for path in PATHS if "experiment" not in path.name]  # that has its own test
WITHOUT_EXERCISES = ("00", "11", "12")
every_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def test_the_first_notebook_lists_the_rest_and_they_show_sixty_pictures():
    assert re.findall(r"^\| \[.*\]\((.*)\)", read(PATHS[0]).cells[-1].source, re.MULTILINE) == [
        path.name for path in PATHS[1:]
    ]
    kinds = [kind for path in PATHS for out in outputs(read(path)) for kind in out.get("data", {})]
    assert sum(kind.startswith("image/") for kind in kinds) >= 60


@every_notebook
def test_a_committed_notebook_is_fit_for_a_code_host(path):
    notebook = read(path)
    assert path.stat().st_size < 1_000_000
    assert notebook.cells[0].source.startswith(f"# {path.name.split('_')[0]} · ")
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert not complaints(notebook)
    assert source.NOT_THERE not in str(outputs(notebook))
    assert "widgets" not in notebook.metadata

    for output in outputs(notebook):
        data = output.get("data", {})
        assert refresh.WIDGET_VIEW not in data
        text = [value for kind, value in data.items() if kind.startswith("text/")]
        local = r"(?<![\w/+.])/(home|root|tmp|work|Users|usr|opt)/|site-packages"
        assert not re.search(local, "".join([output.get("text", ""), *text]))

    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    for link in re.findall(r"\]\(([\w./]+\.(?:ipynb|md|png))[)#]", prose):
        assert (COURSE / link).is_file(), link
    if path.name[:2] not in WITHOUT_EXERCISES:
        assert len(list(exercises(notebook))) >= 3


@every_notebook
def test_no_cell_overwrites_a_name_that_another_needs(path):
    assert not ambiguous_names(read(path))


@pytest.mark.slow
@pytest.mark.parametrize("path", QUICK, ids=lambda path: path.stem)
def test_a_notebook_runs_its_solutions_pass_and_its_cells_repeat(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = read(path)
    solved = [
        f"{solution}\nverdict = {call}\nassert verdict.passed, verdict"
        for call, solution in exercises(notebook)
    ]

    assert not run_and_go_back(notebook, COURSE, then=solved)

    assert not complaints(notebook)
    assert source.NOT_THERE not in str(outputs(notebook))
    for cell in notebook.cells:
        if tagged(cell, "exercise"):
            assert "Not attempted" in cell.outputs[-1].data["text/plain"]
