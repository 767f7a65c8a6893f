"""Write what users store, and its results: ``python tests/stored/write.py FOLDER``.

``format1`` was written by release 0.1.0, commit e7d30f7. It is never written again: run this at
each release whose files differ, into a new folder.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

import opslab

X = np.sin(np.arange(2 * 3 * 8 * 9) ** 2).reshape(2, 3, 8, 9).astype(np.float32)
INDICES = np.array([0, 2, 2, 1, 0]).reshape(1, 1, 1, 5)


def layers(home):
    regions = opslab.pooling_regions((8, 9), 5, planes=(2, 3), rng=4)
    return {
        "rrelu": home.RReLU(0.1, 0.4, sample="divisor", rng=1),
        "rrelu eval": home.RReLU().eval(),
        "rrelu unseeded": home.RReLU(),
        "pool": home.FractionalMaxPool2D(output_ratio=0.7, overlapping=True, rng=2),
        "pool unseeded": home.FractionalMaxPool2D(output_size=5, kernel_size=2, per_plane=True),
        "pool random": home.FractionalMaxPool2D(output_size=(5, 4), sequence="random", rng=3),
        "pool u": home.FractionalMaxPool2D(output_size=3, random_u=(0.2, 0.7), axes=(3, 2)),
        "pool regions": home.FractionalMaxPool2D(regions=regions),
        "pool 3d": home.FractionalMaxPool3D(output_size=(2, 5, 6), per_plane=True, rng=5),
    }


def run_layers(stored):
    opslab.seed(0)
    return {name: np.stack([layer(X), layer(X)]) for name, layer in stored.items()}


def run_modules(stored):
    import torch

    results = {}
    for name, module in stored.items():
        torch.manual_seed(0)
        x = torch.tensor(X, requires_grad=True)
        y = torch.stack([module(x), module(x)])
        results[name] = y.detach().numpy()
        results[f"{name} gradient"] = torch.autograd.grad(y.square().sum(), x)[0].numpy()
    return results


def network():
    import torch

    torch.manual_seed(0)
    pool = opslab.torch.FractionalMaxPool2D(output_size=4, rng=1)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 2, 1), opslab.torch.RReLU(rng=0), pool)


def every_operator(x):
    import torch

    ops, indices = opslab.torch, torch.tensor(INDICES)
    results = [
        ops.rrelu(x, training=True),
        *ops.rrelu(
            x, 0.1, 0.5, training=True, sample="divisor", rng=3, offset=2, return_noise=True
        ),
        ops.rrelu(x, training=False),
        ops.rrelu(x, training=True, noise=0.3),
        ops.exp(x),
        ops.expm1(x),
        ops.fractional_max_pool2d(x, output_size=5, per_plane=True),
        *ops.fractional_max_pool2d(x, output_size=5, kernel_size=2, rng=1, return_mask=True),
        ops.fractional_max_pool3d(x, output_size=(2, 4, 4), sequence="random", overlapping=True),
        ops.fractional_avg_pool2d(x, output_ratio=0.6, random_u=0.4, axes=(3, 1)),
        ops.fractional_avg_pool2d(x, regions=REGIONS),
        ops.take_along_axis(x, indices, -1),
        ops.put_along_axis(x, indices, x[..., :5], 3, "amax", False),
        ops.put_along_axis(x, indices, 2.0, -1, "multiply", broadcast=False),
    ]
    return torch.cat([result.flatten().float() for result in results])


REGIONS = opslab.Regions((8, 9), ([0, 3], [5, 0]), ([4, 8], [9, 2]))


def main(folder):
    import torch

    class Everything(torch.nn.Module):
        def forward(self, x):
            return every_operator(x)

    stored, modules = layers(opslab.nn), layers(opslab.torch)
    run_layers(stored), run_modules(modules)  # so that the generators are under way
    (folder / "layers.pickle").write_bytes(pickle.dumps(stored))
    (folder / "regions.pickle").write_bytes(pickle.dumps(REGIONS))
    torch.save(modules, folder / "modules.pt")
    torch.save(network().state_dict(), folder / "state_dict.pt")
    program = torch.export.export(Everything(), (torch.tensor(X, requires_grad=True),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # it holds paths
    torch.export.save(program, folder / "exported.pt2")

    results = {
        "layers": run_layers(stored),
        "modules": run_modules(modules),
        "state_dict": run_modules({"network": network()}),
        "exported": run_modules({"program": torch.export.load(folder / "exported.pt2").module()}),
    }
    named = {f"{kind}/{name}": y for kind in results for name, y in results[kind].items()}
    np.savez_compressed(folder / "results.npz", **named)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
