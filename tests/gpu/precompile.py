"""Fill PyCUDA's cache with every file and dtype, on all cores, so that the tests need not wait."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from opslab.backends.cuda import compiler, context
from tests.gpu.support import MODULES


def precompile(module):
    from pycuda.compiler import compile

    file, dtype = module
    options = {"options": compiler.options(dtype), "no_extern_c": True}
    context.primary(0).run(partial(compile, compiler.source(file), **options))


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(len(list(pool.map(precompile, MODULES))), "modules compiled")
