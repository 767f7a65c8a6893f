"""opslab's operators and layers on PyTorch tensors, with autograd.

The kernels run on the tensors' own memory, on the CPU or a GPU. Random draws follow
``torch.manual_seed`` unless ``rng`` is given.
"""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("opslab.torch needs PyTorch: pip install torch")
    raise

from opslab.torch.functions import (
    exp,
    expm1,
    fractional_avg_pool1d,
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool1d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    max_unpool,
    put_along_axis,
    rrelu,
    take_along_axis,
)
from opslab.torch.layers import (
    FractionalAvgPool1D,
    FractionalAvgPool2D,
    FractionalAvgPool3D,
    FractionalMaxPool1D,
    FractionalMaxPool2D,
    FractionalMaxPool3D,
    RReLU,
)
from opslab.torch.views import view, view_as

__all__ = [
    "FractionalAvgPool1D",
    "FractionalAvgPool2D",
    "FractionalAvgPool3D",
    "FractionalMaxPool1D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "RReLU",
    "exp",
    "expm1",
    "fractional_avg_pool1d",
    "fractional_avg_pool2d",
    "fractional_avg_pool3d",
    "fractional_max_pool1d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "max_unpool",
    "put_along_axis",
    "rrelu",
    "take_along_axis",
    "view",
    "view_as",
]
