"""The kernels as compiled for x86-64 with AVX2 and FMA."""
