"""The layers of `opslab.nn` as PyTorch modules."""

import inspect
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import opslab.nn
from opslab._checks import flag
from opslab._rng import RngLike
from opslab.torch._generator_state import load_state, state_of
from opslab.torch._host import call
from opslab.torch._memory import array
from opslab.torch.functions import keyword_only

_STATE = "rng_state"


class _Module(nn.Module):
    """Takes its checked settings, as attributes, and its generator from an opslab layer."""

    _layer: ClassVar[type[opslab.nn.Layer]]
    rng: RngLike

    def __init__(self, rng: RngLike, **settings: Any) -> None:
        super().__init__()
        pytorchs = isinstance(rng, torch.Generator)
        settings = {name: _plain(value) for name, value in settings.items()}
        layer = self._layer(rng=None if pytorchs else rng, **settings)
        self._names = (*layer._names, "rng")
        for name in layer._names:
            setattr(self, name, getattr(layer, name))
        self.rng = rng if pytorchs else layer.rng

    def forward(self, x: Tensor) -> Any:
        if isinstance(x, torch.fx.Proxy) and (path := x.tracer.path_of_module(self)):
            return x.tracer.create_proxy("call_module", path, (x,), {})  # like PyTorch's own layers
        return call(self._layer.operator, x, **self._arguments(x))

    def _arguments(self, x: Tensor) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def __repr__(self) -> str:
        settings = {name: getattr(self, name) for name in self._names if name != "rng"}
        return f"opslab.torch.{self._layer(rng=None, **settings)!r}"

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.rng is not None:
            destination[prefix + _STATE] = state_of(self.rng)

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        # The entry is optional both ways, so that weights move between seeded and unseeded models.
        state = state_dict.pop(prefix + _STATE, None)
        if state is not None and self.rng is not None:
            load_state(self.rng, state, prefix + _STATE)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def __prepare_scriptable__(self) -> None:
        raise NotImplementedError(
            "torch.jit.script cannot compile opslab's layers; use torch.export or torch.compile"
        )


def _plain(setting: Any) -> Any:
    """Turn NumPy numbers into Python's: a compiler takes the first for data, not for constants."""
    if isinstance(setting, (tuple, list)):
        return tuple(map(_plain, setting))
    if isinstance(setting, Tensor):
        setting = array(setting.cpu())
    return setting.tolist() if isinstance(setting, (np.generic, np.ndarray)) else setting


class RReLU(_Module):
    """`opslab.nn.RReLU` as a module: :math:`y = ax` where :math:`x < 0`, and :math:`x` elsewhere.

    With no ``rng`` its slopes follow ``torch.manual_seed``. With ``inplace`` it overwrites its
    input, as ``torch.nn.RReLU`` does.

    Examples
    --------
    >>> import torch
    >>> RReLU(0.25, 0.75).eval()(torch.tensor([-2.0, 2.0]))
    tensor([-1.,  2.])
    """

    _layer = opslab.nn.RReLU
    inplace = False

    def __init__(
        self,
        lower: float = 1 / 8,
        upper: float = 1 / 3,
        inplace: bool = False,
        *,
        sample: str = "slope",
        rng: RngLike = None,
    ) -> None:
        super().__init__(rng, lower=lower, upper=upper, sample=sample)
        self.inplace = flag(inplace, "inplace")

    def _arguments(self, x: Tensor) -> dict[str, Any]:
        mode = {"training": self.training, "out": x if self.inplace else None}
        return {**super()._arguments(x), **mode}


class _FractionalPool(_Module):
    """Takes its layer's arguments, by keyword."""

    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls) -> None:
        if "_layer" in vars(cls):
            parameters = list(inspect.signature(cls._layer).parameters.values())
            cls.__signature__ = inspect.Signature(keyword_only(parameters))

    def __init__(self, *, rng: RngLike = None, **settings: Any) -> None:
        super().__init__(rng, **settings)


class FractionalMaxPool1D(_FractionalPool):
    r"""`opslab.nn.FractionalMaxPool1D` as a module: :math:`y_j = \max_{i \in R_j} x_i`.

    It is used like `FractionalMaxPool2D`.

    Examples
    --------
    >>> FractionalMaxPool1D(output_ratio=0.7)(torch.ones(8, 3, 10)).shape
    torch.Size([8, 3, 7])
    """

    _layer = opslab.nn.FractionalMaxPool1D


class FractionalMaxPool2D(_FractionalPool):
    r"""`opslab.nn.FractionalMaxPool2D` as a module: :math:`y_j = \max_{i \in R_j} x_i`.

    Its arguments are keyword-only. With no ``rng`` its regions follow ``torch.manual_seed``. It
    goes on drawing them in evaluation, as PyTorch's does; ``random_u`` fixes them.

    Examples
    --------
    >>> FractionalMaxPool2D(output_ratio=0.7)(torch.ones(8, 3, 10, 10)).shape
    torch.Size([8, 3, 7, 7])
    """

    _layer = opslab.nn.FractionalMaxPool2D


class FractionalMaxPool3D(_FractionalPool):
    r"""`opslab.nn.FractionalMaxPool3D` as a module: :math:`y_j = \max_{i \in R_j} x_i`.

    It is used like `FractionalMaxPool2D`.

    Examples
    --------
    >>> FractionalMaxPool3D(output_ratio=0.7)(torch.ones(8, 3, 10, 10, 10)).shape
    torch.Size([8, 3, 7, 7, 7])
    """

    _layer = opslab.nn.FractionalMaxPool3D


class FractionalAvgPool1D(_FractionalPool):
    r"""`opslab.nn.FractionalAvgPool1D` as a module.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It is used like `FractionalMaxPool2D`.

    Examples
    --------
    >>> FractionalAvgPool1D(output_ratio=0.7)(torch.ones(8, 3, 10)).shape
    torch.Size([8, 3, 7])
    """

    _layer = opslab.nn.FractionalAvgPool1D


class FractionalAvgPool2D(_FractionalPool):
    r"""`opslab.nn.FractionalAvgPool2D` as a module.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It is used like `FractionalMaxPool2D`.

    Examples
    --------
    >>> FractionalAvgPool2D(output_ratio=0.7)(torch.ones(8, 3, 10, 10)).shape
    torch.Size([8, 3, 7, 7])
    """

    _layer = opslab.nn.FractionalAvgPool2D


class FractionalAvgPool3D(_FractionalPool):
    r"""`opslab.nn.FractionalAvgPool3D` as a module.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It is used like `FractionalMaxPool2D`.

    Examples
    --------
    >>> FractionalAvgPool3D(output_ratio=0.7)(torch.ones(8, 3, 10, 10, 10)).shape
    torch.Size([8, 3, 7, 7, 7])
    """

    _layer = opslab.nn.FractionalAvgPool3D
