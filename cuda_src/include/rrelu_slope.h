// From random words to RReLU's slopes. Every step is rounded, so the CPU and the GPU agree.
#pragma once
#include "portable.h"

// Uniform in [0, 1): 24 bits of one word for a float, 53 bits of two for a double.
FORMULA float uniform_float(uint32_t word) { return (float)(int32_t)(word >> 8) * 0x1p-24f; }

FORMULA double uniform_double(uint32_t first, uint32_t second) {
    return (double)(int32_t)(first >> 5) * 0x1p-27 + (double)(int32_t)(second >> 6) * 0x1p-53;
}

// If t is uniform in [lower, upper], then t / (lower * upper) is uniform in [1/upper, 1/lower].
// So the divisor's slope is lower * upper / t, and 1 / lower, which can overflow, is never needed.
#define DEFINE_RRELU_SLOPE(real)                                                 \
    FORMULA real rrelu_slope_##real(real u, real lower, real upper, int divisor) { \
        real t = lower + rounded_product_##real(upper - lower, u);               \
        t = t < upper ? t : upper;                                               \
        if (!divisor) return t;                                                  \
        t = upper * (lower / t);                                                 \
        return t > lower ? t : lower;                                            \
    }
DEFINE_RRELU_SLOPE(float)
DEFINE_RRELU_SLOPE(double)
