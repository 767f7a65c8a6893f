"""The notebooks' GPU cells, which a run of the notebooks skips on most machines."""

import re
import subprocess

import nbformat
import pytest

from opslab._files import shipped
from tests.gpu.support import NVCC, needs_gpu, needs_nvcc, python

pytestmark = pytest.mark.slow

EARLIER_CELLS = """
from opslab.course.timing import best_seconds
rng, n, ladder = np.random.default_rng(0), 100_003, {}
x, slopes = rng.standard_normal((2, n), np.float32)
right = np.where(x < 0, x * slopes, x)
"""


def gpu_cells(name):
    cells = nbformat.read(shipped("notebooks") / f"{name}.ipynb", as_version=4).cells
    return "\n".join(cell.source for cell in cells if "if opslab.cuda.is_available" in cell.source)


@needs_nvcc
@pytest.mark.parametrize("name", ["05_atomics", "08_fast_kernels"])
def test_the_kernels_compile(name, tmp_path):
    source = tmp_path / "cell.cu"
    source.write_text(re.search(r'SOURCE = """(.*?)"""', gpu_cells(name), re.DOTALL)[1])
    assert subprocess.run([NVCC, "--cubin", "-arch=sm_80", source], cwd=tmp_path).returncode == 0


@needs_gpu
@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("05_atomics", ["atomic: counted 1,000,000 of", "deterministic=True: 1 different"]),
        ("08_fast_kernels", ["GPU: right"]),
    ],
)
def test_the_cells_run(name, lines):
    done = python(EARLIER_CELLS + gpu_cells(name).replace("10**6", "10**4"))  # less to sort
    assert all(line in done.stdout for line in lines), done.stdout + done.stderr
