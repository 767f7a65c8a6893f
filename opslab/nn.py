"""The operators as layers: callables that keep their settings, their mode and their generator."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Self

from opslab._checks import flag, integers
from opslab._rng import RngLike, new_generator
from opslab.autodiff.rules import Pullback
from opslab.ops import pooling
from opslab.ops.regions import Regions, Scheme
from opslab.ops.rrelu import check_distribution, rrelu

__all__ = ["FractionalMaxPool2D", "FractionalMaxPool3D", "Layer", "RReLU"]


class Layer:
    """An operator with its settings, which are attributes of the same names.

    A seed becomes a Generator once, so a layer's calls differ and equally seeded layers agree.
    With ``rng=None`` the layer draws from the global generator.
    """

    operator: ClassVar[Callable[..., Any]]
    gradient_names = ("x",)

    def __init__(self, rng: RngLike, **settings: Any) -> None:
        self.training = True
        self.rng = None if rng is None else new_generator(rng)
        self._names = tuple(settings)
        vars(self).update(settings)

    def __call__(self, x: Any) -> Any:
        return self.rule(x)[0]

    def rule(self, x: Any) -> tuple[Any, Pullback]:
        """Return the result and its pullback, for `opslab.vjp`."""
        return vars(type(self).operator)["rule"](x, rng=self.rng, **self._arguments())

    def train(self, mode: bool = True) -> Self:
        """Switch to training, or with ``mode=False`` to evaluation. Returns the layer."""
        self.training = flag(mode, "mode")
        return self

    def eval(self) -> Self:
        """Switch to evaluation. Returns the layer."""
        return self.train(False)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._names}

    def __repr__(self) -> str:
        defaults = vars(type(self).operator)["__signature__"].parameters
        shown = [
            f"{name}={value!r}"
            for name, value in Layer._arguments(self).items()
            if repr(value) != repr(defaults[name].default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


class RReLU(Layer):
    r"""`opslab.rrelu` as a layer: :math:`y = ax` where :math:`x < 0`, and :math:`x` elsewhere.

    The slope :math:`a` is drawn in training and fixed in evaluation.

    Parameters
    ----------
    lower, upper, sample, rng
        As in `opslab.rrelu`. They are checked when the layer is built.

    Examples
    --------
    >>> import opslab
    >>> layer = opslab.nn.RReLU(0.25, 0.75, rng=0)
    >>> layer.eval()([-2.0, 2.0])
    array([-1.,  2.])
    """

    operator = rrelu

    def __init__(
        self,
        lower: float = 1 / 8,
        upper: float = 1 / 3,
        *,
        sample: str = "slope",
        rng: RngLike = None,
    ) -> None:
        lower, upper, _ = check_distribution(lower, upper, sample)
        super().__init__(rng, lower=lower, upper=upper, sample=sample)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"training": self.training}


class _FractionalMaxPool(Layer):
    rank: ClassVar[int]

    def __init__(
        self,
        output_size: Any = None,
        kernel_size: Any = None,
        random_u: Any = None,
        return_mask: bool = False,
        *,
        output_ratio: Any = None,
        sequence: str = "pseudorandom",
        overlapping: bool = False,
        per_plane: bool = False,
        rng: RngLike = None,
        regions: Regions | None = None,
        axes: Any = None,
    ) -> None:
        shaping = output_size, kernel_size, random_u, output_ratio, sequence, overlapping
        if regions is None:
            Scheme(self.rank, *shaping)
        else:
            pooling.check_own_regions(regions, shaping, per_plane)
        if axes is not None and len(set(integers(axes, "axes"))) != self.rank:
            raise ValueError(f"axes must name {self.rank} different axes, not {axes!r}")
        super().__init__(
            rng,
            output_size=output_size,
            kernel_size=kernel_size,
            random_u=random_u,
            return_mask=flag(return_mask, "return_mask"),
            output_ratio=output_ratio,
            sequence=sequence,
            overlapping=overlapping,
            per_plane=flag(per_plane, "per_plane"),
            regions=regions,
            axes=axes,
        )


class FractionalMaxPool2D(_FractionalMaxPool):
    r"""`opslab.fractional_max_pool2d` as a layer: :math:`y_j = \max_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. It goes on drawing regions in evaluation,
    which test-time averaging needs; ``random_u`` fixes them.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalMaxPool2D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10, 10))).shape
    (8, 3, 7, 7)
    """

    operator = pooling.fractional_max_pool2d
    rank = 2


class FractionalMaxPool3D(_FractionalMaxPool):
    r"""`opslab.fractional_max_pool3d` as a layer: :math:`y_j = \max_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. It goes on drawing regions in evaluation,
    which test-time averaging needs; ``random_u`` fixes them.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalMaxPool3D(3, kernel_size=2, rng=0)(np.ones((2, 4, 5, 6))).shape
    (2, 3, 3, 3)
    """

    operator = pooling.fractional_max_pool3d
    rank = 3
