#!/usr/bin/env bash
# Run a command with the real PyCUDA, a stand-in driver and kernels compiled for the host.
#
#   PYTHON=.venv/bin/python tests/gpu/on_host.sh .venv/bin/python -m pytest tests/gpu
#
# For tests only: it shows that the code is right, and nothing about a GPU. Needs nvcc and g++.
# Everything is built once, under build/gpu/, and nothing is installed into the environment.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
python=${PYTHON:-python3}
build=$(realpath -m "$here/../../build/gpu/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')")
nvcc=$(command -v nvcc) || { echo "$0 needs the CUDA toolkit: nvcc is not on PATH" >&2; exit 1; }

if [ ! -d "$build/site" ]; then
    "$here/build_pycuda.sh" "$python" "$build/wheels"
    "$python" -m pip install --quiet --disable-pip-version-check --no-index --no-deps \
        --target "$build/site" "$build"/wheels/*.whl
fi

# Named by its sources, so that an edit to the runner also empties the cache of kernels.
host=$build/host-$(cat "$here"/host/* "$0" | sha1sum | cut -c1-8)
if [ ! -e "$host/libcuda.so.1" ]; then
    rm -rf "$build"/host-*
    mkdir -p "$host/cache"
    cp "$here"/host/{nvcc,*.h} "$host"
    toolkit=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
    # A misaligned access faults on a GPU; the sanitizer makes it fault here.
    echo "-std=c++17 -O1 -fPIC -pthread -fno-strict-aliasing -ffp-contract=off" \
        "-fsanitize=alignment -fno-sanitize-recover -isystem '$toolkit/include'" >"$host/flags"
    g++ "@$host/flags" -x c++-header "$host/shim.h" -o "$host/shim.h.gch"
    # Whatever else PyCUDA links to answers CUDA_ERROR_NOT_SUPPORTED.
    nm -D --undefined-only "$build"/site/pycuda/_driver*.so |
        sed -n 's/.* \(cu[A-Z].*\)/__attribute__((weak)) int \1(void) { return 801; }/p' |
        gcc -fPIC -c -x c - -o "$host/rest.o"
    g++ "@$host/flags" -shared -Wl,-soname,libcuda.so.1 "$here/host/driver.cpp" "$host/rest.o" \
        -o "$host/libcuda.so.1"
fi

export OPSLAB_REAL_NVCC=$nvcc PATH=$host:$PATH PYCUDA_CACHE_DIR=$host/cache
export PYTHONPATH=$build/site${PYTHONPATH:+:$PYTHONPATH}
export LD_LIBRARY_PATH=$host${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
exec "$@"
