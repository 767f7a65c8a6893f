"""The bridge inside PyTorch's machinery: seeds, checkpoints, autocast, workers and replicas."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opslab
from tests.bridge.calls import assert_equal, torch, with_gradients

bridge, nn = opslab.torch, torch.nn


def network(rng=None):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(1, 3, 3),
        bridge.RReLU(rng=rng),
        bridge.FractionalMaxPool2D(output_ratio=0.7, sequence="random", rng=rng),
        nn.Conv2d(3, 2, 3),
        bridge.FractionalMaxPool2D(output_size=4, kernel_size=2, per_plane=True, rng=rng),
    )


def images():
    return torch.randn(2, 1, 14, 14, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("layer", list(network())[1:3] + list(network())[4:], ids=repr)
def test_draws_follow_pytorchs_generator(layer):
    x, state = torch.randn(8, 1, 13, 13), torch.get_rng_state()
    first, second = layer(x), layer(x)
    assert not first.equal(second)
    torch.set_rng_state(state)
    opslab.rrelu(-1.0)
    assert_equal((layer(x), layer(x)), (first, second))


def test_nearby_seeds_give_uniform_regions():
    stats = pytest.importorskip("scipy.stats", reason="the test's oracle")
    from opslab.torch._random import random_bits, seeded

    torch.manual_seed(0)
    draws = np.array([seeded(random_bits()).random(2) for _ in range(2000)])
    assert min(stats.kstest(u, "uniform").pvalue for u in draws.T) > 1e-3
    assert stats.pearsonr(*draws.T).pvalue > 1e-3


def test_calls_that_draw_nothing_from_pytorch_leave_its_generator_alone():
    x, model = images(), network(rng=0)
    state = torch.get_rng_state()
    model(x)
    bridge.rrelu(x, training=False)
    bridge.fractional_max_pool2d(x, output_size=9, random_u=torch.tensor([0.2, 0.7]))
    assert_equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("RReLU", {"sample": "divisor"}),
        ("FractionalMaxPool2D", {"output_size": 9}),
        ("FractionalMaxPool3D", {"output_size": (1, 9, 5), "per_plane": True}),
    ],
)
def test_seeded_modules_agree_with_opslabs_layers(name, settings):
    module, layer = (getattr(home, name)(rng=7, **settings) for home in (bridge, opslab.nn))
    x = images()
    for mode in True, True, False:
        np.testing.assert_array_equal(module.train(mode)(x), layer.train(mode)(x.numpy()))
    assert repr(module) == f"opslab.torch.{layer!r}"


def test_they_stand_in_for_pytorchs_own():
    x, u = images().requires_grad_(), torch.tensor([[[0.3, 0.8]], [[0.6, 0.1]]])
    theirs = nn.Sequential(nn.RReLU(), nn.FractionalMaxPool2d(2, 9, _random_samples=u)).eval()
    pool = bridge.FractionalMaxPool2D(kernel_size=2, output_size=9, random_u=u.flip(-1))
    ours = nn.Sequential(bridge.RReLU(), pool).eval()
    torch.testing.assert_close(with_gradients(ours(x), x), with_gradients(theirs(x), x))
    assert not ours.state_dict()


def pytorchs(seed):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize(
    "kind", [int, pytorchs, np.random.MT19937, np.random.Philox, np.random.SFC64]
)
def test_a_resumed_run_goes_on_with_the_same_draws(kind, tmp_path):
    model, resumed, x = network(kind(0)), network(kind(0)), images()
    model(x)
    torch.save(model.state_dict(), tmp_path / "state.pt")
    resumed.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    assert_equal(resumed(x), model(x))
    network().load_state_dict(model.state_dict())
    model.load_state_dict(network().state_dict())


def test_a_state_of_another_generator_is_refused():
    with pytest.raises(ValueError, match=r"1\.rng_state is the state of another kind"):
        network(0).load_state_dict(network(pytorchs(0)).state_dict())


def test_a_pytorch_generator_draws_as_the_default_one_and_leaves_that_alone():
    x, model, default = images(), network(pytorchs(5)), network()
    torch.manual_seed(5)
    assert_equal([model(x), model(x)], [default(x), default(x)])


def test_fx_traces_layers_and_functions():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = network(rng=0)

        def forward(self, x):
            y = bridge.fractional_avg_pool2d(bridge.expm1(self.body(x)), output_size=2, rng=1)
            return bridge.view_as(bridge.view(y, -1), y)

    x, model, traced = images(), Model(), torch.fx.symbolic_trace(Model())
    assert_equal(traced(x), model(x))
    assert_equal(traced.eval()(x), model.eval()(x))


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no TorchScript")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchscript_works_or_says_what_to_do(tmp_path):
    x, layer = images(), bridge.RReLU().eval()
    torch.jit.save(torch.jit.trace(layer, x), tmp_path / "traced.pt")
    assert_equal(torch.jit.load(tmp_path / "traced.pt")(-x[:1]), layer(-x[:1]))
    with pytest.raises(NotImplementedError, match=r"opslab.*torch\.export"):
        torch.jit.trace(network(), x)
    with pytest.raises(NotImplementedError, match=r"opslab.*torch\.export"):
        torch.jit.script(network())


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_the_older_onnx_exporter_says_what_it_lacks(tmp_path):
    x, layer = images(), bridge.RReLU().eval()
    with pytest.raises(NotImplementedError, match="ONNX has nothing for opslab's rrelu"):
        torch.onnx.export(layer, (x,), tmp_path / "model.onnx", dynamo=False)


def test_a_critic_trains_with_a_gradient_penalty():
    torch.manual_seed(0)
    critic = nn.Sequential(
        nn.Conv2d(1, 4, 3),
        bridge.RReLU(inplace=True),
        bridge.FractionalMaxPool2D(output_ratio=0.7, overlapping=True),
        nn.Flatten(),
        nn.Linear(64, 1),
    )
    optimiser, history = torch.optim.Adam(critic.parameters(), 0.01), []
    for _ in range(120):
        real, fake = 0.3 * torch.randn(2, 32, 1, 8, 8) + torch.tensor([0.5, 0]).view(2, 1, 1, 1, 1)
        between = torch.lerp(real, fake, torch.rand(32, 1, 1, 1)).requires_grad_()
        (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
        norms, gap = slope.flatten(1).norm(dim=1), critic(real).mean() - critic(fake).mean()
        optimiser.zero_grad()
        (10 * (norms - 1).square().mean() - gap).backward()
        optimiser.step()
        history.append([gap.item(), norms.mean().item()])
    gap, norm = np.mean(history[-20:], axis=0)
    # The two means are 4 apart, which a critic of slope 1 can come near; no penalty, no bound.
    assert 2.5 < gap < 6
    assert 0.9 < norm < 1.4


def test_a_record_names_modules_and_skips_a_checkpoints_second_pass():
    from torch.utils.checkpoint import checkpoint

    x, model = images().requires_grad_(), nn.Sequential(nn.Identity(), network())
    torch.manual_seed(1)
    plain = with_gradients(model(x), x)
    torch.manual_seed(1)
    with opslab.record() as draws:
        assert_equal(with_gradients(checkpoint(model, x, use_reentrant=False), x), plain)
    assert [draw.module for draw in draws] == ["1.1", "1.2", "1.4"]
    np.testing.assert_array_equal(draws[0].input * draws[0].noise, draws[1].input)
    with opslab.replay(draws):
        assert_equal(with_gradients(model(x), x), plain)
    with opslab.replay(draws), pytest.raises(RuntimeError, match="without checkpointing"):
        checkpoint(model, x, use_reentrant=False)
    with opslab.record(), pytest.raises(RuntimeError, match="cannot see"):
        torch.vmap(model, randomness="same")(x[None])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_goes_on_with_the_same_draws(clone):
    model, x = network(rng=0), images()
    model(x)
    twin = clone(model)
    assert_equal(twin(x), model(x))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_replays_the_draws(reentrant):
    from torch.utils.checkpoint import checkpoint

    grads = []
    for run in lambda m, x: m(x), lambda m, x: checkpoint(m, x, use_reentrant=reentrant):
        model, x = network(), images().requires_grad_()
        run(model, x).square().sum().backward()
        grads.append([x.grad, *(p.grad for p in model.parameters())])
    assert_equal(*grads)
    for layer in network(rng=0)[1:3]:
        with pytest.raises(RuntimeError, match="cannot replay"):
            checkpoint(layer, x, use_reentrant=reentrant).sum().backward()


def test_autocast_trains_in_bfloat16():
    exact, model, x = network(), network(), images()
    torch.manual_seed(1)
    with torch.autocast("cpu", torch.bfloat16):
        y = model(x)
    y.float().sum().backward()
    torch.manual_seed(1)
    torch.testing.assert_close(y, exact(x).bfloat16(), rtol=0.05, atol=0.02)
    assert all(p.grad.dtype == torch.float32 and p.grad.any() for p in model.parameters())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_recorded_without_grad(mode):
    expected = network()(images())
    model = network()
    with mode():
        y = model(images())
    assert not y.requires_grad
    assert_equal(y, expected.detach())


def test_meta_tensors_get_shapes():
    y = network().to("meta")(images().to("meta"))
    assert (y.shape, y.is_meta) == ((2, 2, 4, 4), True)


class Augmented(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return bridge.rrelu(-torch.ones(2**20), training=True)[:64]  # large enough for threads


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forked_workers_run_and_draw_apart():
    def load():
        torch.manual_seed(0)
        options = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
        return list(torch.utils.data.DataLoader(Augmented(), **options))

    Augmented()[0]  # the parent's threads are now running
    first = load()
    assert not first[0].equal(first[1])
    assert_equal(load(), first)


class Scaled(nn.Module):
    """Hands a parameter to an operator. FSDP frees and resizes such memory."""

    def __init__(self):
        super().__init__()
        self.log_scale, self.body = nn.Parameter(torch.linspace(-1, 0, 4)), network()

    def forward(self, x):
        return self.body(x) * bridge.exp(self.log_scale)


@pytest.mark.slow
def test_two_replicas_average_their_gradients(tmp_path):
    command = [sys.executable, "-m", "tests.bridge.replica", str(tmp_path)]
    root = Path(__file__).parents[2]
    replicas = [subprocess.Popen([*command, str(rank)], cwd=root) for rank in (0, 1)]
    try:
        assert [replica.wait(180) for replica in replicas] == [0, 0]
    finally:
        for replica in replicas:
            replica.kill()

    model = Scaled()
    for rank in 0, 1:
        torch.manual_seed(rank)
        (model(images()).square().sum() / 2).backward()
    for name in "ddp0", "ddp1", "fsdp0", "fsdp1":
        expected = [p.grad for p in model.parameters()]
        torch.testing.assert_close(torch.load(tmp_path / f"{name}.pt"), expected)
