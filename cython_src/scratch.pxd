# Working memory for the threads of one call, and keeping the caches fed.
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)

cdef struct Scratch:
    char* memory
    size_t share  # bytes for each thread


cdef inline Scratch new_scratch(int threads, size_t size) except *:
    cdef Scratch scratch
    scratch.share = aligned(size) + 64  # no two threads write to one cache line
    scratch.memory = <char*>PyMem_RawMalloc(threads * scratch.share + 64)
    if not scratch.memory:
        raise MemoryError(f"cannot allocate {threads * scratch.share} bytes of working memory")
    return scratch


cdef inline char* share_of(Scratch scratch, int thread) noexcept nogil:
    return <char*>aligned(<size_t>scratch.memory) + thread * scratch.share


cdef inline void free_scratch(Scratch scratch) noexcept:
    PyMem_RawFree(scratch.memory)


cdef inline size_t aligned(size_t size) noexcept nogil:
    """Round up to whole cache lines."""
    return (size + 63) // 64 * 64


cdef inline void prefetch_bytes(const void* start, Py_ssize_t size) noexcept nogil:
    """Have memory work while the core computes. Any address will do: a prefetch never faults."""
    cdef Py_ssize_t i
    for i in range(0, size, 64):
        prefetch(<const char*>start + i)


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b
