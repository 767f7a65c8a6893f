"""Arrays from other libraries, in any layout, and arrays on the wrong device."""

import ml_dtypes
import numpy as np
import pytest

import opslab
from opslab._dtypes import NUMBERS
from opslab._files import shipped
from opslab.backends.cuda import compiler, context, pooling, select
from opslab.cuda import to_gpu
from tests.gpu import workload
from tests.gpu.support import ON_HOST, Foreign, assert_same, needs_gpu

pytestmark = needs_gpu


def shifted_by(count):
    def lay_out(x):
        base = np.concatenate([np.zeros(count, np.uint8), x.ravel().view(np.uint8)])
        return Foreign(base, lambda b: b[count:].view(x.dtype).reshape(x.shape))

    return lay_out


LAYOUTS = {
    "plain": Foreign,
    "transposed": lambda x: Foreign(x.T.copy(), np.transpose),
    "axes rolled": lambda x: Foreign(x.transpose(1, 2, 0).copy(), lambda b: b.transpose(2, 0, 1)),
    "reversed": lambda x: Foreign(np.flip(x).copy(), np.flip),
    "every other": lambda x: Foreign(x.repeat(2, axis=2), lambda b: b[..., ::2]),
    "cropped": lambda x: Foreign(np.pad(x, 1), lambda b: b[1:-1, 1:-1, 1:-1]),
    "broadcast": lambda x: Foreign(x[:1].copy(), lambda b: np.broadcast_to(b, x.shape)),
    "off a 16-byte boundary": shifted_by(8),
    "misaligned": shifted_by(1),
}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "complex128"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_cpus_results(layout, dtype):
    workload.check(dtype, LAYOUTS[layout])


def test_the_builds_for_large_calls_give_the_cpus_results(as_if_large, launched):
    workload.check("float32", LAYOUTS["reversed"])
    assert "scatter.gather INDEX=int32 AXES=3" in launched


def test_the_workload_reaches_every_kernel(launched):
    pooling._kept_tables.cache_clear()
    for dtype in ("float32", "float16", "int8"):
        workload.check(dtype)
    files = [path.stem for path in shipped("cuda_src").glob("*.cu")]
    assert set(launched) == {f"{file}.{name}" for file in files for name in compiler.formats(file)}


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "broadcast"])
def test_out_in_any_layout_is_filled_and_nothing_beside_it(layout):
    x = np.arange(-30, 30, dtype=np.float32).reshape(3, 4, 5)
    out = LAYOUTS[layout](np.ones_like(x))
    before = out.memory.get()
    assert opslab.rrelu(to_gpu(x), rng=0, out=out) is out
    assert_same(to_gpu(out), opslab.rrelu(x, rng=0))
    opslab.exp(to_gpu(0 * x), out=out)
    assert_same(out.memory, before)


def test_out_may_overlap_the_input():
    x = np.linspace(-1, 1, 5000)
    on_gpu = to_gpu(x)
    opslab.rrelu(on_gpu[:-1], rng=0, out=on_gpu[1:])
    assert_same(on_gpu, np.r_[x[0], opslab.rrelu(x[:-1], rng=0)])


def test_an_out_that_cannot_be_written_is_refused():
    x = np.ones((3, 4, 5))
    for out in LAYOUTS["broadcast"](x), Foreign(x, data=(to_gpu(x).ptr, True)):
        with pytest.raises(ValueError, match="out is read-only or broadcast"):
            opslab.exp(to_gpu(x), out=out)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("target", sorted(NUMBERS, key=str), ids=str)
def test_conversions_are_numpys(target):
    # The last rounds differently if it goes to float16 by way of float32.
    values = np.array([0, 1, 2.75, 100.3, 1 + 2**-11 + 2**-30])
    for source in NUMBERS:
        x = values.astype(source)
        backend = select(on_gpu := to_gpu(x))
        out = backend.empty(x.shape, target)
        backend.copy(out, backend.asarray(on_gpu, "x"))
        assert_same(backend.export(out), x.astype(target))


def test_many_axes_that_cannot_merge():
    x = np.arange(2**14, dtype=np.float32).reshape((2,) * 14)
    assert_same(opslab.rrelu(Foreign(-x, np.transpose), rng=0), opslab.rrelu(-x.T, rng=0))
    indices = np.random.default_rng(0).integers(2, size=(2, 1) * 7)
    result = opslab.put_along_axis(to_gpu(x), to_gpu(indices), 1, 6, "add")
    assert_same(result, opslab.put_along_axis(x, indices, 1, 6, "add"))


def test_results_are_gpuarrays_that_pycuda_can_use():
    from pycuda import gpuarray

    x = np.arange(-6.0, 6).reshape(3, 4)
    y = opslab.rrelu(to_gpu(x), 0.5, 0.5)
    assert isinstance(y, gpuarray.GPUArray)
    for derived in y, y[1:], y.T, y.ravel(), y.view(np.int64), y[:1].squeeze(), y.copy():
        assert derived.__cuda_array_interface__["stream"] == 1
    assert_same(y.reshape(12)[2:].copy(), np.maximum(x, x / 2).ravel()[2:])
    assert_same(
        opslab.rrelu(gpuarray.to_gpu(x)[::2, 1:].T, rng=0), opslab.rrelu(x[::2, 1:].T, rng=0)
    )
    if not ON_HOST:  # the host runner cannot compile PyCUDA's own kernels
        assert_same(2 * y, np.maximum(2 * x, x))


def test_a_view_shares_memory_and_keeps_it_alive():
    x = np.arange(24, dtype=np.int32).reshape(4, 6)
    foreign = Foreign(x, lambda b: b[::2])
    pointer, viewed = foreign.memory.ptr, opslab.view(foreign, (2, 3, -1))
    del foreign
    to_gpu(0 * x)  # would take the memory, had it been freed
    assert viewed.ptr == pointer
    assert_same(viewed, x[::2].reshape(2, 3, 2))
    assert_same(opslab.view(viewed, "bfloat16"), viewed.get().view(ml_dtypes.bfloat16))


def test_an_empty_foreign_array_has_no_address():
    assert_same(opslab.exp(Foreign(np.ones((2, 3)), lambda b: b[:0])), np.ones((0, 3)))


def test_interfaces_that_cannot_be_honoured_are_refused():
    x = np.ones(3)
    with pytest.raises(TypeError, match="x is a masked array"):
        opslab.exp(Foreign(x, mask=Foreign(x > 0)))
    with pytest.raises(TypeError, match="native byte order"):
        opslab.exp(Foreign(x, typestr=">f8"))
    with pytest.raises(ValueError, match="not in a GPU's memory"):
        opslab.exp(Foreign(x, data=(x.ctypes.data, False)))


@pytest.mark.parametrize("elsewhere", ["the host", "GPU 1"])
def test_an_argument_on_another_device_is_named(elsewhere):
    if elsewhere == "GPU 1" and "GPU 1" not in opslab.cuda.describe():
        pytest.skip("needs two GPUs")
    x, indices = np.ones(3), np.arange(3)
    move = np.asarray if elsewhere == "the host" else lambda a: to_gpu(a, device=1)
    calls = {
        "indices": lambda: opslab.take_along_axis(to_gpu(x), move(indices), 0),
        "values": lambda: opslab.put_along_axis(to_gpu(x), to_gpu(indices), move(x), 0),
        "noise": lambda: opslab.rrelu(to_gpu(x), noise=move(x)),
        "out": lambda: opslab.exp(to_gpu(x), out=move(x)),
        "grad_out": lambda: opslab.vjp(opslab.exp, to_gpu(x))[1](move(x)),
    }
    for name, call in calls.items():
        with pytest.raises(TypeError, match=f"^{name} .*GPU 0"):
            call()
    with pytest.raises(TypeError, match=r"^indices "):
        opslab.take_along_axis(move(x), to_gpu(indices), 0)


def test_work_follows_its_array_to_a_second_gpu():
    if "GPU 1" not in opslab.cuda.describe():
        pytest.skip("needs two GPUs")
    first, x = to_gpu(np.ones(1)).opslab_context, np.arange(-3.0, 3)
    second = Foreign(x, data=((kept := to_gpu(x, device=1)).ptr, False))
    y = opslab.rrelu(second, rng=0)
    assert y.opslab_context is kept.opslab_context is not first
    assert_same(y, opslab.rrelu(x, rng=0))
    assert context.current() is first
