# The order in which a fast path meets a tile's positions. Neighbouring axes are merged into runs
# of a few hundred, with a table of where each position's lane starts. So one loop serves long
# lanes, short lanes and columns alike.
from libc.stdint cimport int32_t

from tiles cimport Axis

cdef enum:
    RUN = 256  # positions

cdef struct Runs:
    Axis run, next  # the strides along a run, and from one run to the next
    Py_ssize_t count  # of positions, so the last run may be short
    Py_ssize_t cell, index, value  # where the first run starts
    Py_ssize_t lane, pitch, width  # a position stands for `width` neighbours with one index
    const int32_t* starts
    const void* indices
    bint wide_indices


cdef inline int find_runs(Runs* runs, int32_t* starts, const Axis* axes) noexcept nogil:
    """Cover the last of a tile's three axes with runs. Return how many axes are left over."""
    cdef Axis run = Axis(1, 0, 0, 0), axis
    cdef Py_ssize_t at, k, n, box, done
    starts[0] = 0
    for at in range(2, -1, -1):
        axis, n, done = axes[at], run.length, 1
        if n == 1:
            run = Axis(1, axis.cell, axis.index, axis.value)
        box = min(axis.length, RUN // n)
        if axis.index != n * run.index or axis.value != n * run.value:
            box = 1
        while done < box:  # copy the table, twice as much each time
            for k in range(min(done, box - done) * n):
                starts[done * n + k] = starts[k] + <int32_t>(done * axis.cell)
            done *= 2
        run.length, run.cell = n * box, run.cell or (axis.cell if box > 1 else 0)
        if box < axis.length or at == 0:
            runs.run, runs.count, runs.starts = run, n * axis.length, starts
            runs.next = Axis(0, box * axis.cell, box * axis.index, box * axis.value)
            return at


cdef inline Py_ssize_t next_run(Runs* runs) noexcept nogil:
    """Move on, and return the new run's length: not positive at the end."""
    runs.cell += runs.next.cell
    runs.index += runs.next.index
    runs.value += runs.next.value
    runs.count -= runs.run.length
    return min(runs.count, runs.run.length)
