// Vectors for the pooling kernels, whose loops a compiler cannot vectorise by itself.
//
// A vector holds one number in each of its lanes, and C's operators work on all lanes at once. A
// double's lane is as wide as two of `ints`; masks and counts that go with it fill both.
#pragma once
#include "vectors.h"

typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t unsigned_longs __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
enum { INTS = VECTOR_BYTES / 4 };

#define all_ints(n) ((ints){0} + (int32_t)(n))
#define all_floats(x) ((float)(x) - (floats){0})  // 0 + -0 would lose the sign
#define all_doubles(x) ((double)(x) - (doubles){0})

#ifdef __SSE2__
#define larger_floats(a, b) ((floats)INTRINSIC(max_ps)(a, b))
#define larger_doubles(a, b) ((doubles)INTRINSIC(max_pd)(a, b))
#else
#define larger_floats(a, b) ((floats)((ints)(b) ^ (((ints)(a) ^ (ints)(b)) & (a > b))))
#define larger_doubles(a, b) ((doubles)((longs)(b) ^ (((longs)(a) ^ (longs)(b)) & (longs)(a > b))))
#endif

#define ints_to_floats(a) __builtin_convertvector(a, floats)
#define longs_to_doubles(a) __builtin_convertvector((longs)(a), doubles)
#define unsigned_longs_to_doubles(a) __builtin_convertvector((unsigned_longs)(a), doubles)

// Convert the float16 in the low half of each lane, if the processor can.
#if defined(__AVX512F__)
enum { CONVERTS_HALVES = 1 };
#define halves_to_floats(a) ((floats)_mm512_cvtph_ps(_mm512_cvtepi32_epi16((vector)(a))))
#elif defined(__F16C__)
enum { CONVERTS_HALVES = 1 };
#define halves_to_floats(a) ((floats)_mm256_cvtph_ps(_mm_packs_epi32( \
    _mm256_castsi256_si128((vector)(a)), _mm256_extracti128_si256((vector)(a), 1))))
#else
enum { CONVERTS_HALVES = 0 };
#define halves_to_floats(a) ((floats)(a))
#endif

// These two convert the first half of the lanes.
#if defined(__AVX512F__)
#define floats_to_doubles(a) ((doubles)_mm512_cvtps_pd(_mm512_castps512_ps256(a)))
#define ints_to_doubles(a) ((doubles)_mm512_cvtepi32_pd(_mm512_castsi512_si256((vector)(a))))
#elif defined(__AVX2__)
#define floats_to_doubles(a) ((doubles)_mm256_cvtps_pd(_mm256_castps256_ps128(a)))
#define ints_to_doubles(a) ((doubles)_mm256_cvtepi32_pd(_mm256_castsi256_si128((vector)(a))))
#else
#define floats_to_doubles(a) ((doubles){(a)[0], (a)[1]})
#define ints_to_doubles floats_to_doubles
#endif

FORMULA int32_t word_at(const void *x, int i, int size) {
    return size == 1 ? ((const int8_t *)x)[i] : size == 2 ? ((const int16_t *)x)[i]
                                                          : ((const int32_t *)x)[i];
}

// Fill the lanes with consecutive words of this size. Short ones are extended with their sign.
FORMULA ints load_words(const void *x, int size) {
    ints words = {0};
    if (size >= 4) {
        memcpy(&words, x, sizeof words);
        return words;
    }
#if defined(__AVX512F__)
    return (ints)(size == 1 ? _mm512_cvtepi8_epi32(_mm_loadu_si128(x))
                            : _mm512_cvtepi16_epi32(_mm256_loadu_si256(x)));
#elif defined(__AVX2__)
    return (ints)(size == 1 ? _mm256_cvtepi8_epi32(_mm_loadl_epi64(x))
                            : _mm256_cvtepi16_epi32(_mm_loadu_si128(x)));
#else
    for (int i = 0; i < INTS; i++) words[i] = word_at(x, i, size);
    return words;
#endif
}

// Fill lane i with x[offsets[i]], in all the lanes or in the first half, for offsets below REACH or
// half of it. An 8-byte word counts as two of 4 bytes. With AVX, that is a load or two and a shuffle.
#ifdef __AVX2__
enum { REACH = 2 * INTS };
FORMULA ints pick_words(const void *x, const int32_t *offsets, int size, int lanes) {
    vector low = (vector)load_words(x, size), at = (vector)load_words(offsets, 4), high = low;
    int both = size == 8 || lanes == INTS;
    if (both) high = (vector)load_words((const char *)x + INTS * (size < 4 ? size : 4), size);
#ifdef __AVX512F__
    return (ints)_mm512_permutex2var_epi32(low, at, high);
#else
    floats first = (floats)_mm256_permutevar8x32_epi32(low, at);
    floats second = (floats)_mm256_permutevar8x32_epi32(high, at);
    return (ints)(both ? (floats)_mm256_blendv_ps(first, second, (floats)((ints)at << 28)) : first);
#endif
}
#else
enum { REACH = 32 };
FORMULA ints pick_words(const void *x, const int32_t *offsets, int size, int lanes) {
    const int32_t *halves = x;
    if (size == 8) return (ints)(longs){*(const int64_t *)(halves + offsets[0]),
                                        *(const int64_t *)(halves + offsets[2])};
    if (lanes < INTS) return (ints){word_at(x, offsets[0], size), word_at(x, offsets[1], size)};
    return (ints){word_at(x, offsets[0], size), word_at(x, offsets[1], size),
                  word_at(x, offsets[2], size), word_at(x, offsets[3], size)};
}
#endif
