"""What one benchmark case is."""

import math
from dataclasses import dataclass, replace

SMALL = 2_000  # up to this many elements, a call is all overhead
LARGE = 1_000_000

FAMILIES = {
    "rrelu": "rrelu",
    "max_pool": "pooling",
    "avg_pool": "pooling",
    "unpool": "unpool",
    "put": "scatter",
    "take": "scatter",
    "exp": "exp",
    "expm1": "exp",
    "view": "view",
    "step": "step",  # whole training steps: plain, with a gradient penalty,
    "penalty_step": "step",
    "per_sample_step": "step",  # and with each sample's gradient clipped
}


@dataclass(frozen=True)
class Case:
    """One operator call, described so that every library can build it from the same data."""

    op: str  # a key of FAMILIES
    shape: tuple[
        int, ...
    ]  # of the input; for put, of the values; for take and unpool, of the result
    dtype: str = "float32"
    backward: bool = False  # forward plus backward
    interface: str = "function"  # or "layer" or "bridge"; the peers always use their function
    layout: str = "C"  # or "fortran" or "strided"; pooling also has "channels-last"
    training: bool = True
    kernel: int | None = None  # None pools disjoint windows
    shrink: int | None = None  # pooling divides each length by this, or else by the root of 2
    per_plane: bool = False
    reduce: str = "add"
    axis: int = 0
    cells: int | None = None  # the indexed array's length along `axis`, where `shape` has another
    index: str = "random"  # or "sorted", or "rows": one index per row, broadcast along it
    nan: int = 0  # per cent of the data
    device: str = "cpu"  # or "cuda"

    @property
    def family(self) -> str:
        return FAMILIES[self.op]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def work(self) -> "Case":
        """The same computation, whichever interface asks for it."""
        return replace(self, interface="function")

    @property
    def pooled_axes(self) -> tuple[int, ...]:
        first = 1 if self.layout == "channels-last" else 2
        return tuple(range(first, first + len(self.shape) - 2))

    @property
    def output_size(self) -> tuple[int, ...]:
        """Each length shrunk, and further where PyTorch's kernels would not fit."""
        lengths = (self.shape[axis] for axis in self.pooled_axes)
        ratio = self.shrink or math.sqrt(2)
        return tuple(min(int(n / ratio), n - (self.kernel or 0)) for n in lengths)

    @property
    def indexed_shape(self) -> tuple[int, ...]:
        """The shape of the array that put and take index into."""
        shape = list(self.shape)
        shape[self.axis] = self.cells or shape[self.axis]
        return tuple(shape)

    @property
    def unique_indices(self) -> bool:
        """Assigning uses a permutation where it can: the peers leave duplicates unspecified."""
        return self.op == "put" and self.reduce == "assign" and self.cells is None

    @property
    def operator(self) -> str:
        """The name of opslab's function."""
        if self.family == "pooling":
            return f"fractional_{self.op}{len(self.pooled_axes)}d"
        if self.family == "unpool":
            return "max_unpool"
        return f"{self.op}_along_axis" if self.family == "scatter" else self.op

    @property
    def name(self) -> str:
        words: list[str | bool] = [self.op]
        if self.family == "rrelu":
            words += ["train" if self.training else "eval"]
        elif self.family == "pooling":
            words = [self.operator.removeprefix("fractional_")]
            words += [f"k={self.kernel}" if self.kernel else "disjoint"]
            words += [
                self.shrink is not None and f"shrink={self.shrink}",
                self.per_plane and "per-plane",
            ]
        elif self.family == "scatter":
            words += [self.op == "put" and self.reduce, f"axis={self.axis}"]
            words += [self.index != "random" and self.index]
            words += [self.cells is not None and f"cells={self.cells}"]
        words += [self.dtype, "x".join(map(str, self.shape))]
        words += [self.layout != "C" and self.layout, self.nan > 0 and f"nan={self.nan}%"]
        words += [self.interface != "function" and self.interface]
        words += ["fwd+bwd" if self.backward else "forward"]
        return " ".join(word for word in words if isinstance(word, str))
