"""Compiled code gives the eager results, in one graph."""

import numpy as np
import pytest

import opslab
from tests.bridge.calls import CALLS, assert_equal, operands, outputs, torch, with_gradients
from tests.bridge.test_training import images, network

pytest.importorskip("torch._inductor.config")
bridge, checkpoint = opslab.torch, torch.utils.checkpoint.checkpoint
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:dynamo_pgo|.*torch.jit.script")]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    # A cached graph would outlive a change to the bridge.
    with torch._inductor.config.patch(force_disable_caches=True):
        yield


def compiled(function, backend="aot_eager", generators=False, **options):
    whole = not generators or torch.__version__ >= "2.13"
    return torch.compile(function, fullgraph=whole, backend=backend, **options)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", CALLS)
def test_every_call_compiles(name, dynamic):
    x, values, indices = operands()
    result = compiled(CALLS[name], dynamic=dynamic)(bridge, x, values, indices)
    expected = with_gradients(CALLS[name](bridge, x, values, indices), x, values)
    assert_equal(with_gradients(result, x, values), expected)


def test_inductor_runs_them_all_on_a_transposed_input():
    def everything(x, values, indices):
        x = (2 * x).permute(2, 0, 1)
        results = [outputs(call(bridge, x, values, indices))[0] for call in CALLS.values()]
        return torch.cat([result.flatten() for result in results])

    x, values, indices = operands(torch.float32)
    x = x.detach().permute(1, 2, 0).contiguous().requires_grad_()
    got, want = (
        with_gradients(run(x, values, indices), x, values)
        for run in (compiled(everything, "inductor"), everything)
    )
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("name", [name for name in CALLS if "view" not in name])
def test_opcheck_accepts_every_op_that_a_call_uses(name):
    from torch.utils._python_dispatch import TorchDispatchMode

    seen = []

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op.namespace == "opslab":
                seen.append((op, args))
            return op(*args, **(kwargs or {}))

    x, values, indices = operands()
    with Recorder():
        with_gradients(CALLS[name](bridge, x, values, indices), x, values)
    assert len(seen) > (name != "put scalar")  # that sum passes its gradient straight on
    for op, args in seen:
        args = [
            x.detach().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x for x in args
        ]
        checks = "test_schema", "test_faketensor"  # the compile tests cover the rest
        torch.library.opcheck(op, args, test_utils=checks)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_compiled_network_draws_anew_and_follows_the_seed(backend):
    model, x = compiled(network(), backend), images()
    torch.manual_seed(3)
    first, second = model(x), model(x)
    assert not first.equal(second)
    torch.manual_seed(3)
    assert_equal(model(x), first)


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("rng", [None, 0])
def test_two_calls_on_one_input_draw_twice_and_backward_uses_each_draw(rng, backend):
    layer = bridge.RReLU(rng=rng)
    x = torch.full((50,), -1.0, requires_grad=True)
    first, second = compiled(lambda x: (layer(x), layer(x)), backend, generators=True)(x)
    assert not first.equal(second)
    assert_equal(torch.autograd.grad(second.sum(), x)[0], -second.detach())


def test_generators_advance_as_in_eager_mode_and_are_not_confused():
    x = images()
    for seed in 0, 1:
        model, twin = (network(np.random.default_rng(seed)) for _ in range(2))
        run = compiled(model, generators=True)
        assert_equal([run(x), run(x)], [twin(x), twin(x)])


def test_new_sizes_seeds_and_regions_need_no_new_graph():
    def step(x, regions, seed):
        y = bridge.fractional_max_pool2d(x, output_ratio=0.7, per_plane=True, rng=seed)
        y = bridge.rrelu(bridge.view(y, (len(x), -1)), training=True, rng=seed)
        return y, bridge.fractional_avg_pool2d(x[:, :6, :7], regions=regions)

    run = compiled(step, dynamic=True)
    for n in range(12):  # more than the compiler's limit on recompiling
        args = torch.randn(2 + n, 20 + n, 40 + n), opslab.pooling_regions((6, 7), 4, rng=n), n + 2
        assert_equal(run(*args), step(*args))
        assert not args[1].starts[0].flags.writeable


@pytest.mark.parametrize("ratio", [1 / np.sqrt(2), (1, np.float32(0.5)), np.array([0.7, 0.8])])
def test_layers_built_from_numpy_numbers_compile(ratio):
    layer = bridge.FractionalMaxPool2D(output_ratio=ratio, random_u=np.float32([0.2, 0.6]))
    assert_equal(compiled(layer)(images()), layer(images()))


def squared(rng):
    layers = bridge.RReLU(rng=rng), bridge.FractionalMaxPool2D(output_size=9, rng=rng)
    return lambda x: layers[1](layers[0](x) ** 2)


def assert_one_draw_served_both_passes(run):
    x = -images().abs().requires_grad_()
    y = run(x).sum()
    torch.testing.assert_close((torch.autograd.grad(y, x)[0] * x).sum(), 2 * y)  # Euler's identity


def checkpointed(function):
    return lambda x: checkpoint(function, x, use_reentrant=False)


@pytest.mark.parametrize(
    "nested",
    [
        lambda f: compiled(checkpointed(f), generators=True),
        lambda f: checkpointed(compiled(f, generators=True)),
    ],
    ids=["inside a graph", "around a graph"],
)
def test_a_checkpoint_replays_the_draws_or_refuses(nested):
    assert_one_draw_served_both_passes(nested(squared(None)))
    pool = bridge.FractionalMaxPool2D(output_size=9, rng=2)
    with pytest.raises(RuntimeError, match="cannot replay"):
        assert_one_draw_served_both_passes(nested(lambda x: pool(x) ** 2))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
@pytest.mark.parametrize("rng", [None, 2])
def test_a_memory_budget_never_draws_again(rng, backend):
    with torch._functorch.config.patch(activation_memory_budget=0.5):
        assert_one_draw_served_both_passes(compiled(squared(rng), backend, generators=rng))


def test_a_budget_that_keeps_nothing_is_refused():
    with (
        torch._functorch.config.patch(activation_memory_budget=0),
        pytest.raises(RuntimeError, match="activation_memory_budget"),
    ):
        assert_one_draw_served_both_passes(compiled(squared(None)))


def test_per_sample_gradients_compile():
    def loss(x):
        return (
            bridge.fractional_max_pool2d(bridge.rrelu(x, training=True), output_size=9)
            .square()
            .sum()
        )

    x = images()
    grads, losses = compiled(torch.vmap(torch.func.grad_and_value(loss), randomness="different"))(x)
    torch.testing.assert_close((grads * x).sum((1, 2, 3)), 2 * losses)


def test_a_pytorch_generator_advances_as_in_eager_mode():
    x = images()
    model, twin = (network(torch.Generator().manual_seed(0)) for _ in range(2))
    run = compiled(model, generators=True)
    assert_equal([run(x), run(x)], [twin(x), twin(x)])


def test_a_record_sees_compiled_code_or_is_refused():
    x, model = images(), network()
    loose, whole = torch.compile(model, backend="aot_eager"), torch.export.export(model, (x,))
    loose(x)
    with opslab.record() as draws:
        y = loose(x)
        with pytest.raises(RuntimeError, match="cannot see"):
            whole.module()(x)
    assert [draw.module for draw in draws] == ["1", "2", "4"]
    with opslab.replay(draws):
        assert_equal(model(x), y)
    torch.compiler.reset()
    with opslab.record(), pytest.raises(Exception, match="record or replay is open"):
        compiled(model)(x)


def test_errors_still_raise():
    with pytest.raises(IndexError, match="is 9"):
        compiled(bridge.take_along_axis)(torch.ones(3), torch.tensor([9]), 0)


def test_a_program_exported_without_gradients_has_them_all():
    layer, x = (
        bridge.FractionalMaxPool2D(output_size=3, random_u=0.4),
        images().double()[..., :5, :5],
    )
    program = torch.export.export(layer, (x,)).module()
    assert torch.autograd.gradcheck(program, x.requires_grad_(), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda x: program(x).sin(), x)


def test_an_exported_network_keeps_its_draws():
    x = images()
    exported = torch.export.export(network(), (x,)).module()
    model = network()
    results = []
    for run in exported, model:
        torch.manual_seed(3)
        results.append([run(x), run(x)])
    assert_equal(*results)
