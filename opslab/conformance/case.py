"""A case: one call, the right answer, and the rule that makes it right."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import ml_dtypes
import numpy as np

FLOATS: tuple[Any, ...] = (np.float64, np.float32, np.float16, ml_dtypes.bfloat16)
COMPLEXES: tuple[Any, ...] = (np.complex128, np.complex64)
INTEGERS: tuple[Any, ...] = (np.int64, np.int32, np.int16, np.int8)
INTEGERS += (np.uint64, np.uint32, np.uint16, np.uint8)


class Call:
    """The arguments of a call. Data goes by position, and options by keyword."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Defaults are left out, so that an implementation without the option still gets the case.
        defaults = {"include_self": True, "broadcast": True, "kernel_size": None}
        self.args = args
        self.kwargs = {k: v for k, v in kwargs.items() if k not in defaults or v is not defaults[k]}

    def __str__(self) -> str:
        keywords = (f"{name}={show(value)}" for name, value in self.kwargs.items())
        return ", ".join([*map(show, self.args), *keywords])


@dataclass(frozen=True, eq=False)
class Case:
    """What one call must give.

    Attributes
    ----------
    rule : str
        The rule under test, as a sentence.
    call : Call
        The arguments.
    expected
        The result, or the class of the error to raise. With `grad`, a tuple that holds the
        gradient of each positional argument, or None for one that is not compared.
    grad : ndarray, optional
        The gradient of the output. Giving it makes this a case for the backward pass.
    tolerance : float, ndarray or tuple
        The absolute error allowed: per part if complex, and per item if `expected` is a tuple.
    observe : callable, optional
        Computes what to compare from the output (with `grad`, from the output and the gradients).
    calls : int
        How often to make the call. With more than one, `observe` gets the outputs stacked.
    signed_zeros : bool
        Whether -0 differs from +0.
    aliases : bool
        Whether the result must share the first argument's memory.
    convention : bool
        Whether the rule is a choice, which a framework may make differently without being wrong.
    optional : bool
        Whether a framework may refuse the input. If it accepts it, it must be right.
    """

    rule: str
    call: Call
    expected: Any
    _: KW_ONLY
    grad: Any = None
    tolerance: Any = 0
    observe: Callable[..., Any] | None = None
    calls: int = 1
    signed_zeros: bool = False
    aliases: bool = False
    convention: bool = False
    optional: bool = False

    @property
    def is_refusal(self) -> bool:
        """Whether the call must raise an error."""
        return isinstance(self.expected, type)


def ulp(x: Any) -> Any:
    """The gap between neighbouring floats at `x`: per part if complex, and 0 for integers.

    >>> ulp(np.float16([1, 1024]))
    array([9.765625e-04, 1.000000e+00])
    """
    if isinstance(x, tuple):
        return tuple(map(ulp, x))
    if x is None or x.dtype.kind in "biu":
        return 0
    if np.iscomplexobj(x):
        return ulp(x.real) + 1j * ulp(x.imag)
    info = ml_dtypes.finfo(x.dtype)
    size = np.clip(np.nan_to_num(abs(x.astype(np.float64))), float(info.tiny), float(info.max))
    return np.ldexp(1.0, np.frexp(size)[1] - 1 - info.nmant)


def show(value: Any) -> str:
    """`value` on one line, with an array's dtype and any unusual layout.

    >>> show(np.arange(6, dtype=np.int32)[::2])
    'int32[0, 2, 4] with strides (8,)'
    """
    if isinstance(value, tuple):
        return f"({', '.join(map(show, value))}{',' * (len(value) == 1)})"
    if isinstance(value, type):
        return value.__name__
    if not isinstance(value, np.ndarray):
        return repr(value)
    if value.size > 4 and value.tobytes() == value.flat[0].tobytes() * value.size:
        text = f"full({value.shape}, {value.flat[0]!s}, {value.dtype})"
    else:
        text = np.array2string(value, separator=", ", threshold=64, formatter={"all": str})
        text = str(value.dtype) + (" ".join(text.split()) if value.ndim else f"({text})")
        text += "" if 0 < value.size <= 64 else f" of shape {value.shape}"
    return text if value.flags.c_contiguous else f"{text} with strides {value.strides}"
