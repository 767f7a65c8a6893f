// Pooling's fast path. Most windows are only two or three long, so a loop over one costs more than
// the work in it. Here the loops are written out, and all of a window's loads are under way at once.
// It is used only where the rank is known at compile time, and gives the same bits as the loops.
#pragma once
#include "windows.cuh"

#ifndef LONGEST
#define LONGEST 0  // or the longest side of any box, if the host knows it and it is at most 3
#endif

// A box that is at most SIDE long on every axis.
template <int SIDE>
struct SmallBox : Box {
    __device__ bool is_short() const { return true; }

    // Call visit(d, h, w, inside) in C order. A step past an edge stays on it, and is not inside.
    template <class Visit>
    __device__ void unrolled(Visit visit) const {
        constexpr int STEPS = SIDE * (RANK > 1 ? SIDE : 1) * (RANK > 2 ? SIDE : 1);
#pragma unroll
        for (int n = 0; n < STEPS; ++n) {
            int d = n / (SIDE * SIDE), h = n / SIDE % SIDE, w = n % SIDE;
            bool inside = d < length(0) && h < length(1) && w < length(2);
            visit(along(0, d), along(1, h), along(2, w), inside);
        }
    }

    __device__ Index along(int axis, int step) const {
        Index coordinate = smaller(start[axis] + step, stop[axis] - 1);
        return coordinate < 0 ? 0 : coordinate;  // an empty box may stop at 0
    }
};

// An element may be visited again, which does a maximum no harm.
template <int SIDE, class Visit>
__device__ void for_each_in(const SmallBox<SIDE>& box, Visit visit) {
    box.unrolled([&](Index d, Index h, Index w, bool) { visit(d, h, w); });
}

template <int SIDE, class Sum, class Term>
__device__ Sum sum_over(const SmallBox<SIDE>& box, Sum sum, Term term) {
    box.unrolled([&](Index d, Index h, Index w, bool inside) {
        Sum next = sum + term(d, h, w);
        sum = inside ? next : sum;
    });
    return sum;
}

// Call work(box), with the smallest kind of box that holds it. A warp chooses together, or it
// would run one kind after the other.
template <int SIDE = 1, class Work>
__device__ void with_smallest(const Box& box, Work work) {
    if constexpr (LONGEST) {
        work(SmallBox<LONGEST>{box});
    } else if constexpr (RANK && SIDE <= 3) {
        bool fits = box.length(0) <= SIDE && box.length(1) <= SIDE && box.length(2) <= SIDE;
        if (__all_sync(__activemask(), fits)) work(SmallBox<SIDE>{box});
        else with_smallest<SIDE + 1>(box, work);
    } else {
        work(box);
    }
}

// Call work(plane, box) for each plane of a task, with the box that the table gives its pixel.
template <class Work>
__device__ void for_each_plane(const Task& task, const Volume& volume, const int64* table,
                               Work work) {
    auto planes = [&](auto visit) {
#pragma unroll 1
        for (Index plane = task.plane; plane < task.last_plane; ++plane) visit(plane);
    };
    if constexpr (ONE_ROW) {  // then one look-up serves them all
        with_smallest(volume.box(table, 0, task.pixel),
                      [&](auto box) { planes([&](Index plane) { work(plane, box); }); });
    } else {
        planes([&](Index plane) {
            with_smallest(volume.box(table, plane, task.pixel), [&](auto box) { work(plane, box); });
        });
    }
}
