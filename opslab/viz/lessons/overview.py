"""The whole of opslab in one picture, and a map of the course."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import opslab
from opslab.course.data import photograph
from opslab.viz import _style as st
from opslab.viz._complex import domain_coloring
from opslab.viz._pooling import pooling_regions
from opslab.viz._scatter import scatter
from opslab.viz._strides import strides
from opslab.viz.lessons.rrelu import fan

# Each lesson's column, row and colour on the map.
_LESSONS = {
    "01\nGradients": (0, 2, st.GRADIENT),
    "01b\nChains": (0, 3.5, st.GRADIENT),
    "02\nRReLU": (1, 0, st.INPUT),
    "03\nFractional pooling": (1, 1, st.INPUT),
    "04\nScatter reductions": (1, 2, st.INPUT),
    "06\nComplex exp": (1, 3, st.INPUT),
    "07\nViews": (1, 4, st.INPUT),
    "11\nThe experiment": (2, 0, st.OUTPUT),
    "12\nInside your model": (2, 1, st.OUTPUT),
    "05\nAtomics": (2, 2, st.OUTPUT),
    "08\nFast kernels": (3, 0.9, st.OUTPUT),
    "09\nBugs in the wild": (3, 2, st.OUTPUT),
    "10\nYour own operator": (3, 3.1, st.OUTPUT),
}
_BUILDS_ON = {
    "01b": ["01"],
    "02": ["01"],
    "03": ["01"],
    "04": ["01"],
    "06": ["01"],
    "07": ["01"],
    "05": ["04"],
    "11": ["02", "03"],
    "12": ["02", "03"],
}


def five_operators() -> Figure:
    """Draw each operator once. The README's picture is this figure, saved at 100 dpi."""
    figure = plt.figure(figsize=(11, 6.8), layout="constrained")
    halves = figure.add_gridspec(2, 1, height_ratios=(1.15, 1), hspace=0.06)
    upper, lower = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    slopes, windows, plane = upper.subplots(1, 3, gridspec_kw={"wspace": 0.08})
    forward, backward, memory = lower.subplots(
        1, 3, width_ratios=(1, 1, 1.35), subplot_kw={"anchor": "NW"}
    )

    fan(ax=slopes)
    st.label(slopes, "rrelu: a random slope", "x", "y")
    eye = photograph()[72:160:4, 128:216:4]
    pooling_regions(eye, 13, random_u=0.3, ax=windows)
    st.label(windows, "fractional_max_pool2d: 22 → 13", "column", "row")
    domain_coloring(opslab.expm1, (-2, 5), (-7, 7), title="expm1: on complex numbers", ax=plane)
    collision = [1.0, 2.0, 3.0, 4.0], [0, 2, 2], [5.0, 6.0, 7.0]
    scatter(*collision, reduce="mul", ax=forward)
    st.label(forward, 'put_along_axis: reduce="mul"')
    scatter(*collision, reduce="mul", grad=np.ones(4), ax=backward)
    st.label(backward, "vjp: every operator runs backward")
    strides(opslab.view(np.arange(6), (3, -1)), title="view: a new shape, no copy", ax=memory)
    memory.set_xlim(right=10)  # `strides` leaves room for a longer strip
    return figure


def course_map(*, ax: Axes | None = None) -> Axes:
    """Draw the lessons, with an arrow to each from those that it builds on."""
    ax = st.diagram(st.panel(ax, (st.WIDTH, 3.7)))
    boxes = {}
    for name, (column, row, color) in _LESSONS.items():
        at = 3.3 * column, row
        boxes[name.split()[0]] = st.grid(ax, [name], at, color=color, cell=(2.5, 0.82))
    for lesson, earlier in _BUILDS_ON.items():
        for each in earlier:
            leaves, enters = ("bottom", "top") if lesson.startswith(each) else ("right", "left")
            st.arrow(ax, boxes[each](0, 0, leaves), boxes[lesson](0, 0, enters), st.MUTED)
    for column, heading in enumerate(
        ("The method", "The operators", "Going deeper", "For authors")
    ):
        st.note(ax, (3.3 * column + 1.25, -0.35), heading, weight="bold")
    ax.update_datalim([(0, -0.6)])
    ax.autoscale_view()
    return ax
