"""Asking for the GPU says what is missing, and never falls back to the CPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import opslab
from opslab.backends.cuda import context, driver
from tests.gpu.support import needs_gpu, python

ELSEWHERE = SimpleNamespace(
    __cuda_array_interface__={"version": 3, "shape": (2,), "typestr": "<f4", "data": (4096, False)}
)


def no_library():
    raise OSError


def driver_that_answers(status):
    return lambda: SimpleNamespace(cuInit=lambda flags: status)


@pytest.fixture
def machine(monkeypatch):
    """A machine that has everything, until the test takes one thing away."""
    monkeypatch.setattr(driver, "library", driver_that_answers(0))
    monkeypatch.setattr(driver, "require", driver.require.__wrapped__)
    monkeypatch.setattr(context, "_primary", {})
    monkeypatch.setattr(driver.shutil, "which", lambda name: name)
    for name in ("pycuda", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__spec__=SimpleNamespace()))
    assert opslab.cuda.is_available()
    return monkeypatch


LOSSES = {
    "PyCUDA is not installed: run `pip install pycuda`": lambda machine: machine.setitem(
        sys.modules, "pycuda", None
    ),
    "PyCUDA does not load": lambda machine: machine.setitem(sys.modules, "pycuda.driver", None),
    "nvcc, which compiles the kernels, is not on PATH: install the CUDA toolkit": lambda machine: (
        machine.setattr(driver.shutil, "which", lambda name: None)
    ),
    "driver is not installed": lambda machine: machine.setattr(driver, "library", no_library),
    "finds no GPU": lambda machine: machine.setattr(driver, "library", driver_that_answers(100)),
    "stubs folder": lambda machine: machine.setattr(driver, "library", driver_that_answers(34)),
}


@pytest.mark.parametrize("message", LOSSES)
def test_the_one_missing_thing_is_named(machine, message):
    LOSSES[message](machine)
    assert not opslab.cuda.is_available()
    heading, problem = opslab.cuda.describe().splitlines()
    assert heading == "not available"
    assert message in problem
    for ask in (lambda: opslab.cuda.to_gpu(np.ones(2)), lambda: opslab.exp(ELSEWHERE)):
        with pytest.raises(RuntimeError, match=message):
            ask()


def test_several_missing_things_are_named_at_once(machine):
    for lose in list(LOSSES.values())[:4]:
        lose(machine)
    assert len(driver.missing()) == 3


@needs_gpu
def test_a_hidden_gpu_is_reported():
    done = python("opslab.cuda.to_gpu(np.ones(2))", CUDA_VISIBLE_DEVICES="")
    assert "RuntimeError: opslab cannot use a GPU:\n- the NVIDIA driver finds no GPU" in done.stderr


@needs_gpu
def test_a_gpu_is_described():
    assert "\n  GPU 0: " in opslab.cuda.describe()
