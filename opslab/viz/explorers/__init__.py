"""Live explorers: one module per operator, each with a ``build`` function."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opslab.viz.explorers._explorer import Explorer

# Imported on demand, so that still figures need no ipywidgets.
MODULES = {
    "rrelu": "rrelu",
    "pooling": "pooling",
    "fractional_max_pool2d": "pooling",
    "fractional_avg_pool2d": "pooling",
    "scatter": "scatter",
    "put_along_axis": "scatter",
    "atomics": "atomics",
    "exp": "exp",
    "expm1": "exp",
    "view": "view",
}


def explore(name: str, *args: Any, **kwargs: Any) -> "Explorer":
    """Open an operator's explorer: a figure that is redrawn as you move its controls.

    Parameters
    ----------
    name : {"rrelu", "pooling", "scatter", "atomics", "exp", "view"}
        The topic. An operator's own name, such as ``"put_along_axis"``, works too.
    *args, **kwargs
        Your own data, for the explorers that take some: ``explore("pooling", "cat.jpg")``.

    Returns
    -------
    ipywidgets.VBox
        Jupyter shows it when it is a cell's last line. Elsewhere it shows as a still picture.

    Examples
    --------
    >>> explorer = explore("rrelu")
    >>> explorer.controls["bounds"].value = (0.1, 0.5)
    """
    if name not in MODULES:
        raise ValueError(f"name must be one of {', '.join(MODULES)}; got {name!r}")
    return import_module(f"{__name__}.{MODULES[name]}").build(*args, **kwargs)
