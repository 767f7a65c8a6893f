"""Runs the libraries over the cases: each in a process of its own, and one at a time."""

import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from tqdm import tqdm

import opslab
from opslab.bench import worker
from opslab.bench.cases import Case
from opslab.bench.checking import expected_results
from opslab.bench.results import Row
from opslab.bench.worker import Measurement

PEERS = {"cpu": ("torch", "jax", "numpy", "paddle"), "cuda": ("torch", "cupy")}
ROUNDS = 5
PATIENCE = 1.5  # seconds, after which fewer rounds will do
HOPELESS = 2.5  # times the fastest peer's time


def time_limit(case: Case) -> float:
    """The seconds that a library may spend on one step of a case before its process is ended."""
    compiling = 0 if case.device == "cpu" else 40
    return 20 + compiling + case.size * 1e-6


class Library:
    """One library's process. It starts when it is first needed, and again after it has died."""

    def __init__(self, module: str) -> None:
        self.module = module
        self._process: ProcessPoolExecutor | None = None

    def ask(self, step: Callable[..., Measurement], case: Case, *args: Any) -> Measurement:
        """Run ``step(library, case, *args)`` there."""
        if self._process is None:
            context = multiprocessing.get_context("spawn")
            self._process = ProcessPoolExecutor(1, context, worker.start)
        limit, began = time_limit(case), time.monotonic()
        try:
            return self._process.submit(worker.run, step, self.module, limit, case, *args).result()
        except BrokenProcessPool:
            self.close()
            if time.monotonic() - began > limit:
                return Measurement("too slow", f"over {limit:.0f} seconds")
            return Measurement("crashed", "its process died")

    def close(self) -> None:
        if self._process is not None:
            self._process.shutdown()
        self._process = None


def race(case: Case, ours: Library, peers: dict[str, Library]) -> Row:
    """Check every library on a case, then let opslab and the faster peers take turns.

    A machine's speed drifts from second to second. Taking turns spreads that evenly.
    """
    with ThreadPoolExecutor(1 + len(peers)) as pool:
        pool.submit(ours.ask, worker.load, case)
        for peer in peers.values():
            pool.submit(peer.ask, worker.load, case.work)
        expected = expected_results(case)
    outcomes = {peer: peer.ask(worker.prepare, case.work, expected) for peer in peers.values()}
    best = min((outcome.seconds or math.inf for outcome in outcomes.values()), default=math.inf)
    outcomes[ours] = ours.ask(worker.prepare, case, expected)
    rounds: dict[Library, list[float]] = {
        library: []
        for library, outcome in outcomes.items()
        if outcome.seconds and (library is ours or outcome.seconds <= HOPELESS * best)
    }
    began = time.monotonic()
    for _ in range(ROUNDS):
        for library, times in list(rounds.items()):
            turn = library.ask(worker.take_turn, case)
            if turn.seconds:
                times.append(turn.seconds)
                outcomes[library] = replace(outcomes[library], seconds=statistics.median(times))
            else:
                outcomes[library] = turn
                del rounds[library]
        if time.monotonic() - began > PATIENCE:
            break
    if case.device == "cuda" and outcomes[ours].status == "lacks":
        ours.close()  # after a kernel's fault, every later call in that process would fail
    return Row(case, outcomes[ours], {name: outcomes[peer] for name, peer in peers.items()})


def run_cases(cases: list[Case], peers: list[str]) -> Iterator[Row]:
    """Check and time opslab and `peers` on one case after another."""
    direct, bridge, *others = libraries = [
        Library(f"opslab.bench.peers.with_{name}") for name in ("opslab", "bridge", *peers)
    ]
    rivals = dict(zip(peers, others, strict=True))
    # Left to itself, Paddle takes one thread, and its threads spin for 200 ms into the next turn.
    with (
        patch.dict(os.environ, OMP_NUM_THREADS=str(opslab.get_num_threads()), KMP_BLOCKTIME="5"),
        ExitStack() as stack,
    ):
        for library in libraries:
            stack.callback(library.close)
        for case in tqdm(cases, unit="case", leave=False):
            yield race(case, bridge if case.interface == "bridge" else direct, rivals)
