# Arithmetic on sizes, and keeping the caches fed.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef struct Span:
    Py_ssize_t start, stop


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline size_t aligned(size_t size) noexcept nogil:
    """Round up to whole cache lines."""
    return (size + 63) // 64 * 64


cdef inline Span share(Py_ssize_t total, Py_ssize_t task, Py_ssize_t tasks) noexcept nogil:
    """Return one task's part of range(total)."""
    return Span(total * task // tasks, total * (task + 1) // tasks)


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    """Have memory work while the core computes. Any address will do: a prefetch never faults."""
    cdef Py_ssize_t i
    for i in range(0, size, 64):
        prefetch(<const char*>start + i)
