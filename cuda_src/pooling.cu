// Fractional pooling, forward: a thread for each output. Neighbouring threads have neighbouring
// windows, so a warp reads whole rows of the input between them.
#include "windows.cuh"

extern "C" __global__ void max_pool(T* __restrict__ out, int64* __restrict__ mask,
                                    const T* __restrict__ x, const int64* __restrict__ table,
                                    Volume input, Volume output) {
    for (int64 number = first_thread(); number < output.tasks; number += thread_count()) {
        Task task = output.task(number);
        Box window = output.box(table, task);
        for (int64 plane = task.plane; plane < task.last_plane; ++plane) {
            const T* pixels = x + plane * input.plane_size.value + task.channel;
            int64 winner = input.pixel(window.start[0], window.start[1], window.start[2]);
            Wide best = pixels[winner * input.channels.value];
            for_each_in(window, [&](int64 d, int64 h, int64 w) {
                int64 pixel = input.pixel(d, h, w);
                Wide value = pixels[pixel * input.channels.value];
                // Ties go to the first. NaN fails every comparison: it wins, and is never beaten.
                if (!(value <= best) && best == best) best = value, winner = pixel;
            });
            int64 at = plane * output.plane_size.value + task.offset;
            out[at] = T(best);
            if (mask) mask[at] = winner;
        }
    }
}

using Mean = std::conditional_t<is_integer<T>, double, T>;

__device__ inline Widened<Mean> plain_mean(const T* pixels, const Box& window,
                                           const Volume& input) {
    Widened<Mean> sum = -0.0;
    for_each_in(window, [&](int64 d, int64 h, int64 w) {
        sum += Wide(pixels[input.pixel(d, h, w) * input.channels.value]);
    });
    return sum / size_of(window);
}

// A long sum loses digits, so this one carries its rounding error along (Kahan's method).
__device__ inline double careful_mean(const T* pixels, const Box& window, const Volume& input,
                                      double scale) {
    double sum = -0.0, error = 0;
    for_each_in(window, [&](int64 d, int64 h, int64 w) {
        double term = scale * Wide(pixels[input.pixel(d, h, w) * input.channels.value]) - error;
        double next = sum + term;
        error = isfinite(next) ? (next - sum) - term : 0;
        sum = next;
    });
    return sum / (scale * size_of(window));
}

extern "C" __global__ void avg_pool(Mean* __restrict__ out, const T* __restrict__ x,
                                    const int64* __restrict__ table, Volume input, Volume output) {
    for (int64 number = first_thread(); number < output.tasks; number += thread_count()) {
        Task task = output.task(number);
        Box window = output.box(table, task);
        for (int64 plane = task.plane; plane < task.last_plane; ++plane) {
            const T* pixels = x + plane * input.plane_size.value + task.channel;
            Widened<Mean> mean = size_of(window) <= 64 ? plain_mean(pixels, window, input)
                                                       : careful_mean(pixels, window, input, 1);
            // A sum can overflow where its mean does not: try again, scaled down.
            if (!isfinite(mean)) mean = careful_mean(pixels, window, input, 0x1p-64);
            out[plane * output.plane_size.value + task.offset] = Mean(mean);
        }
    }
}
