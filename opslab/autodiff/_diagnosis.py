"""The likely cause of a failed check, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opslab.autodiff._comparison import Comparison, Matrix
from opslab.autodiff._noise import backward_noise, forward_noise
from opslab.autodiff._probe import Fault, Probe, Vector, first_output, random_weights

_KEEP_THE_DRAW = "Draw once, in the forward pass, and let the backward rule reuse that draw."


def require_repeatable(probe: Probe, g: Vector, times: int) -> None:
    """Raise a `Fault` unless each pass gives the same result every time."""
    for _ in range(times):
        if (row := _first_difference(probe.forward(probe.x.copy()), probe.y)) is not None:
            raise Fault(
                "randomness",
                f"Noise is redrawn between calls: the same input gave two different values of "
                f"{probe.outputs.label(row)}. gradcheck freezes {probe.call.host.frozen_draws}. "
                "Give any other source of randomness a fixed seed inside the function, or pass "
                "the noise in.",
            )
    grad = probe.backward(g)
    for _ in range(times):
        if (column := _first_difference(probe.backward(g), grad)) is not None:
            raise Fault(
                "randomness",
                "The backward rule's noise is redrawn between calls, or it changes what it saved: "
                f"the same g gave two different gradients for {probe.inputs.label(column)}. "
                + _KEEP_THE_DRAW,
            )


def require_one_function(probe: Probe) -> None:
    """Raise a `Fault` if the output that comes with the pullback is not the plain call's."""
    plain, recorded = probe.outputs.unflatten(probe.y), probe.recorded
    slack = 1e-5 * np.abs(plain).max()
    if plain.shape != recorded.shape or not np.allclose(plain, recorded, 0, slack + 1e-12):
        raise Fault(
            "forward",
            "The function returns one thing when it is called, and another when it is "
            "differentiated. Make the rule's forward pass compute the same.",
        )


def require_finite(probe: Probe, g: Vector) -> None:
    """Raise a `Fault` if the output or the gradient holds a NaN or an infinity."""
    if (bad := np.flatnonzero(~np.isfinite(probe.y))).size:
        raise Fault(
            "not finite",
            f"{probe.outputs.label(int(bad[0]))} is {_spell(probe.y[bad[0]])}, which has no "
            "slope to measure. Check at an input where the whole output is finite.",
        )
    grad = probe.backward(g)
    if (bad := np.flatnonzero(~np.isfinite(grad))).size:
        raise Fault(
            "not finite",
            f"The gradient is {_spell(grad[bad[0]])} at {probe.inputs.label(int(bad[0]))} = "
            f"{probe.x[bad[0]]:.6g}, though the output is finite. Look for a division by zero, "
            "or for 0 * inf, in the backward rule.",
        )


def require_linear(probe: Probe, g: Vector, rng: np.random.Generator) -> None:
    """Raise a `Fault` unless the pullback is linear, as building its Jacobian by rows assumes."""
    other = random_weights(rng, g.size)
    first, second = probe.backward(g), probe.backward(other)
    for a, b in (-3.0, 2.0), (2.0**20, 0.0), (0.0, 2.0**-20):
        size = np.abs(a * first) + np.abs(b * second)
        gap = np.abs(probe.backward(a * g + b * other) - (a * first + b * second))
        gap -= 1e-4 * size + 1e-6 * np.median(size) + 1e-13 * size.max()
        if not (gap > 1e-290).any():
            continue
        # Where the rule cancels, as softmax's does, it rounds terms of the output's size.
        rounding = 1e-14 * np.abs(probe.y).max() + 16 * forward_noise(probe).level.max()
        cancelled = rounding / min(probe.typical, 1)
        if (bad := np.flatnonzero(gap > (abs(a) + abs(b)) * (cancelled + probe.dust))).size:
            raise Fault(
                "not linear",
                f"The gradient at {probe.inputs.label(int(bad[0]))} is not proportional to g, the "
                "gradient that comes in. A backward rule multiplies by g: this one ignores it, "
                "clips it, or looks at its sign.",
            )


def _first_difference(a: Vector, b: Vector) -> int | None:
    # Threads may add in another order from call to call, which changes the last bits.
    slack = 1e-13 * np.abs(b[np.isfinite(b)]).max(initial=0)
    differs = ~np.isclose(a, b, rtol=1e-11, atol=slack, equal_nan=True)
    return int(np.argmax(differs)) if differs.any() else None


def _tidy(value: float, scale: float) -> float:
    """Show as 0 what is only noise beside `scale`."""
    return 0.0 if abs(value) < 1e-6 * abs(scale) else value


def _spell(value: float) -> str:
    return "NaN" if np.isnan(value) else f"infinite ({value})"


def diagnose(probe: Probe, found: Comparison) -> tuple[str, str]:
    """Name the cause of a comparison's failure, and describe it."""
    entry = found.ranked()[0]
    analytic, numeric = found.analytic[entry], found.numeric[entry]
    row, column = found.rows[entry[0]], found.columns[entry[1]]
    error = found.slopes.error[entry]
    where = f"{found.inputs.label(column)} = {found.point[entry[1]]:.6g}"
    if found.wrong[entry]:
        cause, text = next(_likely_causes(probe, found))
        return cause, (
            f"At {where}, {found.label(entry)} is {analytic:z.7g} by the backward rule but "
            f"{numeric:z.7g} by finite differences. {text}"
        )
    if found.kinked[entry]:
        half = found.slopes.jump[entry] / 2
        left, right = (_tidy(numeric + sign * half, half) for sign in (-1, 1))
        sides = f"is {left:.4g} from the left and {right:.4g} from the right"
        if abs(found.slopes.drift[entry]) > 0.1 * abs(half):
            sides = "changes with the step, however short"
        return "kink", (
            f"There is a kink or a tie at {where}: {found.label(entry)} {sides}, so no "
            f"derivative exists to compare with the backward rule's {analytic:z.7g}."
        )
    if not np.isfinite(error):
        return "inconclusive", (
            f"The function is not finite on both sides of {where}, so {found.label(entry)} "
            "cannot be measured. Check further inside its domain."
        )
    if probe.output_dtype.itemsize < 8 * found.outputs.parts:
        remedy = f"The function returns {probe.output_dtype}; let it keep double precision."
    elif forward_noise(probe).level.max() > 1e-10 * max(1, np.abs(probe.y).max()):
        remedy = "The function rounds coarsely inside, as float32 does; keep double precision."
    elif 20 * backward_noise(probe, probe.one_hot(row)).level[column] > error:
        remedy = "The backward rule loses its digits here. Look for a difference that cancels."
    else:
        remedy = (
            "Rounding hides the slope, or eps does not suit. Check where the output moves more."
        )
    return "inconclusive", (
        f"Finite differences cannot tell whether the gradient is right at {where}: "
        f"{found.label(entry)} is {analytic:z.7g} by the backward rule, and measures "
        f"{numeric:.3g} ± {error:.2g}. {remedy}"
    )


def _likely_causes(probe: Probe, found: Comparison) -> Iterator[tuple[str, str]]:
    """Try known mistakes on the numeric Jacobian, and yield those that give the analytic one."""
    analytic, numeric, wrong = found.analytic, found.numeric, found.wrong
    judged = ~(found.kinked | found.blurred)

    def explains(mistake: Matrix) -> bool:
        slack = 1e-4 * np.abs(analytic) + found.tolerance + 1e-9 * np.abs(analytic).max()
        matters = (np.abs(mistake - numeric) > slack)[wrong].any()
        return bool(matters and (np.abs(analytic - mistake) <= slack)[judged].all())

    # Conjugating negates the imaginary rows or columns.
    row_signs = np.where(found.rows % found.outputs.parts, -1, 1)[:, None]
    column_signs = np.where(found.columns % found.inputs.parts, -1, 1)
    if any(explains(numeric * s) for s in (row_signs * column_signs, row_signs, column_signs)):
        yield "conjugate", f"A conjugate is missing or misplaced. {probe.call.host.conjugate_rule}"
    if explains(numeric * (column_signs > 0)) or explains(numeric * (row_signs > 0)):
        yield "imaginary part", "An imaginary part is dropped, of g or of the gradient."

    everywhere = not (judged & ~wrong & (np.abs(numeric) > found.tolerance)).any()
    count = f"{wrong.sum()} of the entries compared" if wrong.sum() > 1 else "this entry alone"
    scope = "everywhere" if everywhere else f"in {count}"
    entry = found.ranked()[0]
    if abs(numeric[entry]) > found.tolerance[entry]:
        factor = analytic[entry] / numeric[entry]
        if not analytic[wrong].any():
            yield "missing", f"The gradient is missing: it is zero {scope}."
        if (np.abs(analytic + numeric) <= 1e-4 * np.abs(analytic) + found.tolerance)[wrong].all():
            yield "sign", f"The sign is wrong {scope}."
        slack = min(0.1 * abs(factor - 1), 1e-4) * np.abs(analytic) + abs(factor) * found.tolerance
        if (np.abs(analytic - factor * numeric) <= slack)[wrong].all():
            text = f"The gradient is off by a constant factor of {factor:.6g} {scope}."
            if wrong.sum() == 1 and _is_random(probe):  # one entry always has some factor
                text += " Or else its noise is redrawn for the backward pass."
            yield "factor", text

    if analytic.shape == numeric.T.shape and not found.sampled and explains(numeric.T):
        yield "transposed", "The Jacobian is transposed: the rule gives J @ g, not g @ J."
    if _is_random(probe):
        yield (
            "randomness",
            (
                "The operator is random, and its noise may be redrawn for the backward pass. "
                + _KEEP_THE_DRAW
            ),
        )
    sorted_gap = np.abs(np.sort(analytic, None) - np.sort(numeric, None)).max()
    if sorted_gap <= 1e-4 * np.abs(analytic - numeric)[entry]:
        yield "misplaced", "The right values go to the wrong elements. Check the indexing."
    yield "formula", "No single factor, sign or conjugate explains it. Derive the formula again."


def _is_random(probe: Probe) -> bool:
    """Say whether a call that follows another, with no rewind between them, differs from it."""

    def second_call(*args: Any, **kwargs: Any) -> Any:
        # On copies of the arrays: one that is changed in place would pass for a new draw.
        probe.call.host.call(
            *(a.copy() if isinstance(a, np.ndarray) else a for a in args), **kwargs
        )
        return probe.call.host.call(*args, **kwargs)

    out = first_output(probe.call({}, through=second_call))
    return _first_difference(probe.outputs.flatten(out), probe.y) is not None
