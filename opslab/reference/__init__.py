"""Every operator and backward pass in a few lines of plain NumPy.

These are the definitions: written to be read, slow on purpose, and sharing no arithmetic with
the kernels, which the tests compare with them. The forward functions have the signatures of
their namesakes in `opslab`, and assume valid arguments. Here ``rng=None`` means a fresh draw.

>>> from opslab import reference
>>> reference.put_along_axis([2.0, 3.0], [0, 0], [5.0, 4.0], 0, "mul")
array([40.,  3.])
"""

from .activation import random_slopes, rrelu, rrelu_backward
from .exponential import complex_exp, complex_expm1, exp, exp_backward, expm1, expm1_backward
from .philox import philox, uniform
from .pooling import (
    avg_pool,
    avg_pool_backward,
    fractional_avg_pool1d,
    fractional_avg_pool2d,
    fractional_avg_pool3d,
    fractional_max_pool1d,
    fractional_max_pool2d,
    fractional_max_pool3d,
    max_pool,
    max_pool_backward,
    max_unpool,
    max_unpool_backward,
)
from .regions import (
    Regions,
    is_legal,
    kernel_starts,
    make_legal,
    pooling_regions,
    pseudorandom_edges,
    random_edges,
)
from .scatter import (
    member_gradients,
    put_along_axis,
    put_along_axis_backward,
    reduce_members,
    take_along_axis,
    take_along_axis_backward,
)
from .views import infer_shape, view, view_as, view_backward

__all__ = [
    "Regions",
    "avg_pool",
    "avg_pool_backward",
    "complex_exp",
    "complex_expm1",
    "exp",
    "exp_backward",
    "expm1",
    "expm1_backward",
    "fractional_avg_pool1d",
    "fractional_avg_pool2d",
    "fractional_avg_pool3d",
    "fractional_max_pool1d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "infer_shape",
    "is_legal",
    "kernel_starts",
    "make_legal",
    "max_pool",
    "max_pool_backward",
    "max_unpool",
    "max_unpool_backward",
    "member_gradients",
    "philox",
    "pooling_regions",
    "pseudorandom_edges",
    "put_along_axis",
    "put_along_axis_backward",
    "random_edges",
    "random_slopes",
    "reduce_members",
    "rrelu",
    "rrelu_backward",
    "take_along_axis",
    "take_along_axis_backward",
    "uniform",
    "view",
    "view_as",
    "view_backward",
]
