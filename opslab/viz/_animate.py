"""Any figure as a short film: over successive draws, or as one of its arguments moves."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from PIL import Image

from opslab._checks import integer, real
from opslab._rng import generator

MOST_FRAMES = 500  # the GIF writer holds every frame in memory


class _GifWriter(PillowWriter):
    """Keeps rare colours, such as a winner's yellow, which Pillow's usual palette would drop."""

    _frames: list[Image.Image]

    def grab_frame(self, **options: Any) -> None:
        super().grab_frame(**options)
        self._frames[-1] = (
            self._frames[-1].convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        )


class Film(FuncAnimation):
    """A matplotlib animation that plays in a notebook, and saves as a GIF with no other program."""

    def __init__(self, figure: Any, draw: Callable[[Any], Any], frames: list[Any], fps: Any):
        super().__init__(figure, draw, frames, init_func=list, interval=1000 / fps)
        self.figure, self.fps = figure, fps

    def save(
        self, filename: Any, writer: Any = None, fps: Any = None, *args: Any, **options: Any
    ) -> None:
        """Save as `matplotlib.animation.Animation.save` does, with Pillow's writer for a GIF."""
        if writer is None and Path(filename).suffix.lower() == ".gif":
            writer, fps = _GifWriter(fps or self.fps), None
        super().save(filename, writer, fps, *args, **options)

    def __repr__(self) -> str:
        return "<animated figure>"

    def _repr_html_(self) -> str:
        # A GIF, since it needs no script: it also plays in a notebook that is not trusted.
        with TemporaryDirectory() as folder:
            path = Path(folder, "film.gif")
            self.save(path)
            data = b64encode(path.read_bytes()).decode()
        plt.close(self.figure)  # or the notebook would show a still frame too
        return f'<img alt="an animated figure" src="data:image/gif;base64,{data}">'


def animate(
    function: Callable[..., Any],
    /,
    *args: Any,
    over: str = "rng",
    frames: int | Iterable[Any] = 12,
    fps: float = 3,
    **options: Any,
) -> Film:
    """Redraw a figure for each value of one of its arguments.

    Parameters
    ----------
    function : callable
        A figure of `opslab.viz`, or one of your own that takes ``ax=`` and returns the Axes.
    *args, **options
        Its other arguments.
    over : str
        The argument that changes: ``"rng"`` for successive draws, ``"random_u"``, or any other.
    frames : int or iterable
        Its values, at most 500. A number means so many seeds, drawn from ``rng=``, or so many
        even steps of `u`.
    fps : float
        Frames a second.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        It plays as a notebook cell's last line, and ``save("name.gif")`` writes it.

    Examples
    --------
    >>> from opslab import viz
    >>> film = animate(viz.pooling_sequence, 25, 18, over="random_u", frames=2)
    >>> film._repr_html_().startswith("<img")
    True
    """
    if real(fps, "fps") <= 0:
        raise ValueError(f"fps must be positive, not {fps}")
    values = _values(over, frames, options)

    def call(value: Any, **where: Any) -> Any:
        return function(*args, **(options | {over: value} | where))

    first = call(values[0])
    figure = first.figure
    figure.draw_without_rendering()

    def draw(value: Any) -> None:
        if isinstance(first, Axes):
            figure.set_layout_engine("none")  # so that the panel holds still
            first.clear()
            call(value, ax=first)
        else:
            figure.clear()
            call(value, figure=figure)

    return Film(figure, draw, values, fps)


def _values(over: str, frames: int | Iterable[Any], options: dict[str, Any]) -> list[Any]:
    """List the frames' values once, so that playing and saving show the same film."""
    if isinstance(frames, Iterable):
        values = list(islice(frames, MOST_FRAMES + 1))
    else:
        count = min(integer(frames, "frames", 1), MOST_FRAMES + 1)
        if over == "rng":
            values = generator(options.get("rng")).integers(2**63, size=count).tolist()
        elif over == "random_u":
            values = ((np.arange(count) + 0.5) / count).tolist()
        else:
            raise ValueError(f"to animate over {over!r}, give its values as frames=")
    if not 1 <= len(values) <= MOST_FRAMES:
        raise ValueError(f"frames must be from 1 to {MOST_FRAMES} values")
    return values
