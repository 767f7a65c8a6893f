"""Whether random draws are fair and independent, whatever generator made them.

The limits come from Hoeffding's inequality, not from an approximation: a right implementation
fails a case less than once in a billion runs.
"""

from typing import Any

import numpy as np

FALSE_ALARM = 1e-9
INDEPENDENT = "independent draws"


def frequency_tolerance(draws: int) -> float:
    """How far any share of the form P(draw <= t) may be from the truth (the DKW inequality)."""
    return float(np.sqrt(np.log(2 / FALSE_ALARM) / (2 * draws)))


def dependence(first: Any, second: Any = None) -> str:
    """Describe the strongest correlation that chance cannot explain, or return `INDEPENDENT`.

    The arguments are coins: -1 and 1 equally often, or 0. Those of `first` are compared with each
    other, or with those of `second`, at every distance in C order. So draws that are shared along
    any axis, repeat in blocks, or reuse a shifted stream all show.

    >>> coins = np.random.default_rng(0).choice([-1, 1], 500)
    >>> dependence(coins), dependence([coins, coins])
    ('independent draws', 'draws 500 apart have correlation 1.00')
    """
    a, b = np.ravel(first), np.ravel(first if second is None else second)
    size = 2 * a.size
    sums = np.fft.irfft(np.fft.rfft(a, size).conj() * np.fft.rfft(b, size), size)
    distances = np.arange(1 if second is None else 1 - a.size, a.size)
    sums, pairs = sums[distances], a.size - np.abs(distances)
    scores = np.abs(sums) / np.sqrt(pairs)
    worst = np.argmax(scores)
    if scores[worst] <= np.sqrt(2 * np.log(2 * distances.size / FALSE_ALARM)):
        return INDEPENDENT
    correlation = sums[worst] / pairs[worst] / np.mean(np.abs([a, b]))
    where = "" if second is None else " in two calls"
    return f"draws {abs(distances[worst])} apart{where} have correlation {correlation:.2f}"
