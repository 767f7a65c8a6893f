"""Labelled images, shipped or the user's own, in the form that training takes."""

import hashlib
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from opslab._files import shipped

FILES = {"digits": "mnist.npz", "clothes": "fashion_mnist.npz"}
CLOTHES = "top trousers pullover dress coat sandal shirt trainer bag boot".split()  # noqa: SIM905

Part = Literal["train", "test"]
Labelled = tuple[NDArray[Any], NDArray[Any]]


def mnist(part: Part) -> Labelled:
    """Load the shipped digits and their labels, which cycle through the ten classes.

    Examples
    --------
    >>> images, labels = mnist("train")
    >>> images.shape, labels[:4].tolist()
    ((3000, 28, 28), [0, 1, 2, 3])
    """
    return read("digits", part)


def fashion_mnist(part: Part) -> Labelled:
    """Load the shipped clothes and their labels, which cycle through the ten classes.

    Examples
    --------
    >>> images, labels = fashion_mnist("train")
    >>> images.shape, labels[:4].tolist()
    ((4000, 28, 28), [0, 1, 2, 3])
    """
    return read("clothes", part)


def read(name: str, part: Part) -> Labelled:
    with np.load(shipped("notebooks") / "data" / FILES[name]) as arrays:
        return arrays[f"{part}_images"], arrays[f"{part}_labels"]


@dataclass(frozen=True)
class Data:
    """Float32 images as (count, channels, rows, columns), with classes numbered from 0."""

    name: str
    classes: int
    train: Labelled
    test: Labelled


def shipped_data(name: str) -> Data:
    def scaled(images: NDArray[Any], labels: NDArray[Any]) -> Labelled:
        return images[:, None] / np.float32(128) - 0.5, labels

    return Data(name, 10, scaled(*read(name, "train")), scaled(*read(name, "test")))


def own_data(train: Any, test: Any) -> Data:
    """Standardise the user's images, number their classes, and name them by their contents."""
    (x, y), (test_x, test_y) = _checked("train", train), _checked("test", test)
    if x.shape[1:] != test_x.shape[1:]:
        raise ValueError(f"train images are {x.shape[1:]}, but test images are {test_x.shape[1:]}")
    classes = np.unique(y)
    if unseen := set(test_y.tolist()) - set(classes.tolist()):
        raise ValueError(f"test has the label {min(unseen)!r}, which no train image has")
    mean, spread = np.float32(x.mean(dtype=float)), np.float32(x.std(dtype=float))
    if not spread or len(classes) < 2:
        raise ValueError("train has nothing to learn from: its pixels or labels are all the same")

    digest, parts = hashlib.sha256(), []
    for images, labels in (x, y), (test_x, test_y):
        # Images often come sorted by class, and a preset may take only the first few.
        order = np.random.RandomState(0).permutation(len(images))
        images, labels = images[order], np.searchsorted(classes, labels[order])
        digest.update(images.tobytes() + labels.tobytes())
        parts.append(((images - mean) / spread, labels))
    return Data(f"own images {digest.hexdigest()[:8]}", len(classes), *parts)


def _checked(part: Part, pair: tuple[ArrayLike, ArrayLike]) -> Labelled:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"{part} must be a pair, (images, labels), not {type(pair).__name__}")
    images, labels = np.asarray(pair[0]), np.asarray(pair[1])
    if images.ndim not in (3, 4) or not images.size or images.dtype.kind == "c":
        raise ValueError(
            f"{part} images are {images.dtype} of shape {images.shape}; give real numbers as "
            "(count, rows, columns), with any channels before the rows or after the columns"
        )
    if labels.shape not in ((len(images),), (len(images), 1)):
        raise ValueError(
            f"{part} labels have shape {labels.shape}; give one for each of the {len(images)} "
            "images (of one-hot labels, take the argmax)"
        )
    if images.ndim == 3:
        images = images[:, None]
    elif images.shape[3] < images.shape[1]:  # channels are taken to be the fewer
        images = np.moveaxis(images, 3, 1)
    images = np.ascontiguousarray(images, np.float32)
    if not np.isfinite(images).all() or (labels != labels).any():
        raise ValueError(f"{part} holds NaN or infinity")
    return images, labels.ravel()
