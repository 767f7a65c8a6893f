"""A CUDA context with its memory pool and compiled kernels, usable from any thread.

PyCUDA keeps a stack of contexts of its own, and aborts the process if a thread ends while that
stack holds one. So launches and copies use the driver's stack alone. PyCUDA's is used only to
create its objects, under a lock.
"""

import atexit
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opslab.backends.cuda import compiler, driver

_lock = threading.RLock()
atexit.register(_lock.acquire)  # so that no daemon thread is ended with a context on its stack


class Context:
    """Wraps a PyCUDA context. ``with context:`` makes it current, then restores the old one."""

    def __init__(self, pycuda_context: Any, private: bool) -> None:
        from pycuda import driver as cuda

        self._pycuda = pycuda_context
        self._handle = ctypes.c_void_p(pycuda_context.handle)
        self._process = os.getpid()
        self._modules: dict[tuple[str, np.dtype], Any] = {}
        self._kernels: dict[tuple[str, np.dtype], Any] = {}
        self._pool = self.create(cuda.DeviceMemoryPool)
        with self:
            device, ordinal = cuda.Context.get_device(), ctypes.c_int()
            driver.call("cuCtxGetDevice", ctypes.byref(ordinal))
        self.handle: int = pycuda_context.handle
        self.name = f"GPU {ordinal.value}" + (" (in a private context)" if private else "")
        self._is_default = ordinal.value == 0 and not private
        self.max_blocks: int = 32 * device.multiprocessor_count
        # Never destroyed: at exit PyCUDA would free all this on a thread that cannot.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    @property
    def usable(self) -> bool:
        """False in a forked child."""
        return os.getpid() == self._process

    def __enter__(self) -> None:
        if not self.usable:
            raise RuntimeError(
                "CUDA cannot be used in a process forked after its first use; "
                'start workers with multiprocessing\'s "spawn" method'
            )
        driver.call("cuCtxPushCurrent_v2", self._handle)

    def __exit__(self, *error: object) -> None:
        driver.call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def create(self, factory: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call `factory` with this context on PyCUDA's stack, as its constructors require."""
        with self, _lock:
            self._pycuda.push()
            try:
                return factory(*args, **kwargs)
            finally:
                self._pycuda.pop()

    def adopt_thread(self) -> None:
        """Give a thread with no context the default one, as the CUDA runtime does on first use.

        Slicing a GPUArray needs one. Any other would change PyTorch's current device.
        """
        if self._is_default and self.usable and driver.current_context() is None:
            driver.call("cuCtxSetCurrent", self._handle)

    def stay_current(self) -> None:
        """Do what ``import pycuda.autoprimaryctx`` does, so that PyCUDA's own calls work too."""
        main = threading.current_thread() is threading.main_thread()
        if main and self._pycuda.get_current() is None and self is current():
            self._pycuda.push()
            atexit.register(self._leave)

    def _leave(self) -> None:
        if not self.usable:  # in a forked child pop() fails, and this is what empties the stack
            self._pycuda.detach()
        elif self._pycuda.get_current() is not None:
            self._pycuda.pop()

    def allocate(self, nbytes: int) -> Any:
        """Return memory from the pool. It goes back when the last reference is dropped."""
        return self.create(self._allocate, nbytes)

    def _allocate(self, nbytes: int) -> Any:
        from pycuda import driver as cuda

        try:
            # Whole words: an atomic on the last byte of an array touches the word around it.
            return self._pool.allocate(-(-nbytes // 4) * 4)
        except cuda.MemoryError:
            raise MemoryError(f"{self.name} has no room for {nbytes:,} more bytes") from None
        finally:
            self._hold_one_block()

    def _hold_one_block(self) -> None:
        # Returning memory to an empty pool aborts on a thread that has no PyCUDA context.
        # Nothing else asks for one byte, so this block stays in the pool.
        if not self._pool.held_blocks:
            self._pool.allocate(1).free()

    def release_memory(self) -> None:
        """Give the pool's unused memory back to the driver."""
        self.create(self._release_memory)

    def _release_memory(self) -> None:
        self._pool.free_held()
        self._hold_one_block()

    def kernel(self, kernel: str, dtype: np.dtype) -> Any:
        """Return ``"file.kernel"``, prepared. Its file is compiled once for each dtype."""
        key = kernel, dtype
        if key not in self._kernels:
            self._kernels[key] = self.create(self._prepare, *key)
        return self._kernels[key]

    def _prepare(self, kernel: str, dtype: np.dtype) -> Any:
        from pycuda.compiler import SourceModule

        file, name = kernel.split(".")
        if (file, dtype) not in self._modules:
            self._modules[file, dtype] = SourceModule(
                compiler.source(file), options=compiler.options(dtype), no_extern_c=True
            )
        return self._modules[file, dtype].get_function(name).prepare(compiler.formats(file)[name])


_primary: dict[int, Context] = {}


def primary(device: int) -> Context:
    """Return a device's primary context, the one that PyTorch and CuPy use."""
    if device not in _primary:
        driver.require()
        from pycuda import driver as cuda

        if not 0 <= device < cuda.Device.count():
            raise ValueError(f"device must be from 0 to {cuda.Device.count() - 1}, not {device}")
        with _lock:
            if device not in _primary:
                pycuda_context = cuda.Device(device).retain_primary_context()
                _primary[device] = Context(pycuda_context, private=False)
    return _primary[device]


@cache
def _private(pycuda_context: Any) -> Context:
    return Context(pycuda_context, private=True)


def _find(device: int, handle: int | None) -> Context | None:
    context = primary(device)
    if handle in (None, context.handle):
        return context
    from pycuda import driver as cuda

    from_autoinit = getattr(sys.modules.get("pycuda.autoinit"), "context", None)
    for candidate in (from_autoinit, cuda.Context.get_current()):
        if candidate is not None and candidate.handle == handle:
            with _lock:
                return _private(candidate)
    return None


def current() -> Context:
    """Return the context that this thread is using, or else the first GPU's."""
    driver.require()
    handle, device = driver.current_context(), ctypes.c_int()
    if handle is not None:
        driver.call("cuCtxGetDevice", ctypes.byref(device))
    return _find(device.value, handle) or primary(device.value)


def owner(pointer: int, name: str) -> Context:
    """Return the context that holds an address. `name` is the argument, for messages."""
    driver.require()
    place = driver.locate(pointer)
    if place is None:
        raise ValueError(f"{name} has __cuda_array_interface__, but is not in a GPU's memory")
    context = _find(*place)
    if context is None:
        raise ValueError(
            f"{name} is in a private CUDA context that is not current on this thread; "
            "push that context, or create the array under `import pycuda.autoprimaryctx`"
        )
    return context


def release_memory() -> None:
    """Give the unused memory of every primary context's pool back to the driver."""
    for context in list(_primary.values()):
        context.release_memory()
