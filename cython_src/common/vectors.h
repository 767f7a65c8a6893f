// The few vector instructions that compilers do not find by themselves. Pooling's are in lanes.h.
#pragma once
#include <stdint.h>
#include <string.h>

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
// Philox multiplies 32 by 32 bits into 64. x86 has just that instruction, for each 64-bit lane.
typedef uint64_t philox_word __attribute__((vector_size(VECTOR_BYTES)));
#define philox_product(word, factor) \
    ((philox_word)INTRINSIC(mul_epu32)((vector)(word), INTRINSIC(set1_epi32)((int)(factor))))
#else
#define VECTOR_BYTES 16
#endif

#include "philox.h"
#define PHILOX_LANES ((int)(sizeof(philox_word) / 8))
// States in flight, so that one's multiply hides another's wait: as many as the registers hold.
#define PHILOX_CHAINS (PHILOX_LANES == 8 ? 6 : 4)

// What to add to the first counter, for each lane. The order is the one that philox_store undoes.
FORMULA philox_word philox_lane_numbers(void) {
    uint64_t numbers[PHILOX_LANES];
    philox_word lanes;
    for (int i = 0; i < PHILOX_LANES; i++) numbers[i] = i / 2 + i % 2 * (PHILOX_LANES / 2);
    memcpy(&lanes, numbers, sizeof lanes);
    return lanes;
}

// Write the four words of each counter, one counter after another.
FORMULA void philox_store(uint32_t *words, philox_state s) {
#ifdef __SSE2__
    vector ab = (vector)((s.a & 0xFFFFFFFF) | s.b << 32);
    vector cd = (vector)((s.c & 0xFFFFFFFF) | s.d << 32);
    vector both[2] = {INTRINSIC(unpacklo_epi64)(ab, cd), INTRINSIC(unpackhi_epi64)(ab, cd)};
    memcpy(words, &both[0], sizeof(vector));
    memcpy(words + 2 * PHILOX_LANES, &both[1], sizeof(vector));
#else
    words[0] = s.a, words[1] = s.b, words[2] = s.c, words[3] = s.d;
#endif
}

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
