"""Source listings, and the tidying of stored outputs."""

import base64
from io import BytesIO

import nbformat
import numpy as np
import pytest
from PIL import Image

from opslab.course import photograph, refresh, show_source, source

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
    assert show_source(path, "step").note.startswith(f"{source.NOT_THERE} `{path}` with `step`.")


def test_a_listing_that_moved_is_followed_and_one_that_went_says_what_there_is(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "shipped", lambda folder: tmp_path)
    (tmp_path / "family").mkdir()
    (tmp_path / "family/plain.pyx").write_text(f"{CYTHON_LOOP}\n")
    moved = show_source("cython_src/old.pyx", "loop")
    assert (moved.origin, moved.code) == ("cython_src/family/plain.pyx", CYTHON_LOOP)
    gone = show_source("cython_src/old.pyx", "sweep")
    assert gone.code == moved.origin
    for listing in moved, gone:
        assert source.NOT_THERE in repr(listing)
        assert source.NOT_THERE in listing._repr_markdown_()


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


@pytest.mark.slow
def test_a_recorded_cell_keeps_its_outputs_where_it_cannot_draw(tmp_path):
    old = [nbformat.v4.new_output("stream", text="old")]
    cells = [
        nbformat.v4.new_code_cell("print('new', end='')", outputs=old, metadata={"tags": tags})
        for tags in ([], ["recorded"])
    ]
    notebook = nbformat.v4.new_notebook(cells=cells)
    refresh.rerun(notebook, tmp_path)
    assert [cell.outputs[0].text for cell in notebook.cells] == ["new", "old"]


@pytest.mark.slow
def test_a_kernel_that_does_not_compile_leaves_no_old_one_to_check(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    sources = [
        "def kernel(): return 'old'\n%reload_ext opslab.course.compiling",
        "%%cython\ndef kernel():\n    return undeclared",
        "print('kernel' in globals(), end='')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.cells[1].metadata.tags = ["raises-exception"]
    refresh.execute(notebook, tmp_path)
    assert "there is now no kernel" in str(notebook.cells[1].outputs)
    assert notebook.cells[2].outputs[0].text == "False"
