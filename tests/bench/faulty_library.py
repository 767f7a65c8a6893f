"""A library for the runner's tests. The case's length picks the way in which it fails."""

import os
import time
import traceback

import numpy as np

from opslab.bench.peers.with_numpy import bind, to_numpy

__all__ = ["FORMS", "bind", "to_numpy"]
RIGHT, WRONG, MISSING, REFUSED, CRASH, HANG, LATE_CRASH, ONE_FORM_RIGHT = range(1, 9)


def refuse(x):
    raise TypeError("no kernel for this dtype")


def crash_when_timed(x):
    callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
    return os._exit(1) if "take_turn" in callers else np.exp(x)


BY_LENGTH = {
    RIGHT: {"exp": np.exp},
    WRONG: {"exp2": np.exp2},
    MISSING: {},
    REFUSED: {"exp": refuse},
    CRASH: {"exit": lambda x: os._exit(1)},
    HANG: {"sleep": lambda x: time.sleep(600)},
    LATE_CRASH: {"exp": crash_when_timed},
    ONE_FORM_RIGHT: {"copy": np.copy, "exp": np.exp},
}
FORMS = {"exp": lambda case, data: BY_LENGTH[case.size]}
