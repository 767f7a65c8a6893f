// What every kernel uses: the data types and the grid-stride loop.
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

// A GPU builds 64-bit arithmetic from several 32-bit instructions. So a large call compiles the file
// once more, with -DINDEX=int32 if its offsets fit, and with its number of axes fixed.
#ifndef INDEX
#define INDEX int64
#endif
using Index = INDEX;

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

// A long sum of floats is kept in double precision: in float, 2^24 + 1 is 2^24.
using Total = std::conditional_t<is_complex<T>, complex128,
                                 std::conditional_t<is_integer<T>, T, double>>;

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

// Round as NumPy and ml_dtypes do. Complex to real keeps the real part.
template <class To, class From>
__device__ To converted(From value) {
    if constexpr (is_complex<To> && is_complex<From>) {
        return {decltype(To::re)(value.re), decltype(To::im)(value.im)};
    } else if constexpr (is_complex<To>) {
        return {converted<decltype(To::re)>(value), 0};
    } else if constexpr (is_complex<From>) {
        return converted<To>(value.re);
    } else if constexpr (std::is_same_v<To, float16> && std::is_same_v<From, double>) {
        return __double2half(value);
    } else {
        return To(Widened<To>(Widened<From>(value)));
    }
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
__device__ inline Index first_thread() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline Index thread_count() { return Index(gridDim.x) * blockDim.x; }
