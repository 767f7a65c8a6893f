# flags: --param=max-completely-peeled-insns=1000
"""RReLU, a block at a time: make the slopes in a small buffer, then multiply."""
from libc.stdint cimport uint32_t, uint64_t

from floats cimport as_real, narrow, real, stored, widen
from sizes cimport Span, ceil_div, prefetch_bytes, share
from threads cimport Worker, run_tasks

cdef extern from "vectors.h" nogil:
    ctypedef uint64_t philox_word  # really a vector of PHILOX_LANES of them
    ctypedef struct philox_state:
        pass
    enum: PHILOX_CHAINS, PHILOX_LANES, PHILOX_ROUNDS
    philox_word philox_lane_numbers()
    philox_state philox_start(philox_word counter)
    philox_state philox_round(philox_state state, uint64_t key, uint32_t round)
    void philox_store(uint32_t* words, philox_state state)

cdef extern from "rrelu_slope.h" nogil:
    float uniform_float(uint32_t word)
    double uniform_double(uint32_t first, uint32_t second)
    float rrelu_slope_float(float u, float lower, float upper, bint divisor)
    double rrelu_slope_double(double u, double lower, double upper, bint divisor)

cdef enum:
    BLOCK = 384  # elements; every buffer of a block stays in the L1 cache
    SPARE = 256  # words that the last group of states may write past a block's

cdef struct Slopes:
    double lower, upper
    bint divisor, drawn
    uint64_t key, offset

cdef struct Job:
    void* out
    const void* x
    const void* grad  # these three may be NULL
    const void* given
    void* noise
    Slopes slopes
    Py_ssize_t size, tasks


cdef void random_words(
    uint32_t* words, Py_ssize_t count, uint64_t key, uint64_t first_counter
) noexcept nogil:
    """Write at least `count` words of the key's stream, four for each counter."""
    cdef philox_word counters = philox_lane_numbers() + first_counter
    cdef philox_state states[PHILOX_CHAINS]
    cdef Py_ssize_t done = 0
    cdef int chain, round
    while done < count:
        for chain in range(PHILOX_CHAINS):
            states[chain] = philox_start(counters)
            counters = counters + <uint64_t>PHILOX_LANES
        for round in range(PHILOX_ROUNDS):
            for chain in range(PHILOX_CHAINS):
                states[chain] = philox_round(states[chain], key, round)
        for chain in range(PHILOX_CHAINS):
            philox_store(words + done, states[chain])
            done += 4 * PHILOX_LANES


cdef inline void draw_slopes(
    real* slope, Py_ssize_t n, uint64_t position, Slopes slopes, bint divisor
) noexcept nogil:
    """Make the n slopes from `position` on. A float takes one word, a double two."""
    cdef uint32_t words[2 * BLOCK + SPARE]
    cdef Py_ssize_t i, each = sizeof(real) // 4, per_counter = 4 // each
    cdef Py_ssize_t skipped = position % per_counter * each
    cdef const uint32_t* word = &words[skipped]
    cdef real lower = <real>slopes.lower, upper = <real>slopes.upper
    random_words(words, skipped + n * each, slopes.key, position // per_counter)
    for i in range(n):
        if real is float:
            slope[i] = rrelu_slope_float(uniform_float(word[i]), lower, upper, divisor)
        else:
            slope[i] = rrelu_slope_double(
                uniform_double(word[2 * i], word[2 * i + 1]), lower, upper, divisor
            )


cdef inline void rrelu_block(
    stored* out, const stored* x, const stored* grad, const stored* given, stored* noise,
    Py_ssize_t start, Py_ssize_t n, Slopes slopes, real one,
) noexcept nogil:
    cdef real slope[BLOCK]
    cdef real buffer[BLOCK]
    cdef real wide_x[BLOCK]  # these three are for 16-bit data
    cdef real wide_grad[BLOCK]
    cdef stored rounded[BLOCK]
    cdef const real* chosen = slope
    cdef Py_ssize_t i
    if given:
        chosen = as_real(given + start, &slope[0], n)
    elif slopes.drawn:
        prefetch_bytes(x + start + BLOCK, BLOCK * sizeof(stored))
        prefetch_bytes(out + start + BLOCK, BLOCK * sizeof(stored))
        if grad:
            prefetch_bytes(grad + start + BLOCK, BLOCK * sizeof(stored))
        if slopes.divisor:
            draw_slopes(&slope[0], n, slopes.offset + start, slopes, True)
        else:
            draw_slopes(&slope[0], n, slopes.offset + start, slopes, False)
        if sizeof(stored) < sizeof(real):  # the slope is rounded first, then multiplied
            narrow(&rounded[0], &slope[0], n)
            widen(&slope[0], &rounded[0], n)
    elif noise:
        for i in range(n):
            slope[i] = <real>slopes.lower

    cdef const real* sign = as_real(x + start, &wide_x[0], n)
    cdef const real* source = as_real(grad + start, &wide_grad[0], n) if grad else sign
    # clang does not vectorise a loop that overwrites its input, so that goes by the buffer too.
    cdef bint direct = sizeof(stored) == sizeof(real) and out != x and out != grad and out != given
    cdef real* product = <real*>(out + start) if direct else &buffer[0]
    cdef real factor = <real>slopes.lower
    if noise:
        for i in range(n):
            factor = chosen[i]
            buffer[i] = factor if sign[i] < 0 else one
        narrow(noise + start, &buffer[0], n)
    if given or slopes.drawn or noise:
        for i in range(n):
            factor = chosen[i]
            product[i] = source[i] * (factor if sign[i] < 0 else one)
    else:  # one slope for all needs no buffer
        for i in range(n):
            product[i] = source[i] * (factor if sign[i] < 0 else one)
    if not direct:
        narrow(out + start, product, n)


cdef bint rrelu_task(const Job* shared, Py_ssize_t task, stored* _memory) noexcept nogil:
    cdef Job job = shared[0]
    cdef Span blocks = share(ceil_div(job.size, BLOCK), task, job.tasks)
    cdef Py_ssize_t block, start, n
    for block in range(blocks.start, blocks.stop):
        start = block * BLOCK
        n = min(BLOCK, job.size - start)
        if stored is double:
            rrelu_block(<stored*>job.out, <stored*>job.x, <stored*>job.grad, <stored*>job.given,
                        <stored*>job.noise, start, n, job.slopes, <double>1)
        else:
            rrelu_block(<stored*>job.out, <stored*>job.x, <stored*>job.grad, <stored*>job.given,
                        <stored*>job.noise, start, n, job.slopes, <float>1)
    return True


def rrelu(
    stored[::1] out, const stored[::1] x, const stored[::1] grad, const stored[::1] given,
    stored[::1] noise, draw, int threads,
):
    """out = x * noise, or grad * noise. grad, the given slopes and noise may be None."""
    cdef Slopes slopes
    slopes.lower, slopes.upper, slopes.divisor, key, slopes.offset = <tuple>draw
    slopes.drawn = key is not None
    slopes.key = key or 0
    if x.shape[0] == 0:
        return
    cdef Job job = Job(&out[0], &x[0], NULL, NULL, NULL, slopes, x.shape[0], threads)
    if grad is not None:
        job.grad = &grad[0]
    if given is not None:
        job.given = &given[0]
    if noise is not None:
        job.noise = &noise[0]
    run_tasks(<Worker>rrelu_task[stored], &job, threads, threads, 0)
