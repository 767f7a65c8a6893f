"""CuPy's own arrays. These need a real GPU."""

import pytest

import opslab
from tests.gpu.support import ON_HOST, needs_gpu

pytestmark = [needs_gpu, pytest.mark.skipif(ON_HOST, reason="needs a real GPU")]


def test_cupy_arrays_are_shared_on_a_side_stream():
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed")
    with cupy.cuda.Stream(non_blocking=True) as side:
        x = cupy.ones((8192, 8192), "float32")[::-1, ::2]
        opslab.rrelu(x), opslab.rrelu(x)  # compiles, and fills the pool
        for _ in range(500):
            x -= 1
        assert not side.done
        y = opslab.rrelu(x, 0.5, 0.5)
        x.fill(0)
        shared = cupy.asarray(y[1:])
        assert shared.data.ptr == y[1:].ptr
        assert (shared == -249.5).all()
