// Updating a cell that other threads are updating too.
//
// `*cell = *cell + value` is a read and then a write. If two threads both read before either
// writes, one update is lost. The hardware has an indivisible add, min and max for some types,
// and everything else can be built from compare-and-swap.
#pragma once
#include "lanes.cuh"

// Replace *word by change(*word). atomicCAS writes only if the word still holds what we saw, and
// returns what it held; if another thread got there first, we start again from that.
// It compares bits, not numbers: NaN != NaN would make this loop for ever.
template <class Word, class Change>
__device__ void update_word(Word* word, Change change) {
    Word seen = *(volatile Word*)word;
    while (true) {
        Word wanted = change(seen);
        if (wanted == seen) return;  // most members of a min or max change nothing
        Word found = atomicCAS(word, seen, wanted);
        if (found == seen) return;
        seen = found;
    }
}

// Replace *cell by change(*cell), for a cell of up to eight bytes.
template <class U, class Change>
__device__ void atomic_update(U* cell, Change change) {
    if constexpr (sizeof(U) >= 4) {
        using Word = std::conditional_t<sizeof(U) == 4, uint32, uint64>;
        update_word((Word*)cell, [&](Word old) { return bits_as<Word>(change(bits_as<U>(old))); });
    } else {
        // There is no compare-and-swap for a byte. Swap the word around it, neighbours unchanged.
        int byte = uint64(cell) % 4, shift = 8 * byte;
        uint32 ours = ((1u << 8 * sizeof(U)) - 1) << shift;
        update_word((uint32*)((char*)cell - byte), [&](uint32 old) {
            uint32 changed = uint32(change(U(old >> shift))) << shift;
            return (old & ~ours) | (changed & ours);
        });
    }
}

template <class U>
__device__ void atomic_add(U* cell, U value) {
    if constexpr (is_complex<U>) {
        atomic_add(&cell->re, value.re);
        atomic_add(&cell->im, value.im);
    } else if constexpr (sizeof(U) < 4) {
        atomic_update(cell, [&](U old) { return U(old + value); });
    } else if constexpr (is_integer<U>) {  // there is no signed 64-bit add; the bits are the same
        atomicAdd((std::make_unsigned_t<U>*)cell, std::make_unsigned_t<U>(value));
    } else if (sizeof(U) == 4 && fabsf(value) < 0x1p-100f) {
        // The hardware's float add flushes subnormals to zero. Larger values never meet one.
        atomic_update(cell, [&](U old) { return old + value; });
    } else {
        atomicAdd(cell, value);
    }
}

template <class U>
__device__ void atomic_reduce(int reduction, U* cell, U value) {
    if (reduction == ADD) return atomic_add(cell, value);
    if constexpr (is_integer<U> && sizeof(U) >= 4) {
        if (reduction == AMIN) return void(atomicMin(cell, value));
        if (reduction == AMAX) return void(atomicMax(cell, value));
    }
    if constexpr (!is_complex<U>)  // complex products are left to scatter_sorted.cu
        atomic_update(cell, [&](U old) { return combine(reduction, old, value); });
}
