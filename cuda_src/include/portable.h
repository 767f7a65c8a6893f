// The headers in this folder are compiled as C for the Cython kernels and as CUDA for the GPU.
#pragma once
#include <math.h>
#include <stdint.h>

#ifdef __CUDACC__
#define FORMULA static __device__ __forceinline__
#define RARE static __device__ __noinline__
#else
#define FORMULA static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline, unused))
#endif

// A product that is rounded before anything is added to it. nvcc would fuse a * b + c; the host
// compiler is told not to, by -ffp-contract=off.
#ifdef __CUDA_ARCH__
#define rounded_product_float __fmul_rn
#define rounded_product_double __dmul_rn
#else
#define rounded_product_float(a, b) ((a) * (b))
#define rounded_product_double(a, b) ((a) * (b))
#endif
