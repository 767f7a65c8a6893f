// Fractional pooling, backward: a thread for each input gathers from the windows that cover it.
// Scattering from the outputs would need atomics, and their order changes a float sum. This way
// every run gives the same bits, and each gradient is written once, with no zeroing first.
#include "small_boxes.cuh"

// Give each input the sum of share(plane, task, d, h, w) over the outputs whose windows cover it.
// `covers` has those as ranges of outputs or, if the windows are out of order, as ranges in a list.
template <class Share>
__device__ void gather_shares(T* out, const int64* covers, const int64* list, const Volume& input,
                              Share share) {
    for (Index number = first_thread(); number < input.tasks; number += thread_count()) {
        Task task = input.task(number);
        for_each_plane(task, input, covers, [&](Index plane, auto cover) {
            auto term = [&](Index d, Index h, Index w) {
                if (!RANK && list) d = list[d], h = list[h], w = list[w];
                return share(plane, task, d, h, w);
            };
            Wide sum = cover.is_short() ? sum_over(cover, Wide(0), term)
                                        : Wide(sum_over(cover, Total(0), term));
            out[plane * input.plane_size.value + task.offset] = T(sum);
        });
    }
}

extern "C" __global__ void max_pool_backward(T* __restrict__ out, const T* __restrict__ grad,
                                             const int32* __restrict__ mask, bool wide_mask,
                                             const int64* __restrict__ covers,
                                             const int64* __restrict__ list,
                                             Volume input, Volume output) {
    gather_shares(out, covers, list, input, [&](Index plane, Task task, Index d, Index h, Index w) {
        Index at = output.at(plane, output.pixel(d, h, w), task.channel);
        const int32* entry = mask + (at << wide_mask);  // an int64 has its low half first
        Index winner = wide_mask ? *(const Index*)entry : *entry;
        Wide share = grad[at];
        return winner == input.pixel(task.pixel[0], task.pixel[1], task.pixel[2]) ? share : 0;
    });
}

extern "C" __global__ void avg_pool_backward(T* __restrict__ out, const T* __restrict__ grad,
                                             const int64* __restrict__ table,
                                             const int64* __restrict__ covers,
                                             const int64* __restrict__ list,
                                             Volume input, Volume output) {
    gather_shares(out, covers, list, input, [&](Index plane, Task task, Index d, Index h, Index w) {
        Box window = output.box(table, plane, {d, h, w});
        Wide g = grad[output.at(plane, output.pixel(d, h, w), task.channel)], size = window.size();
        // A division costs ten instructions, and one reciprocal can serve all the planes of a task.
        // It adds a rounding, which double precision is spared.
        return sizeof(Wide) == 8 ? g / size : g * (1 / size);
    });
}
