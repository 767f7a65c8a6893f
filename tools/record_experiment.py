"""Train the runs that notebook 11 ships, or the ones that chose its learning rates.

    python tools/record_experiment.py            # finish notebooks/data/experiment_*.json
    python tools/record_experiment.py validate   # print errors on images that are never tested

The variants are those of the notebook's cells that are tagged "variants". Finished runs are
reused, so delete a record to train it again.
"""

import argparse
import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import nbformat
import numpy as np
import torch
from torch import nn

import opslab
from opslab._files import shipped
from opslab.course.experiment import PRESETS, Study, Variant, images
from opslab.course.experiment.training import Network, train

COURSE = shipped("notebooks")
SETTINGS = ("digits_short", "clothes_short", "digits", "clothes")
SEEDS = 6
VALIDATION_SEEDS = (100, 101)
LEARNING_RATES = (3e-3, 1e-2, 3e-2)
RIVALS = {
    "halved earlier": ((8, 16, 24, 32, 40, 48), (1, 3, 5)),
    "four wider layers": ((15, 30, 45, 60), (1, 2, 3, 4)),
}


def notebook_variants() -> dict[str, Any]:
    defined: dict[str, Any] = {}
    for cell in nbformat.read(COURSE / "11_experiment.ipynb", as_version=4).cells:
        if "variants" in cell.metadata.get("tags", []):
            exec(cell.source, defined)
    return defined


def record(setting: str, variants: dict[str, Variant]) -> None:
    study = Study(
        replace(PRESETS[setting], seeds=SEEDS), path=COURSE / f"data/experiment_{setting}.json"
    )
    print(study.compare(variants, reuse=True).averaged())


def halving(widths: tuple[int, ...], after: tuple[int, ...]) -> nn.Module:
    """Build a rival to the baseline, with 2x2 pooling after these layers."""
    network = nn.Sequential()
    for layer, (narrow, wide) in enumerate(itertools.pairwise((1, *widths)), 1):
        network.extend([nn.Conv2d(narrow, wide, 2), nn.ReLU()])
        if layer in after:
            network.append(nn.MaxPool2d(2, ceil_mode=True))
    return network.extend([nn.Flatten(), nn.Linear(widths[-1], 10)])


def started(layout: str, first_weights: str, variant: Variant) -> nn.Module:
    network = halving(*RIVALS[layout]) if layout in RIVALS else Network(variant, "deep", 1, 10)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.reset_parameters()
            if first_weights == "He":
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.bias)
    return network.to(memory_format=torch.channels_last)


def validate(setting: str, name: str, variant: Variant, first_weights: str = "He") -> None:
    """Print the error at each learning rate, on the training file's unused images."""
    preset = PRESETS[setting] if variant.pooling else replace(PRESETS[setting], passes=1)
    data = images.shipped_data(preset.data)
    pixels, labels = data.train
    data = replace(data, test=(pixels[preset.train_images :], labels[preset.train_images :]))
    errors = []
    for rate in LEARNING_RATES:
        tried, build = replace(preset, learning_rate=rate), partial(started, name, first_weights)
        runs = [train(variant, seed, tried, data, build) for seed in VALIDATION_SEEDS]
        errors.append(np.mean([np.nan if run.failure else run.test_errors[-1] for run in runs]))
    print(setting, name, first_weights, *(f"{e:.1f}" for e in errors), sep=" | ", flush=True)


def try_the_best_rival(name: str) -> None:
    """Print its error on the test images, beside the lesson's recorded ones."""
    preset = replace(PRESETS["digits"], seeds=SEEDS, passes=1)
    print(Study(preset, network=partial(started, name, "He")).compare({name: Variant()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("task", nargs="?", choices=["record", "validate"], default="record")
    task = parser.parse_args().task
    torch.set_num_threads(1)
    opslab.set_num_threads(1)
    lesson = notebook_variants()
    if task == "validate":
        variants = {name: lesson["poolings"][name] for name in ("baseline", "fractional")}
        for setting, name in itertools.product(SETTINGS, variants):
            validate(setting, name, variants[name])
        validate("digits", "baseline", Variant(), "default")
        for name in RIVALS:
            validate("digits", name, Variant())
        try_the_best_rival("four wider layers")
        return
    for setting in SETTINGS:
        record(setting, lesson["poolings"])
    record("digits_short", lesson["inventions"])
    record("digits", lesson["activations"] | lesson["inventions"] | lesson["grahams"])


if __name__ == "__main__":
    main()
