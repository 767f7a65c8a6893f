"""What is compared, on which data, and for how long. None of this needs PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from opslab._files import shipped

CLASSES = "top trousers pullover dress coat sandal shirt trainer bag boot".split()  # noqa: SIM905
CHANNELS = (8, 16, 16, 32)

#: The side of the feature maps after each convolution. Both ways down end at the same size, so
#: every variant has the same weights.
HALVED_SIDES = (28, 14, 14, 7)
FRACTIONAL_SIDES = (20, 14, 10, 7)


@dataclass(frozen=True)
class Variant:
    """A change to the baseline network, which has ReLU and 2x2 max pooling.

    Attributes
    ----------
    activation : callable, optional
        ``activation(x, training)`` replaces ReLU.
    pooling : callable, optional
        ``pooling(x, size)`` shrinks the last two axes to `size`, after every convolution.
    """

    activation: Callable[[Any, bool], Any] | None = None
    pooling: Callable[[Any, int], Any] | None = None


@dataclass(frozen=True)
class Preset:
    """The size of an experiment."""

    train_images: int
    test_images: int
    epochs: int
    seeds: int
    passes: int  #: over the test set, to average a randomly pooled network's predictions

    def __post_init__(self) -> None:
        limits = {"train_images": (1, 4000), "test_images": (1, 2000), "seeds": (2, np.inf)}
        for name, value in vars(self).items():
            least, most = limits.get(name, (1, np.inf))
            if not least <= value <= most:
                raise ValueError(f"{name} is {value}; it must lie between {least} and {most}")


PRESETS = {
    "quick": Preset(train_images=2000, test_images=1000, epochs=5, seeds=4, passes=8),
    "thorough": Preset(train_images=4000, test_images=2000, epochs=10, seeds=6, passes=12),
}


def fashion_mnist(part: Literal["train", "test"]) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Load the shipped images and their labels, which cycle through the ten classes.

    Examples
    --------
    >>> images, labels = fashion_mnist("train")
    >>> images.shape, labels[:4].tolist()
    ((4000, 28, 28), [0, 1, 2, 3])
    """
    with np.load(shipped("notebooks") / "data" / "fashion_mnist.npz") as arrays:
        return arrays[f"{part}_images"], arrays[f"{part}_labels"]
