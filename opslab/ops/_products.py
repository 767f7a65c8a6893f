"""The second derivative of a cell's product, without dividing, so that it is right at zeros.

Sorting brings each cell's members together. The product of a member's others is that of all before
it times that of all after it, and the product rule carries a tangent through both. All of it is the
host's arithmetic, which can be differentiated again.
"""

from __future__ import annotations

from typing import Any

from opslab._dtypes import INT64
from opslab.autodiff.linear import fit
from opslab.autodiff.primitive import Host, Spec
from opslab.ops._take import TAKE


class OthersTangent:
    """The step ``(OthersTangent, sent, indices, cells, axis)``. Its matrix is symmetric."""

    @staticmethod
    def apply(host: Host, tangent: Any, sent: Any, indices: Any, cells: int, axis: int) -> Any:
        xp, length = host.xp, sent.shape[axis]
        cell = fit(host, indices, Spec(tuple(indices.shape), INT64)) % max(cells, 1)
        order = xp.argsort(cell, axis=axis, stable=True)
        cell, value, tangent = (
            host.bind(TAKE, x, order, axis, True) for x in (cell, sent, tangent)
        )
        places = xp.argsort(0 * cell, axis=axis, stable=True)

        def neighbour(value: Any, tangent: Any, distance: int) -> tuple[Any, Any]:
            """Return the member so many places on, or the constant 1 if the cell ends before."""
            there = places + distance
            inside, there = (there >= 0) & (there < length), there % max(length, 1)
            inside = inside & (host.bind(TAKE, cell, there, axis, True) == cell)
            value, tangent = (host.bind(TAKE, x, there, axis, True) for x in (value, tangent))
            return xp.where(inside, value, 1), xp.where(inside, tangent, 0)

        def product_of_all(direction: int) -> tuple[Any, Any]:
            """Multiply all members on one side, twice as many in each round."""
            (a, da), distance = neighbour(value, tangent, direction), 1
            while distance < length - 1:
                b, db = neighbour(a, da, direction * distance)
                a, da, distance = a * b, a * db + da * b, 2 * distance
            return a, da

        (a, da), (b, db) = product_of_all(-1), product_of_all(1)
        return host.bind(
            TAKE, a * db + da * b, xp.argsort(order, axis=axis, stable=True), axis, True
        )

    @staticmethod
    def transposed(host: Host, grad: Any, sent: Any, *rest: Any) -> Any:
        return OthersTangent.apply(host, grad, sent.conj(), *rest)
