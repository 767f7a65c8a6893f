// The gradients of put_along_axis, from the tally that scatter.cu makes. Both kernels only gather,
// so they give the same bits on every run. The product's gradient is in scatter_sorted.cu.
#include "lanes.cuh"

// Whether a cell's old value takes a share of its gradient.
__device__ inline bool old_value_shares(int reduction, bool include_self, const T* arr,
                                        const T* extremes, Index cell) {
    return include_self && reduction != ASSIGN && (!extremes || attains(arr[cell], extremes[cell]));
}

// What each member that takes a share gets.
__device__ inline T share(int reduction, T grad, const uint32* tally, Index cell, bool old_shares) {
    if (reduction == ASSIGN || reduction == ADD) return grad;
    int64 count = int64(tally[cell]) + old_shares;
    // A float counts exactly only so far, and dividing doubles is slow.
    return count <= 1 << 24 ? T(grad / count) : converted<T>(converted<Total>(grad) / count);
}

extern "C" __global__ void values_gradient(T* grad_values, const T* values, const T* grad,
                                           const T* arr, const T* extremes, const uint32* tally,
                                           int reduction, bool include_self,
                                           const void* indices, int* bad, Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Position at = lanes.position(p, indices, bad);
        bool shares = reduction == ASSIGN
                          ? tally[at.cell] == at.step + 1
                          : !extremes || attains(values[at.value], extremes[at.cell]);
        bool old_shares = old_value_shares(reduction, include_self, arr, extremes, at.cell);
        grad_values[at.value] =
            shares ? share(reduction, grad[at.cell], tally, at.cell, old_shares) : T{};
    }
}

extern "C" __global__ void arr_gradient(T* grad_arr, Size size, const T* grad,
                                        const T* arr, const T* extremes, const uint32* tally,
                                        int reduction, bool include_self) {
    for (Index cell = first_thread(); cell < size; cell += thread_count()) {
        if (!tally[cell])
            grad_arr[cell] = grad[cell];
        else if (old_value_shares(reduction, include_self, arr, extremes, cell))
            grad_arr[cell] = share(reduction, grad[cell], tally, cell, true);
        else
            grad_arr[cell] = T{};
    }
}
