"""The view explorer: choose a layout, then slide through the shapes that it can be viewed as."""

from itertools import product

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import opslab
from opslab.viz import _style as st
from opslab.viz._strides import strides
from opslab.viz.explorers._explorer import Explorer, widgets

SIZE = 12
LAYOUTS: dict[str, NDArray] = {
    "contiguous (3, 4)": np.arange(12).reshape(3, 4),
    "transposed (4, 3)": np.arange(12).reshape(3, 4).T,
    "every other column (3, 4)": np.arange(24).reshape(3, 8)[:, ::2],
    "first columns (3, 4)": np.arange(18).reshape(3, 6)[:, :4],
    "rows reversed (3, 4)": np.arange(12).reshape(3, 4)[::-1],
    "one row, broadcast (3, 4)": np.broadcast_to(np.arange(4), (3, 4)),
}
SHAPES = [
    shape
    for rank in (1, 2, 3)
    for shape in product((2, 3, 4, 6, 12), repeat=rank)
    if np.prod(shape) == SIZE
]


def viewable(x: NDArray, shape: tuple[int, ...]) -> bool:
    try:
        opslab.view(x, shape)
    except ValueError:
        return False
    return True


def draw(figure: Figure, layout: str, shape: tuple[int, ...], element: int) -> None:
    figure.subplots_adjust(left=0.01, right=0.99, bottom=0.08)
    x, ax = LAYOUTS[layout], figure.subplots()
    asked = (-1, *shape[1:])
    strides(
        opslab.view(x, asked), list(np.ndindex(shape))[element], title=f"view(x, {asked})", ax=ax
    )
    ax.set_anchor("NW")
    refused = "  ".join(str(each) for each in SHAPES if not viewable(x, each)) or "none"
    figure.text(0.01, 0.02, f"Shapes that need a copy: {refused}", color=st.WRONG, size="small")


def build() -> Explorer:
    layout = widgets.Dropdown(options=list(LAYOUTS), index=3, description="x")
    shape = widgets.SelectionSlider(options=[(str(each), each) for each in SHAPES], value=(3, 4))

    def constrain() -> None:
        allowed = [each for each in SHAPES if viewable(LAYOUTS[layout.value], each)]
        chosen = shape.value if shape.value in allowed else LAYOUTS[layout.value].shape
        if [each for _, each in shape.options] != allowed:
            shape.options = [(str(each), each) for each in allowed]
            shape.value = chosen

    controls = {
        "layout": layout,
        "shape": shape,
        "element": widgets.IntSlider(6, min=0, max=SIZE - 1),
    }
    return Explorer(draw, controls, size=(st.WIDTH, 4.2), constrain=constrain)
