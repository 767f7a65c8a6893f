"""CUDA tensors give the CPU's results, in order with the current stream."""

import pytest

import opslab
from tests.bridge.calls import CALLS, COMPLEX_CALLS, assert_equal, operands, torch, with_gradients

bridge = opslab.torch
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no GPU")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.complex128], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_results_and_gradients_are_the_cpus(name, dtype):
    if dtype.is_complex and name not in COMPLEX_CALLS:
        dtype = torch.float64
    found = []
    for device in "cuda", "cpu":
        x, values, indices = operands(dtype, device)
        found.append(with_gradients(CALLS[name](bridge, x.conj(), values, indices), x, values))
    assert all(result.is_cuda for result in found[0])
    torch.testing.assert_close(*found, check_device=False)


def test_work_is_ordered_with_a_side_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in range(1, 20):
            x = torch.zeros(2**24, device="cuda")
            torch.cuda._sleep(10**7)
            y = bridge.rrelu(x.sub_(value), 0.5, 0.5, training=True)
            x.zero_()
            assert (y == -value / 2).all()


def test_empty_tensors_and_mixed_devices():
    empty = torch.ones(0, 3, device="cuda")
    assert_equal(bridge.exp(empty), empty)
    with pytest.raises(TypeError, match="indices"):
        bridge.take_along_axis(torch.ones(3, device="cuda"), torch.tensor([0, 1]), 0)
