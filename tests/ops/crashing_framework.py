"""A framework that is right on valid input, and dies of a signal on any other."""

import signal
from functools import partial
from types import SimpleNamespace

import opslab


def on_arrays(name):
    def forward(*args):
        try:
            return getattr(opslab, name)(*args)
        except ValueError:
            signal.raise_signal(signal.SIGFPE)

    return forward, partial(opslab.vjp, getattr(opslab, name))


ADAPTER = SimpleNamespace(on_arrays=on_arrays, conventions=())
