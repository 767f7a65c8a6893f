// Making the tables that the pooling kernels read.
#include "pseudorandom_windows.h"
#include "windows.cuh"

// A thread for each axis of each plane, with a `u` of its own. A kernel size of 0 means none.
extern "C" __global__ void pseudorandom_windows(int64_t* table, const double* u, Size size,
                                                Divisor rank, Size depth, Size height, Size width,
                                                bool overlapping, Volume input, Volume output) {
    for (Index p = first_thread(); p < size; p += thread_count()) {
        Index plane = p;
        int axis = input.first_axis() + rank.split(plane);
        int64_t* starts = table + plane * output.table_stride + output.first_column[axis];
        axis_windows(starts, starts + output.table_width, input.length[axis].value,
                     output.length[axis].value, axis == 0 ? depth : axis == 1 ? height : width,
                     float(u[p]), overlapping);
    }
}

// How many of these ascending edges are at most `coordinate`.
__device__ inline Index count_up_to(const int64* edges, Index count, Index coordinate) {
    Index low = 0, high = count;
    while (low < high) {
        Index middle = (low + high) >> 1;
        if (edges[middle] <= coordinate) low = middle + 1;
        else high = middle;
    }
    return low;
}

// Turn the table round: for each input coordinate, the range of windows that cover it. They are
// those that have started and not yet stopped, provided that the windows come in order.
extern "C" __global__ void find_covers(int64* covers, const int64* table, Size size, Divisor width,
                                       Volume input, Volume output) {
    for (Index p = first_thread(); p < size; p += thread_count()) {
        Index plane = p, column = width.split(plane);
        int axis = 2;
        while (column < input.first_column[axis]) --axis;
        Index coordinate = column - input.first_column[axis], count = output.length[axis].value;
        const int64* starts = table + plane * output.table_stride + output.first_column[axis];
        int64* cover = covers + plane * input.table_stride + column;
        cover[0] = count_up_to(starts + output.table_width, count, coordinate);
        cover[width.value] = count_up_to(starts, count, coordinate);
    }
}
