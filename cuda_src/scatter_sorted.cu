// put_along_axis with no atomics. Sort each lane's positions by cell, so that a cell's members
// stand together and in C order. Then one thread reduces them, in that order.
//
// This is deterministic=True. It also serves where atomics would not: complex products, exact
// integer means, the gradient of a product, and cells too crowded for compare-and-swap.
#include "lanes.cuh"

// A key holds an index in its high half and the step in its low half, so no two are equal.
// The keys have the shape of the indices: lanes that share their indices share the sort.
extern "C" __global__ void make_keys(uint64* keys, Size size, Divisor stride, Divisor length,
                                     const void* indices, int* bad, Lanes lanes) {
    for (Index p = first_thread(); p < size; p += thread_count()) {
        Index rest = p;
        stride.split(rest);
        keys[p] = uint64(lanes.index(indices, p, bad)) << 32 | length.split(rest);
    }
}

// One pass of a merge sort, from sorted runs of `run` keys to runs of twice that. A key's new
// place is its place in its own run, plus the number of smaller keys in the other.
extern "C" __global__ void merge_runs(uint64* __restrict__ merged, const uint64* __restrict__ keys,
                                      Size size, Divisor stride, Divisor length, Size run) {
    for (Index p = first_thread(); p < size; p += thread_count()) {
        Index rest = p;
        stride.split(rest);
        Index step = length.split(rest), lane = p - step * stride.value;
        Index own = step & -run, other = own ^ run;
        Index low = other, high = other + run < length.value ? other + run : length.value;
        uint64 key = keys[p];
        while (low < high) {
            Index middle = (low + high) >> 1;
            if (keys[lane + middle * stride.value] < key) low = middle + 1;
            else high = middle;
        }
        merged[lane + ((own & ~run) + (step - own) + (low - other)) * stride.value] = key;
    }
}

// The values that one cell gets, in C order.
struct Members {
    Index cell, count;
    const uint64* keys;
    Index key_stride, first_value, value_stride;

    __device__ Index offset(Index i) const {
        return first_value + Index(uint32(keys[i * key_stride])) * value_stride;
    }
};

// The thread at a cell's first key gets its members. The other threads get none.
__device__ inline Members members_at(Index p, const uint64* keys, const Lanes& lanes) {
    Offsets at = lanes.layout.locate(p);
    keys += at.of[1];
    Index index = keys[0] >> 32, step = at.of[3], count = 0;
    if (step == 0 || Index(keys[-lanes.index_stride] >> 32) != index)
        while (step + count < lanes.length &&
               Index(keys[count * lanes.index_stride] >> 32) == index)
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
    for (Index i = include_self ? -1 : 0; i < members.count; ++i) {
        Whole member = i < 0 ? old : values[members.offset(i)];
        Whole quotient = member / count, remainder = member % count;
        if constexpr (std::is_signed_v<U>)
            if (remainder < 0) --quotient, remainder += count;
        quotients += quotient, remainders += remainder;
    }
    return U(quotients + remainders / count);
}

// Combine the members from left to right, in the type Result.
template <class Result, class U>
__device__ Result fold(int reduction, U old, bool include_self, const U* values,
                       const Members& members) {
    Result result = converted<Result>(include_self ? old : values[members.offset(0)]);
    for (Index i = include_self ? 0 : 1; i < members.count; ++i)
        result = combine(reduction, result, converted<Result>(values[members.offset(i)]));
    return result;
}

template <class U>
__device__ U reduce_members(int reduction, U old, bool include_self, const U* values,
                            const Members& members) {
    if (reduction == ASSIGN) return values[members.offset(members.count - 1)];
    if constexpr (is_integer<U>)
        if (reduction == MEAN) return floor_of_mean(old, include_self, values, members);
    if (reduction != ADD && reduction != MEAN)
        return fold<U>(reduction, old, include_self, values, members);
    Total sum = fold<Total>(ADD, old, include_self, values, members);
    return converted<U>(reduction == MEAN ? Total(sum / (members.count + include_self)) : sum);
}

extern "C" __global__ void reduce_sorted(T* out, const T* values, int reduction, bool include_self,
                                         const uint64* keys, Lanes lanes) {
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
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
    for (Index p = first_thread(); p < lanes.layout.size; p += thread_count()) {
        Members members = members_at(p, keys, lanes);
        if (!members.count) continue;
        T before = include_self ? arr[members.cell] : T{1};
        for (Index i = 0; i < members.count; ++i) {
            grad_values[members.offset(i)] = before;
            before = before * values[members.offset(i)];
        }
        T grad = grad_arr[members.cell], after = T{1};
        for (Index i = members.count - 1; i >= 0; --i) {
            int64 at = members.offset(i);
            grad_values[at] = grad * conjugate(T(grad_values[at] * after));
            after = values[at] * after;
        }
        grad_arr[members.cell] = include_self ? T(grad * conjugate(after)) : T{};
    }
}
