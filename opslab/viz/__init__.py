"""Figures and live explorers for the operators, on your own arrays.

A function that draws one panel accepts ``ax=`` and returns the Axes. One that draws several
returns the Figure. None changes matplotlib's global style.
"""

from opslab.viz import lessons
from opslab.viz.explorers import explore

__all__ = [
    "explore",
    "lessons",
]
