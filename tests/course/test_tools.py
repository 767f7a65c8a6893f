"""Verdicts, source listings, and the tidying of stored outputs."""

import base64
from io import BytesIO

import nbformat
import numpy as np
import pytest
from PIL import Image

from opslab.course import photograph, refresh, show_source, source
from opslab.course._checking import exercise, expect


@exercise
def doubling(answer):
    expect(answer(np.array([1, 3])), [2, 6], {"You squared.": [1, 9]}, otherwise="Add x to x.")
    return "Twice."


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (lambda x: 2 * x, "solved", "Twice."),
        (lambda x: x * x, "wrong", "You squared."),
        (lambda x: x * np.nan, "wrong", "Add x to x."),
        (lambda x: 2, "wrong", "shape `()`, not `(2,)`"),
        (lambda x: ["two", "six"], "wrong", "Add x to x."),
        (lambda x: [[2], 6], "wrong", "Add x to x."),
        (lambda x: ..., "unsolved", "Replace"),
        (lambda x: None, "unsolved", "Replace"),
        (..., "unsolved", "Replace"),
    ],
)
def test_a_verdict_fits_the_answer(answer, status, words):
    verdict = doubling(answer)
    assert (verdict.status, bool(verdict)) == (status, status == "solved")
    assert words in repr(verdict)
    assert words in verdict._repr_markdown_()


def test_the_students_own_error_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError):
        doubling(lambda x: 1 // 0)


CYTHON_LOOP = """\
# Why it loops.
@cython.inline
cdef void loop(
    const float[::1] x,
) noexcept nogil:
    cdef int i

    step(x)"""
CUDA_LOOP = """\
// Why it loops.
template <class T>
__global__ void loop(const T* x,
                     int n) {
    if (n) { step(x); }
}"""


@pytest.mark.parametrize(
    ("path", "language", "wanted", "around"),
    [
        ("cython_src/a.pyx", "cython", CYTHON_LOOP, "def loop_all(x):\n    loop(x)"),
        ("cuda_src/a.cu", "c++", CUDA_LOOP, "void loop_all(int n) {\n    if (loop(n)) {}\n}"),
    ],
)
def test_a_listing_is_one_whole_definition(tmp_path, monkeypatch, path, language, wanted, around):
    monkeypatch.setattr(source, "shipped", lambda folder: tmp_path)
    (tmp_path / path.split("/")[1]).write_text(f"{around}\n\n{wanted}\n\n\n{around}\n")
    assert f"```{language}\n{wanted}\n```" in show_source(path, "loop")._repr_markdown_()
    with pytest.raises(ValueError, match="no definition of 'step'"):
        show_source(path, "step")


def test_a_python_listing_keeps_one_line_of_its_docstring():
    code = show_source(photograph).code
    assert 'RGB."""\n    with Image.open' in code
    compile(code, "listing", "exec")


def test_tidying_keeps_the_picture_and_drops_the_widget():
    pixels = np.zeros((8, 8, 3), np.uint8)
    pixels[2, 3] = (0, 114, 178)
    png = BytesIO()
    Image.fromarray(pixels).save(png, "png")
    data = {"image/png": base64.b64encode(png.getvalue()).decode(), refresh.WIDGET_VIEW: {}}
    cell = nbformat.v4.new_code_cell(outputs=[nbformat.v4.new_output("display_data", data)])
    notebook = nbformat.v4.new_notebook(cells=[cell], metadata={"widgets": {}})

    refresh.tidy(notebook)

    assert "widgets" not in notebook.metadata
    (stored,) = notebook.cells[0].outputs[0].data.values()
    picture = Image.open(BytesIO(base64.b64decode(stored))).convert("RGB")
    np.testing.assert_array_equal(picture, pixels)
