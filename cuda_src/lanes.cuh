// The geometry of a scatter or gather, and the reductions. A lane is a line of cells along the
// indexed axis, and each position of the indices stays within its own.
#pragma once
#include "layout.cuh"

struct Position {
    Index cell, value;  // offsets into the two arrays
    uint32 step;        // how far along its lane the position is: later members have larger steps
};

struct Lanes {
    Size length, cells;                            // positions and cells in each lane
    Size cell_stride, index_stride, value_stride;  // along the lane
    Size wide_indices;                             // int64 rather than int32
    Layout layout;  // gives the lane's first cell, the index, the value and the step

    // Read and check an index. A bad one raises the flag and counts as 0, which keeps every
    // access in bounds; the host then throws the result away.
    __device__ Index index(const void* indices, Index at, int* bad) const {
        int64 index = wide_indices ? ((const int64*)indices)[at] : ((const int32*)indices)[at];
        if (index < 0) index += cells;
        if (uint64(index) < uint64(cells)) return index;
        *bad = 1;
        return 0;
    }

    __device__ Position position(Index p, const void* indices, int* bad) const {
        Offsets at = layout.locate(p);
        return {at.of[0] + index(indices, at.of[1], bad) * cell_stride, at.of[2], uint32(at.of[3])};
    }
};

enum Reduction { ASSIGN, ADD, MUL, MEAN, AMIN, AMAX };  // as in backends/lanes.py

// A cell's value after it gets one more member. A mean is a sum until its end.
template <class U>
__device__ U combine(int reduction, U old, U member) {
    if (reduction == ASSIGN) return member;
    if constexpr (!is_complex<U>) {
        // NaN fails every comparison: as `old` it stays, and as `member` it must be asked for.
        if (reduction == AMIN) return member < old || member != member ? member : old;
        if (reduction == AMAX) return member > old || member != member ? member : old;
    }
    if constexpr (is_integer<U>)  // unsigned arithmetic wraps; signed overflow is undefined
        return U(reduction == MUL ? uint64(old) * uint64(member) : uint64(old) + uint64(member));
    else
        return reduction == MUL ? old * member : old + member;
}

// Whether a member attains the result of amin or amax.
template <class U>
__device__ bool attains(U member, U extreme) {
    if constexpr (is_complex<U>) return false;
    else return member == extreme || member != member;
}
