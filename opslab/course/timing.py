"""Time a kernel in a notebook. `opslab bench` is the careful tool; this one is quick."""

import math
import time
from collections.abc import Callable


def best_seconds(call: Callable[[], object], budget: float = 0.2) -> float:
    """Repeat `call` for about `budget` seconds, and at least twice, and return its best time.

    The best time is the least disturbed by other programs, and by the cold first call.

    Examples
    --------
    >>> best_seconds(lambda: time.sleep(0.01), budget=0) >= 0.009
    True
    """
    best, calls, deadline = math.inf, 0, time.perf_counter() + budget
    while calls < 2 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best
