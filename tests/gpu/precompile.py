"""Fill PyCUDA's cache with every file and dtype, on all cores, so that the tests need not wait."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import opslab
from opslab.backends.cuda import compiler, context
from tests.gpu.support import MODULES


def precompile(module):
    from pycuda.compiler import compile

    file, dtype = module
    with context.primary(0):
        compile(compiler.source(file), options=compiler.options(dtype), no_extern_c=True)


if __name__ == "__main__":
    print("GPU:", opslab.cuda.describe())
    if not opslab.cuda.is_available():
        sys.exit(1)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(len(list(pool.map(precompile, MODULES))), "modules compiled")
