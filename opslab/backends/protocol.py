"""What a back end provides. The operators check every argument first, so a back end only loops."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

import numpy as np

from opslab.backends.lanes import Lanes

# A back end's own array. The operators use only shape, dtype, ndim, size, strides (in bytes),
# transpose(axes), reshape(shape) when contiguous, and indexing by a tuple of slices.
type Array = Any
type Shape = tuple[int, ...]


class Slopes(NamedTuple):
    """RReLU's draw. With no key, every slope is ``lower``."""

    lower: float
    upper: float
    divisor: bool = False
    key: int | None = None  # Philox's 64-bit key
    offset: int = 0  # the position of the array's first element in the stream


class Windows(NamedTuple):
    """Pooling's draw, for arrays of shape ``(planes, *pooled axes, channels)``.

    ``table[p, 0]`` holds the starts of the windows of every pooled axis, one axis after another,
    and ``table[p, 1]`` their stops. It is a contiguous int64 array, with one row for all planes or
    one for each (and then there is one channel). Windows are in bounds and not empty, but may
    overlap, leave gaps and come in any order. The table is on the host, unless the back end's own
    `pseudorandom_windows` has filled it.
    """

    table: Array
    planes: int
    input_size: Shape  # one, two or three axes
    output_size: Shape
    channels: int


def on_gpu(x: Any) -> bool:
    """Tell whether ``x`` lives on a GPU."""
    # A tensor's interface is slow to make, and raises if the tensor requires grad.
    is_cuda = getattr(x, "is_cuda", None)
    return is_cuda if type(is_cuda) is bool else hasattr(x, "__cuda_array_interface__")


class Backend(Protocol):
    """A back end is a module with these functions.

    The kernels, from `rrelu` on, take arrays that are C-contiguous, aligned and in native byte
    order, and that may be empty. Data arguments share one dtype unless a kernel says otherwise.
    """

    def asarray(self, x: Any, name: str) -> Array:
        """Wrap an argument, in its own layout. Scalars suit every back end; an array that lives
        on another device is a TypeError that gives ``name``."""

    def as_output(self, out: Any) -> Array:
        """Wrap the argument ``out``, which must be an existing, writeable array."""

    def export(self, x: Array) -> Any:
        """Return a result, which may have been transposed, as the array type that users get."""

    def empty(self, shape: Shape, dtype: np.dtype) -> Array:
        """Allocate a contiguous array."""

    def zeros(self, shape: Shape, dtype: np.dtype) -> Array:
        """Allocate a contiguous array of zeros."""

    def is_contiguous(self, x: Array) -> bool:
        """Tell whether ``x`` is C-contiguous and aligned."""

    def memory_order(self, x: Array) -> Shape | None:
        """Return the transposition that makes ``x`` contiguous, if one is needed and exists.

        Results then get the same layout. A back end that always returns None gets copies instead.
        """

    def overlaps(self, a: Array, b: Array) -> bool:
        """Tell whether the two arrays' ranges of memory meet."""

    def same_start(self, a: Array, b: Array) -> bool:
        """Tell whether the two arrays' first elements have the same address."""

    def copy(self, out: Array, x: Array) -> None:
        """Copy between any two layouts, broadcasting ``x`` and converting it to ``out``'s dtype.

        Complex to real keeps the real part.
        """

    def view(self, x: Array, shape: Shape, strides: Shape, dtype: np.dtype) -> Any:
        """Return, as users get it and never as a copy, ``x``'s memory in a checked new layout."""

    def sum_to(self, x: Array, shape: Shape) -> Array:
        """Sum contiguous ``x`` (32-bit floats or wider) where ``shape``, of its rank, has a 1."""

    def first_outside(self, x: Array, least: int, most: int) -> tuple[int, int | float] | None:
        """Find the first element of real ``x``, in any layout, that is not a whole number from
        ``least`` to ``most``. Return its C-order position and its value."""

    def rrelu(
        self,
        out: Array,
        x: Array,
        grad: Array | None,
        given: Array | None,
        slopes: Slopes,
        noise: Array | None,
        negative: Array | None = None,
    ) -> None:
        """Set ``out = x * noise``, or ``grad * noise``, and store the noise if it has an array.

        The slopes are ``given``, or else come from ``slopes``. ``out`` may be any of the inputs.
        ``negative``, a bool array, gets ``x < 0``. With ``grad``, such an array can be ``x``.
        """

    def exp(self, out: Array, x: Array, minus_one: bool, kept: Array | None = None) -> None:
        """Set ``out``, which may be ``x``, to ``exp(x)`` or ``expm1(x)``. ``kept`` gets ``x``."""

    def exp_backward(self, out: Array, x: Array, grad: Array) -> None:
        """Set ``out = grad * conj(exp(x))``. ``out`` may be either input."""

    def pseudorandom_windows(
        self,
        table: Array,
        u: np.ndarray,
        lengths: Shape,
        counts: Shape,
        kernels: Shape,
        overlapping: bool,
    ) -> None:
        """Fill a table of `Windows`, given one ``u`` for each row and axis, on the host.

        A kernel of 0 means none, and only such an axis can be ``overlapping``.
        """

    def max_pool(self, out: Array, mask: Array | None, x: Array, windows: Windows) -> None:
        """Take each window's maximum (floats, integers or bool) and its offset in the plane.

        The offset is an int32 or an int64, and counts pixels, not channels.
        """

    def max_pool_backward(self, out: Array, grad: Array, mask: Array, windows: Windows) -> None:
        """Fill ``out`` with the sum of the gradients of the windows that each element won."""

    def avg_pool(self, out: Array, x: Array, windows: Windows) -> None:
        """Average each window. ``x`` is real; ``out`` is float64 unless ``x`` is a float."""

    def avg_pool_backward(self, out: Array, grad: Array, windows: Windows) -> None:
        """Fill ``out`` with each element's shares of the gradients of its windows."""

    def put(
        self,
        out: Array,
        arr: Array | None,
        indices: Array,
        values: Array,
        lanes: Lanes,
        reduce: str,
        include_self: bool,
        deterministic: bool,
    ) -> bool:
        """Copy ``arr`` to ``out``, unless it is ``out``, and reduce ``values`` into it.

        An ``arr`` of None stands for zeros. It comes only with add and assign, and include_self.
        ``indices`` is int32 or int64. bool and 16-bit floats come only with ``"assign"``.
        ``"multiply"`` comes as ``"mul"``. Where the lanes cover only a corner, ``arr`` is ``out``.
        Returns False, with ``out`` in any state, if an index is out of range.
        """

    def put_backward(
        self,
        grad_arr: Array,
        grad_values: Array,
        grad: Array,
        arr: Array | None,
        indices: Array,
        values: Array | None,
        lanes: Lanes,
        reduce: str,
        include_self: bool,
        deterministic: bool,
    ) -> bool:
        """Fill both gradients, of 32-bit floats or wider. Returns False on a bad index.

        ``values`` and ``grad_values`` are not broadcast. ``arr`` and ``values`` come only with
        mul, amin and amax. Where the lanes cover only a corner, ``grad`` is ``grad_arr``.
        """

    def take(self, out: Array, arr: Array, indices: Array, lanes: Lanes) -> bool:
        """Gather from ``arr``; ``out`` has the values' strides. Returns False on a bad index."""
