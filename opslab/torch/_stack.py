"""What PyTorch is doing around the present call."""

import traceback
from collections.abc import Iterator
from types import FrameType

import torch


def _frames() -> Iterator[FrameType]:
    return iter([frame for frame, _ in traceback.walk_stack(None)])


def in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def in_checkpoint() -> bool:
    return any(frame.f_globals.get("__name__") == "torch.utils.checkpoint" for frame in _frames())


def running_module() -> str | None:
    """Name the innermost running module, as the outermost one that holds it does."""
    modules = [
        frame.f_locals.get("self") for frame in _frames() if frame.f_code.co_name == "_call_impl"
    ]
    for model in reversed(modules):
        model = getattr(model, "_orig_mod", model)  # torch.compile's wrapper
        for name, module in model.named_modules() if isinstance(model, torch.nn.Module) else ():
            if module is modules[0]:
                return name or None
    return None
