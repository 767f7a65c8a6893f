// exp and expm1 of real and complex numbers, on CUDA's own math functions.
#include "complex_exp.h"
#include "packs.cuh"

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
// where exp(x) comes near the ends of float's range, and where expm1's real part cancels.
__device__ inline complex64 exponential(complex64 z, bool minus_one) {
    float x = z.re, y = z.im;
    if (fabsf(x) < 80 && isfinite(y)) {
        float modulus = expf(x), sine, cosine;
        sincosf(y, &sine, &cosine);
        if (!minus_one) return {modulus * cosine, modulus * sine};
        float gain = modulus * cosine, loss = 1;
        if (fabsf(x) < 1) {  // the same difference, from terms that are small if z is
            float half_sine = sinf(y / 2);
            gain = expm1f(x) * cosine, loss = 2 * half_sine * half_sine;
        }
        if (fabsf(gain - loss) >= 0x1p-9f * loss) return {gain - loss + 0.0f, modulus * sine};
    }
    return converted<complex64>(exponential(complex128{x, y}, minus_one));
}

// `kept`, if given, gets a copy of x for the backward pass.
extern "C" __global__ void exp_forward(T* out, T* kept, const T* x, int64 size, bool minus_one) {
    for (int64 i = first_thread() * PACK; i < size; i += thread_count() * PACK) {
        Pack<T> pack = load(x, i, size);
        if (kept) store(kept, i, size, pack);
#pragma unroll
        for (int k = 0; k < PACK; ++k) pack.item[k] = T(exponential(Wide(pack.item[k]), minus_one));
        store(out, i, size, pack);
    }
}

// The gradient of both: grad * conj(exp(x)).
extern "C" __global__ void exp_backward(T* out, const T* x, const T* grad, int64 size) {
    for (int64 i = first_thread() * PACK; i < size; i += thread_count() * PACK) {
        Pack<T> input = load(x, i, size), pack = load(grad, i, size);
#pragma unroll
        for (int k = 0; k < PACK; ++k)
            pack.item[k] =
                T(Wide(pack.item[k]) * conjugate(exponential(Wide(input.item[k]), false)));
        store(out, i, size, pack);
    }
}
