"""The CPU back end: NumPy arrays, and the Cython kernels of ``cython_src``."""

from opslab.backends.cpu.arrays import (
    as_output,
    asarray,
    copy,
    export,
    first_outside,
    is_contiguous,
    memory_order,
    overlaps,
    same_start,
    sum_to,
    view,
    zeros,
)
from opslab.backends.cpu.compiled import instruction_set
from opslab.backends.cpu.elementwise import exp, exp_backward, rrelu
from opslab.backends.cpu.memory import empty
from opslab.backends.cpu.pooling import (
    avg_pool,
    avg_pool_backward,
    max_pool,
    max_pool_backward,
    pseudorandom_windows,
)
from opslab.backends.cpu.scatter import put, put_backward, take
