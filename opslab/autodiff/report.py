"""What `gradcheck` returns, and how it shows itself."""

import html
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

from opslab.autodiff._comparison import Comparison, Matrix

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class GradcheckReport:
    """The outcome of a gradient check. It is true if the check passed.

    Attributes
    ----------
    name : str
        The operator's name.
    cause : str or None
        None on a pass. Otherwise a keyword such as "conjugate", "factor" or "kink".
    diagnosis : str
        What was checked; on failure, the element at fault and the likely cause.
    comparisons : tuple
        Both Jacobians for each argument checked. The check stops at an argument whose gradient
        is wrong.
    """

    name: str
    cause: str | None
    diagnosis: str
    comparisons: tuple[Comparison, ...]

    @property
    def passed(self) -> bool:
        """The verdict, which is also the report's truth value."""
        return self.cause is None

    def __bool__(self) -> bool:
        return self.passed

    @property
    def analytic(self) -> Matrix:
        """The backward rule's Jacobian, for the argument at fault or else the first.

        It has a row per output and a column per input, in C order, and two for a complex
        element. For a large call it is the sample that was compared entry by entry.
        """
        return self._shown.analytic

    @property
    def numeric(self) -> Matrix:
        """The Jacobian by central differences, laid out as `analytic` is."""
        return self._shown.numeric

    @property
    def _shown(self) -> Comparison:
        return max(self.comparisons, key=lambda found: (found.wrong.any(), found.failed.any()))

    @property
    def _headline(self) -> str:
        return f"gradcheck of {self.name} {'passed' if self.passed else 'FAILED'}"

    def plot(self) -> "Figure":
        """Draw the two Jacobians and their difference, with the failed entries marked."""
        from opslab.autodiff._plot import plot_jacobians

        return plot_jacobians(self._shown, self._headline)

    def __repr__(self) -> str:
        return f"{self._headline}\n{textwrap.fill(self.diagnosis, 96)}"

    def _repr_html_(self) -> str:
        color, mark = ("#009E73", "✓") if self.passed else ("#D55E00", "✗")
        rows = [_row("th", "derivative", "at", "backward rule", "finite differences", "")]
        shown = self.comparisons if self.passed else [self._shown]
        for found in shown:
            entries = found.ranked()
            failed = [entry for entry in entries if found.failed[entry]]
            rows += [_entry_row(found, entry) for entry in failed[:5] or entries[:1]]
        caption = "The entries furthest apart"
        return (
            f'<div style="border-left: 4px solid {color}; padding-left: 0.8em; max-width: 52em">'
            f"<b>{mark} {html.escape(self._headline)}</b>"
            f'<p style="margin: 0.4em 0">{html.escape(self.diagnosis)}</p>'
            f'<table style="margin-left: 0"><caption style="text-align: left">{caption}</caption>'
            f"{''.join(rows)}</table></div>"
        )


def _entry_row(found: Comparison, entry: tuple[int, int]) -> str:
    marks = {"wrong": found.wrong, "kink or tie": found.kinked, "cannot tell": found.blurred}
    verdict = next((word for word, where in marks.items() if where[entry]), "agree")
    numbers = f"{found.analytic[entry]:z.7g}", f"{found.numeric[entry]:z.7g}"
    return _row("td", found.label(entry), f"{found.point[entry[1]]:.4g}", *numbers, verdict)


def _row(tag: str, *cells: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"
