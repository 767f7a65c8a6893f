"""Launches of rrelu.cu and exp.cu, where a thread takes sixteen bytes at a time."""

from opslab.backends.cuda.array import DeviceArray
from opslab.backends.cuda.device import Device
from opslab.backends.protocol import Slopes


def _packs(x: DeviceArray) -> int:
    return -(-x.nbytes // 16)


def rrelu(
    device: Device,
    out: DeviceArray,
    x: DeviceArray,
    grad: DeviceArray | None,
    given: DeviceArray | None,
    slopes: Slopes,
    noise: DeviceArray | None,
    negative: DeviceArray | None = None,
) -> None:
    lower, upper, divisor, key, offset = slopes
    data, signs = (x, None) if x.dtype == out.dtype else (None, x)
    arrays = out, noise, negative, data, signs, grad, given
    draw = key is not None, key or 0, offset, lower, upper, divisor
    device.launch("rrelu.rrelu", out.dtype, _packs(out), *arrays, out.size, *draw)


def exp(
    device: Device,
    out: DeviceArray,
    x: DeviceArray,
    minus_one: bool,
    kept: DeviceArray | None = None,
) -> None:
    device.launch("exp.exp_forward", x.dtype, _packs(x), out, kept, x, x.size, minus_one)


def exp_backward(device: Device, out: DeviceArray, x: DeviceArray, grad: DeviceArray) -> None:
    device.launch("exp.exp_backward", x.dtype, _packs(x), out, x, grad, x.size)
