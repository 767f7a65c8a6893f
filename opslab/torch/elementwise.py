"""RReLU, exp and expm1 on tensors."""

from typing import Any

import torch
from torch import Tensor

import opslab
from opslab._checks import flag
from opslab._rng import RngLike, Source
from opslab.backends.protocol import Slopes
from opslab.ops.exp import exp_backward
from opslab.ops.rrelu import apply_slopes, draw_slopes, rrelu_backward
from opslab.torch._autograd import Pass, define, is_traced
from opslab.torch._memory import array, as_operand, deliver, fractional, require_tensor, tensor
from opslab.torch._random import checked, define_draw, random_bits


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    *,
    training: bool,
    sample: str = "slope",
    rng: RngLike = None,
    offset: int = 0,
    noise: Any = None,
    return_noise: bool = False,
    out: Tensor | None = None,
) -> Any:
    """`opslab.rrelu` on a tensor: :math:`y = ax` where :math:`x < 0`, and :math:`x` elsewhere.

    ``training`` has no default, because opslab's is True and PyTorch's is False. With no ``rng``
    the slopes follow ``torch.manual_seed``. ``noise`` must not require a gradient.

    Examples
    --------
    >>> x = torch.tensor([-4.0, 2.0], requires_grad=True)
    >>> rrelu(x, 0.25, 0.75, training=False).sum().backward()
    >>> x.grad
    tensor([0.5000, 1.0000])
    """
    require_tensor(x, "x")
    if isinstance(noise, Tensor) and noise.requires_grad and torch.is_grad_enabled():
        raise NotImplementedError(
            "noise requires a gradient, but rrelu gives it none. Pass noise.detach(), or learn "
            "the slopes with torch.nn.PReLU"
        )
    return_noise, traced, key = flag(return_noise, "return_noise"), is_traced(x), None
    if flag(training, "training") and noise is None:
        key = random_bits() if rng is None else (_traced_key if traced else _draw_key)(rng)
    if traced:
        noise = as_operand(noise, x)
    run = _RRELU.traced if traced else _RRELU.eager
    y, used = run(x, noise, key, lower, upper, sample, offset, return_noise)
    return (deliver(y, out), used) if return_noise else deliver(y, out)


def exp(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`opslab.exp` on a real or complex tensor: :math:`y = e^x`.

    Examples
    --------
    >>> exp(torch.tensor([0j]))
    tensor([1.+0.j])
    """
    require_tensor(x, "x")
    return deliver((_EXP.traced if is_traced(x) else _EXP.eager)(x, False)[0], out)


def expm1(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`opslab.expm1` on a real or complex tensor: :math:`y = e^x - 1`.

    Examples
    --------
    >>> x = torch.tensor(-40.0, requires_grad=True)
    >>> expm1(x).backward()
    >>> x.grad
    tensor(4.2484e-18)
    """
    require_tensor(x, "x")
    return deliver((_EXP.traced if is_traced(x) else _EXP.eager)(x, True)[0], out)


def _draw_key(rng: RngLike) -> Tensor:
    return torch.tensor(draw_slopes(0.0, 1.0, True, "slope", checked(rng), 0).key, device="cpu")


_traced_key = define_draw("draw_key", "", _draw_key, torch.empty_like)


class _Drawn(Source):
    """Hands `draw_slopes` a key that has been drawn already."""

    def __init__(self, key: Tensor) -> None:
        self.key = key

    def random(self) -> float:
        return self.key.item() / 2**53


def _slopes(key: Tensor | None, lower: float, upper: float, sample: str, offset: int) -> Slopes:
    source = None if key is None else _Drawn(key)
    return draw_slopes(lower, upper, key is not None, sample, source, offset)


def _rrelu(x: Tensor, noise: Any, *settings: Any) -> tuple[Tensor, Tensor | None]:
    *draw, return_noise = settings
    result = apply_slopes(array(x), _slopes(*draw), array(noise), return_noise)
    y, used = result if return_noise else (result, None)
    return tensor(y, x), tensor(used, x)


def _rrelu_fake(x: Tensor, *args: Any) -> tuple[Tensor, Tensor | None]:
    y = x.new_empty(x.shape, dtype=fractional(x))
    return y, torch.empty_like(y) if args[-1] else None


def _rrelu_backward(grad: Tensor, x: Tensor, noise: Any, *draw: Any) -> tuple[Tensor]:
    return (tensor(rrelu_backward(array(grad), array(x), _slopes(*draw), array(noise)), x),)


def _like_x(grad: Tensor, x: Tensor, *_: Any) -> tuple[Tensor]:
    return (x.new_empty(x.shape),)


_SLOPES = (
    "Tensor x, Tensor? noise, Tensor? key, float lower, float upper, str sample, SymInt offset"
)
_RRELU = define(
    "rrelu",
    Pass(f"({_SLOPES}, bool return_noise) -> (Tensor, Tensor)", _rrelu, _rrelu_fake),
    Pass(f"(Tensor grad, {_SLOPES}) -> Tensor", _rrelu_backward, _like_x),
    keep=lambda inputs, outputs: inputs[:-1],
)

_EXP = define(
    "exp",
    Pass(
        "(Tensor x, bool minus_one) -> Tensor",
        lambda x, minus_one: (tensor((opslab.expm1 if minus_one else opslab.exp)(array(x)), x),),
        lambda x, minus_one: (x.new_empty(x.shape, dtype=fractional(x)),),
    ),
    Pass(
        "(Tensor grad, Tensor x) -> Tensor",
        lambda grad, x: (tensor(exp_backward(array(grad), array(x)), x),),
        _like_x,
    ),
    keep=lambda inputs, outputs: inputs[:1],
)
