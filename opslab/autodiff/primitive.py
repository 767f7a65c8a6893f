"""The table of primitives, from which every framework's derivatives and batching follow.

A primitive's derivative is written as linear primitives, and a linear primitive knows its
transpose. Forward mode applies them; reverse mode applies their transposes, last first. Either is
again a call of primitives, so derivatives of any order come by themselves.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from opslab._rng import RngLike
from opslab.backends import select
from opslab.backends.protocol import Backend, Shape

# The annotations of `run` tell a framework what each argument is. Arrays come first, then draws.
type Data = Any  # an array of the host's
type Stretched = Any  # one that may lack the first operand's leading axes
type Drawn = Any  # a key or regions; an array only where a framework needs it to be
type Axis = int  # of the first operand
type Axes = tuple[int, ...]
type Lengths = tuple[int, ...]  # of some axes, where a Shape has them all
type Count = int  # a number that need not be the same in every run of a compiled graph

# One linear map: a primitive, then its arguments, the first of which is only a Spec.
type Step = tuple[Any, ...]

TABLE: dict[str, Primitive] = {}


class Spec(NamedTuple):
    """An array without its data."""

    shape: Shape
    dtype: np.dtype


class Host(Protocol):
    """Whose arrays the operators work on: NumPy's, or another framework's.

    Its arrays have ``shape``, ``conj()``, indexing, arithmetic and comparisons.
    """

    eager: bool  # are shapes plain numbers, so that checks can be cached?
    xp: Any  # its NumPy-like module

    def bind(self, primitive: Primitive, *args: Any, out: Any = None) -> Any:
        """Run a primitive, so that whoever differentiates or traces the call hears of it."""

    def array(self, x: Any, name: str) -> Any:
        """Return an operator's first argument as an array."""

    def beside(self, x: Any, first: Any, name: str) -> Any:
        """Return another argument as an array on the device of the ``first``."""

    def setting(self, value: Any) -> Any:
        """Return numbers that shape a draw as a NumPy array, unless a graph must carry them."""

    def spec(self, x: Any) -> Spec:
        """Return an operand's shape and NumPy dtype."""

    def watches(self, *operands: Any) -> bool:
        """Tell whether a call on these may be differentiated."""

    def hold(self, x: Any, bound: int | None = None) -> Any:
        """Keep an operand for later. Integers are known to lie within ``bound``, either way."""

    def constant(self, x: Any) -> Any:
        """Return ``x`` as something that has no derivative."""

    def on_host(self, x: Any) -> np.ndarray:
        """Copy an operand to a NumPy array."""

    def ones(self, spec: Spec, beside: Any) -> Any:
        """Make an array of ones, on the device of ``beside``."""

    def deterministic(self) -> bool:
        """Tell whether the framework has been asked for the same bits on every run."""

    def key(self, rng: RngLike) -> Drawn:
        """Draw a key for Philox."""

    def regions(self, geometry: Any, u: Any, rng: RngLike, x: Any) -> Drawn:
        """Draw the regions with which to pool ``x``, or with None, for the host to read."""

    def whereabouts(self, replaying: bool) -> tuple[bool, str | None]:
        """Tell `record` whether this call is a new one, and which module made it."""


class Primitive:
    """One computation on arrays. Making an instance enters it in the table.

    ``run(backend, *args)`` computes it, on a back end's arrays. ``plan(*args)`` gives the `Spec` of
    its result, from those of its operands. Both give two results if it is a `pair`; the second,
    which may be None, has no derivative.

    ``linearize(host, n, *kept)`` lists the steps from argument ``n``'s tangent to the result's.
    A linear primitive has instead ``transposed(host, grad, *kept)``, its adjoint.
    """

    name: ClassVar[str]
    wrt: ClassVar[tuple[int, ...]] = (0,)  # the arguments that have derivatives
    pair: ClassVar[bool] = False
    run: Callable[..., Any]
    plan: Callable[..., Any]
    transposed: Callable[..., Any]

    def __init__(self) -> None:
        TABLE[self.name] = self
        parameters = inspect.signature(self.run).parameters.values()
        self.parameters = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD][1:]
        self.kinds = [p.annotation.removesuffix(" | None") for p in self.parameters]
        self.arrays = self.kinds.count("Data") + self.kinds.count("Stretched")
        self.operands = self.arrays + self.kinds.count("Drawn")

    def __call__(self, *args: Any, **out: Any) -> Any:
        """Run on the back end of the first argument, with no one to hear of it."""
        backend = select(args[0])
        return self.run(backend, *self.converted(backend, args), **out)

    def converted(self, backend: Backend, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return the arguments with their arrays as the back end takes them."""
        pairs = zip(args[: self.arrays], self.parameters, strict=False)
        arrays = [x if x is None else backend.asarray(x, p.name) for x, p in pairs]
        return *arrays, *args[self.arrays :]

    def residuals(self, host: Host, result: Any, /, *args: Any) -> tuple[Any, ...]:
        """Return what the derivative needs. A linear map needs all but its first operand's data."""
        return host.spec(args[0]), *args[1:]

    def run_and_keep(
        self, host: Host, backend: Backend, /, *args: Any
    ) -> tuple[Any, tuple[Any, ...]]:
        """Return the result and the residuals. Overridden where one pass can make both."""
        result = self.run(backend, *args)
        return result, self.residuals(host, result, *args)

    def linearize(self, host: Host, n: int, /, *kept: Any) -> list[Step]:
        return [(self, *kept)]

    def apply(self, host: Host, tangent: Any, spec: Spec, /, *rest: Any) -> Any:
        return host.bind(self, tangent, *rest)

    def push(self, host: Host, tangents: dict[int, Any], kept: Sequence[Any]) -> Any:
        """Return the result's tangent, given some arguments' tangents by position."""
        total = None
        for n, tangent in tangents.items():
            for linear, *args in self.linearize(host, n, *kept):
                tangent = linear.apply(host, tangent, *args)
            total = tangent if total is None else total + tangent
        return total

    def pull(self, host: Host, grad: Any, wanted: Sequence[int], kept: Any, grads: Any) -> None:
        """Set ``grads[n]`` to the gradient of argument ``n``, for each that is ``wanted``."""
        for n in wanted:
            pulled = grad
            for step in reversed(self.linearize(host, n, *kept)):
                pulled = step[0].transposed(host, pulled, *step[1:])
            grads[n] = pulled

    def batch(self, size: int, args: Sequence[Any]) -> list[Any]:
        """Adapt the arguments to a new leading axis, which every array among them now has."""
        batched = []
        for kind, value in zip(self.kinds, args, strict=False):
            if kind == "Stretched" and value is not None:
                value = with_rank(value, args[0].ndim)
            elif kind == "Axis":
                value += value >= 0
            elif kind == "Axes":
                value = tuple([axis + 1 for axis in value])
            elif kind == "Shape":
                value = (size, *value)
            batched.append(value)
        return batched


def with_rank(x: Any, ndim: int) -> Any:
    """Insert axes of length 1 behind the leading one, so that the others broadcast as before."""
    return x.reshape((x.shape[0], *(1,) * (ndim - x.ndim), *x.shape[1:]))
