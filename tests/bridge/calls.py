"""Tensors for the calls of `tests.calls`, and ways to compare their results."""

import numpy as np
import pytest

from tests.calls import CALLS, COMPLEX_CALLS, INDICES  # noqa: F401

torch = pytest.importorskip("torch", reason="the bridge needs PyTorch")


def operands(dtype=torch.float64, device="cpu", batch=2):
    """Make x and values, which require gradients if they can, and indices."""
    generator = torch.Generator().manual_seed(0)
    wide = torch.complex128 if dtype.is_complex else torch.float64
    x, values = (
        torch.randn(shape, generator=generator, dtype=wide).to(device, dtype)
        for shape in ((batch, 6, 7), (6, 4))
    )
    inexact = dtype.is_complex or dtype.is_floating_point
    indices = torch.tensor(np.resize(INDICES, (batch, 1, 4)), device=device)
    return x.requires_grad_(inexact), values.requires_grad_(inexact), indices


def outputs(result):
    return result if isinstance(result, tuple) else (result,)


def with_gradients(result, *inputs):
    """List a call's outputs, then its gradients for an upstream gradient that varies."""
    y = outputs(result)[0]
    g = torch.linspace(-1, 2, y.numel()).reshape(y.shape) * (1 + 2j if y.is_complex() else 1)
    grads = torch.autograd.grad(y, inputs, g.to(y.device, y.dtype), materialize_grads=True)
    return *outputs(result), *grads


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
