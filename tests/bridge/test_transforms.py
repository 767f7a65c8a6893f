"""Every operator composes with PyTorch's transforms, to any order."""

import numpy as np
import pytest

import opslab
from tests.bridge.calls import CALLS, COMPLEX_CALLS, assert_equal, operands, outputs, torch

bridge, func = opslab.torch, torch.func
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")
REAL_AND_COMPLEX = [(name, torch.float64) for name in CALLS]
REAL_AND_COMPLEX += [(name, torch.complex128) for name in COMPLEX_CALLS]


def first(name):
    return lambda *tensors: outputs(CALLS[name](bridge, *tensors))[0]


@pytest.mark.parametrize(("name", "dtype"), REAL_AND_COMPLEX, ids=str)
def test_pytorchs_checks_pass_in_both_modes_and_to_second_order(name, dtype):
    close = {"fast_mode": True, "rtol": 1e-6, "atol": 1e-7}
    assert torch.autograd.gradcheck(first(name), operands(dtype), check_forward_ad=True, **close)
    assert torch.autograd.gradgradcheck(
        first(name), operands(dtype), check_fwd_over_rev=True, **close
    )


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
@pytest.mark.parametrize("name", CALLS)
def test_the_older_vectorised_jacobian_is_the_looped_one(name, strategy):
    x, *others = (t.detach() for t in operands())

    def f(x):
        return first(name)(x, *others)

    jacobian = torch.autograd.functional.jacobian
    torch.testing.assert_close(jacobian(f, x, vectorize=True, strategy=strategy), jacobian(f, x))


@pytest.mark.parametrize("name", CALLS)
def test_all_four_hessians_agree_with_finite_differences(name):
    x, values, indices = (t.detach() for t in operands())
    basis = torch.randn(2, 108, dtype=x.dtype, generator=torch.Generator().manual_seed(1)) / 10

    def loss(p):
        dx, dv = (p @ basis).split([84, 24])
        return first(name)(x + dx.view(x.shape), values + dv.view(6, 4), indices).sin().sum()

    p, slope = torch.zeros(2, dtype=x.dtype), func.grad(loss)
    due = torch.stack([slope(p + h) - slope(p - h) for h in 1e-6 * torch.eye(2).double()]) / 2e-6
    for outer in func.jacfwd, func.jacrev:
        for inner in func.jacfwd, func.jacrev:
            torch.testing.assert_close(outer(inner(loss))(p), due, rtol=1e-5, atol=1e-7)
    vectorised = torch.autograd.functional.hessian(loss, p, vectorize=True)
    torch.testing.assert_close(vectorised, due, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("dims", [(0, 0, 0), (2, None, None), (None, 1, None), (None, None, 0)])
@pytest.mark.parametrize("name", CALLS)
def test_vmap_is_a_loop(name, dims):
    samples = [
        [t if dim is None else t.roll(n, -1) for t, dim in zip(operands(), dims, strict=True)]
        for n in range(3)
    ]
    batch = [
        column[0] if dim is None else torch.stack(column, dim)
        for column, dim in zip(zip(*samples, strict=True), dims, strict=True)
    ]

    def call(*tensors):
        gradients = func.grad(lambda *t: first(name)(*t).sin().sum(), (0, 1))(*tensors)
        return *outputs(CALLS[name](bridge, *tensors)), *gradients

    due = tuple(map(torch.stack, zip(*[call(*sample) for sample in samples], strict=True)))
    torch.testing.assert_close(torch.vmap(call, dims)(*batch), due)


LAYERS = {
    "rrelu": lambda rng: bridge.RReLU(rng=rng),
    "max": lambda rng: bridge.FractionalMaxPool2D(output_size=14, sequence="random", rng=rng),
    "avg": lambda rng: bridge.FractionalAvgPool2D(output_size=14, per_plane=True, rng=rng),
}


@pytest.mark.parametrize(
    "rng", [lambda: None, lambda: 0, torch.Generator], ids=["none", "0", "own"]
)
@pytest.mark.parametrize("name", LAYERS)
def test_vmaps_three_kinds_of_randomness(name, rng):
    torch.manual_seed(0)
    layer, x = LAYERS[name](rng()), torch.randn(4, 20, 20).double().expand(2, 3, -1, -1, -1)
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(layer)(x)
    step = func.grad_and_value(lambda x: layer(x).square().sum())
    grads, losses = torch.vmap(torch.vmap(step, randomness="same"), randomness="different")(x)
    assert_equal(grads, grads[:, :1].expand(x.shape))
    assert not grads[0].equal(grads[1])
    torch.testing.assert_close((grads * x).sum((2, 3, 4)), 2 * losses)  # one draw for both passes


def test_vmap_over_random_u_and_over_a_backward_pass():
    x, u = torch.randn(2, 9, 9), torch.rand(3, 2)

    def pool(u):
        return bridge.fractional_max_pool2d(x, output_size=6, random_u=u)

    assert_equal(torch.vmap(pool)(u), torch.stack([pool(one) for one in u]))
    x = -torch.ones(4, requires_grad=True)
    y = bridge.rrelu(x, training=True)
    rows = torch.vmap(lambda g: torch.autograd.grad(y, x, g, retain_graph=True)[0])(torch.eye(4))
    assert_equal(rows, torch.diag(-y.detach()))


def test_a_penalty_gives_zeros_to_what_only_moves_the_signs():
    x, weight = torch.randn(5, requires_grad=True), torch.tensor(2.0, requires_grad=True)
    (slope,) = torch.autograd.grad(weight * bridge.RReLU()(x).sum(), x, create_graph=True)
    assert_equal(torch.autograd.grad(slope.square().sum(), x)[0], torch.zeros(5))


def test_a_pullback_outlives_its_transform():
    x = torch.randn(6, 6)
    y, pullback = func.vjp(lambda x: bridge.fractional_max_pool2d(x.exp(), output_size=4), x)
    with torch.no_grad():
        torch.testing.assert_close(pullback(torch.ones(4, 4))[0].sum(), y.sum())


@pytest.mark.parametrize(
    "values", [[0.0, 2, 3, 5, 7], [0.0, 0, 3, 5, 7], [0.0, 0, 3, 0, 0], [1e-30, 2, 3, 5, 7]]
)
def test_a_product_has_its_third_derivative_at_zeros_too(values):
    def ours(v):
        return bridge.put_along_axis(v[:2], [0, 0, 1, -2, 0], v, 0, "mul").sum()

    def plain(v):
        return v[0] * v[0] * v[1] * v[3] * v[4] + v[1] * v[2]

    v = torch.tensor(values, dtype=torch.float64)
    for transform in func.hessian, lambda f: func.jacrev(func.hessian(f)):
        torch.testing.assert_close(transform(ours)(v), transform(plain)(v), rtol=1e-13, atol=0)


def test_a_lost_member_gets_no_nan_under_a_transform():
    def loss(v):
        return bridge.put_along_axis(torch.ones(1), [0, 0], v, 0).sqrt().sum()

    assert func.grad(loss)(torch.tensor([4.0, 0.0])).tolist() == [0, np.inf]


@pytest.mark.parametrize("kind", [torch.Tensor, type("Subclass", (torch.Tensor,), {})])
def test_forward_mode_reaches_subclasses(kind):
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(torch.zeros(2).as_subclass(kind), torch.full((2,), 3.0))
        assert forward_ad.unpack_dual(bridge.exp(dual)).tangent.tolist() == [3, 3]


@pytest.mark.parametrize("name", ["rrelu learnt", "mean", "amax", "mul"])
def test_sixteen_bit_tangents_keep_their_dtype(name):
    x, values, indices = (t.detach() for t in operands(torch.bfloat16))

    def tangent(*primals):
        return func.jvp(lambda *p: first(name)(*p, indices), primals, primals)[1]

    due = tangent(x.float(), values.float()).bfloat16()
    torch.testing.assert_close(tangent(x, values), due, rtol=0.02, atol=0.02)
