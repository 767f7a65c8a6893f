# Fast path: channels last, or a batch in Fortran order. The lanes are channels of one window.
from lanes cimport all_ints, element
from reductions cimport (
    ANY, Job, Pooled, Reduction, Taps, lanes_for, last_start, pool_lanes, start_of, store_lanes,
    taps_for,
)
from rows cimport Part, Row, next_row, part_of, row_before
from sizes cimport Span
from windows cimport length, window


cdef inline void pool_channels(
    const element* x, Job* job, Row row, Py_ssize_t k, Span columns, Py_ssize_t side,
    Reduction reduction,
) noexcept nogil:
    cdef Py_ssize_t c, done = 0, channels = job.grid.channels, lanes = lanes_for(reduction, x)
    cdef Py_ssize_t at = (row.number * job.grid.width.outputs + k) * channels
    cdef Taps taps = taps_for(side, &row, length(columns), all_ints(length(columns)), x + job.size)
    cdef Pooled pooled
    x += start_of(job, row) + columns.start * channels
    while done < channels:
        c = min(done, channels - lanes)  # the last vector may do some channels again
        pooled = pool_lanes(x + c, job, row, taps, reduction)
        pooled.places += all_ints(row.line * job.grid.width.inputs + columns.start)
        store_lanes(job, at + c, pooled, lanes, reduction, x)
        done += lanes


cdef inline void pool_many_channels(
    const element* x, Job* job, Py_ssize_t task, Reduction reduction
) noexcept nogil:
    cdef Part part = part_of(&job.grid, task, job.tasks)
    cdef Row row = row_before(&job.grid, part.rows.start)
    cdef Py_ssize_t k, side, reach
    cdef Span columns
    while next_row(&job.grid, &row, part.rows.stop):
        for k in range(part.windows.start, part.windows.stop):
            columns = window(job.grid.width, row.plane, k)
            side = max(length(columns), row.height)
            reach = (columns.start + 3) * job.grid.channels
            if side > 3 or start_of(job, row) > last_start(job, row.depth, row.height, reach):
                pool_channels(x, job, row, k, columns, ANY, reduction)
            elif side == 3:
                pool_channels(x, job, row, k, columns, 3, reduction)
            else:
                pool_channels(x, job, row, k, columns, 2, reduction)
