"""What is compared, in which network, and for how long. None of this needs PyTorch."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

SIDE = 28  #: of the images that the shipped networks take


@dataclass(frozen=True)
class Variant:
    """A change to the baseline network, which has ReLU and 2x2 max pooling.

    Attributes
    ----------
    activation : callable, optional
        ``activation(x, training)`` replaces ReLU.
    pooling : callable, optional
        ``pooling(x, size)`` shrinks the last two axes to `size`, after a convolution.
    """

    activation: Callable[[Any, bool], Any] | None = None
    pooling: Callable[[Any, int], Any] | None = None


@dataclass(frozen=True)
class Layout:
    """A stack of convolutions, and two ways to pool it.

    Both ways end at the same side, so every variant has the same weights.
    """

    kernel: int
    padding: int
    channels: tuple[int, ...]
    halved: tuple[int, ...]  #: the side after each layer, in the baseline
    fractional: tuple[int, ...]  #: the same, under a variant's pooling


NETWORKS = {
    # As in Graham's paper: 2x2 convolutions, widths that grow linearly, and one pixel at the end.
    "deep": Layout(2, 0, (8, 16, 24, 32, 40, 48), (27, 13, 6, 5, 2, 1), (18, 11, 7, 4, 2, 1)),
    "shallow": Layout(3, 1, (8, 16, 16, 32), (28, 14, 14, 7), (20, 14, 10, 7)),
}


@dataclass(frozen=True)
class Preset:
    """The size and setting of an experiment.

    To change part of a named one, use ``dataclasses.replace(PRESETS["digits"], epochs=200)``.

    Attributes
    ----------
    train_images, test_images, epochs, seeds : int
    passes : int
        Over the test set, to average a randomly pooled network's predictions.
    data : str
        "digits" (MNIST) or "clothes" (Fashion-MNIST).
    network : str
        "deep" pools down to one pixel. "shallow" ends by flattening a 7x7 map.
    learning_rate : float
        The peak of Adam's one-cycle schedule.
    batch : int
    """

    train_images: int
    test_images: int
    epochs: int
    seeds: int
    passes: int
    data: str = "clothes"
    network: str = "shallow"
    learning_rate: float = 1e-2
    batch: int = 50

    def __post_init__(self) -> None:
        for name in "train_images", "test_images", "epochs", "seeds", "passes", "batch":
            count, least = getattr(self, name), 2 if name == "seeds" else 1
            if not isinstance(count, numbers.Integral) or int(count) < least:
                raise ValueError(f"{name} is {count!r}; give a whole number, {least} or more")
            object.__setattr__(self, name, int(count))  # JSON cannot hold NumPy's numbers
        if not self.learning_rate > 0:
            raise ValueError(f"learning_rate is {self.learning_rate}; it must be positive")
        object.__setattr__(self, "learning_rate", float(self.learning_rate))


_DIGITS = Preset(1000, 2000, epochs=50, seeds=4, passes=12, data="digits", network="deep")
PRESETS = {
    "digits": _DIGITS,
    "digits_short": replace(_DIGITS, epochs=5),
    "clothes": replace(_DIGITS, data="clothes"),
    "clothes_short": replace(_DIGITS, data="clothes", epochs=5),
    "quick": Preset(2000, 1000, epochs=5, seeds=4, passes=8),
    "thorough": Preset(4000, 2000, epochs=10, seeds=6, passes=12),
}
