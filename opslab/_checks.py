"""Checks of scalar arguments. Each returns a plain Python value or names what would work."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from opslab._dtypes import FLOATS


def remembered[Checked](check: Callable[..., Checked]) -> Callable[..., Checked]:
    """Cache a check of shapes and settings, which costs a small call more than its arithmetic."""

    @functools.lru_cache(maxsize=256, typed=True)
    def cached(*args: Any) -> Checked:
        if not _is_frozen(args):  # such as a tensor, whose hash stays when its value changes
            raise TypeError
        return check(*args)

    @functools.wraps(check)
    def call(*args: Any) -> Checked:
        try:
            return cached(*args)
        except TypeError:  # an argument can change, or the check is about to say what is wrong
            pass
        return check(*args)

    return call


def _is_frozen(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_frozen, value))
    return value is None or isinstance(value, int | float | str | type | np.generic | np.dtype)


def integer(value: Any, name: str, least: int | None = None, most: int | None = None) -> int:
    """Check that ``value`` is an integer, within the bounds that are given."""
    if type(value) is not int:
        try:
            if isinstance(value, bool) or _is_dtype_code(value):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return value


def _is_dtype_code(value: Any) -> bool:
    """Some libraries' dtypes, such as Paddle's, are enumerations that pass for integers."""
    return type(value).__name__.lower().endswith("type")


def real(value: Any, name: str) -> float:
    """Check that ``value`` is one real number."""
    if type(value) is float:
        return value
    if type(value) is int and abs(value) < 2**63:
        return float(value)
    if getattr(value, "requires_grad", False):
        raise TypeError(f"{name} is a setting, which gets no gradient; pass {name}.detach()")
    number = np.asarray(value)
    if number.ndim or not (number.dtype.kind in "iuf" or number.dtype in FLOATS):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(number)


def flag(value: Any, name: str) -> bool:
    """Check that ``value`` is true or false. A string such as "False" is neither."""
    if value is True or value is False:
        return value
    if isinstance(value, int | np.integer | np.bool_) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def choice(value: Any, name: str, options: Collection[str]) -> str:
    """Check that ``value`` is one of the named options."""
    if isinstance(value, str) and value in options:
        return value
    kind = ValueError if isinstance(value, str) else TypeError
    raise kind(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def axis_number(value: Any, name: str, ndim: int) -> int:
    """Check that ``value`` names one of ``ndim`` axes, and count it from the front."""
    axis = integer(value, name)
    if not -ndim <= axis < ndim:
        raise ValueError(f"{name} must lie in [{-ndim}, {ndim}) for a {ndim}-D array, not {axis}")
    return axis % ndim


def is_sequence(value: Any) -> bool:
    """Tell a tuple, list, range or array of values from a single value."""
    if isinstance(value, (tuple, list, range)):
        return True
    return isinstance(value, np.ndarray) and value.ndim > 0


def integers(value: Any, name: str, least: int | None = None) -> tuple[int, ...]:
    """Check an integer or a sequence of them, such as a shape."""
    items = value if is_sequence(value) else (value,)
    if len(items) > 64:
        raise ValueError(f"{name} has {len(items)} entries; an array has at most 64 axes")
    return tuple([integer(item, name, least) for item in items])


def per_axis(value: Any, name: str, rank: int) -> Sequence[Any]:
    """Repeat a single value for each of ``rank`` axes, or check that there is one for each."""
    if not is_sequence(value):
        return (value,) * rank
    if len(value) != rank:
        raise ValueError(f"{name} must be one value or {rank}, one per pooled axis, not {value!r}")
    return value
