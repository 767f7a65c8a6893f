// exp and expm1 of real and complex numbers, on CUDA's own math functions.
#include "common.cuh"
#include "complex_exp.h"

__device__ inline float exponential(float x, bool minus_one) {
    return minus_one ? expm1f(x) : expf(x);
}
__device__ inline double exponential(double x, bool minus_one) {
    return minus_one ? expm1(x) : exp(x);
}

__device__ inline complex128 exponential(complex128 z, bool minus_one) {
    complex_parts result = complex_exp(z.re, z.im, minus_one);
    return {result.re, result.im};
}

// Most GPUs are far slower in double precision, so complex64 goes there only for special values,
// and where exp(x) comes near the ends of float's range.
__device__ inline complex64 exponential(complex64 z, bool minus_one) {
    float x = z.re, y = z.im;
    if (!(fabsf(x) < 80 && isfinite(y))) {
        complex128 result = exponential(complex128{x, y}, minus_one);
        return {float(result.re), float(result.im)};
    }
    float modulus = expf(x), sine, cosine;
    sincosf(y, &sine, &cosine);
    if (minus_one && fabsf(x) < 1) {  // exp(x) cos y - 1 would cancel
        float half_sine = sinf(y / 2);
        return {expm1f(x) * cosine - 2 * half_sine * half_sine + 0.0f, modulus * sine};
    }
    return {modulus * cosine - minus_one, modulus * sine};
}

extern "C" __global__ void exp_forward(T* out, const T* x, int64 size, bool minus_one) {
    for (int64 i = first_thread() * PACK; i < size; i += thread_count() * PACK) {
        Pack pack = load(x, i, size);
#pragma unroll
        for (int k = 0; k < PACK; ++k) pack.item[k] = T(exponential(Wide(pack.item[k]), minus_one));
        store(out, i, size, pack);
    }
}

// The gradient of both: grad * conj(exp(x)).
extern "C" __global__ void exp_backward(T* out, const T* x, const T* grad, int64 size) {
    for (int64 i = first_thread() * PACK; i < size; i += thread_count() * PACK) {
        Pack input = load(x, i, size), pack = load(grad, i, size);
#pragma unroll
        for (int k = 0; k < PACK; ++k)
            pack.item[k] =
                T(Wide(pack.item[k]) * conjugate(exponential(Wide(input.item[k]), false)));
        store(out, i, size, pack);
    }
}
