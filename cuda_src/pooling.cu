// Fractional pooling, forward: a thread for each output. Neighbouring threads have neighbouring
// windows, so a warp reads whole rows of the input between them.
#include "small_boxes.cuh"

extern "C" __global__ void max_pool(T* __restrict__ out, void* __restrict__ mask, bool wide_mask,
                                    const T* __restrict__ x, const int64* __restrict__ table,
                                    Volume input, Volume output) {
    for (Index number = first_thread(); number < output.tasks; number += thread_count()) {
        Task task = output.task(number);
        for_each_plane(task, output, table, [&](Index plane, auto window) {
            Index winner = input.pixel(window.start[0], window.start[1], window.start[2]);
            Wide best = x[input.at(plane, winner, task.channel)];
            for_each_in(window, [&](Index d, Index h, Index w) {
                Index pixel = input.pixel(d, h, w);
                Wide value = x[input.at(plane, pixel, task.channel)];
                // Ties go to the first. NaN fails every comparison: it wins, and is never beaten.
                if (!(value <= best) && best == best) best = value, winner = pixel;
            });
            Index at = plane * output.plane_size.value + task.offset;
            out[at] = T(best);
            if (wide_mask) ((int64*)mask)[at] = winner;
            else if (mask) ((int32*)mask)[at] = winner;
        });
    }
}

using Mean = std::conditional_t<is_integer<T>, double, T>;

// A long sum loses digits, so this one carries its rounding error along (Kahan's method).
template <class Value>
__device__ double careful_mean(const Box& window, Value value, double scale) {
    double sum = -0.0, error = 0;
    for_each_in(window, [&](Index d, Index h, Index w) {
        double term = scale * value(d, h, w) - error;
        double next = sum + term;
        error = isfinite(next) ? (next - sum) - term : 0;
        sum = next;
    });
    return sum / (scale * window.size());
}

extern "C" __global__ void avg_pool(Mean* __restrict__ out, const T* __restrict__ x,
                                    const int64* __restrict__ table, Volume input, Volume output) {
    for (Index number = first_thread(); number < output.tasks; number += thread_count()) {
        Task task = output.task(number);
        for_each_plane(task, output, table, [&](Index plane, auto window) {
            auto value = [&](Index d, Index h, Index w) {
                return Wide(x[input.at(plane, input.pixel(d, h, w), task.channel)]);
            };
            Widened<Mean> mean = window.is_short()
                                     ? sum_over(window, Widened<Mean>(-0.0), value) / window.size()
                                     : careful_mean(window, value, 1);
            // A sum can overflow where its mean does not: try again, scaled down.
            if (!isfinite(mean)) mean = careful_mean(window, value, 0x1p-64);
            out[plane * output.plane_size.value + task.offset] = Mean(mean);
        });
    }
}
