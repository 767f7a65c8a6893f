// Fractional pooling, backward: a thread for each input gathers from the windows that cover it.
// Scattering from the outputs would need atomics, and their order changes a float sum. This way
// every run gives the same bits, and each gradient is written once, with no zeroing first.
#include "windows.cuh"

// How many of these ascending edges are at most `coordinate`.
__device__ inline int64 count_up_to(const int64* edges, int64 count, int64 coordinate) {
    int64 low = 0, high = count;
    while (low < high) {
        int64 middle = (low + high) / 2;
        if (edges[middle] <= coordinate) low = middle + 1;
        else high = middle;
    }
    return low;
}

// Turn the table round: for each input coordinate, the range of windows that cover it. They are
// those that have started and not yet stopped, provided that the windows come in order.
extern "C" __global__ void find_covers(int64* covers, const int64* table, int64 size, Divisor width,
                                       Volume input, Volume output) {
    for (int64 p = first_thread(); p < size; p += thread_count()) {
        int64 plane = p, column = width.split(plane), coordinate = column;
        const int64* starts = table + plane * output.table_stride;
        int axis = 3 - input.rank;
        for (; coordinate >= input.length[axis].value; ++axis)
            coordinate -= input.length[axis].value, starts += output.length[axis].value;
        const int64* stops = starts + output.table_width();
        int64* cover = covers + plane * input.table_stride + column;
        cover[0] = count_up_to(stops, output.length[axis].value, coordinate);
        cover[width.value] = count_up_to(starts, output.length[axis].value, coordinate);
    }
}

// Call visit(d, h, w) for each output whose window covers an input. For windows that are out of
// order, the host makes the covers, and they are ranges in a list of windows.
template <class Visit>
__device__ void for_each_cover(const Box& cover, const int64* list, Visit visit) {
    for_each_in(cover, [&](int64 d, int64 h, int64 w) {
        if (list) d = list[d], h = list[h], w = list[w];
        visit(d, h, w);
    });
}

extern "C" __global__ void max_pool_backward(T* __restrict__ out, const T* __restrict__ grad,
                                             const int64* __restrict__ mask,
                                             const int64* __restrict__ covers,
                                             const int64* __restrict__ list,
                                             Volume input, Volume output) {
    for (int64 number = first_thread(); number < input.tasks; number += thread_count()) {
        Task task = input.task(number);
        Box cover = input.box(covers, task);
        int64 own_pixel = input.pixel(task.pixel[0], task.pixel[1], task.pixel[2]);
        for (int64 plane = task.plane; plane < task.last_plane; ++plane) {
            int64 first = plane * output.plane_size.value + task.channel;
            Wide sum = 0;
            for_each_cover(cover, list, [&](int64 d, int64 h, int64 w) {
                int64 at = first + output.pixel(d, h, w) * output.channels.value;
                if (mask[at] == own_pixel) sum += Wide(grad[at]);
            });
            out[plane * input.plane_size.value + task.offset] = T(sum);
        }
    }
}

extern "C" __global__ void avg_pool_backward(T* __restrict__ out, const T* __restrict__ grad,
                                             const int64* __restrict__ table,
                                             const int64* __restrict__ covers,
                                             const int64* __restrict__ list,
                                             Volume input, Volume output) {
    for (int64 number = first_thread(); number < input.tasks; number += thread_count()) {
        Task task = input.task(number);
        Box cover = input.box(covers, task);
        for (int64 plane = task.plane; plane < task.last_plane; ++plane) {
            int64 first = plane * output.plane_size.value + task.channel;
            Wide sum = 0;
            for_each_cover(cover, list, [&](int64 d, int64 h, int64 w) {
                Box window = output.box(table, Task{plane, plane, {d, h, w}});
                sum += Wide(grad[first + output.pixel(d, h, w) * output.channels.value]) /
                       size_of(window);
            });
            out[plane * input.plane_size.value + task.offset] = T(sum);
        }
    }
}
