"""What the notebooks need besides figures: exercises, source listings and their data."""

from opslab.course.source import show_source

__all__ = ["show_source"]
