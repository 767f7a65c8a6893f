"""The committed notebooks read well on a code host, run, and have solutions that work."""

import ast
import re

import nbformat
import pytest

from opslab._files import shipped
from opslab.course import refresh

COURSE = shipped("notebooks")
PATHS = sorted(COURSE.glob("*.ipynb"))
WITHOUT_EXERCISES = ("00", "11")
every_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, as_version=4)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def exercises(notebook):
    """Each exercise's checker call, with the code of the folded solution that follows it."""
    for cell, following in zip(notebook.cells, notebook.cells[1:], strict=False):
        if "exercise" in cell.metadata.get("tags", []):
            assert following.source.startswith("<details>")
            call = ast.unparse(ast.parse(cell.source[cell.source.rindex("\ncheck.") :]))
            yield call, "\n".join(re.findall(r"```python\n(.*?)```", following.source, re.DOTALL))


def complaints(notebook):
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def test_the_course_is_complete_and_shows_sixty_pictures():
    assert [path.name[:2] for path in PATHS] == [f"{number:02}" for number in range(12)]
    kinds = [kind for path in PATHS for out in outputs(read(path)) for kind in out.get("data", {})]
    assert sum(kind.startswith("image/") for kind in kinds) >= 60


@every_notebook
def test_a_committed_notebook_is_fit_for_a_code_host(path):
    notebook = read(path)
    assert path.stat().st_size < 1_000_000
    assert notebook.cells[0].source.startswith(f"# {path.name[:2]} · ")
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert not complaints(notebook)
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


@pytest.mark.slow
@every_notebook
def test_a_notebook_runs_unsolved_and_its_solutions_pass(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = read(path)
    blanks = [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]
    for call, solution in list(exercises(notebook)):
        solved = f"{solution}\nverdict = {call}\nassert verdict.passed, verdict"
        notebook.cells.append(nbformat.v4.new_code_cell(solved))

    refresh.execute(notebook, COURSE)

    assert not complaints(notebook)
    for cell in blanks:
        assert "Not attempted" in cell.outputs[-1].data["text/plain"]
