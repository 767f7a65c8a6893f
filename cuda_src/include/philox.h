// Philox4x32-10 (Salmon et al., 2011): a counter and a key go in, four random words come out.
// It has no state, so any thread can jump to any place in the stream.
#pragma once
#include "portable.h"

#define PHILOX_ROUNDS 10
#define PHILOX_FACTOR_A 0xD2511F53u
#define PHILOX_FACTOR_C 0xCD9E8D57u

typedef struct { uint32_t a, b, c, d; } philox_state;

// Each half of the key steps on by a constant of its own in every round.
FORMULA uint32_t philox_key(uint64_t key, int half, uint32_t round) {
    return (uint32_t)(key >> 32 * half) + round * (half ? 0xBB67AE85u : 0x9E3779B9u);
}

FORMULA philox_state philox_round(philox_state s, uint64_t key, uint32_t round) {
    uint64_t p = (uint64_t)s.a * PHILOX_FACTOR_A, q = (uint64_t)s.c * PHILOX_FACTOR_C;
    philox_state next = {(uint32_t)(q >> 32) ^ s.b ^ philox_key(key, 0, round), (uint32_t)q,
                         (uint32_t)(p >> 32) ^ s.d ^ philox_key(key, 1, round), (uint32_t)p};
    return next;
}

FORMULA philox_state philox_start(uint64_t counter) {
    philox_state s = {(uint32_t)counter, (uint32_t)(counter >> 32), 0, 0};
    return s;
}
