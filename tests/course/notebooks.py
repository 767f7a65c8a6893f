"""Read a notebook, and see whether a student can go back to any of its cells."""

import ast
import copy
import dis
import json
import lzma
import re
from collections import Counter
from pathlib import Path
from types import CodeType

import nbformat
from IPython.core.inputtransformer2 import TransformerManager

from opslab.course import refresh


def read(path):
    return nbformat.read(path, as_version=4)


def first_edition():
    """The notebooks of opslab 0.1.0 by name, without their outputs. Students keep copies."""
    stored = lzma.decompress(Path(__file__).with_name("notebooks_0.1.0.json.xz").read_bytes())
    new = {"code": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    return {
        name: nbformat.v4.new_notebook(cells=[new[kind](source) for kind, source in cells])
        for name, cells in json.loads(stored).items()
    }


def as_python(source):
    """Turn a cell's magics into calls."""
    return TransformerManager().transform_cell(source)


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def complaints(notebook):
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def exercises(notebook):
    """Each exercise's checker call, with the code of the folded solution that follows it."""
    for cell, following in zip(notebook.cells, notebook.cells[1:], strict=False):
        if tagged(cell, "exercise"):
            assert following.source.startswith("<details>")
            call = ast.unparse(ast.parse(cell.source[cell.source.rindex("\ncheck.") :]))
            yield call, "\n".join(re.findall(r"```python\n(.*?)```", following.source, re.DOTALL))


def _names(code):
    """The global names that a cell binds, and those that it needs from other cells."""
    bound, needed = set(), set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            bound.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in bound:
            needed.add(step.argval)
    for function in code.co_consts:
        if isinstance(function, CodeType):
            needed |= _names(function)[1] - bound
    return bound, needed


def ambiguous_names(notebook):
    """The names that one cell takes from another, although several cells bind them."""
    solutions = (solution for _, solution in exercises(notebook))
    binders, needed = Counter(), set()
    for cell in code_cells(notebook):
        source = f"{next(solutions)}\n{cell.source}" if tagged(cell, "exercise") else cell.source
        binds, needs = _names(compile(as_python(source), "cell", "exec"))
        binders.update(binds)
        needed |= needs
    return sorted(name for name in needed if binders[name] > 1)


def _shown(cell):
    return [
        output.get("text") or {k: v for k, v in output.data.items() if k != refresh.WIDGET_VIEW}
        for output in cell.outputs
    ]


def run_and_go_back(notebook, folder, then=()):
    """Run all, then the code in `then`, then each cell again from the last to the first.

    Return the source of those whose text or pictures changed. A cell tagged `varies` shows a
    timing or a race, and is not run again.
    """
    first = [cell for cell in code_cells(notebook) if not tagged(cell, "varies")][::-1]
    again = copy.deepcopy(first)
    notebook.cells += [*map(nbformat.v4.new_code_cell, then), *again]
    refresh.execute(notebook, folder)
    return [a.source for a, b in zip(first, again, strict=True) if _shown(a) != _shown(b)]
