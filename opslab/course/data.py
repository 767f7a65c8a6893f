"""The photograph and the volume that the lessons pool."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from opslab._files import shipped


def photograph() -> NDArray[np.uint8]:
    """Load Chelsea the cat (CC0, by Stefan van der Walt), as rows, columns and RGB.

    Examples
    --------
    >>> photograph().shape
    (300, 451, 3)
    """
    with Image.open(shipped("notebooks") / "data" / "chelsea.png") as image:
        return np.array(image)


def hollow_ball(size: int = 32) -> NDArray[np.float64]:
    """Make a cube of values from 0 to 1 that holds a thin spherical shell and an off-centre bead.

    Examples
    --------
    >>> hollow_ball(16).shape
    (16, 16, 16)
    """
    side = np.linspace(-1, 1, size)
    z, y, x = np.meshgrid(side, side, side, indexing="ij")
    shell = np.exp(-(((np.sqrt(x**2 + y**2 + z**2) - 0.78) / 0.07) ** 2))
    bead = np.exp(-((x - 0.25) ** 2 + (y + 0.2) ** 2 + z**2) / 0.015)
    return np.maximum(shell, bead)
