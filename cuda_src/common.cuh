// What every kernel uses: the data types, the grid-stride loop and 16-byte accesses.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>
#include <string.h>

#include <type_traits>

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
    Real re, im;
};

// NumPy's names.
using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using float16 = __half;
using bfloat16 = __nv_bfloat16;
using float32 = float;
using float64 = double;
using complex64 = Complex<float>;
using complex128 = Complex<double>;

// Each file is compiled once for each data type T, with -DDTYPE=float16 and so on.
#ifndef DTYPE
#define DTYPE float32
#endif
using T = DTYPE;

template <class U>
constexpr bool is_integer = std::is_integral_v<U>;
template <class U>
constexpr bool is_half = std::is_same_v<U, float16> || std::is_same_v<U, bfloat16>;
template <class U>
constexpr bool is_complex = std::is_same_v<U, complex64> || std::is_same_v<U, complex128>;

// 16-bit floats are computed in float32 and rounded once.
template <class U>
using Widened = std::conditional_t<is_half<U>, float, U>;
using Wide = Widened<T>;

template <class R>
__device__ Complex<R> operator+(Complex<R> a, Complex<R> b) { return {a.re + b.re, a.im + b.im}; }
template <class R>
__device__ Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
template <class R>
__device__ Complex<R> operator/(Complex<R> a, int64 count) { return {a.re / count, a.im / count}; }

template <class U>
__device__ U conjugate(U value) {
    if constexpr (is_complex<U>) value.im = -value.im;
    return value;
}

// The same bits, read as another type.
template <class To, class From>
__device__ To bits_as(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy((void*)&to, &from, sizeof to);
    return to;
}

// A grid-stride loop starts at first_thread() and steps by thread_count(). Neighbouring threads
// touch neighbouring elements, so the accesses of a warp coalesce, and any grid covers any array.
__device__ inline int64 first_thread() { return int64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline int64 thread_count() { return int64(gridDim.x) * blockDim.x; }

// Sixteen bytes, the most that a thread moves with one instruction.
constexpr int PACK = 16 / sizeof(T);
struct Pack {
    T item[PACK];
};

// The end of an array, or a slice that starts off a 16-byte boundary, goes element by element.
__device__ inline bool is_whole_pack(const T* data, int64 first, int64 size) {
    return first + PACK <= size && uint64(data) % 16 == 0;
}

__device__ inline Pack load(const T* data, int64 first, int64 size) {
    if (is_whole_pack(data, first, size)) return bits_as<Pack>(*(const uint4*)(data + first));
    Pack pack = {};
#pragma unroll
    for (int k = 0; k < PACK; ++k)
        if (first + k < size) pack.item[k] = data[first + k];
    return pack;
}

__device__ inline void store(T* data, int64 first, int64 size, Pack pack) {
    if (is_whole_pack(data, first, size)) {
        *(uint4*)(data + first) = bits_as<uint4>(pack);
        return;
    }
#pragma unroll
    for (int k = 0; k < PACK; ++k)
        if (first + k < size) data[first + k] = pack.item[k];
}
