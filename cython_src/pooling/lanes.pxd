# The vectors of lanes.h, and how elements get into them, are compared there, and get out.
#
# Elements travel as their bits, in `ints`, so a maximum is copied exactly.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from floats cimport bfloat16, float16, narrow, widen

cdef extern from "lanes.h" nogil:
    ctypedef int32_t ints  # Cython is told of one lane; C knows of them all
    ctypedef float floats
    ctypedef double doubles
    enum: INTS
    ints all_ints(Py_ssize_t n)
    doubles all_doubles(double x)
    ints lane_numbers()
    ints shuffle(ints a, ints order)
    ints choose(ints mask, ints a, ints b)
    floats larger_floats(floats a, floats b)
    doubles larger_doubles(doubles a, doubles b)
    bint any_lane(ints mask)
    ints load_words(const void* x, int size)
    void store_words(void* out, ints a, int width, int size, long count)
    ints as_longs(ints a)
    doubles ints_to_doubles(ints a)
    doubles floats_to_doubles(floats a)
    floats doubles_to_floats(doubles a)
    doubles towards_odd(doubles a)
    bint unlikely(bint condition)

ctypedef fused element:  # the rarer integers are left to the plain kernels
    uint8_t
    int32_t
    float16
    bfloat16
    float
    double


cdef inline ints exceeds(ints a, ints b) noexcept nogil:
    """Return a mask: all ones in the lanes where a > b, and zeros elsewhere."""
    return <ints>(a > b)


cdef inline const element* readable(const element* x, const void* end, ints* spare) noexcept nogil:
    """Return x, or a copy if a vector from there would pass the `end` of the array."""
    if unlikely(end != NULL and <const char*>x + sizeof(ints) > <const char*>end):
        spare[0] = all_ints(0)
        memcpy(spare, x, max(0, <const char*>end - <const char*>x))
        return <const element*>spare
    return x


cdef inline ints load(const element* x, const void* end) noexcept nogil:
    cdef ints spare, words = load_words(readable(x, end, &spare), sizeof(element))
    if sizeof(element) == 2:
        words <<= 16  # at the top of its lane, a 16-bit float is ordered as a float32 is
    return words


cdef inline void store(element* out, ints words, Py_ssize_t count) noexcept nogil:
    if sizeof(element) == 2:
        words >>= 16
    store_words(out, words, max(4, sizeof(element)), sizeof(element), count)


cdef inline ints beats(ints value, ints best, const element* _like) noexcept nogil:
    """Mark the lanes where value > best. Neither may be NaN, here or in `larger`."""
    if element is double:
        return <ints>(<doubles>value > <doubles>best)
    elif element is uint8_t or element is int32_t:
        return exceeds(value, best)
    else:
        return <ints>(<floats>value > <floats>best)


cdef inline ints larger(ints value, ints best, const element* like) noexcept nogil:
    if element is double:
        return <ints>larger_doubles(<doubles>value, <doubles>best)
    elif element is uint8_t or element is int32_t:
        return choose(beats(value, best, like), value, best)
    else:
        return <ints>larger_floats(<floats>value, <floats>best)


cdef inline ints is_nan(ints a, const element* _like) noexcept nogil:
    if element is double:
        return <ints>(<doubles>a != <doubles>a)
    elif element is float16:  # its NaNs begin lower than float32's
        return exceeds(a & all_ints(0x7FFFFFFF), all_ints(0x7C000000))
    elif element is float or element is bfloat16:
        return <ints>(<floats>a != <floats>a)
    else:
        return all_ints(0)


cdef inline ints keeping_nan(ints a, ints b, const element* like) noexcept nogil:
    """Return NaN wherever either is NaN. A sum does that in one step."""
    if element is double:
        return <ints>(<doubles>a + <doubles>b)
    elif element is float16:
        return a | is_nan(b, like)
    else:
        return <ints>(<floats>a + <floats>b)


cdef inline ints takes_over(ints value, ints best, const element* like) noexcept nogil:
    """As `beats`, in the order of elements.pxd, where the first NaN wins."""
    return (beats(value, best, like) | is_nan(value, like)) & ~is_nan(best, like)


cdef inline doubles load_doubles(const element* x, const void* end) noexcept nogil:
    cdef ints spare
    cdef floats singles
    if element is double:
        return <doubles>load(x, end)
    elif element is float16:
        widen(<float*>&singles, readable(x, end, &spare), INTS)
        return floats_to_doubles(singles)
    elif element is float or element is bfloat16:
        return floats_to_doubles(<floats>load(x, end))
    else:
        return ints_to_doubles(load(x, end))


cdef inline void store_means(
    void* out, Py_ssize_t at, doubles means, Py_ssize_t count, const element* _like
) noexcept nogil:
    """Round once, to the element's type if that is a float's."""
    cdef ints words = <ints>doubles_to_floats(towards_odd(means) if sizeof(element) == 2 else means)
    cdef float16[INTS] halves
    if element is float:
        store(<float*>out + at, words, count)
    elif element is bfloat16:  # ties go to even
        store(<bfloat16*>out + at, words + all_ints(0x7FFF) + (words >> 16 & all_ints(1)), count)
    elif element is float16:
        narrow(&halves[0], <float*>&words, INTS)
        memcpy(<float16*>out + at, halves, 2 * count)
    else:
        store(<double*>out + at, <ints>means, count)
