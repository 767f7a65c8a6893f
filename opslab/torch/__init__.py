"""opslab's operators and layers on PyTorch tensors, with autograd.

The kernels run on the tensors' own memory, on the CPU or a GPU. Random draws follow
``torch.manual_seed`` unless ``rng`` is given.
"""

try:
    import torch as _torch  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("opslab.torch needs PyTorch: pip install torch")
    raise

from opslab.torch.elementwise import exp, expm1, rrelu
from opslab.torch.layers import FractionalMaxPool2D, FractionalMaxPool3D, RReLU
from opslab.torch.pooling import (
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool2d,
    fractional_max_pool3d,
)
from opslab.torch.scatter import put_along_axis, take_along_axis
from opslab.torch.views import view, view_as

__all__ = [
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "RReLU",
    "exp",
    "expm1",
    "fractional_avg_pool2d",
    "fractional_avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "put_along_axis",
    "rrelu",
    "take_along_axis",
    "view",
    "view_as",
]
