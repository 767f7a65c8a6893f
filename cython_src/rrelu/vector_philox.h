// Fast path: Philox for many counters at once, one in each 64-bit lane of a vector. A word is the
// low half of its lane. x86 can multiply just those halves, but compilers do not find that.
#pragma once
#include "philox.h"
#include "vectors.h"

enum { SPARE_WORDS = 256 };  // room for what the last vectors write past the words asked for

#ifdef __SSE2__
enum { LANES = VECTOR_BYTES / 8 };
// States in flight, so that one's multiply hides another's wait: as many as the registers hold.
enum { CHAINS = LANES == 8 ? 6 : 4 };
typedef uint64_t lanes __attribute__((vector_size(VECTOR_BYTES)));
typedef struct { lanes a, b, c, d; } states;

FORMULA lanes product(lanes word, uint32_t factor) {
    return (lanes)INTRINSIC(mul_epu32)((vector)word, INTRINSIC(set1_epi32)((int)factor));
}

FORMULA states next_states(states s, uint64_t key, uint32_t round) {
    lanes p = product(s.a, PHILOX_FACTOR_A), q = product(s.c, PHILOX_FACTOR_C);
    return (states){(q >> 32) ^ s.b ^ philox_key(key, 0, round), q,
                    (p >> 32) ^ s.d ^ philox_key(key, 1, round), p};
}

// Write the four words of each counter together: those of the even lanes, then of the odd.
FORMULA void store_words(uint32_t *words, states s) {
    vector ab = (vector)((s.a & 0xFFFFFFFF) | s.b << 32);
    vector cd = (vector)((s.c & 0xFFFFFFFF) | s.d << 32);
    vector even = INTRINSIC(unpacklo_epi64)(ab, cd), odd = INTRINSIC(unpackhi_epi64)(ab, cd);
    memcpy(words, &even, sizeof even);
    memcpy(words + 2 * LANES, &odd, sizeof odd);
}

// Write at least `count` words, from a counter on. Return how many.
static long words_in_vectors(uint32_t *words, long count, uint64_t key, uint64_t counter) {
    lanes counters;
    for (int i = 0; i < LANES; i++) counters[i] = counter + i / 2 + i % 2 * (LANES / 2);
    long done = 0;
    while (done < count) {
        states s[CHAINS];
        for (int i = 0; i < CHAINS; i++, counters += LANES)
            s[i] = (states){counters, counters >> 32, {0}, {0}};
#pragma GCC unroll 10
        for (int round = 0; round < PHILOX_ROUNDS; round++)
            for (int i = 0; i < CHAINS; i++) s[i] = next_states(s[i], key, round);
        for (int i = 0; i < CHAINS; i++, done += 4 * LANES) store_words(words + done, s[i]);
    }
    return done;
}
#else
#define words_in_vectors(words, count, key, counter) 0
#endif
