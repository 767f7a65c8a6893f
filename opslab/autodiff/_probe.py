"""An operator seen as a map between real vectors, which is all that the checker needs.

A complex array counts as two real coordinates per element: real part, then imaginary part.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opslab.autodiff._hosts import Host
from opslab.autodiff.rules import Pullback

Vector = NDArray[np.float64]
Indices = NDArray[np.intp]


class Fault(Exception):
    """Something is wrong that leaves no Jacobians worth comparing."""

    def __init__(self, cause: str, text: str) -> None:
        super().__init__(text)
        self.cause = cause


@dataclass(frozen=True)
class Coordinates:
    """How an array maps to a real vector, and what each coordinate is called."""

    name: str
    shape: tuple[int, ...]
    is_complex: bool

    @classmethod
    def of(cls, name: str, array: NDArray[Any]) -> "Coordinates":
        return cls(name, array.shape, array.dtype.kind == "c")

    @property
    def parts(self) -> int:
        return 2 if self.is_complex else 1

    def flatten(self, array: Any) -> Vector:
        dtype = np.complex128 if self.is_complex else np.float64
        return np.array(array, dtype, order="C").reshape(-1).view(np.float64)

    def unflatten(self, vector: Vector) -> NDArray[Any]:
        return (vector.view(np.complex128) if self.is_complex else vector).reshape(self.shape)

    def index(self, coordinate: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(coordinate // self.parts, self.shape)))

    def label(self, coordinate: int) -> str:
        index = self.index(coordinate)
        part = (".real", ".imag")[coordinate % 2] if self.is_complex else ""
        return f"{self.name}{list(index) if index else ''}{part}"

    def with_both_parts(self, coordinates: Any) -> Indices:
        """Sort `coordinates`, and add the other half of each complex element."""
        elements = np.unique(np.asarray(coordinates, np.intp) // self.parts)
        return (elements[:, None] * self.parts + np.arange(self.parts)).ravel()


@dataclass(frozen=True)
class Call:
    """A call that can be made again and again with the same random draws."""

    host: Host
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    rewind: Callable[[], None]

    def __call__(self, changed: dict[int, Any], through: Any = None) -> Any:
        """Run the operator, or `through` in its place, with some positional arguments changed."""
        args = [changed[i] if i in changed else _spare(arg) for i, arg in enumerate(self.args)]
        kwargs = {name: _spare(value) for name, value in self.kwargs.items()}
        self.rewind()
        return (through or self.host.call)(*args, **kwargs)


def _spare(value: Any) -> Any:
    """Copy what a user's operator could use up: an array it writes to, a generator it advances."""
    if isinstance(value, np.ndarray):
        return value.copy(order="A")
    return copy.deepcopy(value) if isinstance(value, np.random.Generator) else value


def first_output(out: Any) -> NDArray[Any]:
    """Leave out the mask or the noise that comes with a result."""
    return np.asarray(out[0] if isinstance(out, tuple) else out)


def random_weights(rng: np.random.Generator, size: int) -> Vector:
    """Draw numbers of either sign, none so near zero that its element would go unseen."""
    weights = rng.uniform(-0.5, 0.5, size)
    return weights + np.copysign(0.5, weights)


class Probe:
    """A call as a function of one of its positional arguments."""

    def __init__(self, call: Call, position: int, name: str) -> None:
        self.call, self.position = call, position
        recorded, self._pullback = call({}, through=call.host.vjp)
        self.recorded = first_output(recorded)  # the output that comes with the pullback
        out = first_output(call({}))
        self.inputs = Coordinates.of(name, call.args[position])
        self.outputs = Coordinates.of("out", out)
        self.x = self.inputs.flatten(call.args[position])
        self.y = self.outputs.flatten(out)
        self.output_dtype = out.dtype
        sized = np.isfinite(self.x) & (self.x != 0)
        sizes = np.sort(np.abs(self.x[sized]))
        self.typical = float(sizes[(sizes.size - 1) // 2]) if sizes.size else 1.0
        self.sizes = np.where(sized, np.abs(self.x), self.typical)

    def forward(self, x: Vector) -> Vector:
        """Evaluate at `x`, which is handed over. Outside the operator's domain, give NaN."""
        try:
            out = first_output(self.call({self.position: self.inputs.unflatten(x)}))
        except (ValueError, ArithmeticError):
            return np.full_like(self.y, np.nan)
        if out.shape != self.outputs.shape:
            return np.full_like(self.y, np.nan)
        return self.outputs.flatten(out)

    def backward_at(self, x: Vector, g: Vector) -> Vector:
        """Pull `g` back at another point. Outside the operator's domain, give NaN."""
        try:
            _, pullback = self.call({self.position: self.inputs.unflatten(x)}, self.call.host.vjp)
            return self.backward(g, pullback)
        except (ValueError, ArithmeticError, Fault):
            return np.full_like(self.x, np.nan)

    def backward(self, g: Vector, pullback: Pullback | None = None) -> Vector:
        """Pull `g` back to the argument."""
        grad = (pullback or self._pullback)(self.outputs.unflatten(g.copy()))[self.position]
        if np.shape(grad) != self.inputs.shape:
            raise Fault(
                "shape",
                f"The gradient has the wrong shape: {np.shape(grad)}, where {self.inputs.name} "
                f"has {self.inputs.shape}. An argument that was broadcast sums its gradients.",
            )
        if np.iscomplexobj(grad) and not self.inputs.is_complex:
            text = f"{self.inputs.name} is real, but its gradient is complex. Return the real part."
            raise Fault("imaginary part", text)
        return self.inputs.flatten(grad)

    @cached_property
    def dust(self) -> float:
        """How much of a gradient may be the backward rule's own rounding, for g of size 1.

        Scaling g ever so slightly rounds everything anew, and changes nothing else.
        """
        rng, found = np.random.default_rng(0), 0.0
        for _ in range(12):
            g, scale = random_weights(rng, self.y.size), 1 + 1e-7 * rng.random()
            found = max(found, np.abs(self.backward(scale * g) / scale - self.backward(g)).max())
        return 16 * found

    def jacobian_row(self, row: int) -> Vector:
        """Find one output's derivatives, as the backward rule has them."""
        return self.backward(self.one_hot(row))

    def one_hot(self, row: int) -> Vector:
        g = np.zeros_like(self.y)
        g[row] = 1
        return g
