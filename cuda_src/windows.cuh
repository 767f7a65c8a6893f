// The geometry of pooling, for arrays of shape (planes, depth, height, width, channels).
// 2-D pooling has depth 1, and 1-D has height 1 too. Kernels read the windows from a table.
#pragma once
#include "layout.cuh"

// A file that is compiled for one kind of call knows these. Otherwise it asks the Volume.
#ifndef RANK
#define RANK 0
#define ONE_CHANNEL false
#define ONE_ROW false  // of the table: all planes have the same windows
#endif

__device__ inline Index smaller(Index a, Index b) { return a < b ? a : b; }

// A range [start, stop) along depth, height and width.
struct Box {
    Index start[3], stop[3];

    __device__ Index length(int axis) const { return stop[axis] - start[axis]; }
    __device__ Index size() const { return length(0) * length(1) * length(2); }
    __device__ bool is_short() const { return size() <= 64; }  // a longer sum could lose digits
};

// A thread's work: the same pixel and channel in a few consecutive planes.
struct Task {
    Index plane, last_plane, pixel[3], channel, offset;
};

// The array that the threads are spread over: the output forward, and the input backward.
struct Volume {
    Size planes, planes_per_task, tasks, rank;
    // A row of a table holds a start for each coordinate of each axis in turn, and then the stops.
    Size table_stride;             // from one plane's row to the next; 0 if they share one
    Size table_width, first_column[3];
    Divisor plane_size, length[3], channels;

    __device__ int first_axis() const { return 3 - (RANK ? RANK : rank); }

    __device__ Task task(Index number) const {
        Task task;
        Index rest = task.offset = plane_size.split(number);
        task.plane = number * planes_per_task;
        task.last_plane = smaller(task.plane + planes_per_task, planes);
        task.channel = ONE_CHANNEL ? 0 : channels.split(rest);
#pragma unroll
        for (int axis = 2; axis >= 0; --axis)
            task.pixel[axis] = axis > first_axis() ? length[axis].split(rest)
                             : axis == first_axis() ? rest : 0;
        return task;
    }

    // The ranges that a table gives to the coordinates of a pixel.
    __device__ Box box(const int64* table, Index plane, const Index (&pixel)[3]) const {
        Box box = {{0, 0, 0}, {1, 1, 1}};
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            if (axis < first_axis()) continue;
            Index at = (ONE_ROW ? 0 : plane * table_stride) + first_column[axis] + pixel[axis];
            box.start[axis] = table[at], box.stop[axis] = table[at + table_width];
        }
        return box;
    }

    // A pixel's C-order number within its plane.
    __device__ Index pixel(Index d, Index h, Index w) const {
        return (d * length[1].value + h) * length[2].value + w;
    }

    // Where a pixel keeps one channel.
    __device__ Index at(Index plane, Index pixel, Index channel) const {
        return plane * plane_size.value + (ONE_CHANNEL ? pixel : pixel * channels.value + channel);
    }
};

// Call visit(d, h, w) for everything in a box, in C order.
template <class Visit>
__device__ void for_each_in(const Box& box, Visit visit) {
#pragma unroll 1
    for (Index d = box.start[0]; d < box.stop[0]; ++d)
#pragma unroll 1
        for (Index h = box.start[1]; h < box.stop[1]; ++h)
#pragma unroll 2
            for (Index w = box.start[2]; w < box.stop[2]; ++w) visit(d, h, w);
}

// Add term(d, h, w) to `sum` for everything in a box, in C order.
template <class Sum, class Term>
__device__ Sum sum_over(const Box& box, Sum sum, Term term) {
    for_each_in(box, [&](Index d, Index h, Index w) { sum += term(d, h, w); });
    return sum;
}
