"""What runs inside one library's process."""

import faulthandler
import importlib
import os
from dataclasses import dataclass
from types import ModuleType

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


def start() -> None:
    """Prepare a new process."""
    quiet = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):  # the peers' warnings and crash dumps would bury the progress bar
        os.dup2(quiet, stream)
    # glibc recycles blocks up to the largest size freed so far, 32 MiB at most. Start where a
    # long-running program ends up, so that a case's time does not depend on the cases before it.
    np.empty(2**25 - 2**16, np.uint8)


def measure(
    module: str, case: Case, expected: Expected, to_beat: float, time_limit: float
) -> Measurement:
    """Check and time each of a library's forms, and return the best outcome."""
    library = importlib.import_module(module)
    faulthandler.dump_traceback_later(time_limit, exit=True)
    try:
        data = make_data(case)
        forms = library.FORMS[case.family](case, data) if case.family in library.FORMS else {}
        outcomes = []
        for name, form in forms.items():
            outcome = _measure_form(library, form, case, data, expected, to_beat)
            if outcome.seconds is not None:
                outcome.detail, to_beat = name, min(to_beat, outcome.seconds)
            outcomes.append(outcome)
        lacks = Measurement("lacks", "no such operator")
        return min(outcomes, key=lambda outcome: outcome.seconds or np.inf, default=lacks)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _measure_form(
    library: ModuleType, form: object, case: Case, data: Data, expected: Expected, to_beat: float
) -> Measurement:
    try:
        call = library.bind(form, case, data)
        results = [library.to_numpy(result) for result in as_tuple(call())]
    except Exception as error:  # each library refuses a dtype or a gradient in its own way
        message = " ".join(str(error).split())[:200]
        return Measurement("lacks", f"{type(error).__name__}: {message}")
    try:
        if case.op == "step":
            check_training([float(results[0]), *(float(call().detach()) for _ in range(3))])
        else:
            check(case, data, results, expected)
    except WrongResultError as error:
        return Measurement("wrong", str(error))
    result_bytes = sum(result.nbytes for result in results)
    del results
    outcome = Measurement("ok", seconds=timing.seconds_per_call(call, to_beat))
    is_opslab = library.__name__.endswith(("opslab", "bridge"))
    if is_opslab and case.size >= LARGE and case.op != "view":
        _add_memory_figures(outcome, call, case, data, result_bytes)
    return outcome


def _add_memory_figures(
    outcome: Measurement, call: Call, case: Case, data: Data, result_bytes: int
) -> None:
    outcome.result_bytes = result_bytes
    if case.interface != "bridge":  # PyTorch's allocator is not traced
        outcome.peak_bytes = timing.peak_bytes(call)
    read = sum(array.nbytes for array in (*data.args, data.index, data.grad))
    outcome.copy_seconds = timing.copy_seconds(read + result_bytes)
