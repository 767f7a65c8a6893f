// put_along_axis with atomics, and take_along_axis: a thread for each position of the indices.
#include "atomics.cuh"

extern "C" __global__ void scatter_reduce(T* out, const T* values, int reduction,
                                          const void* indices, int* bad, Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Position at = lanes.position(p, indices, bad);
        atomic_reduce(reduction, out + at.cell, values[at.value]);
    }
}

// The same for a sum that may be long, with its cells in double precision.
extern "C" __global__ void scatter_sum(Total* sums, const T* values,
                                       const void* indices, int* bad, Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Position at = lanes.position(p, indices, bad);
        atomic_add(sums + at.cell, converted<Total>(values[at.value]));
    }
}

// One element as an argument, padded to the size of the widest.
struct Scalar {
    uint64 bits[2];
};

// For include_self=False: first give each cell that gets something the reduction's identity.
// Threads that collide all write the same value, so this needs no atomics.
extern "C" __global__ void scatter_identity(T* out, Scalar identity,
                                            const void* indices, int* bad, Lanes lanes) {
    T value;
    memcpy(&value, &identity, sizeof value);
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count())
        out[lanes.position(p, indices, bad).cell] = value;
}

// Find out one number for each cell, which stays 0 if the cell gets nothing. For assign, it is the
// last member's step plus one. For amin and amax, it is how many values attain the extreme.
// Otherwise it is how many values arrive. Integer atomics give the same answer in any order.
extern "C" __global__ void tally_members(uint32* tally, const T* values, const T* extremes,
                                         int reduction, const void* indices, int* bad,
                                         Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Position at = lanes.position(p, indices, bad);
        if (reduction == ASSIGN)
            atomicMax(tally + at.cell, at.step + 1);
        else if (!extremes || attains(values[at.value], extremes[at.cell]))
            atomicAdd(tally + at.cell, 1u);
    }
}

// Threads finish in any order, so "the last write wins" has to be arranged. Here a thread for each
// cell fetches the value that the tally names. `cells` gives the cell, and its lane's first value.
extern "C" __global__ void fetch_last(T* out, const T* arr, const T* values, const uint32* tally,
                                      Size value_stride, Layout cells) {
    for (Index p = first_thread(); p < cells.size; p += thread_count()) {
        Offsets at = cells.locate(p);
        Index cell = at.of[0], steps = tally[cell];
        out[cell] = steps ? values[at.of[1] + (steps - 1) * value_stride] : arr[cell];
    }
}

extern "C" __global__ void sums_to_means(T* out, const Total* sums, const uint32* tally, Size size,
                                         bool include_self) {
    for (Index cell = first_thread(); cell < size; cell += thread_count()) {
        int64 count = tally[cell];
        out[cell] = converted<T>(count ? sums[cell] / (count + include_self) : sums[cell]);
    }
}

extern "C" __global__ void gather(T* __restrict__ out, const T* __restrict__ arr,
                                  const void* indices, int* bad, Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Position at = lanes.position(p, indices, bad);
        out[at.value] = arr[at.cell];
    }
}
