"""Figures and live explorers for the operators, on your own arrays.

A function that draws one panel accepts ``ax=`` and returns the Axes. One that draws several
returns the Figure. None changes matplotlib's global style.
"""

from opslab.viz import lessons
from opslab.viz._animate import animate
from opslab.viz._complex import domain_coloring, ulp_error
from opslab.viz._draws import draws
from opslab.viz._pooling import pooling_coverage, pooling_regions, pooling_sequence
from opslab.viz._rrelu import rrelu_noise
from opslab.viz._scatter import scatter
from opslab.viz._strides import strides
from opslab.viz._timeline import thread_timeline
from opslab.viz._warp import pooling_warp
from opslab.viz.explorers import explore

__all__ = [
    "animate",
    "domain_coloring",
    "draws",
    "explore",
    "lessons",
    "pooling_coverage",
    "pooling_regions",
    "pooling_sequence",
    "pooling_warp",
    "rrelu_noise",
    "scatter",
    "strides",
    "thread_timeline",
    "ulp_error",
]
