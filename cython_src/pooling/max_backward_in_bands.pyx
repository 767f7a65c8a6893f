# build: baseline
# flags: -funroll-loops
"""Fast path: the gradient of max pooling, if the windows are in order.

The result is cut into bands: a few small planes, or some lines or slices of a large one. A thread
clears a band and adds to it while it is in cache. So even one plane keeps every thread busy.
"""
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from floats cimport real
from sizes cimport Span, ceil_div, prefetch_bytes, share
from subnormals cimport Mode, keep_subnormals, restore
from threads cimport Worker, run_tasks
from windows cimport Axis, Grid, grid_of, length, place, windows_meeting

cdef enum:
    FEWEST = 2048  # elements in a band of whole planes
    MOST = 32768  # elements in a band of a large plane
    CHUNK = 128  # gradients

cdef struct Job:
    void* out
    const void* grad
    const void* mask
    bint long_mask
    Py_ssize_t planes, channels
    Axis axis  # the first, which is the one that is cut
    Py_ssize_t step_in, step_out  # elements for each step along it
    Py_ssize_t band_planes, band_steps, per_plane, bands, tasks


cdef inline void add_to_winners(
    real* sums, Span band, const real* grad, const place* mask, Span outputs, Py_ssize_t channels,
    const real* next_band,
) noexcept nogil:
    """Add these gradients of a plane to those of their winners that lie in the band."""
    cdef Py_ssize_t i, n, channel = 0
    cdef size_t at
    while outputs.start < outputs.stop:
        n = min(CHUNK, length(outputs))
        prefetch_bytes(next_band, 2 * n * sizeof(real))  # at the usual two inputs to an output
        for i in range(outputs.start, outputs.start + n):
            at = mask[i] * channels + channel - band.start
            if at < <size_t>length(band):
                sums[at] += grad[i]
            channel = channel + 1 if channel + 1 < channels else 0
        outputs.start, next_band = outputs.start + n, next_band + 2 * n


cdef inline void fill_band(
    const Job* job, Py_ssize_t number, real* out, const real* grad, const place* mask
) noexcept nogil:
    cdef Py_ssize_t plane, first = number // job.per_plane * job.band_planes
    cdef Py_ssize_t planes = min(job.band_planes, job.planes - first)
    cdef Py_ssize_t top = number % job.per_plane * job.band_steps
    cdef Span steps = Span(top, min(top + job.band_steps, job.axis.inputs))
    cdef Span meeting = windows_meeting(job.axis, first, steps)
    cdef Span band = Span(steps.start * job.step_in, steps.stop * job.step_in)
    cdef Span outputs = Span(meeting.start * job.step_out, meeting.stop * job.step_out)
    cdef Py_ssize_t at, size = planes * length(band)
    out += first * job.axis.inputs * job.step_in + band.start
    memset(out, 0, size * sizeof(real))
    for plane in range(first, first + planes):
        at = plane * job.axis.outputs * job.step_out
        if job.channels == 1:  # a constant shortens the loop
            add_to_winners(out, band, grad + at, mask + at, outputs, 1, out + size)
        else:
            add_to_winners(out, band, grad + at, mask + at, outputs, job.channels, out + size)
        out += length(band)


cdef bint fill_bands(const Job* shared, Py_ssize_t task, real* _memory) noexcept nogil:
    cdef Job job = shared[0]
    cdef Span bands = share(job.bands, task, job.tasks)
    cdef Py_ssize_t number
    cdef Mode callers = keep_subnormals()
    for number in range(bands.start, bands.stop):
        if job.long_mask:
            fill_band(&job, number, <real*>job.out, <real*>job.grad, <int64_t*>job.mask)
        else:
            fill_band(&job, number, <real*>job.out, <real*>job.grad, <int32_t*>job.mask)
    restore(callers)
    return True


def max_pool_backward(
    real[::1] out, const real[::1] grad, const place[::1] mask, windows, int threads
):
    cdef Grid grid = grid_of(windows)
    cdef Axis axis = (grid.depth if grid.depth.inputs * grid.depth.outputs > 1 else
                      grid.height if grid.height.inputs * grid.height.outputs > 1 else grid.width)
    cdef Py_ssize_t plane_size = out.shape[0] // grid.planes, step_in = plane_size // axis.inputs
    cdef Py_ssize_t planes = max(1, FEWEST // plane_size), steps = axis.inputs
    if plane_size > 2 * MOST:
        # A window is visited once for each band that it meets, so keep the bands deep.
        steps = min(steps, max(ceil_div(MOST, step_in), min(16, steps * grid.planes // threads)))
    cdef Py_ssize_t per_plane = ceil_div(axis.inputs, steps)
    cdef Py_ssize_t bands = ceil_div(grid.planes, planes) * per_plane, tasks = min(threads, bands)
    cdef Job job = Job(
        &out[0], &grad[0], &mask[0], place is int64_t, grid.planes, grid.channels, axis, step_in,
        grad.shape[0] // grid.planes // axis.outputs, planes, steps, per_plane, bands, tasks)
    run_tasks(<Worker>fill_bands[real], &job, tasks, tasks, 0)
