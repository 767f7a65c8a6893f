"""RReLU's bounds and distribution, live."""

from matplotlib.figure import Figure

from opslab.viz.explorers._explorer import Explorer, widgets
from opslab.viz.lessons import rrelu as figures

_STEP = 0.005


def draw(figure: Figure, bounds: tuple[float, float], sample: str, seed: int) -> None:
    lines, histogram = figure.subplots(1, 2)
    figures.fan(*bounds, sample, rng=seed, ax=lines)
    figures.density(*bounds, sample, draws=20_000, rng=seed, ax=histogram)
    histogram.set_xlim(-0.02, 1.02)  # a fixed ruler, against which the bounds can be seen to move


def build() -> Explorer:
    """Make sliders for the bounds and the seed, and a choice of distribution."""
    # The nearest steps to 1/8 and 1/3. A browser would snap anything else, and redraw unasked.
    bounds = widgets.FloatRangeSlider(
        value=(0.125, 0.335), min=0, max=1, step=_STEP, readout_format=".3f"
    )
    bounds.layout.width = "380px"
    sample = widgets.Dropdown(options=["slope", "divisor"], layout={"width": "170px"})

    def constrain() -> None:
        bounds.min = _STEP if sample.value == "divisor" else 0  # the divisor is 1 / slope

    controls = {"bounds": bounds, "sample": sample, "seed": widgets.IntSlider(max=20)}
    return Explorer(draw, controls, constrain=constrain)
