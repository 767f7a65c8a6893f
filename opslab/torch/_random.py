"""Where the bridge's draws come from: PyTorch's CPU generator, or the caller's ``rng``.

Inside a graph, a draw is an op of its own. It starts from bits that PyTorch has drawn, from an
integer seed, or from a handle to any other ``rng``, such as a Generator.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._functorch import config as aot_config
from torch._guards import TracingContext
from torch.fx import traceback as fx_traceback
from torch.utils.checkpoint import CheckpointPolicy

from opslab._rng import RngLike, new_key
from opslab.ops.scheme import Geometry, checked_u
from opslab.torch._autograd import transforms_active
from opslab.torch._memory import array
from opslab.torch._stack import in_backward

_ADVANCING = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, torch.Generator)
_this_thread = threading.local()
_handled: dict[int, RngLike] = {}  # kept for good, as compiled code is
# Each draw by handle claims to change this tensor, so a compiler may not merge or reorder them.
_turn = torch.zeros((), dtype=torch.int64, device="cpu")


def random_bits(generator: torch.Generator | None = None) -> Tensor:
    """Draw 53 bits, enough for a key or a seed, from one of PyTorch's generators."""
    if generator is None:
        return torch.randint(2**53, (), device="cpu")
    return torch.randint(2**53, (), generator=generator, device=generator.device).cpu()


def seeded(seed: Tensor) -> np.random.Generator:
    """Restart this thread's generator, which is several times quicker than making a new one."""
    if not hasattr(_this_thread, "generator"):
        _this_thread.generator = np.random.Generator(np.random.PCG64())
    _this_thread.generator.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": seed.item(), "inc": 1},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return _this_thread.generator


def _is_pytorchs(rng: RngLike) -> bool:
    """Also refuse an ``rng`` that would spoil a recomputed forward pass."""
    if rng is None or rng is torch.default_generator:
        return True
    if isinstance(rng, _ADVANCING) and in_backward():
        raise RuntimeError(
            "checkpointing cannot replay the draws of a Generator or a seeded layer, so the "
            "gradient would be wrong. Leave rng=None, and seed with torch.manual_seed"
        )
    return isinstance(rng, torch.Generator)


def key(rng: RngLike) -> int:
    return int(random_bits(rng)) if _is_pytorchs(rng) else new_key(rng)


def numpy_rng(rng: RngLike) -> RngLike:
    """Return what NumPy code is to draw from."""
    return seeded(random_bits(rng)) if _is_pytorchs(rng) else rng


def _edges(geometry: Geometry, u: Tensor | None, rng: RngLike) -> Tensor:
    numbers = None if u is None else checked_u(array(u), len(geometry.lengths))
    table = geometry.draw(numbers, rng).table_for(geometry.planes)
    return torch.from_numpy(table.reshape(*geometry.planes, *table.shape[1:]).copy())


class _PerSample(torch.autograd.Function):
    """``draw(*operands)``, and under vmap once for each sample, if any differs between them."""

    @staticmethod
    def forward(draw: Callable[..., Tensor], *operands: Tensor | None) -> Tensor:
        return draw(*operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.mark_non_differentiable(output)

    @staticmethod
    def vmap(info: Any, dims: Any, draw: Callable[..., Tensor], *operands: Any) -> Any:
        columns = [
            [x] * info.batch_size if dim is None else x.unbind(dim)
            for x, dim in zip(operands, dims[1:], strict=True)
        ]
        return torch.stack([_PerSample.apply(draw, *row) for row in zip(*columns, strict=True)]), 0


def _source(rng: RngLike) -> Tensor | None:
    """Draw bits, so that vmap applies its ``randomness``. A seed always gives the same draw."""
    if _is_pytorchs(rng):
        return random_bits(rng)
    return random_bits(torch.Generator()) if isinstance(rng, _ADVANCING) else None


def key_per_sample(rng: RngLike) -> Tensor:
    if _is_pytorchs(rng):
        return random_bits(rng)
    return _PerSample.apply(lambda _: torch.tensor(new_key(rng)), _source(rng))


def edges_per_sample(geometry: Geometry, u: Tensor | None, rng: RngLike) -> Tensor:
    def draw(source: Tensor | None, u: Tensor | None) -> Tensor:
        return _edges(geometry, u, seeded(source) if source is not None and own else rng)

    own = u is None and _is_pytorchs(rng)
    return _PerSample.apply(draw, _source(rng) if u is None else None, u)


def _graph_rng(seed: int | None, handle: int | None) -> RngLike:
    """Find an op's ``rng``, which is None if it is to use its bits."""
    if handle is None:
        return seed
    if handle not in _handled:
        raise RuntimeError(
            "this program holds an opslab layer or Generator of the process that made it; "
            "export with rng=None or a seed"
        )
    return _handled[handle]


@torch.library.custom_op(
    "opslab::draw_key",
    mutates_args=("source",),
    schema="(Tensor(a!) source, SymInt? seed, int? handle) -> Tensor",
)
def _draw_key(source: Tensor, seed: int | None, handle: int | None) -> Tensor:
    rng = _graph_rng(seed, handle)
    return source.clone() if rng is None else torch.tensor(key(rng), device="cpu")


@torch.library.custom_op(
    "opslab::draw_edges",
    mutates_args=("source",),
    schema="(Tensor(a!) source, SymInt? seed, int? handle, Tensor? u, SymInt[] shape, int[] axes, "
    "SymInt[] output_size, SymInt[]? kernel_size, str sequence, bool overlapping, bool per_plane) "
    "-> Tensor",
)
def _draw_edges(source: Tensor, seed: int | None, handle: int | None, u: Any, *args: Any) -> Tensor:
    rng = _graph_rng(seed, handle)
    return _edges(_geometry(u, *args), u, seeded(source) if rng is None else numpy_rng(rng))


def _geometry(u: Any, shape: Any, axes: Any, counts: Any, kernels: Any, *variant: Any) -> Geometry:
    sequence, overlapping, per_plane = variant
    batch = tuple([length for axis, length in enumerate(shape) if axis not in axes])
    planes = batch if per_plane or (u is not None and u.ndim > 1) else ()
    sizes = tuple([shape[axis] for axis in axes]), tuple(counts), tuple(kernels or [0] * len(axes))
    return Geometry(*sizes, sequence, overlapping, planes)


@_draw_edges.register_fake
def _(source: Tensor, seed: int | None, handle: int | None, *args: Any) -> Tensor:
    geometry = _geometry(*args)
    return source.new_empty((*geometry.planes, 2, sum(geometry.counts)))


_draw_key.register_fake(lambda source, seed, handle: torch.empty_like(source))


def key_in_graph(rng: RngLike) -> Tensor:
    return _draw_in_graph("draw_key", *_in_graph(rng))


def edges_in_graph(geometry: Geometry, u: Tensor | None, rng: RngLike) -> Tensor:
    if torch.jit.is_tracing():
        raise NotImplementedError(
            "torch.jit.trace would tie opslab's fractional pooling to one input size, in silence; "
            "use torch.export or torch.compile"
        )
    lengths, counts, kernels, sequence, overlapping, planes = geometry
    axes = tuple(range(len(planes), len(planes) + len(lengths)))
    settings = (*planes, *lengths), axes, counts, kernels, sequence, overlapping, True
    # With u nothing is drawn, so any seed does, and PyTorch's generator stays put.
    return _draw_in_graph("draw_edges", *_in_graph(rng if u is None else 0), u, *settings)


def _in_graph(rng: RngLike) -> tuple[Any, int | None, Tensor | None]:
    if rng is None or (isinstance(rng, (int, torch.SymInt)) and rng < 2**63):
        return rng, None, None
    return None, _handle_of(rng), _turn


@torch.compiler.assume_constant_result
def _handle_of(rng: RngLike) -> int:
    _handled[id(rng)] = rng
    return id(rng)


@torch.compiler.allow_in_graph
def _draw_in_graph(name: str, seed: Any, handle: Any, turn: Any, *args: Any) -> Tensor:
    """Call a draw's op. Of its arguments, only the first, ``u``, can be a tensor."""
    if handle is not None and transforms_active():
        raise NotImplementedError(
            "under torch.compile, torch.func cannot transform a draw from a Generator or a seeded "
            "opslab layer; leave rng=None"
        )
    # In here, older releases of PyTorch answer False to torch.compiler.is_compiling().
    if seed is None and aot_config.activation_memory_budget == 0 and TracingContext.try_get():
        raise RuntimeError(
            "with activation_memory_budget=0, the backward pass would make opslab's draws anew, "
            "and the gradient would be wrong; give a budget above 0"
        )

    def draw(source: Tensor, *u: Tensor | None) -> Tensor:
        op = getattr(torch.ops.opslab, name).default
        return op(source.clone() if turn is None else source, seed, handle, *u, *args[1:])

    with _never_recomputed():
        source = turn
        if source is None:
            source = random_bits() if seed is None else torch.tensor(0, device="cpu")
        if transforms_active():
            return _PerSample.apply(draw, source, *args[:1])
        return draw(source, *args[:1])


@contextmanager
def _never_recomputed() -> Iterator[None]:
    """A compiler that saved memory by running a draw again would get another one."""
    meta = fx_traceback.current_meta
    before = meta.copy()
    try:
        meta["recompute"] = CheckpointPolicy.MUST_SAVE
        yield
    finally:
        meta.clear()
        meta.update(before)
