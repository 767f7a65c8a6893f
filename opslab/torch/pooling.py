"""Fractional pooling on tensors.

An eager call hands its `Regions` to the operator. A graph can hold only tensors, so there the
regions travel as *edges*: their table of starts and stops, shaped ``(*planes, 2, windows)``.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from opslab._checks import flag, per_axis
from opslab._rng import RngLike
from opslab.ops import pooling
from opslab.ops.regions import Regions, Scheme
from opslab.torch._autograd import Pass, define, is_traced
from opslab.torch._memory import NUMPY_DTYPES, array, fractional, require_tensor, tensor
from opslab.torch._random import checked, define_draw, random_bits, seeded

_DOC = """`opslab.{name}` on a tensor: the {what} of each region.

    Its arguments are keyword-only, because PyTorch orders ``kernel_size`` and ``output_size`` the
    other way round. With no ``rng`` the regions follow ``torch.manual_seed``.

    Examples
    --------
    >>> {name}(torch.ones(8, 10, 10, 10), output_ratio=0.7).shape
    torch.Size([8, {depth}, 7, 7])
    """


def _published(function: Callable[..., Any], kind: str, rank: int) -> Callable[..., Any]:
    name = function.__name__ = function.__qualname__ = f"fractional_{kind}_pool{rank}d"
    what = "maximum" if kind == "max" else "average"
    function.__doc__ = _DOC.format(name=name, what=what, depth=10 if rank == 2 else 7)
    return function


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    def pool(
        x: Tensor,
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
    ) -> Any:
        return_mask = flag(return_mask, "return_mask")
        shaping = output_size, kernel_size, random_u, output_ratio, sequence, overlapping
        traced, windows = _draw(x, rank, axes, shaping, per_plane, rng, regions)
        for_backward = x.requires_grad and torch.is_grad_enabled()
        if traced:  # a graph must know the mask's dtype, which is then always int64
            y, mask = _MAX.traced(x, *windows, return_mask or for_backward)
        else:
            y, mask = _MAX.eager(x, *windows, return_mask, for_backward)
        return (y, mask) if return_mask else y

    return _published(pool, "max", rank)


def _fractional_avg_pool(rank: int) -> Callable[..., Any]:
    def pool(
        x: Tensor,
        *,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        output_ratio: Any = None,
        sequence: str = "pseudorandom",
        overlapping: bool = False,
        per_plane: bool = False,
        rng: RngLike = None,
        regions: Regions | None = None,
        axes: Any = None,
    ) -> Tensor:
        shaping = output_size, kernel_size, random_u, output_ratio, sequence, overlapping
        traced, windows = _draw(x, rank, axes, shaping, per_plane, rng, regions)
        return (_AVG.traced if traced else _AVG.eager)(x, *windows)[0]

    return _published(pool, "avg", rank)


fractional_max_pool2d = _fractional_max_pool(2)
fractional_max_pool3d = _fractional_max_pool(3)
fractional_avg_pool2d = _fractional_avg_pool(2)
fractional_avg_pool3d = _fractional_avg_pool(3)


def _draw(
    x: Tensor,
    rank: int,
    axes: Any,
    shaping: tuple[Any, ...],
    per_plane: bool,
    rng: RngLike,
    regions: Any,
) -> tuple[bool, tuple[Any, ...]]:
    """Say whether the call is traced, and give its regions or edges, axes and output size."""
    require_tensor(x, "x")
    shape = tuple(x.shape)
    axes = pooling.pooled_axes(shape, rank, axes)
    size, kernel, u, ratio, sequence, overlapping = shaping
    if not is_traced(x):
        if isinstance(u, Tensor):
            shaping = size, kernel, array(u.cpu()), ratio, sequence, overlapping
        if u is None and regions is None:
            rng = seeded(random_bits()) if rng is None else checked(rng)
        regions = pooling.regions_for(shape, axes, shaping, per_plane, rng, regions)
        return False, (regions, axes, regions.output_size)

    if regions is not None:
        pooling.regions_for(shape, axes, shaping, per_plane, None, regions)
        table = torch.asarray(regions.table_for(regions.planes), device="cpu", copy=True)
        return True, (table.view(*regions.planes, 2, -1), axes, regions.output_size)
    if ratio is not None:  # the check of any other kind of number cannot be traced
        ratio = [float(one) for one in per_axis(ratio, "output_ratio", rank)]
    scheme = Scheme(rank, size, kernel, None, ratio, sequence, overlapping)
    counts = scheme.output_size(tuple([shape[axis] for axis in axes]))
    if u is not None:  # nothing is drawn, so any seed does, and PyTorch's generator stays put
        u, rng = torch.as_tensor(u, dtype=torch.float64, device="cpu").detach(), 0
    kernels = None if kernel is None else scheme.kernels
    edges = _traced_edges(rng, u, shape, axes, counts, kernels, sequence, overlapping, per_plane)
    return True, (edges, axes, counts)


def _draw_edges(rng: RngLike, u: Tensor | None, shape: Any, axes: Any, *settings: Any) -> Tensor:
    counts, kernels, sequence, overlapping, per_plane = settings
    shaping = counts, kernels, array(u), None, sequence, overlapping
    regions = pooling.regions_for(tuple(shape), tuple(axes), shaping, per_plane, rng, None)
    table = regions.table_for(regions.planes)
    return torch.from_numpy(table.reshape(*regions.planes, *table.shape[1:]).copy())


def _draw_edges_fake(source: Tensor, u: Any, shape: Any, axes: Any, *settings: Any) -> Tensor:
    counts, *_, per_plane = settings
    batch = [length for axis, length in enumerate(shape) if axis not in axes]
    planes = batch if per_plane or (u is not None and u.ndim > 1) else []
    return source.new_empty((*planes, 2, sum(counts)))


_traced_edges = define_draw(
    "draw_edges",
    ", Tensor? u, SymInt[] shape, int[] axes, SymInt[] output_size, SymInt[]? kernel_size, "
    "str sequence, bool overlapping, bool per_plane",
    _draw_edges,
    _draw_edges_fake,
)


def _regions(edges: Any, axes: Sequence[int], counts: Sequence[int], shape: Any) -> Regions:
    if isinstance(edges, Regions):
        return edges
    starts, stops = (np.split(array(e), np.cumsum(counts)[:-1], -1) for e in edges.unbind(-2))
    return Regions([shape[axis] for axis in axes], starts, stops)


def _max(x: Tensor, edges: Any, axes: Any, counts: Any, *masking: bool) -> tuple[Any, Any]:
    regions = _regions(edges, axes, counts, x.shape)
    y, mask = pooling.max_pool(array(x), regions, tuple(axes), *masking)
    return tensor(y, x), tensor(mask, x)


def _max_fake(x: Tensor, edges: Tensor, axes: Any, counts: Any, with_mask: bool) -> Any:
    y = x.new_empty(pooling.resized(x.shape, axes, counts))
    return y, torch.empty_like(y, dtype=torch.int64) if with_mask else None


def _max_backward(
    grad: Tensor, mask: Tensor, edges: Any, axes: Any, counts: Any, shape: Any
) -> Any:
    settings = _regions(edges, axes, counts, shape), tuple(axes), NUMPY_DTYPES[grad.dtype]
    return (tensor(pooling.max_pool_backward(array(grad), array(mask), *settings), grad),)


def _avg(x: Tensor, edges: Any, axes: Any, counts: Any) -> tuple[Tensor]:
    regions = _regions(edges, axes, counts, x.shape)
    return (tensor(pooling.avg_pool(array(x), regions, tuple(axes)), x),)


def _avg_fake(x: Tensor, edges: Tensor, axes: Any, counts: Any) -> tuple[Tensor]:
    return (x.new_empty(pooling.resized(x.shape, axes, counts), dtype=fractional(x)),)


def _avg_backward(grad: Tensor, edges: Any, axes: Any, counts: Any, shape: Any) -> tuple[Tensor]:
    settings = _regions(edges, axes, counts, shape), tuple(axes), NUMPY_DTYPES[grad.dtype]
    return (tensor(pooling.avg_pool_backward(array(grad), *settings), grad),)


def _backward_fake(grad: Tensor, *args: Any) -> tuple[Tensor]:
    return (grad.new_empty(args[-1]),)


_WINDOWS = "Tensor edges, int[] axes, SymInt[] output_size"
_MAX = define(
    "max_pool",
    Pass(f"(Tensor x, {_WINDOWS}, bool with_mask) -> (Tensor, Tensor)", _max, _max_fake),
    Pass(
        f"(Tensor grad, Tensor mask, {_WINDOWS}, SymInt[] shape) -> Tensor",
        _max_backward,
        _backward_fake,
    ),
    keep=lambda inputs, outputs: (outputs[1], *inputs[1:4], inputs[0].shape),
)
_AVG = define(
    "avg_pool",
    Pass(f"(Tensor x, {_WINDOWS}) -> Tensor", _avg, _avg_fake),
    Pass(f"(Tensor grad, {_WINDOWS}, SymInt[] shape) -> Tensor", _avg_backward, _backward_fake),
    keep=lambda inputs, outputs: (*inputs[1:], inputs[0].shape),
)
