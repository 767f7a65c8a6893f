# How the operators' kernels share their work among threads.
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cython.parallel cimport prange, threadid

from sizes cimport aligned

cdef enum:
    LARGE = 4194304  # bytes

# Does one task of a job, in a thread's own working memory, and returns whether all was well.
ctypedef bint (*Worker)(const void* job, Py_ssize_t task, void* memory) noexcept nogil


cdef inline bint run_tasks(
    Worker work, const void* job, Py_ssize_t tasks, int threads, size_t memory
) except -1:
    """Do the tasks without the GIL, with so many bytes for each thread. Did all go well?"""
    threads = min(threads, tasks)
    cdef size_t each = aligned(memory) + 64  # no two threads write to one cache line
    cdef unsigned char[::1] lent
    cdef void* block = NULL
    if threads * each < LARGE:
        block = PyMem_RawMalloc(threads * each + 64)
        if not block:
            raise MemoryError(f"cannot allocate {threads * each} bytes of working memory")
    else:  # fresh pages can cost more than the work
        from opslab.backends.cpu.memory import working_memory
        lent = working_memory(threads * each + 64)
    cdef char* first = <char*>aligned(<size_t>block if block else <size_t>&lent[0])
    cdef Py_ssize_t task, failures = 0
    if threads > 1:
        for task in prange(tasks, nogil=True, num_threads=threads):
            failures += not work(job, task, first + threadid() * each)
    else:  # even for one thread, OpenMP makes a system call, which outlasts a small kernel
        with nogil:
            for task in range(tasks):
                failures += not work(job, task, first)
    PyMem_RawFree(block)
    return not failures
