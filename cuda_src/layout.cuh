// From a thread's number to places in strided arrays, with no division.
// opslab/backends/cuda/structs.py packs these structs.
#pragma once
#include "common.cuh"

// A GPU has no instruction for integer division. The host finds a multiplier and a shift that give
// the same quotient for every number below 2^63 (Granlund and Montgomery, 1994).
struct Divisor {
    int64 value;
    uint64 multiplier;
    int64 shift;

    // Return number % value, and leave number / value behind.
    __device__ int64 split(int64& number) const {
        int64 quotient = (__umul64hi(number, multiplier) + number) >> shift;
        int64 remainder = number - quotient * value;
        number = quotient;
        return remainder;
    }
};

constexpr int MAX_AXES = 32, MAX_ARRAYS = 4;

struct Offsets {
    int64 of[MAX_ARRAYS];
};

// One shape, and the strides of a few arrays over it. The host has merged the axes that it could,
// so contiguous arrays have just one.
struct Layout {
    int64 size, axes;
    struct {
        Divisor length;
        int64 stride[MAX_ARRAYS];
    } axis[MAX_AXES];

    // Where each array keeps the element at a C-order position.
    __device__ Offsets locate(int64 position) const {
        Offsets offsets = {};
#pragma unroll 1
        for (int a = axes - 1; a >= 0; --a) {
            int64 coordinate = a ? axis[a].length.split(position) : position;
            for (int i = 0; i < MAX_ARRAYS; ++i) offsets.of[i] += coordinate * axis[a].stride[i];
        }
        return offsets;
    }
};
