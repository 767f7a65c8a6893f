"""gradcheck on PyTorch's and JAX's own gradients."""

import numpy as np
import pytest

import opslab
from opslab import gradcheck

REAL = np.random.default_rng(0).standard_normal((2, 3))
COMPLEX = REAL + 1j * REAL[::-1]


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture
def jax():
    return pytest.importorskip("jax", reason="jax is not installed")


def torch_function(torch, f, rule):
    class Mine(torch.autograd.Function):
        @staticmethod
        def forward(ctx, z):
            ctx.save_for_backward(z)
            return f(z)

        @staticmethod
        def backward(ctx, g):
            return rule(*ctx.saved_tensors, g)

    return Mine


def jax_function(jax, f, rule, recorded=None):
    mine = jax.custom_vjp(lambda z: f(z))
    mine.defvjp(lambda z: ((recorded or f)(z), z), lambda z, g: (rule(z, g),))
    return mine


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "complex64"])
def test_a_torch_function_is_checked_in_double_precision(torch, dtype):
    z = torch.tensor(COMPLEX if "complex" in dtype else REAL).to(getattr(torch, dtype))
    right = torch_function(torch, torch.sin, lambda z, g: g * z.cos().conj())
    assert gradcheck(right, z)
    with torch.no_grad():
        assert gradcheck(right.apply, z)
    report = gradcheck(torch_function(torch, torch.sin, lambda z, g: 1.001 * g * z.cos().conj()), z)
    assert (report.name, report.cause) == ("Mine", "factor")
    assert "At z[" in report.diagnosis


def test_each_framework_is_held_to_its_own_conjugate(torch, jax):
    report = gradcheck(
        torch_function(torch, torch.exp, lambda z, g: g * z.exp()), torch.tensor(COMPLEX)
    )
    assert report.cause == "conjugate"
    jnp = jax.numpy
    assert gradcheck(jax_function(jax, jnp.exp, lambda z, g: g * jnp.exp(z)), jnp.array(COMPLEX))
    assert gradcheck(jnp.abs, jnp.array(COMPLEX))
    assert gradcheck(lambda x: jnp.exp(1j * x), jnp.array(REAL))
    ours = jax_function(jax, jnp.exp, lambda z, g: g * jnp.exp(z).conj())
    report = gradcheck(ours, jnp.array(COMPLEX))
    assert report.cause == "conjugate"
    assert "In JAX" in report.diagnosis


def test_torch_draws_are_frozen_and_left_where_they_were(torch):
    x, generator = torch.tensor(REAL), torch.Generator().manual_seed(1)
    before = torch.get_rng_state(), generator.get_state()
    assert gradcheck(torch.nn.RReLU(inplace=True), x)
    assert gradcheck(torch.nn.functional.dropout, x, 0.5)
    assert gradcheck(lambda x, rng: x * torch.rand(3, generator=rng), x, generator)
    assert gradcheck(opslab.torch.RReLU(rng=0), x)
    assert all(map(torch.equal, before, (torch.get_rng_state(), generator.get_state())))
    assert torch.equal(x, torch.tensor(REAL))

    redrawn = torch_function(torch, lambda z: z * torch.rand(3), lambda z, g: g * torch.rand(3))
    assert gradcheck(redrawn, x).cause == "randomness"


def test_a_module_is_checked_as_a_copy(torch):
    torch.manual_seed(0)
    nn = torch.nn
    linear = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 4))
    model = nn.Sequential(linear, nn.GELU(), nn.BatchNorm1d(4), nn.Dropout(), nn.Softmax(-1))
    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    report = gradcheck(model, torch.randn(3, 3))
    assert report.passed
    assert "Not checked: the module's parameters" in report.diagnosis
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in model.parameters())

    with pytest.raises(RuntimeError, match=r"Call \.double\(\)"):
        gradcheck(lambda x: model(x), torch.randn(3, 3))


def test_parameters_are_checked_when_they_are_arguments(torch):
    model = torch.nn.Linear(3, 2)
    parameters = dict(model.named_parameters())
    report = gradcheck(torch.func.functional_call, model, parameters, torch.tensor(REAL).float())
    assert report.passed
    assert [found.analytic.shape for found in report.comparisons] == [(4, 6), (4, 2)]


def test_requires_grad_and_wrt_choose_the_tensors(torch):
    def product(a, b):
        return a * b.detach()

    a, b = torch.tensor(REAL), torch.tensor(REAL[0]).float()
    assert "b has no gradient" in gradcheck(product, a, b).diagnosis
    assert gradcheck(product, a, b, wrt=1).cause == "missing"
    assert gradcheck(product, a, b.requires_grad_()).cause == "missing"
    assert gradcheck(product, a, b, wrt=0)

    labels, loss = torch.tensor([2, 0]), torch.nn.functional.cross_entropy
    assert gradcheck(loss, a, labels, weight=torch.ones(3))
    assert "item 1 of the output" in gradcheck(torch.var_mean, a).diagnosis


def test_a_torch_function_may_take_a_gradient_itself(torch):
    def penalty(x):
        return torch.autograd.grad(x.sin().sum(), x, create_graph=True)[0].square()

    assert gradcheck(penalty, torch.tensor(REAL))


def test_a_rule_of_ours_is_still_used_on_a_tensor(torch):
    assert gradcheck(opslab.expm1, torch.tensor(REAL))


def test_a_result_that_is_no_tensor_is_refused(torch):
    with pytest.raises(TypeError, match="must return a tensor"):
        gradcheck(lambda x: x.detach().numpy(), torch.tensor(REAL))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_jax_rule_is_checked_in_double_precision_which_is_then_off_again(jax, dtype):
    jnp = jax.numpy
    x = jnp.array(REAL, dtype)
    assert gradcheck(jax_function(jax, jnp.sin, lambda z, g: g * jnp.cos(z)), x)
    report = gradcheck(jax_function(jax, jnp.sin, lambda z, g: 1.001 * g * jnp.cos(z)), x)
    assert report.cause == "factor"
    assert jnp.array(REAL).dtype == "float32"


def test_jax_keys_trees_and_further_outputs(jax):
    @jax.jit
    def layer(parameters, x, key):
        y = jax.nn.gelu(x @ parameters["w"], approximate=False)
        return y * jax.random.bernoulli(key, shape=y.shape), y.sum()

    x = jax.numpy.array(REAL)
    report = gradcheck(layer, {"w": x.T}, x, jax.random.key(0))
    assert report.passed
    assert "Jacobian for parameters['w'] matches" in report.diagnosis
    assert "item 1 of the output" in report.diagnosis


def test_a_jax_forward_rule_that_computes_something_else_is_named(jax):
    jnp = jax.numpy
    mine = jax_function(jax, jnp.sin, lambda z, g: g * jnp.cos(z), recorded=jnp.cos)
    assert gradcheck(mine, jnp.array(REAL)).cause == "forward"
