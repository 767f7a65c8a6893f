// Sixteen bytes of data, the most that a thread moves with one instruction.
#pragma once
#include "common.cuh"

constexpr int PACK = 16 / sizeof(T);

// PACK elements: of the data, or of a narrower array that goes with it.
template <class U>
struct Pack {
    U item[PACK];
};

template <class U, int BYTES = sizeof(Pack<U>)>
using PackBits = std::conditional_t<BYTES == 16, uint4, std::conditional_t<BYTES == 8, uint64,
                                    std::conditional_t<BYTES == 4, uint32, uint16>>>;

// The end of an array, or a slice that starts off a pack's boundary, goes element by element.
template <class U>
__device__ bool is_whole_pack(const U* data, int64 first, int64 size) {
    return first + PACK <= size && uint64(data) % sizeof(Pack<U>) == 0;
}

template <class U>
__device__ Pack<U> load(const U* data, int64 first, int64 size) {
    if (is_whole_pack(data, first, size))
        return bits_as<Pack<U>>(*(const PackBits<U>*)(data + first));
    Pack<U> pack = {};
#pragma unroll
    for (int k = 0; k < PACK; ++k)
        if (first + k < size) pack.item[k] = data[first + k];
    return pack;
}

template <class U>
__device__ void store(U* data, int64 first, int64 size, Pack<U> pack) {
    if (is_whole_pack(data, first, size)) {
        *(PackBits<U>*)(data + first) = bits_as<PackBits<U>>(pack);
        return;
    }
#pragma unroll
    for (int k = 0; k < PACK; ++k)
        if (first + k < size) data[first + k] = pack.item[k];
}
