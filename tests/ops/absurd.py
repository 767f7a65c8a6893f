"""Give every argument absurd values, under a cap on memory and time, and print what went amiss.

This runs as a process of its own, so that a crash or a runaway call fails one test and no more.
"""

import resource
import sys
from pathlib import Path

import numpy as np

import opslab

NAN, INF, HUGE = float("nan"), float("inf"), 10**30
JUNK = ["text", object(), 1j, {"a": 1}]
DATA = [
    "text",
    None,
    object(),
    [[1, 2], [3]],
    np.zeros((4, 4, 4), "M8[s]"),
    np.zeros((4, 4, 4), "U1"),
]
FRACTION = [*JUNK, NAN, INF, -1, -1e-9, 1.5, 1e308, HUGE, 10**400, [], [0.5] * 7]
LENGTH = [*JUNK, NAN, 2.5, 0, -1, 2**31, 2**63, HUGE, -HUGE, [], [2] * 7, range(10**12)]
FLAG = ["no", None, np.ones(2, bool), NAN]
WORD = [None, "", "median", 3, ["add"], np.array(["a", "b"])]
AXIS = [*JUNK, NAN, 1.0, 3, -4, 2**63, HUGE, (0, 1)]
RNG = [*JUNK, -1, NAN, 0.5]
OUT = [*JUNK, 0, np.zeros(0)]
INDICES = [*DATA, 0, [], [[[0.5]]], [[[NAN]]], [[[True]]], [[[2**63]]], [[[HUGE]]], [[[-5]]]]
SCHEME = {
    "output_size": LENGTH,
    "kernel_size": LENGTH,
    "random_u": [*FRACTION, 0, 1, np.full((5, 5, 5), 0.5)],
    "sequence": WORD,
    "overlapping": FLAG,
    "rng": RNG,
}
POOL = SCHEME | {
    "x": [*DATA, 1.0, [], np.zeros((4, 4, 0)), np.zeros((4, 4, 4), complex)],
    "per_plane": FLAG,
    "regions": [*JUNK, 0, ((0,), (1,))],
    "axes": [*JUNK, 0, (), (0, 0), (0, HUGE), (0.0, 1.0), (0, 1, 2, 3), range(10**12)],
}
X, AT = np.zeros((4, 4, 4)), np.zeros((4, 4, 1), int)

# Each function, with good arguments and the bad values of each argument.
TABLE = [
    (
        opslab.rrelu,
        {"x": X},
        {
            "x": [*DATA, 1j],
            "lower": [*FRACTION, None],
            "upper": [*FRACTION, None],
            "training": FLAG,
            "sample": WORD,
            "rng": RNG,
            "offset": [*JUNK, None, -1, 0.5, NAN, 2**64, HUGE],
            "noise": [*JUNK, np.ones(3), np.ones((2, 4, 4, 4))],
            "return_noise": FLAG,
            "out": OUT,
        },
    ),
    (opslab.fractional_max_pool2d, {"x": X, "output_size": 2}, POOL | {"return_mask": FLAG}),
    (opslab.fractional_max_pool3d, {"x": X, "output_size": 2}, POOL),
    (opslab.fractional_avg_pool2d, {"x": X, "output_size": 2}, POOL),
    (opslab.fractional_avg_pool3d, {"x": X, "output_size": 2}, POOL),
    (opslab.fractional_max_pool2d, {"x": X}, {"output_ratio": [*FRACTION, 0, 1e-9]}),
    (
        opslab.pooling_regions,
        {"input_size": (4, 4), "output_size": 2},
        SCHEME
        | {
            "input_size": [*JUNK, None, (), (0, 4), (-1, 4), (4.5, 4), (HUGE, 4), range(1, 10**12)],
            "random_u": [*FRACTION, 0, 1],
            "planes": [*JUNK, (-1,), (0.5,), (2**40,), (HUGE,), (0, HUGE), (1,) * 100],
        },
    ),
    (opslab.pooling_regions, {"input_size": (2**50,)}, {"output_size": [2**40]}),
    (
        opslab.Regions,
        {"input_size": (4,), "starts": [[0]], "stops": [[4]]},
        {
            "input_size": [*JUNK, None, (), (HUGE,), (NAN,)],
            "starts": [*JUNK, None, [[HUGE]], [[NAN]], [None]],
            "stops": [*JUNK, None, [[HUGE]], [[2**63]], [np.broadcast_to(4, 2**40)]],
        },
    ),
    (
        opslab.put_along_axis,
        {"arr": X, "indices": AT, "values": 1.0, "axis": 2},
        {
            "arr": [*DATA, 1.0],
            "indices": INDICES,
            "values": [*DATA, 1j, [], 10**400, np.ones((4, 4, 2)), np.ones((2, 4, 4, 1))],
            "axis": AXIS,
            "reduce": WORD,
            "include_self": FLAG,
            "broadcast": FLAG,
            "deterministic": FLAG,
            "out": OUT,
        },
    ),
    (
        opslab.take_along_axis,
        {"arr": X, "indices": AT, "axis": 2},
        {"arr": [*DATA, 1.0], "indices": INDICES, "axis": AXIS, "broadcast": FLAG},
    ),
    (opslab.exp, {"x": X}, {"x": [*DATA, 10**400], "out": OUT}),
    (opslab.expm1, {"x": X}, {"x": DATA, "out": OUT}),
    (
        lambda x, shape: opslab.view(x, shape),
        {"x": X},
        {"shape": [None, 1j, 64.0, (NAN,), (HUGE,), (HUGE, -1), (64, *[1] * 99), range(10**12)]},
    ),
    (lambda shape: opslab.view(X[:0], shape), {}, {"shape": [(0, HUGE), (0, 2**62, 2**62)]}),
    (opslab.nn.RReLU, {}, {"lower": FRACTION, "upper": FRACTION, "sample": WORD, "rng": RNG}),
    (lambda seed: opslab.seed(seed), {}, {"seed": [*JUNK, None, -1, 0.5, NAN]}),
    (lambda threads: opslab.set_num_threads(threads), {}, {"threads": [*JUNK, 0, -1, 0.5, HUGE]}),
    (
        lambda grad_out: opslab.vjp(opslab.rrelu, X)[1](grad_out),
        {},
        {"grad_out": [*DATA, np.ones(3), np.ones((2, 4, 4, 4))]},
    ),
]

# Valid, but the result would take terabytes. MemoryError is the right answer, if it comes at once.
VAST = np.broadcast_to(np.float32(1), (2**20, 2**20))
VAST_INDICES = np.broadcast_to(0, VAST.shape)
TOO_LARGE = {
    "rrelu": lambda: opslab.rrelu(VAST),
    "exp": lambda: opslab.exp(VAST),
    "max pool": lambda: opslab.fractional_max_pool2d(VAST, 2**19),
    "avg pool": lambda: opslab.fractional_avg_pool2d(VAST, 2**19),
    "put": lambda: opslab.put_along_axis(VAST, VAST_INDICES, 1.0, 0),
    "take": lambda: opslab.take_along_axis(VAST, VAST_INDICES, 0),
}


def complaint(call, errors, word=""):
    try:
        call()
    except errors as error:
        return None if word in str(error) else f"the message does not name {word}: {error}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


def attempts():
    for function, good, bad in TABLE:
        for name, values in bad.items():
            for value in values:
                label = f"{function.__name__}({name}={' '.join(repr(value).split())[:60]})"
                # An array of the wrong size may be blamed on the argument that it does not fit.
                word = "" if name == "x" and np.iterable(value) else name
                call = lambda: function(**good | {name: value})  # noqa: B023, E731
                yield label, call, (ValueError, TypeError, IndexError), word
    for label, call in TOO_LARGE.items():
        yield label, call, (MemoryError, ValueError), ""


if __name__ == "__main__":
    opslab.set_num_threads(1)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + 2**29,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    for label, *attempt in attempts():
        print(label, file=sys.stderr, flush=True)  # after a crash, the last one is the cause
        if problem := complaint(*attempt):
            print(f"{label}: {problem[:200]}", flush=True)
