"""Where the bridge's draws come from: PyTorch's CPU generator, or the caller's ``rng``.

Inside a graph, a draw is an op of its own. It starts from bits that PyTorch has drawn, from an
integer seed, or from a handle to any other ``rng``, such as a Generator.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opslab._rng import RngLike

_this_thread = threading.local()
_handled: dict[int, RngLike] = {}  # kept for good, as compiled code is
# Each draw by handle claims to change this tensor, so a compiler may not merge or reorder them.
_turn = torch.zeros((), dtype=torch.int64, device="cpu")


def random_bits() -> Tensor:
    """Draw 53 bits, enough for a key or a seed, from PyTorch's generator."""
    return torch.randint(2**53, (), device="cpu")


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


def checked(rng: RngLike) -> RngLike:
    """Refuse an ``rng`` that is PyTorch's kind, or that would spoil a recomputed forward pass."""
    if isinstance(rng, torch.Generator):
        raise TypeError("rng must be None, a seed or a NumPy Generator, not a torch.Generator")
    advances = isinstance(rng, (np.random.Generator, np.random.BitGenerator))
    if advances and torch._C._current_graph_task_id() != -1:  # a backward pass is running
        raise RuntimeError(
            "checkpointing cannot replay the draws of a NumPy Generator or a seeded layer, so the "
            "gradient would be wrong. Leave rng=None, and seed with torch.manual_seed"
        )
    return rng


def define_draw(
    name: str, arguments: str, draw: Callable[..., Tensor], fake: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    """Register ``draw(rng, *arguments)`` as an op. Return a function that tracers can follow."""

    def run(source: Tensor, seed: int | None, handle: int | None, *args: Any) -> Tensor:
        if handle is not None:
            return draw(_handled[handle], *args)
        return draw(seeded(source) if seed is None else seed, *args)

    schema = f"(Tensor(a!) source, SymInt? seed, int? handle{arguments}) -> Tensor"
    op = torch.library.custom_op(f"opslab::{name}", run, mutates_args=("source",), schema=schema)
    op.register_fake(lambda source, seed, handle, *args: fake(source, *args))

    def traceable(rng: RngLike, *args: Any) -> Tensor:
        if rng is None:
            return op(random_bits(), None, None, *args)
        if isinstance(rng, (int, torch.SymInt)) and rng < 2**63:
            return op(torch.zeros_like(_turn), rng, None, *args)
        return op(_turn, None, _handle_of(rng), *args)

    return traceable


@torch.compiler.assume_constant_result
def _handle_of(rng: RngLike) -> int:
    _handled[id(rng)] = rng
    return id(rng)
