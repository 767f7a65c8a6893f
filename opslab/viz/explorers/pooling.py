"""Fractional pooling's windows on a picture, live."""

from typing import Any

from matplotlib.figure import Figure

import opslab
from opslab.course.data import photograph
from opslab.viz import _closeup, _picture, _windows
from opslab.viz import _style as st
from opslab.viz._arrays import Choice
from opslab.viz._pooling import pooling_regions, pooling_sequence
from opslab.viz.explorers._explorer import Explorer, widgets

_SPAN = 16  # pixels: few enough that each one can be seen
_MOST_SPAN = 96
_SCHEMES: dict[str, dict[str, Any]] = {
    "disjoint": {},
    "overlapping": {"overlapping": True},
    "random, disjoint": {"sequence": "random"},
    "random, overlapping": {"sequence": "random", "overlapping": True},
    "kernel 2": {"kernel_size": 2},
    "kernel 3": {"kernel_size": 3},
}


def build(
    picture: _picture.Picture | None = None,
    *,
    plane: Choice = None,
    axes: Choice = None,
    cmap: _picture.Colours = None,
) -> Explorer:
    """Make controls for the windows, and for the place and size of a close-up of `picture`."""
    pixels = _picture.load(photograph() if picture is None else picture, plane, axes)
    size, light = pixels.shape[:2], _picture.brightness(pixels)
    row, column = _closeup.detail(light, _SPAN).tolist()
    widest = min(max(size), _MOST_SPAN)
    fitting = [name for name, each in _SCHEMES.items() if each.get("kernel_size", 1) <= min(size)]
    controls = {
        "ratio": widgets.FloatSlider(0.7, min=0.2, max=1, step=0.05),
        "u": widgets.FloatSlider(0.3, min=0.01, max=0.99, step=0.01),
        "scheme": widgets.Dropdown(options=fitting),
        "seed": widgets.IntSlider(max=20),
        "row": widgets.IntSlider(row, max=size[0] - 1),
        "column": widgets.IntSlider(column, max=size[1] - 1),
        "span": widgets.IntSlider(
            widest if widest <= 2 * _SPAN else _SPAN, min=min(4, widest), max=widest
        ),
    }
    for control in controls.values():  # a large picture cannot be pooled as fast as a mouse moves
        control.continuous_update = pixels.size < 1_000_000

    def constrain() -> None:
        shuffled = "sequence" in _SCHEMES[controls["scheme"].value]
        controls["u"].disabled, controls["seed"].disabled = shuffled, not shuffled

    def draw(
        figure: Figure,
        ratio: float,
        u: float,
        scheme: str,
        seed: int,
        row: int,
        column: int,
        span: int,
    ) -> None:
        options = _SCHEMES[scheme] | ({"rng": seed} if "random" in scheme else {"random_u": u})
        room = [n - options.get("kernel_size", 1) + 1 for n in size]
        outputs = [min(max(1, int(n * ratio)), most) for n, most in zip(size, room, strict=True)]
        regions = opslab.pooling_regions(size, outputs, **options)
        steps, view = figure.subplots(1, 2, width_ratios=(1, 2.2))
        pooling_regions(
            pixels,
            regions=regions,
            centre=(row, column),
            span=span,
            axes=(0, 1),
            cmap=cmap,
            ax=view,
        )
        box = _closeup.frame(light, span, (row, column))
        starts, stops = _windows.touching(regions, box)[1]
        if starts.size:
            first, length = starts[0], stops[-1] - starts[0]
            local = opslab.Regions(length, [starts - first], [stops - first])
            pooling_sequence(length, regions=local, ax=steps)
            st.label(steps, "Windows along a row", f"columns after {first}", "window")

    return Explorer(draw, controls, size=(st.WIDTH, 3.8), constrain=constrain)
