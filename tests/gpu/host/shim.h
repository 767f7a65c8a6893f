// Lets g++ compile an unmodified .cu file, and runs its kernels on two real threads.
// Shared memory, barriers and shuffles cannot work this way, so they fail to compile.
#include <cuda_bf16.h>  // NVIDIA's own host versions of __half, dim3, __global__ and the like
#include <cuda_fp16.h>
#include <math.h>
#include <pthread.h>

#include <atomic>
#include <cstring>
#include <thread>
#include <tuple>

#include "launch.h"

#undef __shared__  // defined as nothing on the host, which would quietly make it per-thread
#pragma GCC poison __shared__ __syncthreads

static thread_local uint3 threadIdx, blockIdx;
static thread_local dim3 blockDim, gridDim;

// CUDA promises 2 ULP for every argument. glibc's double versions miss that near multiples of pi/2.
#define sin(x) double(sinl(x))
#define cos(x) double(cosl(x))

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

// Here a warp is one thread, as it may be on a GPU once its threads have diverged.
inline unsigned __activemask() { return 1; }
inline bool __all_sync(unsigned, bool vote) { return vote; }

namespace host {

template <class T>
T compare_and_swap(T* cell, T expected, T value) {
    __atomic_compare_exchange(cell, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

template <class T, class Update>
T update(T* cell, Update next) {
    T old;
    __atomic_load(cell, &old, __ATOMIC_RELAXED);
    for (;;) {
        T seen = compare_and_swap(cell, old, T(next(old)));
        if (!std::memcmp(&seen, &old, sizeof old)) return old;
        old = seen;
    }
}

// The GPU's atomic float add treats subnormals as zero.
inline float flushed(float x) { return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; }

// The odd CUDA threads run backwards, so a kernel that counts on their order fails every time.
template <class Body>
void run_grid(unsigned grid, unsigned block, Body body) {
    cpu_set_t other_cores;
    sched_getaffinity(0, sizeof other_cores, &other_cores);
    CPU_CLR(sched_getcpu(), &other_cores);
    // A race shows only while both threads are on a core. To make sure of that on a busy machine,
    // they can first take turns for a moment, which is quick only if both are running.
    const bool apart = grid >= 32 && CPU_COUNT(&other_cores);
    const int turns = apart && getenv("OPSLAB_HOST_OVERLAP") ? 64 : 0;
    std::atomic<int> turn{0};

    const long long count = (long long)grid * block;
    auto work = [&](int parity) {
        gridDim = dim3(grid), blockDim = dim3(block);
        for (int mine = parity; mine < turns; mine += 2, ++turn)
            while (turn != mine) {}
        for (long long i = parity; i < count; i += 2) {
            const long long thread = parity ? count - i : i;
            blockIdx = {unsigned(thread / block), 0, 0};
            threadIdx = {unsigned(thread % block), 0, 0};
            body();
        }
    };
    std::thread odd(work, 1);
    if (apart) pthread_setaffinity_np(odd.native_handle(), sizeof other_cores, &other_cores);
    work(0);
    odd.join();
}

// Read the kernel's parameters from the buffer that PyCUDA packed, by the C++ layout rules.
template <class... Parameter>
void unpack(void (*kernel)(Parameter...), Launch& launch) {
    std::tuple<Parameter...> arguments;
    size_t at = 0;
    auto read = [&](auto& argument) {
        using Type = std::remove_reference_t<decltype(argument)>;
        at = (at + alignof(Type) - 1) / alignof(Type) * alignof(Type) + sizeof(Type);
        if (at > launch.size) return;
        std::memcpy((void*)&argument, launch.buffer + at - sizeof(Type), sizeof(Type));
        if constexpr (std::is_pointer_v<Type>) launch.pointers.push_back(argument);
    };
    std::apply([&](auto&... argument) { (read(argument), ...); }, arguments);
    if (at != launch.size) return;
    launch.run = [=, grid = launch.grid, block = launch.block] {
        run_grid(grid, block, [&] { std::apply(kernel, arguments); });
    };
}

}  // namespace host

// Only overloads that CUDA has: an 8-bit compare-and-swap or a signed 64-bit add fails here too.
#define HOST_CAS(T) \
    inline T atomicCAS(T* cell, T expected, T value) { return host::compare_and_swap(cell, expected, value); }
#define HOST_ATOMIC(name, T, result) \
    inline T name(T* cell, T value) { return host::update(cell, [=](T old) { return result; }); }
#define HOST_ADD(T) HOST_ATOMIC(atomicAdd, T, old + value)
#define HOST_EXTREMES(T)                                   \
    HOST_ATOMIC(atomicMin, T, value < old ? value : old) \
    HOST_ATOMIC(atomicMax, T, value > old ? value : old)
HOST_CAS(int) HOST_CAS(unsigned) HOST_CAS(unsigned long long) HOST_CAS(unsigned short)
HOST_ADD(int) HOST_ADD(unsigned) HOST_ADD(unsigned long long) HOST_ADD(double)
HOST_ATOMIC(atomicAdd, float, host::flushed(host::flushed(old) + host::flushed(value)))
HOST_EXTREMES(int) HOST_EXTREMES(unsigned) HOST_EXTREMES(long long) HOST_EXTREMES(unsigned long long)

#define HOST_EXPORT(kernel) \
    extern "C" void host_##kernel(Launch& launch) { host::unpack(kernel, launch); }
