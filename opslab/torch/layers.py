"""The layers of `opslab.nn` as PyTorch modules."""

from typing import Any

import numpy as np
from torch import Tensor, nn

import opslab.nn
from opslab._rng import RngLike
from opslab.ops.regions import Regions
from opslab.torch._memory import array
from opslab.torch._random import checked
from opslab.torch.elementwise import rrelu
from opslab.torch.pooling import fractional_max_pool2d, fractional_max_pool3d


class _Module(nn.Module):
    """Takes its checked settings, as attributes, and its generator from an opslab layer."""

    def __init__(self, layer: opslab.nn.Layer) -> None:
        super().__init__()
        self._kind, self._names = type(layer), (*layer._names, "rng")
        for name in self._names:
            setattr(self, name, _plain(getattr(layer, name)))

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def __repr__(self) -> str:
        return f"opslab.torch.{self._kind(**self._settings())!r}"


def _plain(setting: Any) -> Any:
    """Turn NumPy numbers into Python's: a compiler takes the first for data, not for constants."""
    if isinstance(setting, (tuple, list)):
        return tuple(map(_plain, setting))
    return setting.tolist() if isinstance(setting, (np.generic, np.ndarray)) else setting


class RReLU(_Module):
    """`opslab.nn.RReLU` as a module: :math:`y = ax` where :math:`x < 0`, and :math:`x` elsewhere.

    With no ``rng`` its slopes follow ``torch.manual_seed``.

    Examples
    --------
    >>> import torch
    >>> RReLU(0.25, 0.75).eval()(torch.tensor([-2.0, 2.0]))
    tensor([-1.,  2.])
    """

    def __init__(
        self,
        lower: float = 1 / 8,
        upper: float = 1 / 3,
        *,
        sample: str = "slope",
        rng: RngLike = None,
    ) -> None:
        super().__init__(opslab.nn.RReLU(lower, upper, sample=sample, rng=checked(rng)))

    def forward(self, x: Tensor) -> Tensor:
        return rrelu(x, training=self.training, **self._settings())


class _FractionalMaxPool(_Module):
    _layer: type[opslab.nn.Layer]

    def __init__(
        self,
        *,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
        output_ratio: Any = None,
        sequence: str = "pseudorandom",
        overlapping: bool = False,
        per_plane: bool = False,
        rng: RngLike = None,
        regions: Regions | None = None,
        axes: Any = None,
    ) -> None:
        super().__init__(
            self._layer(
                output_size=output_size,
                kernel_size=kernel_size,
                random_u=array(random_u.cpu()) if isinstance(random_u, Tensor) else random_u,
                return_mask=return_mask,
                output_ratio=output_ratio,
                sequence=sequence,
                overlapping=overlapping,
                per_plane=per_plane,
                rng=checked(rng),
                regions=regions,
                axes=axes,
            )
        )


class FractionalMaxPool2D(_FractionalMaxPool):
    r"""`opslab.nn.FractionalMaxPool2D` as a module: :math:`y_j = \max_{i \in R_j} x_i`.

    Its arguments are keyword-only. With no ``rng`` its regions follow ``torch.manual_seed``. It
    goes on drawing them in evaluation, as PyTorch's does; ``random_u`` fixes them.

    Examples
    --------
    >>> import torch
    >>> FractionalMaxPool2D(output_ratio=0.7, overlapping=True)(torch.ones(8, 3, 10, 10)).shape
    torch.Size([8, 3, 7, 7])
    """

    _layer = opslab.nn.FractionalMaxPool2D

    def forward(self, x: Tensor) -> Any:
        return fractional_max_pool2d(x, **self._settings())


class FractionalMaxPool3D(_FractionalMaxPool):
    r"""`opslab.nn.FractionalMaxPool3D` as a module: :math:`y_j = \max_{i \in R_j} x_i`.

    It is `FractionalMaxPool2D` with three pooled axes.

    Examples
    --------
    >>> import torch
    >>> FractionalMaxPool3D(output_size=3, kernel_size=2)(torch.ones(2, 4, 5, 6)).shape
    torch.Size([2, 3, 3, 3])
    """

    _layer = opslab.nn.FractionalMaxPool3D

    def forward(self, x: Tensor) -> Any:
        return fractional_max_pool3d(x, **self._settings())
