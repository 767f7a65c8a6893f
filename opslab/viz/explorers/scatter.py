"""The scatter explorer: choose the reduction, and move the last value about."""

from matplotlib.figure import Figure

from opslab.viz._scatter import scatter
from opslab.viz.explorers._explorer import Explorer, widgets

ARR, INDICES, VALUES = [2.0, 1.0, 3.0], [0, 2, 0], [4.0, 3.0, 1.0]


def draw(figure: Figure, reduce: str, include_self: bool, last_index: int, last_value: int) -> None:
    figure.subplots_adjust(left=0.02, bottom=0.02, wspace=0.05)
    indices, values = [*INDICES, last_index], [*VALUES, last_value]
    for ax, grad in zip(figure.subplots(1, 2), (None, 1), strict=True):
        scatter(ARR, indices, values, 0, reduce, include_self, grad=grad, ax=ax)


def build() -> Explorer:
    controls = {
        "reduce": widgets.Dropdown(
            options=["assign", "add", "mul", "mean", "amin", "amax"], value="amax"
        ),
        "include_self": widgets.Checkbox(True, description="include_self"),
        "last_index": widgets.IntSlider(0, min=-len(ARR), max=len(ARR) - 1),
        "last_value": widgets.IntSlider(4, min=-2, max=6),
    }
    return Explorer(draw, controls)
