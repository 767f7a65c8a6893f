#!/usr/bin/env bash
# Collect the wheels that check.py needs on a GPU machine with no network, in build/gpu/TAG/wheels.
#
#   offline_wheels.sh PYTHON
#
# PYTHON must have the version of that machine's Python, which needs pip and the scientific stack.
set -euo pipefail
here=$(dirname "$(realpath "$0")") python=${1:?usage: $0 PYTHON}
tag=$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
wheels=$(realpath -m "$here/../../build/gpu/$tag/wheels")

"$here/build_pycuda.sh" "$python" "$wheels"
download() {
    "$python" -m pip download --quiet --disable-pip-version-check --only-binary :all: --dest "$wheels" "$@"
}
# These go ahead of the machine's own. PyTorch's SymPy needs this mpmath.
download 'cython>=3.3' 'setuptools>=77' pytest pytest-xdist hypothesis 'mpmath<1.4' threadpoolctl tqdm nbformat
download --no-deps ml_dtypes autograd  # but not NumPy, for which the machine's PyTorch was built
du -sh "$wheels"
