"""What runs inside one library's process."""

import faulthandler
import functools
import importlib
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from opslab.bench import timing
from opslab.bench.cases import LARGE, Case
from opslab.bench.checking import Expected, WrongResultError, as_tuple, check, check_training
from opslab.bench.data import Data, make_data
from opslab.bench.peers import Call


@dataclass
class Measurement:
    """How one library did on one case."""

    status: str  # "ok", "wrong", "lacks", "crashed" or "too slow"
    detail: str = ""  # the fastest form, or what went wrong
    seconds: float | None = None
    # The rest is measured for opslab alone, on large cases.
    copy_seconds: float | None = None
    result_bytes: int | None = None
    peak_bytes: int | None = None


_prepared: list[Call] = []  # the fastest form of the current case
_data = functools.lru_cache(maxsize=1)(make_data)


def start() -> None:
    """Prepare a new process."""
    quiet = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # the peers' warnings and crash dumps would bury the progress bar
        os.dup2(quiet, stream)
    # glibc recycles blocks up to the largest size freed so far, 32 MiB at most. Start where a
    # long-running program ends up, so that a case's time does not depend on the cases before it.
    np.empty(2**25 - 2**16, np.uint8)


def run(
    step: Callable[..., Measurement], module: str, time_limit: float, *args: Any
) -> Measurement:
    """Take a step with a library, and end the process if that hangs."""
    library = importlib.import_module(module)
    faulthandler.dump_traceback_later(time_limit, exit=True)
    try:
        return step(library, *args)
    finally:
        faulthandler.cancel_dump_traceback_later()


def load(library: ModuleType, case: Case) -> Measurement:
    """Build a case's data. Nothing is timed, so all the libraries may do this at once."""
    _prepared.clear()
    _data(case)
    return Measurement("ok")


def prepare(library: ModuleType, case: Case, expected: Expected) -> Measurement:
    """Check and time each of a library's forms. Keep the fastest, and return its outcome."""
    _prepared.clear()
    data = _data(case)
    forms = library.FORMS[case.family](case, data) if case.family in library.FORMS else {}
    tried = [_try_form(library, name, forms[name], case, data, expected) for name in forms]
    lacks = Measurement("lacks", "no such operator"), None
    outcome, call = min(tried, key=lambda pair: pair[0].seconds or math.inf, default=lacks)
    if call:
        _prepared.append(call)
    return outcome


def take_turn(library: ModuleType, case: Case) -> Measurement:
    """Time the form that `prepare` kept."""
    return Measurement("ok", seconds=timing.seconds_per_call(_prepared[0], case.device))


def _try_form(
    library: ModuleType, name: str, form: object, case: Case, data: Data, expected: Expected
) -> tuple[Measurement, Call | None]:
    try:
        call = library.bind(form, case, data)
        results = [library.to_numpy(result) for result in as_tuple(call())]
    except Exception as error:  # each library refuses a dtype or a gradient in its own way
        message = " ".join(str(error).split())[:200]
        return Measurement("lacks", f"{type(error).__name__}: {message}"), None
    try:
        if case.family == "step":
            check_training([float(results[0]), *(float(call().detach()) for _ in range(3))])
        else:
            check(case, data, results, expected)
    except WrongResultError as error:
        return Measurement("wrong", str(error)), None
    result_bytes = sum(result.nbytes for result in results)
    del results
    outcome = Measurement("ok", name, timing.seconds_per_call(call, case.device))
    is_opslab = library.__name__.endswith(("opslab", "bridge"))
    if is_opslab and case.size >= LARGE and case.op != "view":
        _add_memory_figures(outcome, call, case, data, result_bytes)
    return outcome, call


def _add_memory_figures(
    outcome: Measurement, call: Call, case: Case, data: Data, result_bytes: int
) -> None:
    outcome.result_bytes = result_bytes
    on_cpu = case.device == "cpu"
    if on_cpu and case.interface != "bridge":  # only NumPy's allocator is traced
        outcome.peak_bytes = timing.peak_bytes(call)
    read = sum(array.nbytes for array in (*data.args, data.index, data.grad))
    copy_seconds = timing.copy_seconds if on_cpu else timing.gpu_copy_seconds
    outcome.copy_seconds = copy_seconds(read + result_bytes)
