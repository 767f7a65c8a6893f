// Vectors for pooling's fast paths, whose loops a compiler cannot vectorise by itself.
//
// A vector holds one number in each of its lanes, and C's operators work on all lanes at once. A
// double's lane is as wide as two of `ints`; masks and counts that go with it fill both.
#pragma once
#include "vectors.h"

#define VECTOR(type, bytes) type __attribute__((vector_size(bytes)))
typedef VECTOR(int32_t, VECTOR_BYTES) ints;
typedef VECTOR(int64_t, VECTOR_BYTES) longs;
typedef VECTOR(float, VECTOR_BYTES) floats;
typedef VECTOR(double, VECTOR_BYTES) doubles;
enum { INTS = VECTOR_BYTES / 4 };

#define all_ints(n) ((ints){0} + (int32_t)(n))
#define all_doubles(x) ((double)(x) - (doubles){0})  // 0 + -0 would lose the sign

// Lane i holds i.
FORMULA ints lane_numbers(void) {
    ints numbers;
    for (int i = 0; i < INTS; i++) numbers[i] = i;
    return numbers;
}

// Lane i holds a[order[i]].
FORMULA ints shuffle(ints a, ints order) {
#if defined(__clang__) || !defined(__AVX2__)
    ints shuffled;
    for (int i = 0; i < INTS; i++) shuffled[i] = a[order[i]];
    return shuffled;
#else
    return __builtin_shuffle(a, order);
#endif
}

// Lane i holds a[i] where the mask's lane is all ones, and b[i] where it is zero.
FORMULA ints choose(ints mask, ints a, ints b) {
#if VECTOR_BYTES == 32
    return (ints)_mm256_blendv_ps((floats)b, (floats)a, (floats)mask);
#else
    return (a & mask) | (b & ~mask);
#endif
}

// Lane by lane, a if a > b, and else b. And whether a mask has any lane set.
#ifdef __SSE2__
#define larger_floats(a, b) ((floats)INTRINSIC(max_ps)(a, b))
#define larger_doubles(a, b) ((doubles)INTRINSIC(max_pd)(a, b))
#else
#define larger_floats(a, b) ((floats)choose((a) > (b), (ints)(a), (ints)(b)))
#define larger_doubles(a, b) ((doubles)choose((ints)((a) > (b)), (ints)(a), (ints)(b)))
#endif
#if defined(__AVX512F__)
#define any_lane(mask) (_mm512_movepi32_mask((vector)(mask)) != 0)
#elif defined(__SSE2__)
#define any_lane(mask) (INTRINSIC(movemask_epi8)((vector)(mask)) != 0)
#else
#define any_lane(mask) ((((longs)(mask))[0] | ((longs)(mask))[1]) != 0)
#endif

// Fill the lanes with consecutive words of this size. Short ones are padded with zeros.
FORMULA ints load_words(const void *x, int size) {
    ints words;
    if (size >= 4) {
        memcpy(&words, x, sizeof words);
        return words;
    }
#if defined(__AVX512F__)
    return (ints)(size == 1 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(x))
                            : _mm512_cvtepu16_epi32(_mm256_loadu_si256(x)));
#elif defined(__AVX2__)
    return (ints)(size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(x))
                            : _mm256_cvtepu16_epi32(_mm_loadu_si128(x)));
#else
    for (int i = 0; i < INTS; i++)
        words[i] = size == 1 ? ((const uint8_t *)x)[i] : ((const uint16_t *)x)[i];
    return words;
#endif
}

// Store the first `count` lanes, which are `width` bytes wide, as words of this size.
FORMULA void store_words(void *out, ints a, int width, int size, long count) {
    typedef VECTOR(int16_t, 2 * INTS) shorts;
#define STORE(type, lanes, words) { \
    typedef VECTOR(type, sizeof(type) * (lanes)) converted; \
    converted stored = __builtin_convertvector(words, converted); \
    memcpy(out, &stored, count * size); }
    if (size == width) STORE(int32_t, INTS, a)
    else if (width == 8) STORE(int32_t, INTS / 2, (longs)a)
    else if (size == 8) STORE(int64_t, INTS, a)
    else if (size == 2) STORE(int16_t, INTS, a)
    else STORE(int8_t, INTS, __builtin_convertvector(a, shorts))
#undef STORE
}

// Clear the second half of each double's lane, so that its count is an int64.
#define as_longs(a) ((ints)((longs)(a) & 0xFFFFFFFF))

// As `towards_odd` of floats.pxd, but the results are still doubles.
#define DROPPED ((1 << 29) - 1)
#define towards_odd(a) ((doubles)(((longs)(a) | (((longs)(a) & DROPPED) + DROPPED)) & ~DROPPED))

// These convert from, or into, the first half of the lanes.
#if defined(__AVX512F__)
#define floats_to_doubles(a) ((doubles)_mm512_cvtps_pd(_mm512_castps512_ps256(a)))
#define ints_to_doubles(a) ((doubles)_mm512_cvtepi32_pd(_mm512_castsi512_si256((vector)(a))))
#define doubles_to_floats(a) ((floats)_mm512_castps256_ps512(_mm512_cvtpd_ps(a)))
#elif defined(__AVX2__)
#define floats_to_doubles(a) ((doubles)_mm256_cvtps_pd(_mm256_castps256_ps128(a)))
#define ints_to_doubles(a) ((doubles)_mm256_cvtepi32_pd(_mm256_castsi256_si128((vector)(a))))
#define doubles_to_floats(a) ((floats)_mm256_castps128_ps256(_mm256_cvtpd_ps(a)))
#else
#define floats_to_doubles(a) ((doubles){(a)[0], (a)[1]})
#define ints_to_doubles floats_to_doubles
#define doubles_to_floats(a) ((floats){(a)[0], (a)[1]})
#endif
