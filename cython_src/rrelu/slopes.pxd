# RReLU's slopes. Each is a function of the key and its position, so no thread waits for another.
from libc.stdint cimport uint32_t, uint64_t

from floats cimport narrow, real, rounded, stored

cdef extern from "philox.h" nogil:
    enum: PHILOX_ROUNDS
    ctypedef struct philox_state:
        uint32_t a, b, c, d
    philox_state philox_start(uint64_t counter)
    philox_state philox_round(philox_state state, uint64_t key, uint32_t round)

cdef extern from "vector_philox.h" nogil:
    enum: SPARE_WORDS
    long words_in_vectors(uint32_t* words, long count, uint64_t key, uint64_t counter)

cdef extern from "rrelu_slope.h" nogil:
    float uniform_float(uint32_t word)
    double uniform_double(uint32_t first, uint32_t second)
    float rrelu_slope_float(float u, float lower, float upper, bint divisor)
    double rrelu_slope_double(double u, double lower, double upper, bint divisor)

cdef enum:
    BLOCK = 384  # elements

cdef struct Draw:
    double lower, upper
    bint divisor, random
    uint64_t key, offset


cdef inline Draw draw_of(slopes) except *:
    """Read the protocol's `Slopes`."""
    lower, upper, divisor, key, offset = <tuple>slopes
    return Draw(lower, upper, divisor, key is not None, key or 0, offset)


cdef inline stored noise_of(bint negative, stored slope) noexcept nogil:
    return slope if negative else rounded(1, slope)


cdef inline void equal_slopes(stored* slope, Draw draw) noexcept nogil:
    """A block of slopes for evaluation."""
    cdef Py_ssize_t i
    narrow(slope, &draw.lower, 1)
    for i in range(1, BLOCK):
        slope[i] = slope[0]


cdef inline void random_words(
    uint32_t* words, Py_ssize_t count, uint64_t key, uint64_t counter, bint plain
) noexcept nogil:
    """Write at least `count` words of the key's stream, four for each counter from this one on."""
    cdef Py_ssize_t i, round, done = 0 if plain else words_in_vectors(words, count, key, counter)
    cdef philox_state s
    for i in range(done, count, 4):
        s = philox_start(counter + i // 4)
        for round in range(PHILOX_ROUNDS):
            s = philox_round(s, key, round)
        words[i], words[i + 1], words[i + 2], words[i + 3] = s.a, s.b, s.c, s.d


cdef inline void slopes_of_words(
    real* slope, const uint32_t* word, Py_ssize_t n, Draw draw
) noexcept nogil:
    cdef real lower = <real>draw.lower, upper = <real>draw.upper
    cdef Py_ssize_t i
    for i in range(n):
        if real is float:
            slope[i] = rrelu_slope_float(uniform_float(word[i]), lower, upper, draw.divisor)
        else:
            slope[i] = rrelu_slope_double(
                uniform_double(word[2 * i], word[2 * i + 1]), lower, upper, draw.divisor
            )


cdef inline void draw_slopes(
    stored* slope, Py_ssize_t start, Py_ssize_t n, Draw draw, bint plain
) noexcept nogil:
    """Make the slopes of n elements from `start` on. A double takes two words, the others one."""
    cdef uint32_t words[2 * BLOCK + SPARE_WORDS]
    cdef float wide[BLOCK]
    cdef Py_ssize_t each = 2 if stored is double else 1, per_counter = 4 // each
    cdef uint64_t position = draw.offset + start, counter = position // per_counter
    cdef Py_ssize_t skipped = position % per_counter * each
    random_words(words, skipped + n * each, draw.key, counter, plain)
    if stored is float or stored is double:
        slopes_of_words(slope, &words[skipped], n, draw)
    else:  # the slope is rounded first, then multiplied
        slopes_of_words(&wide[0], &words[skipped], n, draw)
        narrow(slope, &wide[0], n)
