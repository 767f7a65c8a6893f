"""The network and its training loop."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from opslab.course.experiment import design
from opslab.course.experiment.design import Preset, Variant
from opslab.course.experiment.results import Run

BATCH, LEARNING_RATE = 50, 1e-2


class Network(nn.Module):
    """Four 3x3 convolutions, each followed by the activation and the pooling, then a classifier."""

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.variant = variant
        widths = zip((1, *design.CHANNELS), design.CHANNELS, strict=False)
        self.convolutions = nn.ModuleList(nn.Conv2d(i, o, 3, padding=1) for i, o in widths)
        self.classifier = nn.Linear(design.CHANNELS[-1] * design.HALVED_SIDES[-1] ** 2, 10)

    def forward(self, x: Tensor) -> Tensor:
        activation, pooling = self.variant.activation, self.variant.pooling
        for depth, convolution in enumerate(self.convolutions):
            x = convolution(x)
            x = activation(x, self.training) if activation else x.relu()
            if pooling:
                x = pooling(x, design.FRACTIONAL_SIDES[depth])
            elif x.shape[-1] > design.HALVED_SIDES[depth]:
                x = functional.max_pool2d(x, 2)
        return self.classifier(x.flatten(1))


def train(variant: Variant, preset: Preset, seed: int) -> Run:
    """Train and test one network. The seed alone fixes its first weights and its batches."""
    images, labels = _tensors("train", preset.train_images)
    # The batches have a generator of their own, since variants draw different amounts of noise.
    shuffler = torch.Generator().manual_seed(seed)
    epochs = (torch.randperm(len(images), generator=shuffler) for _ in range(preset.epochs))
    batches = [batch for order in epochs for batch in order.split(BATCH)]

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network(variant)
        optimiser = torch.optim.Adam(network.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches))
        for batch in batches:
            optimiser.zero_grad()
            functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimiser.step()
            schedule.step()

        network.eval()
        passes = preset.passes if variant.pooling else 1
        return Run(
            parameters=sum(weights.numel() for weights in network.parameters()),
            train_error=_errors(network, images[:1000], labels[:1000], 1)[0],
            test_errors=_errors(network, *_tensors("test", preset.test_images), passes),
        )


@torch.no_grad()
def _errors(network: Network, images: Tensor, labels: Tensor, passes: int) -> list[float]:
    """Find the percentage wrong after 1, 2, ... passes, averaging the class probabilities."""
    votes, errors = torch.zeros(len(images), 10), []
    for _ in range(passes):
        votes += torch.cat([network(batch).softmax(1) for batch in images.split(BATCH)])
        errors.append(100 * int((votes.argmax(1) != labels).sum()) / len(images))
    return errors


def _tensors(part: str, count: int) -> tuple[Tensor, Tensor]:
    images, labels = design.fashion_mnist(part)  # type: ignore[arg-type]
    return torch.tensor(images[:count, None]) / 128 - 0.5, torch.tensor(labels[:count]).long()
