#!/usr/bin/env bash
# Run the kernel tests with Cython's bounds checks and AddressSanitizer, on every instruction set
# and on the plain kernels alone.
#
#   PYTHON=.venv/bin/python tools/sanitize.sh [pytest arguments]
#
# SANITIZE_SETS=2 stops after the plain kernels and the best instruction set.
# It works on a copy in build/sanitize, so the checkout's own kernels stay as they are. Needs gcc.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
copy=build/sanitize

# The copy keeps its build folder and the files' dates, so only what changed is compiled again.
mkdir -p $copy
find $copy -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
tar -c --format=posix --exclude='*.so' --exclude=__pycache__ \
    setup.py pyproject.toml README.md LICENSE opslab cython_src cuda_src notebooks tests |
    tar -x -C $copy
cd $copy
CC=gcc CFLAGS=-w OPSLAB_CHECKED=1 "$python" setup.py --quiet build_ext --inplace

# Python itself is not instrumented, so the runtime must come first, and Python's allocator must
# not carve small blocks out of its own arenas. Leaks have their own tests.
checked() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0 \
        PYTHONMALLOC=malloc PYTHONPATH=$PWD "$python" "$@"
}
tests=(tests/ops/test_{cases,inputs,large,rare_paths,memory,regions}.py)
tests+=(tests/ops/test_{rrelu,exp,pooling,scatter}*.py)
chosen="not cuda and not the_reference_"
ask='from opslab.backends.cpu._machine import *; print(*reversed(instruction_sets))'
sets=$(checked -c "$ask")
for set in $(echo plain $sets | cut -d" " -f1-"${SANITIZE_SETS:-}"); do
    echo "OPSLAB_CPU=$set"
    # With file descriptors captured, the sanitizer's report would die with the process.
    OPSLAB_CPU=$set checked -m pytest --quiet --capture=sys "${tests[@]}" -k "$chosen" "$@"
    # Scatter differs between instruction sets only in its vector width, and regions not at all.
    if [ "$set" != plain ]; then
        chosen+=" and not (scatter or test_put or test_take or along_axis or test_regions)"
    fi
done
