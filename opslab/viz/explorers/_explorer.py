"""The thin layer between a drawing function and its controls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from opslab.viz._style import WIDTH, Point

try:
    import ipywidgets as widgets
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the explorers need ipywidgets, which opslab's `lab` extra installs", name=error.name
    ) from error

__all__ = ["Explorer", "widgets"]


class Explorer(widgets.VBox):
    """Controls above a picture, which ``draw(figure, **values)`` redraws when one changes.

    `constrain` is called before each drawing, to narrow the controls to the states that are
    valid. The figure has fixed margins, since a layout engine would double the time to redraw.
    """

    def __init__(
        self,
        draw: Callable[..., object],
        controls: dict[str, Any],
        *,
        size: Point = (WIDTH, 3.4),
        constrain: Callable[[], None] = lambda: None,
    ) -> None:
        self.controls = controls
        self.picture = widgets.Image(format="png", layout={"width": f"{size[0] * 100:.0f}px"})
        self._draw, self._size, self._constrain = draw, size, constrain
        self._redrawing = False
        for name, control in controls.items():
            control.description = control.description or name.replace("_", " ")
            control.style.description_width = "initial"
            control.layout.margin = "2px 16px 2px 2px"
            control.observe(lambda change: self.redraw(), "value")
        row = widgets.Box(list(controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self.picture])
        self.redraw()

    def redraw(self) -> None:
        """Draw the controls' present values into `picture`."""
        if self._redrawing:  # `constrain` has moved a control
            return
        with self._one_redraw():
            self._constrain()
            figure = Figure(self._size, dpi=100)
            figure.subplots_adjust(left=0.07, right=0.98, bottom=0.15, top=0.9, wspace=0.25)
            self._draw(figure, **{name: each.value for name, each in self.controls.items()})
            png = BytesIO()
            figure.savefig(png, format="png", dpi=100, pil_kwargs={"compress_level": 1})
            self.picture.value = png.getvalue()

    @contextmanager
    def _one_redraw(self) -> Iterator[None]:
        self._redrawing = True
        try:
            yield
        finally:
            self._redrawing = False

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        # A viewer with no kernel, such as a code host, falls back on the still picture.
        still = {"image/png": bytes(self.picture.value), "text/plain": "<live explorer>"}
        return {**super()._repr_mimebundle_(**options), **still}
