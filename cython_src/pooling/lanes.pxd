# The vectors of lanes.h, and how an element of any real dtype gets into one.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from floats cimport from_float16

ctypedef fused word:  # an element's bits
    int8_t
    int16_t
    int32_t
    int64_t

cdef enum Kind:  # what the bits mean
    SIGNED, UNSIGNED, FLOAT, BFLOAT

cdef extern from "lanes.h" nogil:
    ctypedef int32_t ints  # Cython is told of one lane; C knows of them all
    ctypedef float floats
    ctypedef double doubles
    enum: INTS, REACH, CONVERTS_HALVES
    ints all_ints(Py_ssize_t n)
    floats all_floats(double x)
    doubles all_doubles(double x)
    floats larger_floats(floats a, floats b)
    doubles larger_doubles(doubles a, doubles b)
    floats halves_to_floats(ints a)
    floats ints_to_floats(ints a)
    doubles ints_to_doubles(ints a)
    doubles floats_to_doubles(floats a)
    doubles longs_to_doubles(ints a)
    doubles unsigned_longs_to_doubles(ints a)
    ints load_words(const void* x, int size)
    ints pick_words(const void* x, const int32_t* offsets, int size, int lanes)

ctypedef fused reals:
    floats
    doubles

ctypedef fused any_lanes:
    ints
    floats
    doubles


cdef inline ints exceeds(any_lanes a, any_lanes b) noexcept nogil:
    """Return a mask: all ones in the lanes where a > b, and zeros elsewhere."""
    return <ints>(a > b)


cdef inline ints is_nan(reals a) noexcept nogil:
    return <ints>(a != a)


cdef inline any_lanes choose(ints mask, any_lanes a, any_lanes b) noexcept nogil:
    return <any_lanes>((<ints>a & mask) | (<ints>b & ~mask))


cdef inline reals larger(reals a, reals b) noexcept nogil:
    """Return a where it exceeds b, and else b."""
    if reals is floats:
        return larger_floats(a, b)
    else:
        return larger_doubles(a, b)


cdef inline Kind integer_kind(Kind kind) noexcept nogil:
    """The same kind, but the compiler can see that it is no float's."""
    return <Kind>(kind & UNSIGNED)


cdef inline floats as_floats(ints words, int size, Kind kind) noexcept nogil:
    """Convert floats of up to 32 bits, or integers of up to 16, exactly."""
    cdef floats x = <floats>words
    cdef int i
    if kind == BFLOAT:
        return <floats>(words << 16)
    if kind != FLOAT:
        return ints_to_floats(words & all_ints(-1 if kind == SIGNED else (1 << 8 * size) - 1))
    if size == 2 and CONVERTS_HALVES:
        return halves_to_floats(words)
    for i in range(INTS if size == 2 else 0):
        (<float*>&x)[i] = from_float16((<int32_t*>&words)[i] & 0xFFFF)
    return x


cdef inline doubles as_doubles(ints words, int size, Kind kind) noexcept nogil:
    """Convert any words. Only integers beyond 2^53 are rounded."""
    cdef doubles x
    if size == 8:
        if kind == FLOAT:
            return <doubles>words
        return longs_to_doubles(words) if kind == SIGNED else unsigned_longs_to_doubles(words)
    if size == 4 and kind != FLOAT:
        x = ints_to_doubles(words)
        return x if kind == SIGNED else choose(
            exceeds(all_doubles(0), x), x + all_doubles(2.0 ** 32), x)
    return floats_to_doubles(as_floats(words, size, kind))
