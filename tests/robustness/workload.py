"""A seeded call of every operator, forward and backward, to repeat under hard conditions."""

import hashlib

import numpy as np

import opslab

THREADED = 128  # planes enough for every kernel to use its threads


def calls(planes, side=48, dtype=np.float32):
    """By name, an operator and its arguments."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((planes, side, side), dtype)
    x[:, 0] *= 1e-40  # subnormals show whether a library has switched on flush-to-zero
    z = x + 1j * x[:, ::-1]
    index = rng.integers(side, size=x.shape)
    pooling = {"output_ratio": 0.7, "rng": 1}
    return {
        "rrelu": (opslab.rrelu, (x,), {"rng": 1}),
        "rrelu_eval": (opslab.rrelu, (x,), {"training": False}),
        "rrelu_half": (opslab.rrelu, (x.astype(np.float16),), {"rng": 1}),
        "max_pool": (opslab.fractional_max_pool2d, (x,), pooling),
        "avg_pool": (opslab.fractional_avg_pool2d, (x,), pooling),
        **{
            reduce: (opslab.put_along_axis, (x, index, -x, 1, reduce), {})
            for reduce in ("assign", "add", "mul", "mean", "amax")
        },
        "take": (opslab.take_along_axis, (x, index, 2), {}),
        "exp": (opslab.exp, (z,), {}),
        "expm1": (opslab.expm1, (x,), {}),
        "view": (opslab.view, (x, (-1,)), {}),
    }


NAMES = list(calls(1))


def forward_and_backward(op, args, options):
    out, pullback = opslab.vjp(op, *args, **options)
    return [op(*args, **options), out, *(grad for grad in pullback(out) if grad is not None)]


def fingerprint(planes=THREADED):
    """A hash of the bits of every result."""
    digest = hashlib.sha1()
    for call in calls(planes).values():
        for result in forward_and_backward(*call):
            digest.update(result.tobytes())
    return digest.hexdigest()


def unseeded_draws():
    """What the global generator gives RReLU and pooling next."""
    slopes = opslab.rrelu(-np.ones(4))
    edges = opslab.pooling_regions((100,), 70, sequence="random").starts[0]
    return slopes.tobytes().hex(), str(edges.tolist())
