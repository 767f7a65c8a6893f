# What each reduction does with one member of a cell. Every scatter kernel loops over these.
cimport cython
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)

cdef extern from * nogil:
    """
    typedef __int128 int128 __attribute__((aligned(8)));
    #define rarely(condition) __builtin_expect_with_probability(condition, 1, 1e-4)
    """
    ctypedef long long int128  # holds the exact sum of any integers
    bint rarely(bint condition)  # true so seldom that a branch is the cheapest test

cdef enum Reduction:  # numbered as in opslab.backends.lanes.REDUCTIONS
    ASSIGN, ADD, MUL, MEAN, AMIN, AMAX

ctypedef fused index:
    int32_t
    int64_t

ctypedef fused complexes:
    float complex
    double complex

ctypedef fused inexact:
    float
    double
    float complex
    double complex

ctypedef fused number:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    float complex
    double complex

ctypedef fused item:  # any element, as so many bytes, for kernels that only move them
    int8_t
    int16_t
    int32_t
    int64_t
    double complex

ctypedef double complex Total  # sixteen bytes: room for a total of any type


cdef inline Py_ssize_t cell_at(Py_ssize_t index, Py_ssize_t cells) noexcept nogil:
    """Count a negative index from the end. One that is out of range gives -1."""
    if rarely(<size_t>index >= <size_t>cells):
        return index + cells if -cells <= index < 0 else -1
    return index


cdef inline bint is_extreme(Reduction how) noexcept nogil:
    return how == AMIN or how == AMAX


cdef inline number combined(Reduction how, number so_far, number member) noexcept nogil:
    """Reduce one more member."""
    if how == ADD or how == MEAN:
        return so_far + member
    if how == MUL:
        return so_far * member
    if number not in complexes and is_extreme(how):
        so_far = member if (member < so_far if how == AMIN else member > so_far) else so_far
        return member if rarely(member != member) else so_far  # NaN wins
    return member


# A sum needs more digits than its members: in float32, 2^24 + 1 is 2^24. So a cell's total has
# a type of its own, which only the next four functions know.

cdef inline size_t total_size(Reduction how, number _like) noexcept nogil:
    if number is float or number is cython.floatcomplex:
        return 2 * sizeof(number) if how == ADD or how == MEAN else sizeof(number)
    else:
        return sizeof(int128) if number not in inexact and how == MEAN else sizeof(number)


cdef inline void start(Reduction how, void* total, number first) noexcept nogil:
    if total_size(how, first) == sizeof(number):
        (<number*>total)[0] = first
    elif number is float:
        (<double*>total)[0] = first
    elif number in complexes:
        (<double complex*>total)[0] = first
    else:
        (<int128*>total)[0] = <int128>first


cdef inline void join(Reduction how, void* total, number member) noexcept nogil:
    if total_size(how, member) == sizeof(number):
        (<number*>total)[0] = combined(how, (<number*>total)[0], member)
    elif number is float:
        (<double*>total)[0] += member
    elif number in complexes:
        (<double complex*>total)[0] += member
    else:
        (<int128*>total)[0] += <int128>member


cdef inline number finish(
    Reduction how, const void* total, double count, number like
) noexcept nogil:
    """Round a total to the data's type. A mean is divided first."""
    cdef const double* parts = <const double*>total
    cdef int128 whole, mean
    if how != MEAN and total_size(how, like) == sizeof(number):
        return (<const number*>total)[0]
    count = count if how == MEAN else 1
    if number in complexes:
        like.real, like.imag = parts[0] / count, parts[1] / count
        return like
    elif number in inexact:
        return <number>(parts[0] / count)
    else:
        whole = (<const int128*>total)[0]
        # Nearly every sum fits 64 bits, which divide much faster.
        mean = (<int64_t>whole // <int64_t>count if whole == <int64_t>whole else
                whole // <int64_t>count)
        return <number>(mean - (mean * <int64_t>count > whole))  # C rounds towards zero
