"""A layer's generator as a tensor of bytes, which any way of saving a ``state_dict`` can hold."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

_INTEGER = 16  # bytes; the widest number in a NumPy generator's state


def state_of(rng: Any) -> Tensor:
    if isinstance(rng, torch.Generator):
        return rng.get_state()
    parts = [
        value.to_bytes(_INTEGER, "little") if isinstance(value, int) else value.tobytes()
        for _, _, value in _numbers(rng.bit_generator.state)
    ]
    return torch.tensor(list(b"".join(parts)), dtype=torch.uint8, device="cpu")


def load_state(rng: Any, saved: Tensor, name: str) -> None:
    if saved.shape != state_of(rng).shape:
        raise ValueError(
            f"{name} is the state of another kind of generator than this layer's rng; build the "
            "layer as it was built before, or delete that entry"
        )
    saved = saved.to("cpu", torch.uint8)
    if isinstance(rng, torch.Generator):
        rng.set_state(saved)
        return
    state, left = rng.bit_generator.state, bytes(saved.tolist())
    for holder, key, value in _numbers(state):
        if isinstance(value, int):
            holder[key], left = int.from_bytes(left[:_INTEGER], "little"), left[_INTEGER:]
        else:
            holder[key], left = np.frombuffer(left, value.dtype, value.size), left[value.nbytes :]
    rng.bit_generator.state = state


def _numbers(state: dict[str, Any]) -> list[tuple[dict[str, Any], str, Any]]:
    """List the integers and arrays in a state, each with the dict that holds it and its key."""
    found = []
    for key, value in state.items():
        if isinstance(value, dict):
            found += _numbers(value)
        elif not isinstance(value, str):
            found.append((state, key, value))
    return found
