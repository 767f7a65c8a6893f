// Philox4x32-10 (Salmon et al., 2011): a counter and a key go in, four random words come out.
// It has no state, so any thread can jump to any place in the stream.
#pragma once
#include "portable.h"

// A word is the low half of a 64-bit value; its high half is ignored. The CPU makes this type a
// vector of such values before it includes this file, and so runs many counters at once.
#ifndef philox_product
typedef uint64_t philox_word;
#define philox_product(word, factor) ((uint64_t)(uint32_t)(word) * (uint32_t)(factor))
#endif

typedef struct { philox_word a, b, c, d; } philox_state;

FORMULA philox_state philox_round(philox_state s, uint64_t key, uint32_t round) {
    uint32_t key_low = (uint32_t)key + round * 0x9E3779B9u;
    uint32_t key_high = (uint32_t)(key >> 32) + round * 0xBB67AE85u;
    philox_word p = philox_product(s.a, 0xD2511F53u), q = philox_product(s.c, 0xCD9E8D57u);
    philox_state next = {(q >> 32) ^ s.b ^ key_low, q, (p >> 32) ^ s.d ^ key_high, p};
    return next;
}

// The counter's words are (low half, high half, 0, 0).
FORMULA philox_state philox_start(philox_word counter) {
    philox_state s = {counter, counter >> 32, counter & 0, counter & 0};
    return s;
}

#define PHILOX_ROUNDS 10
