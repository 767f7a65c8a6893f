"""Calls that cover every operator and mode, written once for arrays and for tensors."""

import numpy as np
import pytest

import opslab

torch = pytest.importorskip("torch", reason="the bridge needs PyTorch")

INDICES = np.array([[[0, 0, -1, 2]], [[1, 3, 3, 3]]])
REGIONS = opslab.Regions((6, 7), ([0, 2, 3], [0, 1]), ([3, 4, 6], [5, 7]))
PLANE_REGIONS = opslab.pooling_regions((6, 7), 4, planes=(2,), rng=0)


def pool(name, **options):
    return lambda ops, x, v, i: getattr(ops, f"fractional_{name}")(x, **options)


def put(reduce, **options):
    return lambda ops, x, v, i: ops.put_along_axis(x, i, v, 2, reduce, **options)


# Each takes the module to call (opslab or opslab.torch), x (2, 6, 7), values (6, 4) and indices.
REAL_CALLS = {
    "rrelu": lambda ops, x, v, i: ops.rrelu(x, training=True, rng=1, offset=3),
    "rrelu divisor": lambda ops, x, v, i: ops.rrelu(
        x, 0.1, 1, training=True, sample="divisor", rng=1, return_noise=True
    ),
    "rrelu eval": lambda ops, x, v, i: ops.rrelu(x, training=False),
    "rrelu noise": lambda ops, x, v, i: ops.rrelu(x, training=True, noise=0.1),
    "max": pool("max_pool2d", output_size=(4, None), rng=1, return_mask=True),
    "max kernel": pool("max_pool2d", output_ratio=0.7, kernel_size=2, random_u=0.3),
    "max u per plane": pool("max_pool2d", output_size=4, random_u=[[0.1, 0.9], [0.7, 0.2]]),
    "max graham": pool(
        "max_pool2d", output_size=4, sequence="random", overlapping=True, per_plane=True, rng=1
    ),
    "max regions": pool("max_pool2d", regions=PLANE_REGIONS),
    "max axes": pool("max_pool2d", output_size=(5, 1), axes=(-1, 0), rng=1),
    "max 3d": pool("max_pool3d", output_size=(1, 4, 5), rng=1),
    "avg regions": pool("avg_pool2d", regions=REGIONS),
    "avg 3d": pool("avg_pool3d", output_size=(2, 4, 5), overlapping=True, rng=1),
    "amin": put("amin"),
    "amax": put("amax", include_self=False),
}
COMPLEX_CALLS = {
    "assign": put("assign"),
    "add": put("add", deterministic=True),
    "mul": put("mul"),
    "mean": put("mean", include_self=False),
    "put scalar": lambda ops, x, v, i: ops.put_along_axis(x, i, 0.1, -1, "add", broadcast=False),
    "take": lambda ops, x, v, i: ops.take_along_axis(x, i, -1),
    "take corner": lambda ops, x, v, i: ops.take_along_axis(x, i, 2, broadcast=False),
    "exp": lambda ops, x, v, i: ops.exp(x),
    "expm1": lambda ops, x, v, i: ops.expm1(x),
    "view": lambda ops, x, v, i: ops.view(x, (2, 3, 2, -1)),
    "view_as": lambda ops, x, v, i: ops.view_as(x, x[:, None]),
}
CALLS = REAL_CALLS | COMPLEX_CALLS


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
