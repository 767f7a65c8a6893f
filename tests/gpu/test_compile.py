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
from opslab.backends.lanes import lanes_of
from tests.gpu.support import MODULES, NVCC, SPECIALISED, needs_gpu, needs_nvcc

# Only the 16-bit types have code that depends on the architecture.
BUILDS = [(file, dtype, "sm_75", ()) for file, dtype in MODULES]
BUILDS += [(file, dtype, "sm_80", ()) for file, dtype in MODULES if dtype == bfloat16()]
BUILDS += [
    (file, dtype, "sm_90", SPECIALISED.get(file, ()))
    for file, dtype in MODULES
    if dtype in (FLOAT32, bfloat16())
]
PTX_TYPES = {"u64": "PqQ", "u32": "i", "u8": "?", "f64": "d"}


def compiled(file, dtype, arch, macros, folder):
    """Compile to machine code, and return the PTX and the assembler's report."""
    options = "--cubin", "--keep", "-arch", arch, "-Werror", "all-warnings", "-Xptxas", "-v"
    command = [NVCC, *options, *compiler.options(dtype, macros), shipped("cuda_src") / f"{file}.cu"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return (folder / f"{file}.ptx").read_text(), done.stderr


def test_every_file_is_listed():
    assert {path.stem for path in shipped("cuda_src").glob("*.cu")} == {f for f, _ in MODULES}


@needs_nvcc
@pytest.mark.parametrize(
    ("file", "dtype", "arch", "macros"),
    [
        ("scatter", np.dtype("uint8"), "sm_90", SPECIALISED["scatter"]),
        *(pytest.param(*build, marks=pytest.mark.slow) for build in BUILDS),
    ],
    ids=str,
)
def test_kernels_compile_and_match_their_launch_formats(file, dtype, arch, macros, tmp_path):
    ptx, report = compiled(file, dtype, arch, macros, tmp_path)
    entries = dict(re.findall(r"\.entry (\w+)\((.*?)\)", ptx, re.DOTALL))
    assert entries.keys() == compiler.formats(file).keys()
    for name, formats in compiler.formats(file).items():
        for parameter, ours in zip(entries[name].split(","), formats, strict=True):
            if size := re.search(r"\.align 8 \.b8 \w+\[(\d+)\]", parameter):
                assert ours == ("q" if size[1] == "8" else f"0q{size[1]}s"), parameter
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
    for bits in 64, 32:
        value, number = value % 2 ** (bits - 1) or 1, number % 2 ** (bits - 1)
        _, long, short, shift = struct.unpack("qQII", structs.divisor(value))
        high = number * (long if bits == 64 else short) >> bits
        assert (high + number) % 2**bits >> shift == number // value


def test_offsets_are_short_only_if_they_fit():
    def is_short(packed):
        return "INDEX=int32" in packed[1]

    assert is_short(structs.layout((2**29, 1, -1)))
    assert not is_short(structs.layout((2**31, 1, 0)))
    assert not is_short(structs.layout((2, 1, -(2**31))))
    few_positions = lanes_of((3, 2), 0, (2**30, 2), (3, 2), (3, 2))
    few_cells = lanes_of((2**30, 2), 0, (3, 2), (2**30, 1), (2**30, 2))
    assert not is_short(structs.lanes(few_positions, True))
    assert not is_short(structs.cells(few_cells))
