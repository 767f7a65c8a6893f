"""Hypothesis strategies: arrays of any shape, dtype and layout, and valid arguments."""

import numpy as np
from hypothesis import strategies as st

from opslab.conformance.case import COMPLEXES, FLOATS, INTEGERS
from tests.ops.helpers import normal

SPECIAL = (0.0, -0.0, np.inf, -np.inf, np.nan)
seeds = st.integers(0, 2**16)


def _strided(x, rng):
    wide = np.zeros([2 * n for n in x.shape], x.dtype)
    return wide[..., *[slice(rng.integers(2), None, 2) for _ in x.shape]]


def _permuted(x, rng):
    order = rng.permutation(x.ndim)
    return x.transpose(order).copy().transpose(np.argsort(order))


def _padded(x, rng):
    return np.zeros([n + 2 for n in x.shape], x.dtype)[..., *[slice(1, -1)] * x.ndim]


def _unaligned(x, rng):
    return np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)


# Each makes room for the values of x, laid out in some way.
LAYOUTS = {
    "C": lambda x, rng: x.copy(),
    "Fortran": lambda x, rng: x.copy("F"),
    "permuted": _permuted,
    "strided": _strided,
    "padded": _padded,
    "reversed": lambda x, rng: x.copy()[..., *[slice(None, None, -1)] * x.ndim],
    "unaligned": _unaligned,
    "big-endian": lambda x, rng: x.astype(
        x.dtype.newbyteorder() if x.dtype.kind in "iufc" else x.dtype
    ),
}


def laid_out(x, layout, seed=0):
    """A writable array with the values of `x`, in the named layout."""
    room = LAYOUTS[layout](x, np.random.default_rng(seed))
    room[...] = x
    return room


@st.composite
def any_layout(draw, x):
    """Read-only, in any layout. Some axes may repeat their first element, by a stride of 0."""
    shape = x.shape
    if x.size and draw(st.integers(0, 4)) == 4:
        x = x[..., *[slice(draw(st.sampled_from([1, None]))) for _ in shape]]
    x = laid_out(x, draw(st.sampled_from(list(LAYOUTS))), draw(seeds))
    return np.broadcast_to(x, shape)


@st.composite
def arrays(draw, shape, dtype, special=SPECIAL):
    """Normal numbers with none, a few or very many special values among them."""
    seed, share = draw(seeds), draw(st.sampled_from([0, 0.05, 0.5]))
    x, rng = normal(shape, dtype, seed), np.random.default_rng(seed + 1)
    if dtype in INTEGERS:
        special = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    for part in (x.real, x.imag) if dtype in COMPLEXES else (x,):
        np.copyto(part, rng.choice(special, shape), "unsafe", rng.random(shape) < share)
    return draw(any_layout(x))


@st.composite
def exact_arrays(draw, shape, dtype, special=SPECIAL):
    """Few distinct values, so there are ties, whose sums and products are exact in any order."""
    if dtype in INTEGERS:
        return draw(arrays(shape, dtype))
    rng = np.random.default_rng(draw(seeds))
    if dtype in COMPLEXES:
        x = rng.choice([0, 1, -1, 1j, -1j, 1 + 1j, 0.5 - 0.5j], shape)
    else:
        special = draw(st.sampled_from([(), special[:2], special]))
        x = rng.choice([-2, -1, -0.5, 0.5, 1, 2, 3, *special], shape)
    return draw(any_layout(np.asarray(x).astype(dtype)))


@st.composite
def gradients(draw, like):
    """Small positive multiples of 1/2: their sums are exact, and never cancel."""
    g = np.random.default_rng(draw(seeds)).integers(1, 7, like.shape) / 2
    dtype = like.dtype.newbyteorder("=") if like.dtype.kind != "V" else like.dtype
    return draw(any_layout(np.asarray(g * (1 + 1j) if dtype.kind == "c" else g).astype(dtype)))


# Lengths straddle the vector widths, so that both the main loops and their tails run.
shapes = st.one_of(
    st.lists(st.integers(0, 5), max_size=4).map(tuple),
    st.tuples(st.integers(1, 3), st.integers(1, 150)),
    st.tuples(st.integers(1, 5000)),
)
real_dtypes = st.sampled_from(FLOATS * 3 + INTEGERS)
number_dtypes = st.sampled_from((FLOATS + COMPLEXES) * 2 + INTEGERS)
open_unit = st.floats(0, 1, exclude_min=True, exclude_max=True)


@st.composite
def pooling_calls(draw, rank):
    """An input and valid options for pooling it, in any mode."""
    longest = 9 if rank == 2 else 5
    size = [draw(st.integers(1, longest)) for _ in range(rank)]
    if draw(st.booleans()):
        size[draw(st.integers(0, rank - 1))] = draw(st.integers(10, 70))
    batch = draw(st.lists(st.sampled_from([1, 2, 3, 2, 0]), max_size=2))
    outputs = [draw(st.integers(1, min(n, 24))) for n in size]
    options = {"output_size": tuple(outputs), "rng": draw(seeds), "per_plane": draw(st.booleans())}
    match draw(st.sampled_from(["disjoint", "kernel", "overlapping", "random"])):
        case "kernel":
            room = [n - m + 1 for n, m in zip(size, outputs, strict=True)]
            options["kernel_size"] = tuple(draw(st.integers(1, most)) for most in room)
        case "overlapping":
            options["overlapping"] = True
        case "random":
            options |= {"sequence": "random", "overlapping": draw(st.booleans())}

    ndim = len(batch) + rank
    axes = tuple(range(len(batch), ndim))
    if draw(st.booleans()):
        axes = options["axes"] = tuple(draw(st.permutations(range(ndim)))[:rank])
    shape = np.moveaxis(np.empty(batch + size), range(-rank, 0), axes).shape
    return draw(arrays(shape, draw(real_dtypes))), axes, options


@st.composite
def index_arrays(draw, shape, length):
    dtype = draw(st.sampled_from(INTEGERS[:2] * 3 + INTEGERS))
    lowest = -length if np.iinfo(dtype).min else 0
    indices = np.random.default_rng(draw(seeds)).integers(lowest, max(length, 1), shape)
    return draw(any_layout(indices.astype(dtype)))


@st.composite
def scatter_shapes(draw):
    """The shape of arr, the axis, whether to broadcast, and the shapes of positions and indices."""
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 4, 2, 3, 0]), min_size=1, max_size=4))
    if len(shape) < 3 and draw(st.booleans()):
        shape[draw(st.integers(0, len(shape) - 1))] = draw(st.integers(5, 40))
    axis, broadcast = draw(st.integers(-len(shape), len(shape) - 1)), draw(st.booleans())
    positions = [n if broadcast else draw(st.integers(min(n, 1), n)) for n in shape]
    positions[axis] = draw(st.sampled_from([1, 2, 3, 5, 8, 0])) if shape[axis] else 0
    index_shape = [draw(st.sampled_from([n, 1])) if broadcast else n for n in positions]
    index_shape[axis] = positions[axis]
    return shape, axis, broadcast, positions, index_shape


@st.composite
def put_calls(draw):
    """Valid positional arguments for put_along_axis."""
    shape, axis, broadcast, positions, index_shape = draw(scatter_shapes())
    dtype = draw(number_dtypes)
    reductions = ["assign", "add", "mul", "mean"] + ["amin", "amax"] * (dtype not in COMPLEXES)
    if draw(st.integers(0, 7)) == 7:
        values_shape = []
    elif broadcast:
        values_shape = [draw(st.sampled_from([n, n, 1])) for n in positions]
        values_shape = values_shape[draw(st.sampled_from([0, 0, 1])) :]
    else:
        values_shape = [n + draw(st.integers(0, 1)) for n in positions]
    values_dtype = dtype if dtype in INTEGERS else draw(st.sampled_from([dtype] * 8 + [*FLOATS]))
    return (
        draw(exact_arrays(shape, dtype)),
        draw(index_arrays(index_shape, shape[axis])),
        # The product of a complex infinity has no agreed value.
        draw(exact_arrays(values_shape, values_dtype, () if dtype in COMPLEXES else SPECIAL)),
        axis,
        draw(st.sampled_from(reductions)),
        draw(st.booleans()),
        broadcast,
    )


@st.composite
def take_calls(draw):
    """Valid positional arguments for take_along_axis."""
    shape, axis, broadcast, _, index_shape = draw(scatter_shapes())
    length = shape[axis]
    if broadcast:
        shape = [draw(st.sampled_from([n, n, 1])) for n in shape]
        shape[axis] = length
    arr = draw(arrays(shape, draw(number_dtypes)))
    return arr, draw(index_arrays(index_shape, length)), axis, broadcast
