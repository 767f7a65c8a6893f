#!/usr/bin/env bash
# Build wheels of PyCUDA and of what it needs (NumPy aside) on a machine with nvcc but no driver.
#
#   build_pycuda.sh PYTHON OUTDIR
#
# PyPI has no PyCUDA wheel, and its setup wants cuRAND and the driver's library. We need no
# cuRAND, and an empty library with the driver's name satisfies the linker.
set -euo pipefail
python=${1:?usage: $0 PYTHON OUTDIR} out=$(realpath -m "${2:?usage: $0 PYTHON OUTDIR}")
version=2026.1
if compgen -G "$out/pycuda-$version-*.whl" >/dev/null; then exit; fi

toolkit=$(nvcc --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ TOP=//p')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$python" -m venv "$work/venv"
cd "$work"
pip() { venv/bin/pip --quiet --disable-pip-version-check "$@"; }

echo "Building PyCUDA $version (about two minutes)" >&2
gcc -shared -Wl,-soname,libcuda.so.1 -x c /dev/null -o libcuda.so
pip install setuptools wheel 'numpy>=2'
pip download --no-deps --no-build-isolation --no-binary pycuda "pycuda==$version"
tar xf "pycuda-$version.tar.gz"
cat >"pycuda-$version/siteconf.py" <<CONF
CUDA_ROOT = "$toolkit"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CUDADRV_LIBNAME = []
CXXFLAGS = ["-O1", "-g0"]
LDFLAGS = ["-s", "-L$work", "-Wl,--no-as-needed", "-lcuda"]
CONF
pip wheel --no-build-isolation --wheel-dir wheels "./pycuda-$version"

# PyCUDA's own wheel goes last: it is the sign that the folder is complete.
mkdir -p "$out"
find wheels -name '*.whl' ! -name 'pycuda-*' -exec cp {} "$out" \;
cp wheels/pycuda-*.whl "$out"
