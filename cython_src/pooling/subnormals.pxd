# A caller may have told the processor to treat subnormal numbers as zero. Pooling must not obey:
# it would pick the wrong maximum, and only on that caller's thread.

cdef extern from "<fenv.h>" nogil:
    ctypedef struct Mode "fenv_t":
        pass
    const Mode* FE_DFL_ENV
    int fegetenv(Mode* mode)
    int fesetenv(const Mode* mode)


cdef inline Mode keep_subnormals() noexcept nogil:
    """Switch this thread to standard arithmetic, and return the mode that it had."""
    cdef Mode callers
    fegetenv(&callers)
    fesetenv(FE_DFL_ENV)
    return callers


cdef inline void restore(Mode callers) noexcept nogil:
    fesetenv(&callers)
