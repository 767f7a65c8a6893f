"""A CUDA context with its memory pool and compiled kernels, usable from any thread.

PyCUDA keeps a stack of contexts of its own, and aborts the process if a thread ends while that
stack holds one. So launches and copies use the driver's stack alone. PyCUDA's is used only to
create its objects, under a lock.

Ctrl-C can strike as any call returns. So each push stands inside the ``try`` whose ``finally``
pops, and no finaliser runs Python code, where the exception would be lost.
"""

import atexit
import ctypes
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np

from opslab.backends.cuda import compiler, driver
from opslab.backends.cuda.staging import Staging
from opslab.backends.cuda.structs import Macros

_lock = threading.RLock()
atexit.register(_lock.acquire)  # so that no daemon thread is ended with a context on its stack


class Context:
    """Wraps a PyCUDA context."""

    def __init__(self, pycuda_context: Any, private: bool) -> None:
        cuda = driver.pycuda()
        self.handle: int = pycuda_context.handle
        self.usable = True  # but not in a forked child
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: setattr(self, "usable", False))
        self.lowered_flags: list[Any] = []  # words of memory that hold 0, for scatters to borrow
        self._pycuda = pycuda_context
        self._modules: dict[tuple[str, np.dtype, Macros], Any] = {}
        self._kernels: dict[tuple[str, np.dtype, Macros], Any] = {}
        self._readers: dict[int, tuple[weakref.ref, dict[int, Any]]] = {}
        self._dropped: deque[weakref.ref] = deque()
        self._pool = self.create(cuda.DeviceMemoryPool)
        device, ordinal = self.run(cuda.Context.get_device), ctypes.c_int()
        self.run(driver.call, "cuCtxGetDevice", ctypes.byref(ordinal))
        self.ordinal = ordinal.value
        self.name = f"GPU {self.ordinal}" + (" (in a private context)" if private else "")
        self._is_default = self.ordinal == 0 and not private
        self.max_blocks: int = 32 * device.multiprocessor_count
        # Never destroyed: at exit PyCUDA would free all this on a thread that cannot.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    @cached_property
    def staging(self) -> Staging:
        return self.create(Staging)

    def run(self, work: Callable[..., Any], *args: Any) -> Any:
        """Call `work` with this context current."""
        if self.usable and driver.current_context() == self.handle:
            return work(*args)
        return self._run_pushed(work, *args)

    def _run_pushed(self, work: Callable[..., Any], *args: Any) -> Any:
        if not self.usable:
            raise RuntimeError(
                "CUDA cannot be used in a process forked after its first use; "
                'start workers with multiprocessing\'s "spawn" method'
            )
        library, handle = driver.library(), ctypes.c_void_p(self.handle)
        pop, popped = library.cuCtxPopCurrent_v2, ctypes.byref(ctypes.c_void_p())
        try:
            library.cuCtxPushCurrent_v2(handle)  # if this fails, so does the work
            return work(*args)
        finally:
            pop(popped)

    def create(self, factory: Callable[..., Any], *args: Any) -> Any:
        """Call `factory` with this context on PyCUDA's stack, as its constructors require."""
        if self.usable and self._pycuda.get_current() == self._pycuda:
            with _lock:
                return self.run(factory, *args)
        return self._run_pushed(self._create_pushed, factory, *args)

    def _create_pushed(self, factory: Callable[..., Any], *args: Any) -> Any:
        with _lock:
            try:
                self._pycuda.push()
                return factory(*args)
            finally:
                self._pycuda.pop()

    def adopt_thread(self) -> None:
        """Give a thread with no context the default one, as the CUDA runtime does on first use.

        Slicing a GPUArray needs one. Any other would change PyTorch's current device.
        """
        if self._is_default and self.usable and driver.current_context() is None:
            driver.call("cuCtxSetCurrent", ctypes.c_void_p(self.handle))

    def stay_current(self) -> None:
        """Do what ``import pycuda.autoprimaryctx`` does, so that PyCUDA's own calls work too."""
        main = threading.current_thread() is threading.main_thread()
        if main and self._pycuda.get_current() is None and self is current():
            atexit.register(self._leave)
            self._pycuda.push()

    def _leave(self) -> None:
        if not self.usable:  # in a forked child pop() fails, and this is what empties the stack
            self._pycuda.detach()
        elif self._pycuda.get_current() is not None:
            self._pycuda.pop()

    def allocate(self, nbytes: int) -> Any:
        """Return memory from the pool. It goes back when the last reference is dropped."""
        return self.create(self._allocate, nbytes)

    def _allocate(self, nbytes: int) -> Any:
        try:
            # Whole words: an atomic on the last byte of an array touches the word around it.
            return self._pool.allocate(-(-nbytes // 4) * 4)
        except driver.pycuda().MemoryError:
            raise MemoryError(f"{self.name} has no room for {nbytes:,} more bytes") from None
        finally:
            self._hold_one_block()
            if self._dropped:
                self._wait_for_readers()

    def note_readers(self, result: Any, streams: dict[int, Any]) -> None:
        """Once `result` is dropped, reuse no memory until these streams have done reading it."""
        if "_watch" not in vars(result):
            result._watch = id(watch := weakref.ref(result, self._dropped.append))
            self._readers[result._watch] = watch, {}
        self._readers[result._watch][1].update(streams)

    def _wait_for_readers(self) -> None:
        while self._dropped:
            for stream in self._readers[id(self._dropped[0])][1]:
                driver.order(stream, driver.DEFAULT_STREAM)
            del self._readers[id(self._dropped.popleft())]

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

    def kernel(self, kernel: str, dtype: np.dtype, macros: Macros) -> Any:
        """Return ``"file.kernel"``, prepared. Each build of its file is compiled once."""
        key = kernel, dtype, macros
        return self._kernels.get(key) or self._kernels.setdefault(
            key, self.create(self._prepare, *key)
        )

    def _prepare(self, kernel: str, dtype: np.dtype, macros: Macros) -> Any:
        from pycuda.compiler import SourceModule

        file, name = kernel.split(".")
        if (key := (file, dtype, macros)) not in self._modules:
            options = compiler.options(dtype, macros)
            self._modules[key] = SourceModule(
                compiler.source(file), options=options, no_extern_c=True
            )
        return self._modules[key].get_function(name).prepare(compiler.formats(file)[name])


_primary: dict[int, Context] = {}


def primary(device: int) -> Context:
    """Return a device's primary context, the one that PyTorch and CuPy use."""
    if device not in _primary:
        driver.require()
        cuda = driver.pycuda()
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
    from_autoinit = getattr(sys.modules.get("pycuda.autoinit"), "context", None)
    for candidate in (from_autoinit, driver.pycuda().Context.get_current()):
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
