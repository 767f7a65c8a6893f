# Fast path: wide windows that lie far apart. The lanes are columns of one window.
from lanes cimport (
    INTS, all_doubles, all_ints, doubles, element, exceeds, ints, lane_numbers, shuffle,
    store_means, takes_over,
)
from reductions cimport (
    MEAN, Job, Pooled, Reduction, Taps, column_sums, either, lanes_for, max_of_lanes, start_of,
    store_lanes,
)
from rows cimport Part, Row, next_row, part_of, row_before
from sizes cimport Span
from windows cimport Grid, length, window


cdef inline bint has_wide_windows(const Grid* grid, Py_ssize_t lanes) noexcept nogil:
    """Would small_windows.pxd take many taps, and drop most lanes? The first window is a guess."""
    cdef Py_ssize_t stride = min(grid.width.inputs // grid.width.outputs, lanes)
    return grid.channels == 1 and length(window(grid.width, 0, 0)) * stride >= 4 * lanes


cdef inline ints first_to_win(Pooled a, Pooled b, const element* like) noexcept nogil:
    """Mark the lanes that `a` wins. Columns do not come in C order, so a tie goes by place."""
    return takes_over(a.values, b.values, like) | (
        ~takes_over(b.values, a.values, like) & exceeds(b.places, a.places))


cdef inline Pooled max_of_columns(
    const element* x, Job* job, Row row, Py_ssize_t column
) noexcept nogil:
    cdef Taps one = Taps(1, all_ints(1), <const element*>job.x + job.size)
    cdef Pooled best = max_of_lanes(x + column, job, row, one)
    best.places += all_ints(column) + (lane_numbers() >> (element is double))
    return best


cdef inline Pooled max_of_window(
    const element* x, Job* job, Row row, Span columns, Py_ssize_t lanes
) noexcept nogil:
    """Return the winner in the first lane."""
    cdef Pooled other, best = max_of_columns(x, job, row, columns.start)
    cdef Py_ssize_t column = columns.start + lanes, halves = INTS // lanes, apart = INTS // 2
    while column < columns.stop:  # the last vector may do some columns again
        other = max_of_columns(x, job, row, min(column, columns.stop - lanes))
        best = either(first_to_win(other, best, x), other, best)
        column += lanes
    cdef ints partners, inside = all_ints(halves * min(length(columns), lanes))
    while apart >= halves:  # a knock-out tournament among the lanes
        partners = lane_numbers() ^ all_ints(apart)
        other = Pooled(shuffle(best.values, partners), shuffle(best.places, partners))
        best = either(first_to_win(other, best, x) & exceeds(inside, partners), other, best)
        apart //= 2
    return best


cdef inline double mean_of_window(
    const element* x, Job* job, Row row, Span columns, Py_ssize_t lanes
) noexcept nogil:
    cdef Py_ssize_t lane, column = columns.start
    cdef double total = -0.0
    cdef doubles sums
    while column < columns.stop:
        sums = column_sums(x + column, job, row, <const element*>job.x + job.size)
        for lane in range(min(lanes, columns.stop - column)):
            total += (<double*>&sums)[lane]
        column += lanes
    return total / (row.depth * row.height * length(columns))


cdef inline void pool_wide_windows(
    const element* x, Job* job, Py_ssize_t task, Reduction reduction
) noexcept nogil:
    cdef Part part = part_of(&job.grid, task, job.tasks)
    cdef Row row = row_before(&job.grid, part.rows.start)
    cdef Py_ssize_t k, at, lanes = lanes_for(reduction, x)
    cdef Span columns
    cdef Pooled best
    cdef double mean
    while next_row(&job.grid, &row, part.rows.stop):
        for k in range(part.windows.start, part.windows.stop):
            columns = window(job.grid.width, row.plane, k)
            at = row.number * job.grid.width.outputs + k
            if reduction == MEAN:
                mean = mean_of_window(x + start_of(job, row), job, row, columns, lanes)
                store_means(job.out, at, all_doubles(mean), 1, x)
            else:
                best = max_of_window(x + start_of(job, row), job, row, columns, lanes)
                best.places += all_ints(row.line * job.grid.width.inputs)
                store_lanes(job, at, best, 1, reduction, x)
