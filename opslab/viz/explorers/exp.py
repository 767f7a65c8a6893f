"""The exp explorer: move z, and watch w and the two small steps that go with it."""

import numpy as np
from matplotlib.figure import Figure

import opslab
from opslab.viz import _style as st
from opslab.viz._complex import domain_coloring
from opslab.viz.explorers._explorer import Explorer, widgets
from opslab.viz.lessons.exp import plane, vector

REAL, IMAG, STEP = (-2.0, 2.0), (-7.0, 7.0), 0.45


def draw(figure: Figure, function: str, x: float, y: float) -> None:
    f, z = getattr(opslab, function), complex(x, y)
    w, slope = complex(f(z)), complex(opslab.exp(z))
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.3])
    domain_coloring(
        f, REAL, IMAG, pixels=120, title=f"z = {z:.2f}".replace("j", "i"), key=False, ax=left
    )
    plane(st.style(right), f"w = {function}(z) = {w:.2f}".replace("j", "i"), "w")
    centre = w - slope
    circle = centre + abs(slope) * np.exp(2j * np.pi * np.linspace(0, 1, 100))
    right.plot(circle.real, circle.imag, color=st.tint(st.INPUT, 0.6), lw=1)
    right.plot([centre.real, w.real], [centre.imag, w.imag], "--", color=st.MUTED, lw=1)
    vector(right, w, STEP * slope, st.MUTED, "+x")
    vector(right, w, STEP * slope * 1j, st.INPUT, "+y")
    reach = 1.6 * abs(slope) + 0.4  # on a fixed scale, short arrows would hide under the dot
    right.set(xlim=(centre.real - 1.2 * reach, centre.real + 1.2 * reach), ylim=(-reach, reach))
    for ax, point in [(left, z), (right, w)]:
        ax.plot(point.real, point.imag, "o", color=st.HIGHLIGHT, mec=st.INK, zorder=5)
        ax.locator_params(nbins=4)


def build() -> Explorer:
    controls = {
        "function": widgets.Dropdown(options=["exp", "expm1"]),
        "x": widgets.FloatSlider(0.9, min=-1, max=1, step=0.05),
        "y": widgets.FloatSlider(1.0, min=-6.5, max=6.5, step=0.1),
    }
    return Explorer(draw, controls, size=(st.WIDTH, 3.8))
