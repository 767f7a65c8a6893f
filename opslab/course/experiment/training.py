"""The networks and their training loop."""

import math
import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from opslab.course.experiment.design import NETWORKS, SIDE, Preset, Variant
from opslab.course.experiment.images import Data, Labelled
from opslab.course.experiment.results import Run


class Network(nn.Module):
    """Convolutions, each followed by the activation and the pooling, then a linear classifier."""

    def __init__(self, variant: Variant, name: str, channels: int, classes: int) -> None:
        super().__init__()
        self.variant, layout = variant, NETWORKS[name]
        self.sides = layout.fractional if variant.pooling else layout.halved
        self.convolutions = nn.ModuleList(
            nn.Conv2d(narrow, wide, layout.kernel, padding=layout.padding)
            for narrow, wide in zip((channels, *layout.channels), layout.channels, strict=False)
        )
        self.classifier = nn.Linear(layout.channels[-1] * self.sides[-1] ** 2, classes)
        if name == "deep":
            start_as_he_does(self)

    def forward(self, x: Tensor) -> Tensor:
        activation, pooling = self.variant.activation, self.variant.pooling
        if x.shape[2:] != (SIDE, SIDE):
            x = functional.interpolate(x, (SIDE, SIDE), mode="bilinear", antialias=True)
        for convolution, side in zip(self.convolutions, self.sides, strict=True):
            x = convolution(x)
            x = activation(x, self.training) if activation else x.relu()
            if x.shape[-1] > side:
                x = pooling(x, side) if pooling else functional.max_pool2d(x, 2)
        return self.classifier(x.flatten(1))


def start_as_he_does(network: Any) -> None:
    """Redraw the convolutions' weights, since PyTorch's own first weights let a signal fade."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
    network.to(memory_format=torch.channels_last)  # oneDNN's own layout


def train(
    variant: Variant,
    seed: int,
    preset: Preset,
    data: Data,
    build: Callable[[Variant], nn.Module] | None = None,
) -> Run:
    """Train and test one network. The seed alone fixes its first weights and its batches."""
    images, labels = _tensors(data.train, preset.train_images)
    # The batches have a generator of their own, since variants draw different amounts of noise.
    shuffler = torch.Generator().manual_seed(seed)
    epochs = (torch.randperm(len(images), generator=shuffler) for _ in range(preset.epochs))
    batches = (batch for order in epochs for batch in order.split(preset.batch))
    steps = preset.epochs * math.ceil(len(images) / preset.batch)

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = (
            build(variant)
            if build
            else Network(variant, preset.network, images.shape[1], data.classes)
        )
        optimiser = torch.optim.Adam(network.train().parameters(), fused=True)
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, preset.learning_rate, steps)
        for batch in batches:
            optimiser.zero_grad()
            loss = functional.cross_entropy(network(images[batch]), labels[batch])
            loss.backward()
            optimiser.step()
            cycle.step()
            if not loss.isfinite():
                break

        network.eval()
        test_images, test_labels = _tensors(data.test, preset.test_images)
        passes = preset.passes if variant.pooling or build else 1
        seen = _votes(network, images[:1000], preset.batch, 1)
        unseen = _votes(network, test_images, preset.batch, passes)

    run = partial(
        Run,
        parameters=sum(weights.numel() for weights in network.parameters()),
        machine=f"{platform.machine()} CPU, PyTorch {torch.__version__}, "
        f"threads={torch.get_num_threads()}",
    )
    # A broken network gets 90% of ten classes wrong, which must not pass for a finding.
    if not all(values.isfinite().all() for values in (loss, seen, unseen)):
        return run(failure="diverged")
    if len(seen.argmax(2).unique()) == 1:
        return run(failure="learnt nothing")
    (train_error,) = _errors(seen, labels[:1000])
    return run(train_error=train_error, test_errors=_errors(unseen, test_labels))


@torch.no_grad()
def _votes(network: nn.Module, images: Tensor, batch: int, passes: int) -> Tensor:
    """Sum the class probabilities over 1, 2, ... passes, as (passes, images, classes)."""
    scores = [torch.cat([network(few) for few in images.split(batch)]) for _ in range(passes)]
    return torch.stack(scores).softmax(2).cumsum(0)


def _errors(votes: Tensor, labels: Tensor) -> list[float]:
    return [100 * wrong / len(labels) for wrong in (votes.argmax(2) != labels).sum(1).tolist()]


def _tensors(part: Labelled, count: int) -> tuple[Tensor, Tensor]:
    images, labels = part
    return torch.tensor(images[:count]), torch.tensor(labels[:count]).long()
