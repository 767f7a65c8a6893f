// The few vector instructions that compilers do not find by themselves.
#pragma once
#include <stdint.h>
#include <string.h>

#include "portable.h"

#ifdef __SSE2__
#include <immintrin.h>
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
typedef __m512i vector;
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name
typedef __m256i vector;
#else
#define VECTOR_BYTES 16
#define INTRINSIC(name) _mm_##name
typedef __m128i vector;
#endif
#else
#define VECTOR_BYTES 16
#endif

// float16 to float32 and back, a vector at a time. They return how many they did: none without F16C.
FORMULA long widen_halves(float *out, const uint16_t *x, long n) {
    long i = 0;
#if defined(__AVX512F__)
    for (; i + 16 <= n; i += 16)
        _mm512_storeu_ps(out + i, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(x + i))));
#elif defined(__F16C__)
    for (; i + 8 <= n; i += 8)
        _mm256_storeu_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(x + i))));
#endif
    return i;
}

FORMULA long narrow_to_halves(uint16_t *out, const float *x, long n) {
    long i = 0;
#if defined(__AVX512F__)
    for (; i + 16 <= n; i += 16)
        _mm256_storeu_si256((__m256i *)(out + i), _mm512_cvtps_ph(_mm512_loadu_ps(x + i), 0));
#elif defined(__F16C__)
    for (; i + 8 <= n; i += 8)
        _mm_storeu_si128((__m128i *)(out + i), _mm256_cvtps_ph(_mm256_loadu_ps(x + i), 0));
#endif
    return i;
}
