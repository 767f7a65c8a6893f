"""A library for the runner's tests. The case's length picks the way in which it fails."""

import os
import time

import numpy as np

from opslab.bench.peers.with_numpy import bind, to_numpy

__all__ = ["FORMS", "bind", "to_numpy"]
RIGHT, WRONG, MISSING, REFUSED, CRASH, HANG, ONE_FORM_RIGHT = range(1, 8)


def refuse(x):
    raise TypeError("no kernel for this dtype")


BY_LENGTH = {
    RIGHT: {"exp": np.exp},
    WRONG: {"exp2": np.exp2},
    MISSING: {},
    REFUSED: {"exp": refuse},
    CRASH: {"exit": lambda x: os._exit(1)},
    HANG: {"sleep": lambda x: time.sleep(600)},
    ONE_FORM_RIGHT: {"copy": np.copy, "exp": np.exp},
}
FORMS = {"exp": lambda case, data: BY_LENGTH[case.size]}
