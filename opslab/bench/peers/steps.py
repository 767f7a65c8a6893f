"""Training steps of a small convolutional network, on PyTorch's layers or on opslab's."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from opslab.bench.cases import Case


def training_step(case: Case, rrelu: Callable, pool: Callable) -> Callable[[Tensor], Tensor]:
    """One step of SGD, of the case's kind. The call takes images and returns the loss."""
    torch.manual_seed(0)
    _, channels, side, _ = case.shape
    layers: list[nn.Module] = []
    for width in (16, 32, 32):
        side = int(side * 0.7)
        layers += [nn.Conv2d(channels, width, 3, padding=1), rrelu()]
        layers += [pool(kernel_size=2, output_size=side)]
        channels = width
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side**2, 10)).to(case.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    fill_gradients = partial(_GRADIENTS[case.op], model)

    def step(images: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = fill_gradients(images)
        optimizer.step()
        return loss

    return step


def _loss(logits: Tensor) -> Tensor:
    labels = logits.new_zeros(len(logits), dtype=torch.int64)  # one class: the loss falls at once
    return nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)


def _plain(model: nn.Module, images: Tensor) -> Tensor:
    loss = _loss(model(images))
    loss.backward()
    return loss


def _with_penalty(model: nn.Module, images: Tensor) -> Tensor:
    """Penalise the size of the gradient to the images, as WGAN-GP does."""
    images = images.detach().requires_grad_()
    logits = model(images)
    (slope,) = torch.autograd.grad(logits[:, 0].sum(), images, create_graph=True)
    loss = _loss(logits) + 0.1 * (slope.flatten(1).norm(dim=1) - 1).square().mean()
    loss.backward()
    return loss


def _per_sample(model: nn.Module, images: Tensor) -> Tensor:
    """Clip each sample's gradient before they are averaged, as private training does."""

    def loss(weights: dict[str, Tensor], image: Tensor) -> Tensor:
        return _loss(torch.func.functional_call(model, weights, image[None]))

    weights = {name: weight.detach() for name, weight in model.named_parameters()}
    each = torch.func.vmap(torch.func.grad_and_value(loss), (None, 0), randomness="different")
    gradients, losses = each(weights, images)
    for name, weight in model.named_parameters():
        weight.grad = gradients[name].clamp(-1, 1).mean(0)
    return losses.mean()


_GRADIENTS = {"step": _plain, "penalty_step": _with_penalty, "per_sample_step": _per_sample}
