"""What release 0.1.0 stored still opens, and gives the same results from the same seeds."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.stored import write

FOLDER = Path(__file__).with_name("format1")


def assert_as_stored(kind, results):
    with np.load(FOLDER / "results.npz") as stored:
        due = {name.split("/")[1]: stored[name] for name in stored if name.startswith(f"{kind}/")}
    assert results.keys() == due.keys()
    for name, y in results.items():
        # Sums have gained digits since, and exp and convolutions follow the instruction set.
        exact = kind in ("layers", "modules") and "gradient" not in name
        tolerance = 0 if exact else 1e-5
        np.testing.assert_allclose(y, due[name], tolerance, tolerance, err_msg=name, strict=True)


def test_layers_go_on_with_their_draws():
    layers = pickle.loads((FOLDER / "layers.pickle").read_bytes())
    assert_as_stored("layers", write.run_layers(layers))


def test_the_same_seeds_give_the_same_layers_today():
    layers = write.layers(write.opslab.nn)
    write.run_layers(layers)
    assert_as_stored("layers", write.run_layers(layers))


def test_regions():
    assert pickle.loads((FOLDER / "regions.pickle").read_bytes()) == write.REGIONS


def test_modules_go_on_with_their_draws():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    modules = torch.load(FOLDER / "modules.pt", weights_only=False)
    assert_as_stored("modules", write.run_modules(modules))
    assert list(map(repr, modules.values())) == list(
        map(repr, write.layers(write.opslab.torch).values())
    )


def test_a_state_dict_loads_strictly():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    network = write.network()
    torch.nn.init.zeros_(network[0].weight)
    network.load_state_dict(torch.load(FOLDER / "state_dict.pt"), strict=True)
    assert_as_stored("state_dict", write.run_modules({"network": network}))


def test_an_exported_program_runs_forward_and_backward():
    torch = pytest.importorskip("torch", "2.13", reason="needs the PyTorch that wrote the archive")
    assert write.opslab.torch
    program = torch.export.load(FOLDER / "exported.pt2").module()
    assert_as_stored("exported", write.run_modules({"program": program}))
