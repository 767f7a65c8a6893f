"""The kernels as compiled for x86-64 with AVX-512."""
