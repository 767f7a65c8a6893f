"""Fractional pooling: draw the regions, then take each one's maximum or average."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from opslab._checks import flag, remembered
from opslab._rng import RngLike
from opslab.autodiff.primitive import Host
from opslab.autodiff.rules import operator
from opslab.backends.protocol import Shape
from opslab.ops import draws
from opslab.ops._pool import AVG_POOL, MAX_POOL
from opslab.ops._unpool import UNPOOL
from opslab.ops.regions import Regions, input_lengths
from opslab.ops.scheme import Geometry, Scheme, checked_u, pooled_axes

_MOST_KEPT = 1024  # windows, of regions that random_u fixes, and that later calls can use again

_PARAMETERS = """x : array_like
        Real data. Its last {last} pooled, and any others are batch axes.
    output_size : int or {rank} of (int or None)
        The number of windows along each pooled axis. None leaves an axis alone.
    kernel_size : int or {rank} of int, optional
        Give every window this size. Without it the windows are disjoint and cover the input.
    random_u : float or array_like, optional
        Fixes the windows: one number in (0, 1), one per pooled axis, or an array of shape
        ``(*batch axes, {rank})`` for regions per plane. Without it they are drawn from ``rng``.
    {return_mask}output_ratio : float or {rank} of float
        In place of ``output_size``: ``int(length * ratio)`` windows, with the ratio in (0, 1].
    sequence : {{"pseudorandom", "random"}}
        How the windows' edges are drawn.
    overlapping : bool
        Graham's variants. See `pooling_regions`, which has the formulas.
    per_plane : bool
        Draw the windows anew for each plane.
    rng : None, seed or Generator
        None is the global generator: see `seed`.
    regions : Regions, optional
        Windows of your own, in place of every argument that shapes them.
    axes : {rank} of int, optional
        The axes to pool, such as {axes} for channels last. The arguments that have one value
        per axis, and the plane that a mask counts in, follow their order."""

_MAX_DOC = r"""Take the maximum over {rank}-D windows that shrink the input by any ratio.

    .. math:: y_j = \max_{{i \in R_j}} x_i

    Ties go to the first element in C order, and NaN wins. Each window's gradient goes to its
    winner.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    y : array
        It has ``x``'s dtype, integers included.
    mask : int64 array
        Only with ``return_mask``: each winner's C-order offset within its plane.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> x = np.arange(5).reshape({ones}5)
    >>> opslab.fractional_max_pool{rank}d(x, ({ones}3), random_u=0.3).ravel()
    array([1, 2, 4])
    """

_AVG_DOC = r"""Take the average over {rank}-D windows that shrink the input by any ratio.

    .. math:: y_j = \frac{{1}}{{|R_j|}} \sum_{{i \in R_j}} x_i

    Each window's gradient is shared equally among its elements.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    array
        Floats keep their dtype; integers become float64.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> x = np.arange(5).reshape({ones}5)
    >>> opslab.fractional_avg_pool{rank}d(x, ({ones}3), random_u=0.3).ravel()
    array([0.5, 2. , 3.5])
    """


def _fractional_max_pool(rank: int) -> Callable[..., Any]:
    name = f"fractional_max_pool{rank}d"

    def pool(
        host: Host,
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
        *,
        rng: RngLike = None,
        **options: Any,
    ) -> Any:
        return_mask = flag(return_mask, "return_mask")
        args = _drawn(host, name, rank, x, (output_size, kernel_size, random_u), options, rng)
        # A mask that only the derivative sees may be int32.
        masking = return_mask or host.watches(args[0]), host.eager and not return_mask
        y, mask = host.bind(MAX_POOL, *args, *masking)
        return (y, mask) if return_mask else y

    return _published(
        pool, name, rank, _MAX_DOC, "return_mask : bool\n        Return the mask too.\n    "
    )


def _fractional_avg_pool(rank: int) -> Callable[..., Any]:
    name = f"fractional_avg_pool{rank}d"

    def pool(
        host: Host,
        x: Any,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        *,
        rng: RngLike = None,
        **options: Any,
    ) -> Any:
        args = _drawn(host, name, rank, x, (output_size, kernel_size, random_u), options, rng)
        return host.bind(AVG_POOL, *args)

    return _published(pool, name, rank, _AVG_DOC, "")


def _published(pool: Any, name: str, rank: int, doc: str, mask: str) -> Callable[..., Any]:
    """Give one of the six operators its name, its documentation and its whole signature."""
    pool.__name__ = pool.__qualname__ = name
    last, axes = "axis is" if rank == 1 else f"{rank} axes are", tuple(range(1, rank + 1))
    parameters = _PARAMETERS.format(rank=rank, last=last, return_mask=mask, axes=axes)
    pool.__doc__ = doc.format(rank=rank, parameters=parameters, ones="1, " * (rank - 1))
    *own, rng, _ = inspect.signature(pool).parameters.values()
    options = [
        inspect.Parameter(option, rng.kind, default=Scheme._field_defaults[option])
        for option in Scheme._fields[3:]
    ]
    pool.__signature__ = inspect.Signature([*own, *options[:-2], rng, *options[-2:]])
    return operator("x")(pool)


fractional_max_pool1d, fractional_avg_pool1d = _fractional_max_pool(1), _fractional_avg_pool(1)
fractional_max_pool2d, fractional_avg_pool2d = _fractional_max_pool(2), _fractional_avg_pool(2)
fractional_max_pool3d, fractional_avg_pool3d = _fractional_max_pool(3), _fractional_avg_pool(3)


def _drawn(
    host: Host, name: str, rank: int, x: Any, leading: Any, options: dict[str, Any], rng: RngLike
) -> tuple[Any, Any, Shape, Shape]:
    """Check and draw a `Scheme`. Return the input, regions, pooled axes and output size."""
    x, u, regions = host.array(x, "x"), leading[2], options.get("regions")
    shape = tuple(x.shape)
    if host.eager and regions is None and not hasattr(u, "shape"):
        values = [*leading, *options.values()]
        for value in values:  # the cache tells 2 from 2.0, but not within a tuple
            if type(value) is tuple:
                values += map(type, value)
        axes, geometry, u, regions = _remembered_plan(shape, rank, tuple(options), *values)
    else:
        scheme = Scheme(*leading, **options)
        u = None if u is None else host.setting(u)
        axes, geometry = scheme.fitted(shape, rank, () if u is None else u.shape)
        if isinstance(u, np.ndarray):
            u = checked_u(u, rank)
    if regions is None:
        regions = host.regions(geometry, u, rng, None if draws.OPEN else x)
    counts = regions.output_size if geometry is None else geometry.counts
    if draws.OPEN:
        call = {"axes": axes, "output_size": counts}
        call |= {"regions": regions} if geometry is None else geometry._asdict()
        call["random_u"] = None if u is None else u.tolist()
        regions = draws.note(host, draws.Draw(name, shape, call, regions), x)
    return x, regions, axes, counts


@remembered
def _remembered_plan(
    shape: Shape, rank: int, names: tuple[str, ...], *values: Any
) -> tuple[Shape, Geometry | None, np.ndarray | None, Regions | None]:
    scheme = Scheme(*values[:3], **dict(zip(names, values[3:], strict=False)))
    u = None if scheme.random_u is None else checked_u(scheme.random_u, rank)
    axes, geometry = scheme.fitted(shape, rank, () if u is None else u.shape)
    if u is not None and geometry and not geometry.planes and sum(geometry.counts) <= _MOST_KEPT:
        return axes, geometry, u, geometry.draw(u, None)
    return axes, geometry, u, None


@operator("y")
def max_unpool(host: Host, y: Any, mask: Any, input_size: Any, *, axes: Any = None) -> Any:
    r"""Put each maximum back where it came from, among zeros.

    .. math:: x_i = \begin{cases} y_j & \mathrm{mask}_j = i \\ 0 & \text{no } j \text{ names } i
              \end{cases}

    An element that won twice is written once. The last of its windows gives the value, and gets the
    gradient.

    Parameters
    ----------
    y : array_like
        Numbers or bool.
    mask : integer array_like
        Of ``y``'s shape, as ``return_mask`` gives it: C-order offsets within a plane.
    input_size : int or sequence of int
        The lengths of the pooled axes before pooling. They also tell how many those axes are.
    axes : sequence of int, optional
        The axes that were pooled, in the same order. By default, the last ones.

    Returns
    -------
    array
        It has ``y``'s dtype, and the shape of pooling's input.

    Raises
    ------
    IndexError
        If the mask points outside a plane.

    Examples
    --------
    >>> import opslab
    >>> y, mask = opslab.fractional_max_pool1d([3, 1, 4, 1, 5], 3, None, 0.3, True)
    >>> opslab.max_unpool(y, mask, 5)
    array([3, 0, 4, 0, 5])
    """
    y, lengths = host.array(y, "y"), input_lengths(input_size)
    mask, shape, rank = host.beside(mask, y, "mask"), tuple(y.shape), len(lengths)
    if tuple(mask.shape) != shape:
        raise ValueError(f"mask has shape {tuple(mask.shape)}; it must have y's, {shape}")
    axes = pooled_axes(shape, rank, tuple(range(-rank, 0)) if axes is None else axes)
    return host.bind(UNPOOL, y, mask, axes, lengths)
