// From a thread's number to places in strided arrays, with no division.
// opslab/backends/cuda/structs.py packs these structs.
#pragma once
#include "common.cuh"

// A length or a stride. The host always sends eight bytes, and a kernel reads what an Index holds.
struct Size {
    int64 sent;
    __device__ operator Index() const { return Index(sent); }
};

// A GPU has no instruction for integer division. The host finds a multiplier and a shift that give
// the same quotient for every Index that is not negative (Granlund and Montgomery, 1994).
struct Divisor {
    Size value;
    uint64 multiplier;
    uint32 short_multiplier, shift;

    // Return number % value, and leave number / value behind.
    __device__ Index split(Index& number) const {
        Index quotient = sizeof(Index) == 4 ? (__umulhi(number, short_multiplier) + number) >> shift
                                            : (__umul64hi(number, multiplier) + number) >> shift;
        Index remainder = number - quotient * value;
        number = quotient;
        return remainder;
    }
};

constexpr int MAX_AXES = 32, MAX_ARRAYS = 4;

#ifndef AXES
#define AXES 0  // a layout's number of axes, if the file is compiled for only one
#endif

struct Offsets {
    Index of[MAX_ARRAYS];
};

// One shape, and the strides of a few arrays over it. The host has merged the axes that it could,
// so contiguous arrays have just one.
struct Layout {
    Size size, axes;
    struct {
        Divisor length;
        Size stride[MAX_ARRAYS];
    } axis[MAX_AXES];

    // Where each array keeps the element at a C-order position.
    __device__ Offsets locate(Index position) const {
        constexpr int UNROLLED = AXES ? AXES : 1;
        Offsets offsets = {};
#pragma unroll UNROLLED
        for (int a = (AXES ? AXES : axes) - 1; a >= 0; --a) {
            Index coordinate = a ? axis[a].length.split(position) : position;
            for (int i = 0; i < MAX_ARRAYS; ++i) offsets.of[i] += coordinate * axis[a].stride[i];
        }
        return offsets;
    }
};
