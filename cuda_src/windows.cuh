// The geometry of pooling, for arrays of shape (planes, depth, height, width, channels).
// 2-D pooling has depth 1. Kernels read the windows from a table and never compute them.
#pragma once
#include "layout.cuh"

// A range [start, stop) along depth, height and width.
struct Box {
    int64 start[3], stop[3];
};

// A thread's work: the same pixel and channel in a few consecutive planes.
struct Task {
    int64 plane, last_plane, pixel[3], channel, offset;
};

// The array that the threads are spread over: the output forward, and the input backward.
struct Volume {
    int64 planes, planes_per_task;  // planes that share their windows share the look-up, too
    int64 tasks, rank;
    int64 table_stride;             // from one plane's table to the next; 0 if they share one
    Divisor plane_size, length[3], channels;

    __device__ Task task(int64 number) const {
        Task task;
        int64 rest = task.offset = plane_size.split(number);
        task.plane = number * planes_per_task;
        task.last_plane =
            task.plane + planes_per_task < planes ? task.plane + planes_per_task : planes;
        task.channel = channels.value == 1 ? 0 : channels.split(rest);
        task.pixel[2] = length[2].split(rest);
        task.pixel[1] = rank == 2 ? rest : length[1].split(rest);
        task.pixel[0] = rank == 2 ? 0 : rest;
        return task;
    }

    // A table holds a start for each coordinate of each axis in turn, and then the stops.
    __device__ int64 table_width() const {
        return (rank == 3 ? length[0].value : 0) + length[1].value + length[2].value;
    }

    // The range that the table gives to one coordinate of one axis.
    __device__ void look_up(const int64* table, int64 plane, int axis, int64 coordinate,
                            Box& box) const {
        if (axis == 0 && rank == 2) {
            box.start[0] = 0, box.stop[0] = 1;
            return;
        }
        table += plane * table_stride + coordinate;
        if (axis > 0 && rank == 3) table += length[0].value;
        if (axis > 1) table += length[1].value;
        box.start[axis] = table[0], box.stop[axis] = table[table_width()];
    }

    __device__ Box box(const int64* table, const Task& task) const {
        Box box;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis)
            look_up(table, task.plane, axis, task.pixel[axis], box);
        return box;
    }

    // A pixel's C-order offset within its plane.
    __device__ int64 pixel(int64 d, int64 h, int64 w) const {
        return (d * length[1].value + h) * length[2].value + w;
    }
};

__device__ inline int64 size_of(const Box& box) {
    return (box.stop[0] - box.start[0]) * (box.stop[1] - box.start[1]) *
           (box.stop[2] - box.start[2]);
}

// Call visit(d, h, w) for everything in a box, in C order. Windows are short, so unroll little.
template <class Visit>
__device__ void for_each_in(const Box& box, Visit visit) {
#pragma unroll 1
    for (int64 d = box.start[0]; d < box.stop[0]; ++d)
#pragma unroll 1
        for (int64 h = box.start[1]; h < box.stop[1]; ++h)
#pragma unroll 2
            for (int64 w = box.start[2]; w < box.stop[2]; ++w) visit(d, h, w);
}
