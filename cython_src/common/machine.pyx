# build: baseline
"""What this processor and this build can do."""

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #endif

    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma") && HAS("bmi2"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))

    #ifdef __clang__
    #define COMPILER "clang " __clang_version__
    #else
    #define COMPILER "gcc " __VERSION__
    #endif
    """
    const bint HAS_OPENMP, HAS_AVX2, HAS_AVX512
    const char* COMPILER
    int omp_get_max_threads()
    int omp_get_num_procs()

has_openmp = HAS_OPENMP
compiler = COMPILER.decode().strip()
instruction_sets = ["baseline"]  # that this processor runs, the fastest last
if HAS_AVX2:
    instruction_sets.append("avx2")
    if HAS_AVX512:
        instruction_sets.append("avx512")


def openmp_threads():
    """OpenMP's own limit, which OMP_NUM_THREADS and threadpoolctl set."""
    return omp_get_max_threads()


def usable_cores():
    """The cores that the affinity of this thread allows just now."""
    return omp_get_num_procs()
