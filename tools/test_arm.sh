#!/usr/bin/env bash
# Build the kernels for 64-bit Arm, and run the operators' tests under emulation.
#
#   PYTHON=.venv/bin/python tools/test_arm.sh [pytest arguments]
#
# It needs Debian 12 or 13 on x86-64. An Arm Python and its packages are unpacked into build/arm; delete
# that to start afresh.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
root=$PWD/build/arm/root packages=$PWD/build/arm/packages copy=build/arm/copy
arm_python=$root/usr/bin/emulated-python

for tool in qemu-aarch64 aarch64-linux-gnu-gcc mmdebstrap; do
    if ! command -v $tool >/dev/null; then
        echo "No $tool. On Debian: apt install qemu-user crossbuild-essential-arm64 mmdebstrap" >&2
        exit 1
    fi
done

# The launcher is written last, so a set-up that failed can be run again.
if [ ! -x "$arm_python" ]; then
    rm -rf build/arm && mkdir -p build/arm
    # Debian 13 has Python 3.13. Its C library must be no older than the cross compiler's.
    mmdebstrap --quiet --variant=extract --architectures=arm64 \
        --include=python3,libpython3-dev,libgomp1,libstdc++6 trixie "$root"
    ln -s usr/lib "$root/lib"
    version=$(basename "$(readlink "$root/usr/bin/python3")")
    needed=$("$python" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"])')
    "$python" -m pip install --quiet --no-warn-conflicts --target "$packages" --only-binary :all: \
        --python-version "${version#python}" --platform=manylinux{2014,_2_28}_aarch64 \
        $needed pytest hypothesis mpmath scipy threadpoolctl setuptools \
        "cython==$("$python" -c 'import Cython; print(Cython.__version__)')"
    # With -0, sys.executable is the launcher, so the tests can start processes.
    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" -0 "$0" "%s" "$@"\n' \
        "$root" "$root/usr/bin/python3" >"$arm_python"
    chmod +x "$arm_python"
fi

# The copy keeps its build folder and the files' dates, so only what changed is compiled again.
mkdir -p $copy
find $copy -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
git ls-files -z --cached --others --exclude-standard |
    tar -c --format=posix --null --ignore-failed-read --files-from=- | tar -x -C $copy
cd $copy
"$python" setup.py --version >/dev/null # Cython writes the same C anywhere, and faster here
export PYTHONPATH=$PWD:$packages
headers=$("$arm_python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
CPPFLAGS="-I$headers -idirafter $root/usr/include" "$arm_python" setup.py --quiet build_ext --inplace
"$arm_python" -m opslab info
# test_limits.py relies on a cap on memory, which qemu ignores.
"$arm_python" -m pytest --quiet tests/ops --ignore=tests/ops/test_limits.py -k "not cuda" "$@"
