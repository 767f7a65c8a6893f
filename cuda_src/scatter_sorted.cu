// put_along_axis with no atomics. Sort each lane's positions by cell, so that a cell's members
// stand together and in C order. Then one thread reduces them, just as the CPU does.
//
// This is deterministic=True. It also serves where atomics would not: complex products, exact
// integer means, the gradient of a product, and cells too crowded for compare-and-swap.
#include "lanes.cuh"

// A key holds an index in its high half and the step in its low half, so no two are equal.
// The keys have the shape of the indices: lanes that share their indices share the sort.
extern "C" __global__ void make_keys(uint64* keys, int64 size, Divisor stride, Divisor length,
                                     const void* indices, int* bad, Lanes lanes) {
    for (int64 p = first_thread(); p < size; p += thread_count()) {
        int64 rest = p;
        stride.split(rest);
        keys[p] = uint64(lanes.index(indices, p, bad)) << 32 | length.split(rest);
    }
}

// One pass of a merge sort, from sorted runs of `run` keys to runs of twice that. A key's new
// place is its place in its own run, plus the number of smaller keys in the other.
extern "C" __global__ void merge_runs(uint64* __restrict__ merged, const uint64* __restrict__ keys,
                                      int64 size, Divisor stride, Divisor length, int64 run) {
    for (int64 p = first_thread(); p < size; p += thread_count()) {
        int64 rest = p;
        stride.split(rest);
        int64 step = length.split(rest), lane = p - step * stride.value;
        int64 own = step & -run, other = own ^ run;
        int64 low = other, high = other + run < length.value ? other + run : length.value;
        uint64 key = keys[p];
        while (low < high) {
            int64 middle = (low + high) / 2;
            if (keys[lane + middle * stride.value] < key) low = middle + 1;
            else high = middle;
        }
        merged[lane + ((own & ~run) + (step - own) + (low - other)) * stride.value] = key;
    }
}

// The values that one cell gets, in C order.
struct Members {
    int64 cell, count;
    const uint64* keys;
    int64 key_stride, first_value, value_stride;

    __device__ int64 offset(int64 i) const {
        return first_value + int64(uint32(keys[i * key_stride])) * value_stride;
    }
};

// The thread at a cell's first key gets its members. The other threads get none.
__device__ inline Members members_at(int64 p, const uint64* keys, const Lanes& lanes) {
    Offsets at = lanes.layout.locate(p);
    keys += at.of[1];
    int64 index = keys[0] >> 32, step = at.of[3], count = 0;
    if (step == 0 || int64(keys[-lanes.index_stride] >> 32) != index)
        while (step + count < lanes.length &&
               int64(keys[count * lanes.index_stride] >> 32) == index)
            ++count;
    return {at.of[0] + index * lanes.cell_stride, count, keys, lanes.index_stride,
            at.of[2] - step * lanes.value_stride, lanes.value_stride};
}

// The sum may not fit in 64 bits. The sums of the quotients and of the remainders do.
template <class U>
__device__ U floor_of_mean(U old, bool include_self, const U* values, const Members& members) {
    using Whole = std::conditional_t<std::is_signed_v<U>, int64, uint64>;
    Whole count = members.count + include_self;
    uint64 quotients = 0, remainders = 0;
    for (int64 i = include_self ? -1 : 0; i < members.count; ++i) {
        Whole member = i < 0 ? old : values[members.offset(i)];
        Whole quotient = member / count, remainder = member % count;
        if constexpr (std::is_signed_v<U>)
            if (remainder < 0) --quotient, remainder += count;
        quotients += quotient, remainders += remainder;
    }
    return U(quotients + remainders / count);
}

template <class U>
__device__ U reduce_members(int reduction, U old, bool include_self, const U* values,
                            const Members& members) {
    if (reduction == ASSIGN) return values[members.offset(members.count - 1)];
    if constexpr (is_integer<U>)
        if (reduction == MEAN) return floor_of_mean(old, include_self, values, members);
    U result = include_self ? old : values[members.offset(0)];
    for (int64 i = include_self ? 0 : 1; i < members.count; ++i)
        result = combine(reduction, result, values[members.offset(i)]);
    return reduction == MEAN ? U(result / (members.count + include_self)) : result;
}

extern "C" __global__ void reduce_sorted(T* out, const T* values, int reduction, bool include_self,
                                         const uint64* keys, Lanes lanes) {
    for (int64 p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Members members = members_at(p, keys, lanes);
        if (members.count)
            out[members.cell] =
                reduce_members(reduction, out[members.cell], include_self, values, members);
    }
}

// A member's gradient is grad times the product of the others: of those before it, and those after
// it. Dividing the whole product by the member would fail on a zero, and on underflow.
// grad_arr starts as a copy of grad.
extern "C" __global__ void product_gradient(T* grad_arr, T* grad_values, const T* arr,
                                            const T* values, bool include_self, const uint64* keys,
                                            Lanes lanes) {
    for (int64 p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Members members = members_at(p, keys, lanes);
        if (!members.count) continue;
        T before = include_self ? arr[members.cell] : T{1};
        for (int64 i = 0; i < members.count; ++i) {
            grad_values[members.offset(i)] = before;
            before = before * values[members.offset(i)];
        }
        T grad = grad_arr[members.cell], after = T{1};
        for (int64 i = members.count - 1; i >= 0; --i) {
            int64 at = members.offset(i);
            grad_values[at] = grad * conjugate(T(grad_values[at] * after));
            after = values[at] * after;
        }
        grad_arr[members.cell] = include_self ? T(grad * conjugate(after)) : T{};
    }
}
