"""Fractional pooling's windows on a picture, live."""

from typing import Any

from matplotlib.figure import Figure

import opslab
from opslab.course.data import photograph
from opslab.viz import _picture
from opslab.viz import _style as st
from opslab.viz._pooling import pooling_regions, pooling_sequence
from opslab.viz.explorers._explorer import Explorer, widgets

_SIDE = 14  # pixels: few enough that each one can be seen
_SCHEMES: dict[str, dict[str, Any]] = {
    "disjoint": {},
    "overlapping": {"overlapping": True},
    "random, disjoint": {"sequence": "random"},
    "random, overlapping": {"sequence": "random", "overlapping": True},
    "kernel 2": {"kernel_size": 2},
    "kernel 3": {"kernel_size": 3},
}


def build(picture: _picture.Picture | None = None) -> Explorer:
    """Make controls for the ratio, `u` and the scheme, over a thumbnail of `picture`."""
    whole = photograph()[72:156, 128:212] if picture is None else _picture.load(picture)
    sample = _picture.thinned(whole)
    size = _picture.thinned(sample, _SIDE).shape[:2]
    pixels = opslab.fractional_avg_pool2d(sample, size, random_u=0.5, axes=(0, 1))
    fitting = [name for name, each in _SCHEMES.items() if each.get("kernel_size", 1) <= min(size)]
    controls = {
        "ratio": widgets.FloatSlider(0.7, min=0.2, max=1, step=0.05),
        "u": widgets.FloatSlider(0.3, min=0.01, max=0.99, step=0.01),
        "scheme": widgets.Dropdown(options=fitting),
        "seed": widgets.IntSlider(max=20),
    }

    def constrain() -> None:
        shuffled = "sequence" in _SCHEMES[controls["scheme"].value]
        controls["u"].disabled, controls["seed"].disabled = shuffled, not shuffled

    def draw(figure: Figure, ratio: float, u: float, scheme: str, seed: int) -> None:
        options = _SCHEMES[scheme] | ({"rng": seed} if "random" in scheme else {"random_u": u})
        room = [n - options.get("kernel_size", 1) + 1 for n in size]
        outputs = [min(max(1, int(n * ratio)), most) for n, most in zip(size, room, strict=True)]
        regions = opslab.pooling_regions(size, outputs, **options)
        steps, plane, result = figure.subplots(1, 3, width_ratios=(1, 1.15, 1))
        pooling_sequence(size[1], regions=regions, ax=steps)
        st.label(steps, "Windows along a row", "input position", "window")
        pooling_regions(pixels, regions=regions, ax=plane)
        st.label(plane, "Thumbnail, {} by {}".format(*size), "column")
        pooled = opslab.fractional_max_pool2d(pixels, regions=regions, axes=(0, 1))
        _picture.show(result, pooled, _picture.levels(pixels))
        result.set_axis_off()
        st.label(result, "Maxima, {} by {}".format(*outputs))

    return Explorer(draw, controls, constrain=constrain)
