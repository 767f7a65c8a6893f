"""Calls that cover every operator and mode, written once for arrays and for tensors."""

import numpy as np

import opslab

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
    "rrelu learnt": lambda ops, x, v, i: ops.rrelu(x, training=True, noise=v[:, :1]),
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
    "max 1d": pool("max_pool1d", output_size=4, per_plane=True, rng=1),
    "avg 1d": pool("avg_pool1d", output_size=3, kernel_size=3, axes=1, rng=1),
    "amin": put("amin"),
    "amax": put("amax", include_self=False),
}
COMPLEX_CALLS = {
    "assign": put("assign"),
    "add": put("add", deterministic=True),
    "mul": put("mul"),
    "mean": put("mean", include_self=False),
    "put scalar": lambda ops, x, v, i: ops.put_along_axis(x, i, 0.1, -1, "add", broadcast=False),
    "mul alone": put("prod", include_self=False),
    "put corner": lambda ops, x, v, i: ops.put_along_axis(
        x, i, x[:, :2, :5] + v[0, 0], 2, "mul", broadcast=False
    ),
    "put flat": lambda ops, x, v, i: ops.put_along_axis(x, i[0, 0], v[0], None, "sum"),
    "unpool": lambda ops, x, v, i: ops.max_unpool(x[:, :1, :4], i % 6, (2, 3)),
    "take flat": lambda ops, x, v, i: ops.take_along_axis(x, i, None),
    "take": lambda ops, x, v, i: ops.take_along_axis(x, i, -1),
    "take corner": lambda ops, x, v, i: ops.take_along_axis(x, i, 2, broadcast=False),
    "exp": lambda ops, x, v, i: ops.exp(x),
    "expm1": lambda ops, x, v, i: ops.expm1(x),
    "view": lambda ops, x, v, i: ops.view(x, (2, 3, 2, -1)),
    "view_as": lambda ops, x, v, i: ops.view_as(x, x[:, None]),
}
CALLS = REAL_CALLS | COMPLEX_CALLS
