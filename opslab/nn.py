"""The operators as layers: callables that keep their settings, their mode and their generator."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

from opslab._checks import flag
from opslab._rng import RngLike, new_generator
from opslab.autodiff.arrays import ARRAYS
from opslab.autodiff.primitive import Host
from opslab.autodiff.rules import Definition
from opslab.ops import pooling
from opslab.ops.rrelu import check_distribution, rrelu
from opslab.ops.scheme import Scheme

__all__ = [
    "FractionalAvgPool1D",
    "FractionalAvgPool2D",
    "FractionalAvgPool3D",
    "FractionalMaxPool1D",
    "FractionalMaxPool2D",
    "FractionalMaxPool3D",
    "Layer",
    "RReLU",
]


class Layer:
    """An operator with its settings, which are attributes of the same names.

    A seed becomes a Generator once, so a layer's calls differ and equally seeded layers agree.
    With ``rng=None`` the layer draws from the global generator.
    """

    operator: ClassVar[Callable[..., Any]]

    def __init__(self, rng: RngLike, **settings: Any) -> None:
        self.training = True
        self.rng = None if rng is None else new_generator(rng)
        self._names = tuple(settings)
        vars(self).update(settings)

    def __call__(self, x: Any) -> Any:
        return self._on(ARRAYS, x)

    def _on(self, host: Host, x: Any) -> Any:
        body = type(self).operator.definition.body  # type: ignore[attr-defined]
        return body(host, x, rng=self.rng, **self._arguments())

    @property
    def definition(self) -> Definition:
        """What `opslab.vjp` runs. A subclass that computes something else is traced instead."""
        if type(self).__call__ is not Layer.__call__:
            raise AttributeError("definition")
        return Definition(self._on, {0: "x"})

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
        lower, upper = check_distribution(lower, upper, sample)
        super().__init__(rng, lower=lower, upper=upper, sample=sample)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"training": self.training}


class _FractionalPool(Layer):
    """Takes its operator's arguments, less ``x``."""

    rank: ClassVar[int]
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls) -> None:
        if "operator" in vars(cls):
            parameters = list(inspect.signature(cls.operator).parameters.values())
            cls.__signature__ = inspect.Signature(parameters[1:])

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        given = bound.arguments
        for name in {"return_mask", "per_plane"} & set(given):
            given[name] = flag(given[name], name)
        Scheme(*[given[name] for name in Scheme._fields]).check(self.rank)
        super().__init__(**given)


class FractionalMaxPool1D(_FractionalPool):
    r"""`opslab.fractional_max_pool1d` as a layer: :math:`y_j = \max_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. See `FractionalMaxPool2D`.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalMaxPool1D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10))).shape
    (8, 3, 7)
    """

    operator = pooling.fractional_max_pool1d
    rank = 1


class FractionalMaxPool2D(_FractionalPool):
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


class FractionalMaxPool3D(_FractionalPool):
    r"""`opslab.fractional_max_pool3d` as a layer: :math:`y_j = \max_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. See `FractionalMaxPool2D`.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalMaxPool3D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10, 10, 10))).shape
    (8, 3, 7, 7, 7)
    """

    operator = pooling.fractional_max_pool3d
    rank = 3


class FractionalAvgPool1D(_FractionalPool):
    r"""`opslab.fractional_avg_pool1d` as a layer.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. See `FractionalMaxPool2D`.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalAvgPool1D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10))).shape
    (8, 3, 7)
    """

    operator = pooling.fractional_avg_pool1d
    rank = 1


class FractionalAvgPool2D(_FractionalPool):
    r"""`opslab.fractional_avg_pool2d` as a layer.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. See `FractionalMaxPool2D`.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalAvgPool2D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10, 10))).shape
    (8, 3, 7, 7)
    """

    operator = pooling.fractional_avg_pool2d
    rank = 2


class FractionalAvgPool3D(_FractionalPool):
    r"""`opslab.fractional_avg_pool3d` as a layer.

    It computes :math:`y_j = \operatorname{mean}_{i \in R_j} x_i`.

    It takes that function's arguments, less ``x``. See `FractionalMaxPool2D`.

    Examples
    --------
    >>> import numpy as np, opslab
    >>> opslab.nn.FractionalAvgPool3D(output_ratio=0.7, rng=0)(np.ones((8, 3, 10, 10, 10))).shape
    (8, 3, 7, 7, 7)
    """

    operator = pooling.fractional_avg_pool3d
    rank = 3
