"""What the GPU path needs of this machine, and the few driver calls that PyCUDA lacks."""

import ctypes
import importlib
import importlib.util
import os
import shutil
from functools import cache
from typing import Any

DEFAULT_STREAM = 0
_NO_DEVICE = 100
_POINTER_CONTEXT, _POINTER_DEVICE = 1, 9
_EVENT_WITHOUT_TIMING = 2


@cache
def library() -> ctypes.CDLL:
    """Return the NVIDIA driver's library. Raise OSError if there is none."""
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


@cache
def pycuda() -> Any:
    """Return ``pycuda.driver``, in less time than an import statement takes."""
    return importlib.import_module("pycuda.driver")


def missing() -> list[str]:
    """Return one sentence for each thing that is missing, with how to get it."""
    problems = _driver_problems()
    if importlib.util.find_spec("pycuda") is None:
        problems.append(
            "PyCUDA is not installed: run `pip install pycuda`, which needs the CUDA toolkit "
            "and a C++ compiler"
        )
    elif not problems:
        try:
            importlib.import_module("pycuda.driver")
        except ImportError as error:
            problems.append(
                f"PyCUDA does not load ({error}): rebuild it with "
                "`pip install --force-reinstall --no-cache-dir pycuda`"
            )
    if shutil.which("nvcc") is None:
        problems.append(
            "nvcc, which compiles the kernels, is not on PATH: install the CUDA toolkit "
            "(https://developer.nvidia.com/cuda-downloads) and add its bin folder to PATH"
        )
    return problems


def _driver_problems() -> list[str]:
    # Asked through ctypes, because PyCUDA's own init() crashes on the toolkit's stub library.
    try:
        status = library().cuInit(0)
    except OSError:
        return [
            "the NVIDIA driver is not installed: on a machine with an NVIDIA GPU, get it from "
            "your package manager or https://www.nvidia.com/drivers"
        ]
    if status == _NO_DEVICE:
        return ["the NVIDIA driver finds no GPU: check `nvidia-smi` and CUDA_VISIBLE_DEVICES"]
    if status:
        return [
            f"the NVIDIA driver does not start (CUDA error {status}): check `nvidia-smi`, and "
            "that the toolkit's stubs folder is not on LD_LIBRARY_PATH"
        ]
    return []


@cache
def require() -> None:
    """Raise RuntimeError, naming what is missing, unless kernels can be compiled and run."""
    if problems := missing():
        raise RuntimeError("opslab cannot use a GPU:\n" + "\n".join(f"- {p}" for p in problems))


def call(name: str, *arguments: object) -> None:
    """Call a driver function. Raise RuntimeError if it fails."""
    if status := getattr(library(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def current_context() -> int | None:
    """Return the handle of this thread's context, whichever library set it."""
    handle = ctypes.c_void_p()
    library().cuCtxGetCurrent(ctypes.byref(handle))
    return handle.value


def locate(pointer: int) -> tuple[int, int | None] | None:
    """Return the device and context of an address, or None if it is not GPU memory."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    ask, address = library().cuPointerGetAttribute, ctypes.c_uint64(pointer)
    if ask(ctypes.byref(device), _POINTER_DEVICE, address):
        return None
    ask(ctypes.byref(context), _POINTER_CONTEXT, address)  # memory from a driver pool has none
    return device.value, context.value


def order(first: int, then: int) -> None:
    """Make the stream `then` wait for what `first` holds now. The host does not wait."""
    event = ctypes.c_void_p()
    try:
        call("cuEventCreate", ctypes.byref(event), _EVENT_WITHOUT_TIMING)
        call("cuEventRecord", event, ctypes.c_void_p(first))
        call("cuStreamWaitEvent", ctypes.c_void_p(then), event, 0)
    finally:
        if event:
            library().cuEventDestroy_v2(event)
