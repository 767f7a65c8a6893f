// The array helpers that the operators need: strided copies, conversions, sums and a range check.
#include "layout.cuh"

// T is only a unit of bytes here: the widest that both layouts allow.
extern "C" __global__ void copy(T* out, const T* x, Layout layout) {
    for (Index p = first_thread(); p < layout.size; p += thread_count()) {
        Offsets at = layout.locate(p);
        out[at.of[0]] = x[at.of[1]];
    }
}

// The source's type is the same for all threads, so choosing it at run time costs next to nothing.
// `source` counts the types in the order below.
template <class From, class... Others>
__device__ T read_as_one_of(const void* x, Index at, int source) {
    if constexpr (sizeof...(Others) > 0)
        if (source > 0) return read_as_one_of<Others...>(x, at, source - 1);
    return converted<T>(((const From*)x)[at]);
}

extern "C" __global__ void convert(T* out, const void* x, int source, Layout layout) {
    for (Index p = first_thread(); p < layout.size; p += thread_count()) {
        Offsets at = layout.locate(p);
        out[at.of[0]] = read_as_one_of<float32, float16, bfloat16, float64, complex64, complex128,
                                       int64, int32, int16, int8, uint64, uint32, uint16, uint8,
                                       bool>(x, at.of[1], source);
    }
}

// Shrink (outer, length, inner) to (outer, parts, inner). Repeated until one part is left, this
// sums an axis as a tree: the same way on every run, and with an error that grows as log(length).
extern "C" __global__ void partial_sums(Total* out, const T* x, Size size, Size length,
                                        Divisor parts, Divisor inner) {
    for (Index p = first_thread(); p < size; p += thread_count()) {
        Index outer = p, column = inner.split(outer), part = parts.split(outer);
        const T* line = x + outer * length * inner.value + column;
        Total sum = converted<Total>(line[part * inner.value]);
        for (Index i = part + parts.value; i < length; i += parts.value)
            sum = sum + converted<Total>(line[i * inner.value]);
        out[p] = sum;
    }
}

// Whether a value is a whole number in [least, most], where least <= 0 <= most.
template <class U>
__device__ bool is_within(U value, int64 least, uint64 most) {
    if constexpr (is_integer<U> && std::is_signed_v<U>) {
        return value < 0 ? value >= least : uint64(value) <= most;
    } else if constexpr (is_integer<U>) {
        return value <= most;
    } else {
        double real = converted<double>(value);
        if (real != floor(real) || real < -0x1p63 || real >= 0x1p64) return false;
        return real < 0 ? int64(real) >= least : uint64(real) <= most;
    }
}

extern "C" __global__ void first_outside(uint64* first, const T* x, int64 least, uint64 most,
                                         Layout layout) {
    for (Index p = first_thread(); p < layout.size; p += thread_count()) {
        if (!is_within(x[layout.locate(p).of[0]], least, most)) {
            atomicMin(first, uint64(p));
            return;
        }
    }
}
