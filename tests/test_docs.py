"""Every Python example in the manual runs, and every link in it leads somewhere."""

import ast
import re
from importlib.util import find_spec
from inspect import ismodule
from pathlib import Path
from textwrap import dedent

import matplotlib.pyplot as plt
import pytest

import opslab

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
NEEDS = {
    "torch": re.compile(r"(import|from) (opslab\.)?torch\b|\bopslab\.torch\b"),
    "paddle": re.compile(r"(import|from) paddle\b"),
    "jax": re.compile(r"(import|from) jax\b"),
}


def examples(text):
    """Each block, after enough blank lines for a traceback to give its line in the page."""
    for block in BLOCK.finditer(text):
        yield "\n" * text.count("\n", 0, block.start(1)) + dedent(block[1])


def lacking(code):
    """What this machine lacks to run an example."""
    missing = {name for name, use in NEEDS.items() if use.search(code) and not find_spec(name)}
    if "to_gpu(" in code and not opslab.cuda.is_available():
        missing.add("a GPU")
    if re.search(r"\.cuda\(\)|device=.cuda", code) and (missing or not torch_has_a_gpu()):
        missing.add("PyTorch on a GPU")
    return missing


def torch_has_a_gpu():
    return bool(find_spec("torch")) and __import__("torch").cuda.is_available()


def names_in(code):
    """The names that an example binds, and those that it reads without binding them."""
    bound, read = set(), set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            bound.add(node.name)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
    return bound, read - bound


def run_examples(text, path, lacking=lacking):
    """Run all but those that this machine cannot, or that use their results. Say what it lacks."""
    namespace, missing, undefined = {"__name__": "example"}, set(), set()
    for code in examples(text):
        bound, read = names_in(code)
        if (lacks := lacking(code)) or read & undefined:
            missing |= lacks
            undefined |= {name for name in bound if not ismodule(namespace.get(name))}
        else:
            exec(compile(code, path, "exec"), namespace)
            undefined -= bound
    return missing


def name(page):
    return page.name


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Examples may write files, open figures and set the thread count."""
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")
    opslab.set_num_threads(None)


@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name)
def test_examples_run(page):
    if missing := run_examples(page.read_text("utf-8"), page):
        pytest.skip(f"some examples ran; the others need {' and '.join(sorted(missing))}")


def test_leaving_out_an_example_excuses_only_those_that_build_on_it():
    def run(*blocks):
        text = "".join(f"```python\n{block}\n```\n" for block in blocks)
        return run_examples(text, "page", lambda code: {"a GPU"} if "gpu()" in code else set())

    start = "import math", "import math; x = gpu()", "y = x + 1", "print(y)"
    assert run(*start) == {"a GPU"}
    for slip in "math.sqrt(typo)", "x = 1; typo":
        with pytest.raises(NameError, match="typo"):
            run(*start, slip)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
