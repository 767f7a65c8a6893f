"""What the notebooks need besides figures: exercises, source listings and their data."""

from opslab.course.data import hollow_ball, photograph
from opslab.course.source import show_source

__all__ = ["hollow_ball", "photograph", "show_source"]
