"""The thin layer between a drawing function and its controls."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from opslab.viz._style import WIDTH, Point

try:
    import ipywidgets as widgets
    from IPython.display import DisplayHandle, display
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the explorers need ipywidgets, which opslab's `lab` extra installs", name=error.name
    ) from error

__all__ = ["Explorer", "widgets"]

# In a reopened notebook, JupyterLab puts an error where the controls were. This says it better.
_FOOTNOTE = """<style>.jp-OutputArea:has(.opslab-explorer)
.jp-OutputArea-output.jupyter-widgets:not(:has(*)) {display: none}</style>
<small class="opslab-explorer">If there are no controls above, run this cell.</small>"""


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
        self._outputs: list[DisplayHandle] = []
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
        for output in self._outputs:
            output.update(self._still(), raw=True)

    @contextmanager
    def _one_redraw(self) -> Iterator[None]:
        self._redrawing = True
        try:
            yield
        finally:
            self._redrawing = False

    def _still(self) -> dict[str, Any]:
        return {"image/png": b64encode(self.picture.value).decode(), "text/plain": "<explorer>"}

    def _ipython_display_(self) -> None:
        # A widget dies with its kernel, so the picture is an ordinary output, which is saved.
        controls = self.children[0]._repr_mimebundle_() | {"text/plain": ""}
        display(controls, raw=True)
        self._outputs.append(DisplayHandle())
        self._outputs[-1].display(self._still(), raw=True)
        display({"text/html": _FOOTNOTE}, raw=True)
