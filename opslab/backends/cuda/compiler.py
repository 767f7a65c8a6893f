"""How a file in cuda_src/ is compiled, and how the arguments of its kernels are packed."""

import re
from functools import cache

import numpy as np

from opslab._files import shipped
from opslab.backends.cuda import structs
from opslab.backends.cuda.structs import Macros

# PyCUDA never checks a format against the kernel, so ours come from the kernel's own signature.
# "0q" aligns a struct, which travels as bytes.
_FORMATS = {"bool": "?", "int": "i", "int64": "q", "Size": "q", "uint64": "Q", "double": "d"}
_FORMATS |= {name: f"0q{size}s" for name, size in structs.SIZES.items()}


@cache
def source(file: str) -> str:
    """Return the text of ``cuda_src/<file>.cu``."""
    return (shipped("cuda_src") / f"{file}.cu").read_text(encoding="utf-8")


def options(dtype: np.dtype, macros: Macros = ()) -> list[str]:
    """Return nvcc's options for one data type."""
    folder = shipped("cuda_src")
    # Fusing a * b + c would round differently from the CPU.
    flags = ["-std=c++17", "--fmad=false", *(f"-D{m}" for m in (f"DTYPE={dtype.name}", *macros))]
    return [*flags, f"-I{folder}", f"-I{folder / 'include'}"]


@cache
def formats(file: str) -> dict[str, list[str]]:
    """Return, for each kernel in a file, the struct format of each parameter."""
    kernels = re.findall(r'extern "C" __global__ void (\w+)\((.*?)\)', source(file), re.DOTALL)
    return {
        name: ["P" if "*" in item else _FORMATS[item.split()[0]] for item in parameters.split(",")]
        for name, parameters in kernels
    }
