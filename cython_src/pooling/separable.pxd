# Pooling for windows of any size: merge the lines under a row of windows, then each one's columns.
#
# Maxima are compared as integer keys, which is exact for every dtype, NaN and -0 included.
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from floats cimport bfloat16, bits_double, bits_float, float16, from_float16, narrow
from lanes cimport BFLOAT, FLOAT, SIGNED, UNSIGNED, Kind, word
from sizes cimport Span, aligned, ceil_div
from windows cimport DEPTH, HEIGHT, WIDTH, Grid, Lines, lines_under, place, window

cdef enum:
    SEGMENT = 2048  # elements of a line; longer ones are cut, which bounds the working memory

cdef struct Results:
    void* out
    int32_t* short_mask  # at most one of the two
    int64_t* long_mask

cdef struct Segment:  # consecutive windows of one row
    Span pixels  # of the output: from the first of these windows to the end of the work
    Py_ssize_t plane
    Span windows, columns
    Lines lines  # they begin at the first of the columns
    Py_ssize_t size  # the elements to merge of each line


cdef inline Py_ssize_t capacity(const Grid* grid) noexcept nogil:
    """Return the most elements of a line that are merged at once."""
    return aligned(min(grid.line_in, SEGMENT + grid.widest * grid.channels))


cdef inline bint is_huge(const Grid* grid) noexcept nogil:
    return grid.inputs[DEPTH] * grid.inputs[HEIGHT] * grid.inputs[WIDTH] > INT32_MAX - 64


cdef inline Segment start_segments(const Grid* grid, Span outputs) noexcept nogil:
    """Set the state from which next_segment covers these outputs, and the rest of their pixels."""
    cdef Segment segment
    segment.pixels = Span(outputs.start // grid.channels, ceil_div(outputs.stop, grid.channels))
    segment.windows = Span(0, 0)
    return segment


cdef inline bint next_segment(const Grid* grid, Segment* s) noexcept nogil:
    s.pixels.start += s.windows.stop - s.windows.start
    if s.pixels.start >= s.pixels.stop:
        return False
    cdef Py_ssize_t row = s.pixels.start // grid.outputs[WIDTH], level = row // grid.outputs[HEIGHT]
    s.plane = level // grid.outputs[DEPTH]
    s.windows.start = s.pixels.start - row * grid.outputs[WIDTH]
    s.windows.stop = min(grid.outputs[WIDTH], s.windows.start + s.pixels.stop - s.pixels.start)
    s.columns = Span(0, grid.inputs[WIDTH])
    if max(grid.line_in, grid.line_out) > capacity(grid):
        cut_segment(grid, s)
    s.lines = lines_under(
        grid, s.plane, window(grid, s.plane, DEPTH, level - s.plane * grid.outputs[DEPTH]),
        window(grid, s.plane, HEIGHT, row - level * grid.outputs[HEIGHT]))
    s.lines.start += s.columns.start * grid.channels
    s.lines.pixel += s.columns.start
    s.size = (s.columns.stop - s.columns.start) * grid.channels
    if s.plane < grid.planes - 1 and grid.plane_in >= 16:  # run on, for the sake of whole vectors
        s.size = (s.size + 15) // 16 * 16
    return True


cdef inline void cut_segment(const Grid* grid, Segment* s) noexcept nogil:
    cdef Py_ssize_t j, most = capacity(grid) // grid.channels
    cdef Span span
    s.columns = window(grid, s.plane, WIDTH, s.windows.start)
    for j in range(s.windows.start + 1, s.windows.stop):
        span = window(grid, s.plane, WIDTH, j)
        span = Span(min(span.start, s.columns.start), max(span.stop, s.columns.stop))
        if span.stop - span.start > most or j - s.windows.start == most:
            s.windows.stop = j
            return
        s.columns = span


cdef inline word key_of(word bits, Kind kind) noexcept nogil:
    """Return an integer that is ordered as the element is, with NaN the largest."""
    cdef word largest = <word>((<unsigned long long>1 << (8 * sizeof(word) - 1)) - 1)
    if kind == SIGNED or kind == UNSIGNED:
        return bits ^ (~largest if kind == UNSIGNED else 0)
    cdef int digits = 7 if kind == BFLOAT else 10 if sizeof(word) == 2 else (
        23 if sizeof(word) == 4 else 52)
    cdef word size = bits & largest, infinity = <int64_t>largest >> digits << digits
    cdef word key = -size if bits < 0 else size  # -0 equals 0
    return largest if size > infinity else key


cdef inline void max_over_lines(
    word* restrict best, place* restrict where, const word* x, const Grid* grid, Segment s,
    Kind kind,
) noexcept nogil:
    """Find each column's largest key, and the line that has it first, as a count of pixels."""
    cdef Py_ssize_t depth, height, line, c
    cdef const word* elements
    cdef place here
    cdef word key
    for c in range(s.size):
        best[c], where[c] = key_of(x[s.lines.start + c], kind), 0
    for depth in range(s.lines.depth):
        for height in range(depth == 0, s.lines.height):
            line = depth * grid.inputs[HEIGHT] + height
            elements, here = x + s.lines.start + line * grid.line_in, line * grid.inputs[WIDTH]
            for c in range(s.size):
                key = key_of(elements[c], kind)
                where[c] = where[c] ^ ((where[c] ^ here) & -<place>(key > best[c]))
                best[c] = max(key, best[c])


cdef inline place winner_of(
    const word* best, const place* where, place width, Py_ssize_t step
) noexcept nogil:
    """Of the columns that hold a window's largest key, find the pixel that is first in C order."""
    cdef word top = best[0]
    cdef place c, first = <place>((<unsigned long long>1 << (8 * sizeof(place) - 1)) - 1)
    cdef place never = first
    for c in range(1, width):
        top = max(top, best[c * step])
    for c in range(width):
        first = min(first, (where[c * step] + c) | (never & -<place>(best[c * step] != top)))
    return first


cdef inline void max_over_columns(
    Results results, const word* best, const place* where, const word* x, const Grid* grid,
    Segment s, Py_ssize_t channels,
) noexcept nogil:
    """Copy each winner from the input, bit for bit, and store its place if there is a mask."""
    cdef Py_ssize_t j, channel, column, at, winner, output = s.pixels.start * channels
    cdef Span span
    for j in range(s.windows.start, s.windows.stop):
        span = window(grid, s.plane, WIDTH, j)
        column = span.start - s.columns.start
        for channel in range(channels):
            at = column * channels + channel
            winner = winner_of(best + at, where + at, <place>(span.stop - span.start), channels)
            (<word*>results.out)[output] = x[s.lines.start + at + winner * channels]
            if results.short_mask:
                results.short_mask[output] = s.lines.pixel + column + winner
            elif results.long_mask:
                results.long_mask[output] = s.lines.pixel + column + winner
            output += 1


cdef inline void max_of_segments(
    Results results, const word* x, const Grid* grid, Span outputs, Kind kind, place* where
) noexcept nogil:
    """The working memory begins with `where`, and has room for 16 bytes times the capacity."""
    cdef word* best = <word*>(where + capacity(grid))
    cdef Segment segment = start_segments(grid, outputs)
    while next_segment(grid, &segment):
        max_over_lines(best, where, x, grid, segment, kind)
        if grid.channels == 1:
            max_over_columns(results, best, where, x, grid, segment, 1)
        else:
            max_over_columns(results, best, where, x, grid, segment, grid.channels)


cdef inline double value_of(word bits, Kind kind) noexcept nogil:
    if kind == BFLOAT:
        return bits_float(<unsigned int>bits << 16)
    if kind == FLOAT:
        return (bits_double(bits) if sizeof(word) == 8 else bits_float(bits) if sizeof(word) == 4
                else from_float16(<float16>bits))
    if kind == SIGNED:
        return bits
    if sizeof(word) < 4:
        return bits & (0xFF if sizeof(word) == 1 else 0xFFFF)
    return <double><unsigned int>bits if sizeof(word) == 4 else <double><unsigned long long>bits


cdef inline void write_means(
    void* out, Py_ssize_t at, const double* means, Py_ssize_t n, size_t itemsize, Kind kind
) noexcept nogil:
    """Round to the input's dtype, if that is a float's."""
    if kind == BFLOAT:
        narrow(<bfloat16*>out + at, means, n)
    elif kind == FLOAT and itemsize == 2:
        narrow(<float16*>out + at, means, n)
    elif kind == FLOAT and itemsize == 4:
        narrow(<float*>out + at, means, n)
    else:
        narrow(<double*>out + at, means, n)


cdef inline void sum_over_lines(
    double* restrict sums, const word* x, const Grid* grid, Segment s, Kind kind
) noexcept nogil:
    cdef Py_ssize_t depth, height, c
    cdef const word* elements
    for c in range(s.size):
        sums[c] = value_of(x[s.lines.start + c], kind)
    for depth in range(s.lines.depth):
        for height in range(depth == 0, s.lines.height):
            elements = x + s.lines.start + (depth * grid.inputs[HEIGHT] + height) * grid.line_in
            for c in range(s.size):
                sums[c] += value_of(elements[c], kind)


cdef inline void mean_over_columns(
    double* restrict means, const double* sums, const Grid* grid, Segment s, Py_ssize_t channels
) noexcept nogil:
    cdef Py_ssize_t j, column, channel
    cdef double count
    cdef Span span
    sums -= s.columns.start * channels
    for j in range(s.windows.start, s.windows.stop):
        span = window(grid, s.plane, WIDTH, j)
        for channel in range(channels):
            means[channel] = sums[span.start * channels + channel]
        for column in range(span.start + 1, span.stop):
            for channel in range(channels):
                means[channel] += sums[column * channels + channel]
        count = s.lines.depth * s.lines.height * (span.stop - span.start)
        for channel in range(channels):
            means[channel] /= count
        means += channels


cdef inline void mean_of_segments(
    void* out, const word* x, const Grid* grid, Span outputs, Kind kind, double* sums
) noexcept nogil:
    """The working memory begins with `sums`, and has room for 16 bytes times the capacity."""
    cdef double* means = sums + capacity(grid)
    cdef Segment segment = start_segments(grid, outputs)
    while next_segment(grid, &segment):
        sum_over_lines(sums, x, grid, segment, kind)
        if grid.channels == 1:
            mean_over_columns(means, sums, grid, segment, 1)
        else:
            mean_over_columns(means, sums, grid, segment, grid.channels)
        write_means(out, segment.pixels.start * grid.channels, means,
                    (segment.windows.stop - segment.windows.start) * grid.channels,
                    sizeof(word), kind)
