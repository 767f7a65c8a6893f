"""Notebook 11's experiment: one network, trained with each variant on paired seeds."""

from opslab.course.experiment.design import PRESETS, Preset, Variant
from opslab.course.experiment.images import fashion_mnist, mnist
from opslab.course.experiment.results import Results, interval
from opslab.course.experiment.study import HAS_TORCH, Study

__all__ = [
    "HAS_TORCH",
    "PRESETS",
    "Preset",
    "Results",
    "Study",
    "Variant",
    "fashion_mnist",
    "interval",
    "mnist",
]
