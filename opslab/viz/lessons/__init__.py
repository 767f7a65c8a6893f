"""The course's other figures, one module per topic.

They follow the notebooks, so their names and arguments are not stable between releases.
"""
