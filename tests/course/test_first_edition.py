"""Students keep the notebooks of 0.1.0, so what those import and call must go on working."""

import ast
import inspect
import re

import matplotlib.pyplot as plt
import pytest

from tests.course.notebooks import as_python, code_cells, first_edition

NOTEBOOKS = first_edition()
# These compile, time or train, which takes too long to do twice.
COSTLY = ("08", "10", "11")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_what_it_calls_exists_and_takes_its_arguments(name):
    cells = [ast.parse(as_python(cell.source)) for cell in code_cells(NOTEBOOKS[name])]
    imports = [line for line in cells[0].body if isinstance(line, ast.Import | ast.ImportFrom)]
    names = {}
    exec(ast.unparse(imports), names)
    for call in (node for cell in cells for node in ast.walk(cell) if isinstance(node, ast.Call)):
        path = re.fullmatch(r"(\w+)(\.\w+)*", ast.unparse(call.func))
        if path and path[1] in names and path[1] not in ("np", "platform", "timeit", "partial"):
            signature = inspect.signature(eval(path[0], names))
            positional = [arg for arg in call.args if not isinstance(arg, ast.Starred)]
            signature.bind_partial(*positional, **{k.arg: k for k in call.keywords if k.arg})


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NOTEBOOKS if not name.startswith(COSTLY)])
def test_it_runs_and_its_solutions_pass(name):
    names, calls = {}, []
    for cell in NOTEBOOKS[name].cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
            plt.close("all")
            calls = re.findall(r"^check\..*", cell.source, re.MULTILINE)
        elif cell.source.startswith("<details>"):
            assert eval(calls[0], names).status == "unsolved"
            exec(re.search(r"```python\n(.*?)```", cell.source, re.DOTALL)[1], names)
            assert eval(calls[0], names).passed
