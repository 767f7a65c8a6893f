"""The real nvcc compiles every kernel, and takes the arguments that we pack."""

import re
import struct
import subprocess

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from opslab._dtypes import FLOAT32, bfloat16
from opslab._files import shipped
from opslab.backends.cuda import compiler, structs
from tests.gpu.support import MODULES, NVCC, needs_gpu, needs_nvcc

# Only the 16-bit types have code that depends on the architecture.
BUILDS = [
    pytest.param(file, dtype, arch, id=f"{file}-{dtype}-{arch}", marks=pytest.mark.slow)
    for file, dtype in MODULES
    for arch in (["sm_75", "sm_80", "sm_90"] if dtype in (FLOAT32, bfloat16()) else ["sm_75"])
]
PTX_TYPES = {"u64": "PqQ", "u32": "i", "u8": "?", "f64": "d"}


def compiled(file, dtype, arch, folder):
    """Compile to machine code, and return the PTX and the assembler's report."""
    options = "--cubin", "--keep", "-arch", arch, "-Werror", "all-warnings", "-Xptxas", "-v"
    command = [NVCC, *options, *compiler.options(dtype), shipped("cuda_src") / f"{file}.cu"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (folder / f"{file}.ptx").read_text(), done.stderr


def test_every_file_is_listed():
    assert {path.stem for path in shipped("cuda_src").glob("*.cu")} == {f for f, _ in MODULES}


@needs_nvcc
@pytest.mark.parametrize(
    ("file", "dtype", "arch"), [("scatter", np.dtype("uint8"), "sm_90"), *BUILDS]
)
def test_kernels_compile_and_match_their_launch_formats(file, dtype, arch, tmp_path):
    ptx, report = compiled(file, dtype, arch, tmp_path)
    entries = dict(re.findall(r"\.entry (\w+)\((.*?)\)", ptx, re.DOTALL))
    assert entries.keys() == compiler.formats(file).keys()
    for name, formats in compiler.formats(file).items():
        for parameter, ours in zip(entries[name].split(","), formats, strict=True):
            if size := re.search(r"\.align 8 \.b8 \w+\[(\d+)\]", parameter):
                assert ours == f"0q{size[1]}s", parameter
            else:
                assert ours in PTX_TYPES[re.search(r"\.param \.(\w+)", parameter)[1]], parameter

    # A struct that is indexed carelessly gets copied to slow memory by every thread.
    if file != "exp":  # which takes no struct; CUDA's sine and cosine keep their tables there
        assert set(re.findall(r"(\d+) bytes stack frame", report)) == {"0"}
    if file in ("rrelu", "exp"):
        assert re.search(r"ld\.global\.(v4\.\w32|v2\.\w64)", ptx)
        assert re.search(r"st\.global\.(v4\.\w32|v2\.\w64)", ptx)


@needs_gpu
@needs_nvcc
def test_pycuda_drives_the_real_nvcc_quietly_and_caches_the_result(tmp_path, recwarn):
    from pycuda.compiler import compile

    source, options = compiler.source("rrelu"), compiler.options(bfloat16())
    for _ in range(2):
        cubin = compile(source, NVCC, options, no_extern_c=True, arch="sm_90", cache_dir=tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [cubin]
    assert not recwarn.list


@given(st.integers(1, 2**63 - 1), st.integers(0, 2**63 - 1))
@example(1, 2**63 - 1)
@example(3, 2**63 - 1)
@example(2**32 + 1, 2**63 - 1)
@example(2**63 - 1, 2**63 - 2)
def test_a_divisor_gives_the_exact_quotient(value, number):
    _, multiplier, shift = struct.unpack("qQq", structs.divisor(value))
    assert ((number * multiplier >> 64) + number) % 2**64 >> shift == number // value
