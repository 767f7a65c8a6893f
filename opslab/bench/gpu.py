"""Time the CUDA kernels with device events, against PyTorch, CuPy and a device-to-device copy.

Run it as ``python -m opslab.bench.gpu``. Results are checked against the CPU kernels first.
"""

import argparse
import importlib
import importlib.util
import json
import math
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import opslab
from opslab.bench.cases import SMALL, Case
from opslab.bench.checking import Expected, WrongResultError, as_tuple, check, sample
from opslab.bench.data import Data, make_data
from opslab.bench.peers import Call, with_opslab
from opslab.bench.results import Row
from opslab.bench.suites import REDUCTIONS
from opslab.bench.worker import Measurement

# A library's candidate calls for a case, by name, and how to bring a result to the host.
Candidates = tuple[dict[str, Callable[[], Call]], Callable[[Any], np.ndarray]]


def cases(batch: int) -> Iterator[Case]:
    """With a batch of 256, a float32 input has about 130 MB: several times any GPU's L2 cache."""
    matrix, images = (16 * batch, 8192), (batch, 40, 56, 56)
    last, rows = Case("put", matrix, axis=1), Case("put", (1024 * batch, 128), index="rows")
    large = [
        *(Case("rrelu", matrix, dtype) for dtype in ("float32", "bfloat16", "float64")),
        *(Case("max_pool", images, kernel=kernel) for kernel in (2, 3, None)),
        Case("max_pool", (batch, 4, 32, 32, 32), kernel=2),
        Case("avg_pool", images),
        *(replace(last, reduce=reduce) for reduce in REDUCTIONS),
        *(Case("put", (65536 * batch,), reduce=r, cells=1000) for r in ("add", "amax")),
        replace(rows, cells=256 * batch),
        replace(last, op="take"),
        Case("exp", matrix),
        Case("exp", (8 * batch, 8192), "complex64"),
        Case("expm1", (8 * batch, 8192), "complex64"),
        Case("exp", (4 * batch, 8192), "complex128"),
    ]
    for case in large:
        yield from (case, replace(case, backward=True))
    yield from (Case("rrelu", (1000,)), Case("exp", (1000,)))
    yield from (Case("max_pool", (1, 10, 10, 10), kernel=2), Case("put", (10, 100), axis=1))


def device_seconds(call: Call) -> float:
    """The median time of a call among several queued in a row, between two device events.

    All three libraries queue their work on the default stream, where the events are.
    """
    from pycuda.driver import Event

    def timed(calls: int) -> float:
        start, stop = Event(), Event()
        start.record()
        for _ in range(calls):
            call()
        stop.record().synchronize()
        return stop.time_since(start) / 1e3 / calls

    calls = min(math.ceil(0.005 / timed(1)), 20)
    return statistics.median(timed(calls) for _ in range(5))


def host_seconds(call: Call) -> float:
    """What a small call costs the host, which does not wait for the result unless it must."""
    return statistics.median(timeit.repeat(call, number=50, repeat=5)) / 50


def opslab_calls(case: Case, data: Data) -> Candidates:
    move = opslab.cuda.to_gpu
    args = tuple(map(move, data.args))
    moved = replace(data, args=args, grad=move(data.grad), index=move(data.index))
    bind = partial(with_opslab.bind, getattr(opslab, case.operator), case, moved)
    return {case.operator: bind}, lambda result: result.get()


def torch_calls(device: str, case: Case, data: Data) -> Candidates:
    import torch

    from opslab.bench.peers import with_torch

    def on_device(build: Callable[..., Any], *args: Any) -> Any:
        torch.set_default_device(device)
        try:
            return build(*args, case, data)
        finally:
            torch.set_default_device(None)  # while one is set, every call is slower

    forms = on_device(with_torch.FORMS[case.family])
    binds = {name: partial(on_device, with_torch.bind, form) for name, form in forms.items()}
    return dict(binds), with_torch.to_numpy


def cupy_calls(cupy: Any, case: Case, data: Data) -> Candidates:
    """CuPy has exp, expm1, a gather and three of the scatters, and no gradients."""
    at = {"add": "add", "amin": "minimum", "amax": "maximum"}.get(case.reduce)

    def bind() -> Call:
        args, index = [cupy.asarray(array) for array in data.args], cupy.asarray(data.index)
        if case.family == "exp":
            return partial(getattr(cupy, case.op), *args)
        if case.op == "take":
            return partial(cupy.take_along_axis, *args, index, case.axis)
        subscript = [cupy.asarray(axis) for axis in np.indices(case.shape, sparse=True)]
        subscript[case.axis] = index

        def put() -> Any:
            out = args[0].copy()
            getattr(cupy, str(at)).at(out, tuple(subscript), args[1])
            return out

        return put

    has = case.family == "exp" or case.op == "take" or (case.op == "put" and at)
    return ({case.op: bind} if has and not case.backward else {}), cupy.asnumpy


def measure(candidates: Candidates, case: Case, data: Data, expected: Expected) -> Measurement:
    """Check and time each candidate, and return the best outcome."""
    binds, to_numpy = candidates
    outcomes = []
    for name, bind in binds.items():
        try:
            call = bind()
            results = [to_numpy(result) for result in as_tuple(call())]
            check(case, data, results, expected)
        except WrongResultError as error:
            outcomes.append(Measurement("wrong", str(error)))
        except Exception as error:  # each library refuses in its own way
            outcomes.append(Measurement("lacks", f"{type(error).__name__}: {error}"[:200]))
        else:
            seconds = (host_seconds if case.size <= SMALL else device_seconds)(call)
            written = sum(result.nbytes for result in results)
            outcomes.append(Measurement("ok", name, seconds, result_bytes=written))
    lacks = Measurement("lacks", "no such operator")
    return min(outcomes, key=lambda outcome: outcome.seconds or math.inf, default=lacks)


def copy_seconds_per_byte(batch: int) -> float:
    """The time of a device-to-device copy, for each byte that it reads or writes."""
    from pycuda.driver import memcpy_dtod_async

    source, target = (opslab.cuda.to_gpu(np.ones(batch * 2**20, np.uint8)) for _ in range(2))
    copy = partial(memcpy_dtod_async, target.ptr, source.ptr, source.nbytes)
    return device_seconds(copy) / (2 * source.nbytes)


def run_case(case: Case, peers: dict[str, Callable[..., Candidates]], per_byte: float) -> Row:
    """Measure opslab and each peer."""
    data = make_data(case)
    on_cpu = as_tuple(with_opslab.bind(getattr(opslab, case.operator), case, data)())
    expected = [(result.shape, sample(result)) for result in on_cpu]
    ours = measure(opslab_calls(case, data), case, data, expected)
    if ours.result_bytes and case.size > SMALL:
        read = sum(array.nbytes for array in (*data.args, data.index, data.grad))
        ours.copy_seconds = per_byte * (read + ours.result_bytes)
    theirs = {name: measure(peer(case, data), case, data, expected) for name, peer in peers.items()}
    return Row(case, ours, theirs)


def installed_peers() -> dict[str, Callable[..., Candidates]]:
    peers: dict[str, Callable[..., Candidates]] = {}
    if importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available():
        peers["torch"] = partial(torch_calls, "cuda")
    if importlib.util.find_spec("cupy"):
        peers["cupy"] = partial(cupy_calls, importlib.import_module("cupy"))
    return peers


def _line(row: Row) -> str:
    if row.opslab.seconds is None:
        return f"{row.case.name:<62} {row.opslab.status}: {row.opslab.detail}"
    share = f"{row.copy_share:4.0%} of copy" if row.copy_share else "   host time"
    ratios = [f"{ratio:5.2f}x {name}" for name in row.peers if (ratio := row.ratio_to(name))]
    return f"{row.case.name:<62} {row.opslab.seconds * 1e6:9.1f} us  {share}  {'  '.join(ratios)}"


def main(argv: list[str] | None = None) -> int:
    """Print a line for each case. Return 1 if opslab failed on any."""
    parser = argparse.ArgumentParser(prog="python -m opslab.bench.gpu", description=__doc__)
    parser.add_argument("--json", type=Path, help="write the results to this file, as they come")
    parser.add_argument("--batch", type=int, default=256, help="scales the sizes (default: 256)")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases with this in their name")
    args = parser.parse_args(argv)
    print("GPU:", machine := opslab.cuda.describe())
    if not opslab.cuda.is_available():
        return 1

    peers, per_byte = installed_peers(), copy_seconds_per_byte(args.batch)
    versions = {name: sys.modules[name].__version__ for name in ("opslab", "numpy", *peers)}
    print(f"A device-to-device copy moves {1e-9 / per_byte:.0f} GB/s. Versions: {versions}")
    rows: list[dict[str, Any]] = []
    report = {"gpu": machine, "versions": versions, "copy_bytes_per_second": 1 / per_byte}
    for case in cases(args.batch):
        if args.k in case.name:
            row = run_case(case, peers, per_byte)
            print(_line(row), flush=True)
            summary = {"name": case.name, "ratio": row.ratio, "copy_share": row.copy_share}
            rows.append(summary | asdict(row))
            if args.json:
                args.json.write_text(json.dumps({**report, "rows": rows}))
    return int(any(row["opslab"]["status"] != "ok" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
