// RReLU, forward and backward. Each thread makes the slopes of its own sixteen bytes of data, so
// no noise is stored, and the backward pass simply makes it again.
#include "packs.cuh"
#include "philox.h"
#include "rrelu_slope.h"

// One Philox counter gives four words: enough for four float slopes, or two double ones.
constexpr int SLOPES_PER_COUNTER = 16 / sizeof(Wide);

__device__ inline philox_state philox(uint64 counter, uint64 key) {
    philox_state words = philox_start(counter);
#pragma unroll
    for (int round = 0; round < PHILOX_ROUNDS; ++round) words = philox_round(words, key, round);
    return words;
}

__device__ inline Wide slope_from(philox_state words, int which, Wide lower, Wide upper,
                                  bool divisor) {
    if constexpr (std::is_same_v<Wide, double>) {
        double u = which ? uniform_double(words.c, words.d) : uniform_double(words.a, words.b);
        return rrelu_slope_double(u, lower, upper, divisor);
    } else {
        uint32 word = which == 0 ? words.a : which == 1 ? words.b : which == 2 ? words.c : words.d;
        return rrelu_slope_float(uniform_float(word), lower, upper, divisor);
    }
}

// The slopes from a position of the stream on. They depend on nothing else, least of all the grid.
__device__ inline Pack<T> draw_slopes(uint64 position, uint64 key, Wide lower, Wide upper,
                                      bool divisor) {
    Pack<T> slopes;
    philox_state words;
#pragma unroll
    for (int k = 0; k < PACK; ++k, ++position) {
        int which = position % SLOPES_PER_COUNTER;
        if (k == 0 || which == 0) words = philox(position / SLOPES_PER_COUNTER, key);
        slopes.item[k] = T(slope_from(words, which, lower, upper, divisor));
    }
    return slopes;
}

__device__ inline Pack<uint8> below_zero(Pack<T> x) {
    Pack<uint8> negative;
#pragma unroll
    for (int k = 0; k < PACK; ++k) negative.item[k] = Wide(x.item[k]) < 0;
    return negative;
}

// out = x * noise, or grad * noise if there is a gradient. The slopes are drawn, or given, or
// all equal to `lower`. A backward pass needs only the signs of x, so they may stand in for it.
extern "C" __global__ void rrelu(T* out, T* noise_out, uint8* signs_out, const T* x,
                                 const uint8* signs, const T* grad, const T* given, int64 size,
                                 bool drawn, uint64 key, uint64 offset, double lower, double upper,
                                 bool divisor) {
    for (int64 i = first_thread() * PACK; i < size; i += thread_count() * PACK) {
        Pack<T> result = load(grad ? grad : x, i, size);
        Pack<uint8> negative = signs ? load(signs, i, size)
                                     : below_zero(grad ? load(x, i, size) : result);
        Pack<T> noise = given ? load(given, i, size)
                      : drawn ? draw_slopes(offset + i, key, lower, upper, divisor)
                              : Pack<T>{};
#pragma unroll
        for (int k = 0; k < PACK; ++k) {
            T slope = given || drawn ? noise.item[k] : T(Wide(lower));
            noise.item[k] = negative.item[k] ? slope : T(1.0f);
            result.item[k] = T(Wide(result.item[k]) * Wide(noise.item[k]));
        }
        store(out, i, size, result);
        if (noise_out) store(noise_out, i, size, noise);
        if (signs_out) store(signs_out, i, size, negative);
    }
}
