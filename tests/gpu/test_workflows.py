"""What is built on the operators, on GPU arrays: pullbacks, records of draws, and figures."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

import opslab
from opslab.cuda import to_gpu
from tests.gpu import workload
from tests.gpu.support import assert_same, needs_gpu

pytestmark = needs_gpu
X = np.random.default_rng(0).standard_normal((2, 12, 14), np.float32)


def test_a_pullback_owns_what_it_needs():
    def gradients(pullback):
        return [grad.get() for grad in pullback(1.0) if grad is not None]

    for op, args in workload.calls("float32"):
        args = [to_gpu(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        y, pullback = opslab.vjp(op, *args)
        before = gradients(pullback)
        for array in (y, *args):
            if hasattr(array, "gpudata"):
                array.set(np.zeros(array.shape, array.dtype))
        np.testing.assert_equal(gradients(pullback), before)


def test_a_composition_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"opslab\.torch"):
        opslab.vjp(lambda x: opslab.exp(opslab.rrelu(x)), to_gpu(X))


@pytest.mark.parametrize("per_plane", [False, True])
def test_draws_recorded_on_the_gpu_replay_anywhere(per_plane):
    def model(x):
        return opslab.fractional_max_pool2d(opslab.rrelu(x), 9, per_plane=per_plane)

    with opslab.record() as draws:
        y = model(to_gpu(X)).get()
    np.testing.assert_array_equal(draws[1].input, X * draws[0].noise)
    with opslab.replay(draws):
        assert_same(model(to_gpu(X)), y)
    with opslab.replay(draws):
        np.testing.assert_array_equal(model(X), y)


def recorded(x):
    with opslab.record() as draws:
        opslab.fractional_max_pool2d(opslab.rrelu(x, rng=0), 9, per_plane=True, rng=0)
    return draws


@pytest.mark.parametrize(
    "draw",
    [
        lambda viz, x: viz.pooling_regions(x, 9, rng=0, plane=1),
        lambda viz, x: viz.rrelu_noise(x, rng=0, plane=1),
        lambda viz, x: viz.strides(x[0].T),
        lambda viz, x: viz.draws(recorded(x)),
        lambda viz, x: viz.pooling_warp(x[0], recorded(x)),
    ],
    ids=["pooling_regions", "rrelu_noise", "strides", "draws", "pooling_warp"],
)
def test_a_figure_of_a_gpu_array_is_that_of_its_copy(draw):
    def pixels(x):
        draw(opslab.viz, x)
        plt.savefig(raw := io.BytesIO(), format="rgba")
        plt.close()
        return np.frombuffer(raw.getvalue(), np.uint8)

    np.testing.assert_array_equal(pixels(to_gpu(X)), pixels(X))
