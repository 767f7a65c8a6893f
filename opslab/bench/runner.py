"""Runs the libraries over the cases: each in its own process, one at a time."""

import math
import multiprocessing
import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from unittest.mock import patch

from tqdm import tqdm

import opslab
from opslab.bench import worker
from opslab.bench.cases import Case
from opslab.bench.checking import Expected, expected_results
from opslab.bench.results import Row
from opslab.bench.worker import Measurement

# Each peer's distribution. The usual winners come first, so that the others can be cut short.
PEERS = {"torch": "torch", "jax": "jax", "numpy": "numpy", "paddle": "paddlepaddle"}


def time_limit(case: Case) -> float:
    """The seconds that a library may spend on a case before its process is ended."""
    return 20 + case.size * 1e-6


def measure_all(
    module: str, jobs: Iterable[tuple[Case, Expected, float]]
) -> Iterator[tuple[Case, Measurement]]:
    """Measure (case, expected, time to beat) jobs in one process, and in a new one if it dies."""
    context = multiprocessing.get_context("spawn")
    jobs = iter(jobs)
    # Left to itself, Paddle takes one thread.
    with patch.dict(os.environ, OMP_NUM_THREADS=str(opslab.get_num_threads())):
        while True:
            with ProcessPoolExecutor(1, context, worker.start) as process:
                for case, expected, to_beat in jobs:
                    limit, began = time_limit(case), time.monotonic()
                    job = process.submit(worker.measure, module, case, expected, to_beat, limit)
                    try:
                        yield case, job.result()
                    except BrokenProcessPool:
                        if time.monotonic() - began > limit:
                            yield case, Measurement("too slow", f"over {limit:.0f} seconds")
                        else:
                            yield case, Measurement("crashed", "its process died")
                        break
                else:
                    return


def run_cases(cases: list[Case], peers: list[str]) -> list[Row]:
    """Check and time opslab and `peers` on every case."""
    works = list(dict.fromkeys(case.work for case in cases))
    plan = {
        "opslab": [case for case in cases if case.interface != "bridge"],
        "bridge": [case for case in cases if case.interface == "bridge"],
        **{peer: works for peer in PEERS if peer in peers},
    }
    ours: dict[Case, Measurement] = {}
    theirs: dict[Case, dict[str, Measurement]] = {work: {} for work in works}

    def to_beat(library: str, case: Case) -> float:
        rivals = theirs[case].values() if library in PEERS else ()
        return min((rival.seconds or math.inf for rival in rivals), default=math.inf)

    steps = len(works) + sum(map(len, plan.values()))
    with tqdm(total=steps, desc="expected results", unit="case", leave=False) as progress:
        expected: dict[Case, Expected] = {}
        for work in sorted(works, key=lambda work: not work.backward):
            with_gradients = expected.get(replace(work, backward=True))
            expected[work] = with_gradients[:1] if with_gradients else expected_results(work)
            progress.update()
        for library, todo in plan.items():
            progress.set_description(library)
            jobs = [(case, expected[case.work], to_beat(library, case)) for case in todo]
            for case, outcome in measure_all(f"opslab.bench.peers.with_{library}", jobs):
                if library in PEERS:
                    theirs[case][library] = outcome
                else:
                    ours[case] = outcome
                progress.update()
    return [Row(case, ours[case], theirs[case.work]) for case in cases]
