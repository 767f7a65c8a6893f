"""Finding a GPU and moving arrays to it. The operators then run wherever their input is."""

import ctypes
import re
import subprocess
from typing import Any

from opslab._checks import integer
from opslab._dtypes import native
from opslab.backends import CPU
from opslab.backends.cuda import CudaBackend, context, driver, select
from opslab.backends.protocol import on_gpu

__all__ = ["describe", "is_available", "release_memory", "to_gpu"]


def is_available() -> bool:
    """Tell whether PyCUDA, nvcc, the NVIDIA driver and a GPU are all there.

    Examples
    --------
    >>> import opslab
    >>> opslab.cuda.is_available() == opslab.cuda.describe().startswith("available")
    True
    """
    return not driver.missing()


def describe() -> str:
    """List the GPUs and the tools' versions, or else what is missing and how to get it."""
    if problems := driver.missing():
        return "\n  ".join(["not available", *problems])
    import pycuda
    from pycuda.driver import Device

    version = ctypes.c_int()
    driver.call("cuDriverGetVersion", ctypes.byref(version))
    banner = subprocess.run(["nvcc", "--version"], capture_output=True, text=True).stdout
    release = re.search(r"release ([\d.]+)", banner)
    lines = [
        f"available, with PyCUDA {pycuda.VERSION_TEXT}, nvcc {release[1] if release else '?'} "
        f"and a driver for CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    ]
    for number in range(Device.count()):
        device = Device(number)
        major, minor = device.compute_capability()
        memory = device.total_memory() / 2**30
        lines.append(f"GPU {number}: {device.name()} (sm_{major}{minor}, {memory:.0f} GiB)")
    return "\n  ".join(lines)


def to_gpu(x: Any, device: int | None = None) -> Any:
    """Copy an array to a GPU.

    On the main thread it also does what ``import pycuda.autoprimaryctx`` does, unless PyCUDA has
    a context already, so that GPUArray's own arithmetic and your own kernels work.

    Parameters
    ----------
    x : array_like
        In any layout. An array that is on a GPU already is wrapped, not copied.
    device : int, optional
        By default, the GPU that this thread is using, or else the first.

    Returns
    -------
    pycuda.gpuarray.GPUArray
        Its ``get()`` copies it back.

    Raises
    ------
    RuntimeError
        If there is no GPU, driver, PyCUDA or nvcc. The message says which.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> x = np.array([-4.0, 2.0])
    >>> if opslab.cuda.is_available():
    ...     y = opslab.rrelu(opslab.cuda.to_gpu(x), rng=0)
    ...     assert (y.get() == opslab.rrelu(x, rng=0)).all()
    """
    wanted = None if device is None else context.primary(integer(device, "device", 0))
    if on_gpu(x):
        backend = CudaBackend(select(x).context)
        if wanted not in (None, backend.context):
            raise ValueError(f"x is on {backend.context.name}; to move it, go through the host")
        array = backend.asarray(x, "x")
    else:
        host = CPU.asarray(x, "x")
        if host.dtype.hasobject:
            raise TypeError(f"x has dtype {host.dtype}; Python objects cannot go to a GPU")
        backend = CudaBackend(wanted or context.current())
        array = backend.upload(host.astype(native(host.dtype), order="C", copy=False))
    backend.context.stay_current()
    return backend.export(array)


def release_memory() -> None:
    """Give back the GPU memory that opslab keeps for reuse, so that other libraries can have it."""
    context.release_memory()
