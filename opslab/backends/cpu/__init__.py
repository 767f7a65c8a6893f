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
from opslab.backends.cpu.kernels import (
    avg_pool,
    avg_pool_backward,
    exp,
    exp_backward,
    max_pool,
    max_pool_backward,
    pseudorandom_windows,
    put,
    put_backward,
    rrelu,
    take,
)
from opslab.backends.cpu.memory import empty

short_masks = True
