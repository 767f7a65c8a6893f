"""Threads, exit, streams, the pool and the cache of kernels."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import opslab
from opslab.backends.cuda import driver, staging
from opslab.cuda import to_gpu
from tests.gpu.support import (
    ON_HOST,
    Foreign,
    assert_clean_exit,
    assert_same,
    needs_gpu,
    needs_stand_in,
    python,
)

pytestmark = needs_gpu
NON_BLOCKING = 1
SIZE = 2**20


def test_threads_that_never_pushed_a_context_get_right_results():
    x = np.linspace(-1, 1, 3000)
    shared = to_gpu(x)

    def work(seed):
        own = opslab.rrelu(to_gpu(x), rng=seed)
        assert_same(opslab.rrelu(shared, rng=seed), own.get())
        return own

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(40)))
    for seed, result in enumerate(results):
        assert_same(result, opslab.rrelu(x, rng=seed))


SCRIPTS = {
    "arrays alive": "kept = [opslab.exp(opslab.cuda.to_gpu(np.ones(9))) for _ in range(3)]",
    "first used on a thread that ends": """
        from threading import Thread
        kept = []
        thread = Thread(target=lambda: kept.append(opslab.exp(opslab.cuda.to_gpu(np.zeros(9)))))
        thread.start(), thread.join()
        assert kept[0].get().sum() == 9 == opslab.rrelu(kept[0]).get().sum()
        """,
    "freed on a thread with no context": """
        from threading import Thread
        kept = [opslab.cuda.to_gpu(np.ones(9))]
        opslab.cuda.release_memory()
        Thread(target=kept.clear).start()
        """,
    "daemon threads at work": """
        import sys, threading, time
        x = opslab.exp(opslab.cuda.to_gpu(np.ones(9)))
        def work():
            while True:
                opslab.exp(x)
        sys.setswitchinterval(1e-6)
        for _ in range(8):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        """,
    "a daemon thread in the middle of an allocation": """
        import threading, time
        context = opslab.cuda.to_gpu(np.ones(9)).opslab_context
        threading.Thread(target=context.create, args=(time.sleep, 0.3), daemon=True).start()
        time.sleep(0.1)
        class SlowShutdown:
            def __del__(self, sleep=time.sleep):
                sleep(0.5)
        kept = SlowShutdown()
        """,
    "in the private context of pycuda.autoinit": """
        import pycuda.autoinit, pycuda.gpuarray
        from concurrent.futures import ThreadPoolExecutor
        x = pycuda.gpuarray.to_gpu(np.zeros(9))
        y = ThreadPoolExecutor().submit(opslab.exp, x).result()
        assert opslab.rrelu(y, noise=opslab.cuda.to_gpu(np.ones(9))).get().sum() == 9
        """,
    "with pycuda.autoprimaryctx imported later": """
        x = opslab.cuda.to_gpu(np.zeros(9))
        import pycuda.autoprimaryctx, pycuda.gpuarray
        y = opslab.rrelu(x, noise=pycuda.gpuarray.to_gpu(np.ones(9)))
        """,
    "after using the last GPU, which does not become the default": """
        from opslab.backends.cuda import context
        last = opslab.cuda.describe().count("\\n  GPU") - 1
        y = opslab.exp(opslab.cuda.to_gpu(np.zeros(9), device=last))
        assert y.get().sum() == 9 and context.current().name == "GPU 0"
        """,
    "after a fork, which cannot use the GPU": """
        import os, pytest, warnings
        x = opslab.cuda.to_gpu(np.zeros(9))
        warnings.simplefilter("ignore", DeprecationWarning)
        if not os.fork():
            os.close(2)  # PyCUDA warns that it cannot clean up here
            with pytest.raises(RuntimeError, match="spawn"):
                opslab.exp(x)
        else:
            assert os.wait()[1] == 0
        """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_process_exits_cleanly(name):
    assert_clean_exit(SCRIPTS[name])


def test_an_uncaught_error_is_no_abort():
    done = python("x = opslab.cuda.to_gpu([5]); opslab.take_along_axis(x, x, 0)")
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("IndexError")


@pytest.fixture
def side():
    """A stream that does not wait for the default one, and a way to fill an array on it."""
    from pycuda import driver as cuda

    ballast = to_gpu(np.zeros(SIZE if ON_HOST else 2**29, np.uint8))
    stream = cuda.Stream(NON_BLOCKING)

    def fill(array, byte):
        for _ in range(100):  # keeps a real GPU's stream behind the host
            cuda.memset_d8_async(ballast.ptr, 0, ballast.nbytes, stream)
        cuda.memset_d8_async(array.ptr, byte, array.nbytes, stream)
        assert not stream.is_done()  # or the test could not fail

    yield SimpleNamespace(stream=stream, fill=fill)
    stream.synchronize()


OPERATORS = {
    "a kernel": lambda x: opslab.fractional_max_pool2d(x, (None, None), random_u=0.5),
    "a view": lambda x: opslab.view(x, (1024, -1)),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_work_waits_for_the_producers_stream(side, name):
    x = Foreign(np.zeros((1024, 1024), np.uint8), stream=side.stream.handle)
    OPERATORS[name](x)  # compiles
    side.fill(x.memory, 7)
    assert (OPERATORS[name](x).get() == 7).all()


def test_the_producers_stream_waits_before_it_overwrites_an_input(side):
    x = Foreign(np.zeros(SIZE, np.float32), stream=side.stream.handle)
    y = opslab.exp(x)
    side.fill(x.memory, 0x40)
    side.stream.synchronize()
    assert (y.get() == 1).all()


def test_a_gradients_stream_is_waited_for_too(side):
    _, pullback = opslab.vjp(opslab.view, to_gpu(np.zeros(SIZE, np.float32)), -1)
    grad = Foreign(np.zeros(SIZE, np.float32), stream=side.stream.handle)
    side.fill(grad.memory, 0x40)
    assert (pullback(grad)[0].get().view(np.uint8) == 0x40).all()


def test_a_dropped_result_is_not_reused_while_cupys_stream_reads_it(side, monkeypatch):
    from pycuda import driver as cuda

    class Array(Foreign):
        device = SimpleNamespace(id=0)

    streams = SimpleNamespace(get_current_stream=lambda _: side.stream)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Array, cuda=streams))
    x, copy = Array(np.zeros(SIZE + 1), stream=side.stream.handle), to_gpu(np.zeros(SIZE + 1))
    y = opslab.exp(x)
    side.fill(x.memory, 0)
    cuda.memcpy_dtod_async(copy.ptr, pointer := y.ptr, y.nbytes, side.stream)
    called = []
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code))
    del y
    sys.setprofile(None)
    assert not called  # Ctrl-C would be lost in it
    assert to_gpu(np.full(SIZE + 1, 5.0)).ptr == pointer
    side.stream.synchronize()
    assert (copy.get() == 1).all()


def test_ctrl_c_always_stops_a_loop_and_leaks_nothing():
    assert_clean_exit(
        """
        import gc, signal
        from concurrent.futures import ThreadPoolExecutor
        from opslab.backends.cuda import driver

        # Made on another thread, so that this one has to push a context in every call.
        x = ThreadPoolExecutor().submit(opslab.cuda.to_gpu, np.zeros(9, int), 0).result()
        context = x.opslab_context
        def step():
            opslab.put_along_axis(x, x, 1, 0, "mean")
        def blocks():
            return context._pool.active_blocks - len(context.lowered_flags)
        step()
        before = blocks()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for microseconds in range(1, 2000, 5):
            try:
                signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                for _ in range(10_000):
                    step()
                raise SystemExit("Ctrl-C was lost")
            except KeyboardInterrupt:
                assert driver.pycuda().Context.get_current() is None
        gc.collect()
        assert blocks() == before
        """
    )


def test_uploads_that_outrun_the_gpu_arrive_whole():
    sizes = [5, staging.BUFFER_BYTES - 9, 7, 2 * staging.BUFFER_BYTES + 3, 1]
    sent = [np.arange(size, dtype=np.uint8) + np.uint8(size % 251) for size in sizes]
    for array, expected in zip([to_gpu(x) for x in sent], sent, strict=True):
        assert np.array_equal(array.get(), expected)


def counted(name):
    counter = getattr(driver.library(), f"stand_in_{name}")
    counter.restype = ctypes.c_size_t
    return counter()


@needs_stand_in
def test_calls_neither_wait_nor_allocate_once_warm():
    x = to_gpu(np.ones((400, 9, 9), np.float32))
    indices = to_gpu(np.zeros(x.shape, np.int64))

    def step():
        pools = opslab.fractional_max_pool2d, opslab.fractional_avg_pool2d
        draws = {}, {"per_plane": True}, {"per_plane": True, "sequence": "random"}
        calls = [(pool, {"output_size": 6, "rng": 0, **draw}) for pool in pools for draw in draws]
        for op, options in (opslab.rrelu, {}), (opslab.expm1, {}), *calls:
            opslab.vjp(op, x, **options)[1](1.0)

    step()
    before = counted("synchronisations"), counted("allocations")
    step()
    assert (counted("synchronisations"), counted("allocations")) == before
    opslab.put_along_axis(x, indices, x, 1, "mean")
    assert counted("synchronisations") == before[0] + 1  # to learn whether an index was bad


@needs_stand_in
def test_the_same_windows_are_uploaded_once():
    x, before = to_gpu(np.ones((23, 29))), counted("uploads")
    for _ in range(3):
        y, pullback = opslab.vjp(opslab.fractional_avg_pool2d, x, 17, random_u=0.3)
        pullback(y)
    assert counted("uploads") == before + 1


def test_running_out_of_memory_is_a_memory_error_and_no_more():
    huge = Foreign(np.ones(1), lambda b: np.broadcast_to(b, (2**20, 2**20)))
    with pytest.raises(MemoryError, match="GPU 0 has no room for 8,796,093,022,208 more bytes"):
        opslab.exp(huge)
    assert_same(opslab.exp(to_gpu([0.0])), np.ones(1))


def test_a_second_process_finds_the_kernels_compiled(tmp_path):
    def cached():
        done = python("opslab.exp(opslab.cuda.to_gpu([0.0]))", PYCUDA_CACHE_DIR=str(tmp_path))
        assert done.returncode == 0, done.stderr
        return [(path.name, path.stat().st_mtime_ns) for path in tmp_path.iterdir()]

    first = cached()
    assert len(first) == 1
    assert cached() == first
