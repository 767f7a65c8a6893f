"""`opslab bench`: time opslab against each installed peer."""

import argparse
import importlib
import platform
import re
import shlex
import sys
from dataclasses import replace
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import opslab
from opslab.backends import cpu
from opslab.bench import report, suites, timing
from opslab.bench.cases import Case
from opslab.bench.results import Results
from opslab.bench.runner import PEERS, run_cases

_ADVICE = {
    "cpu": "The 'bench' extra has the CPU's peers.",
    "cuda": "A GPU's peers are CuPy and a CUDA build of PyTorch.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns",
        nargs="*",
        type=_pattern,
        metavar="PATTERN",
        help="keep the cases whose name matches all of these regular expressions",
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--suite", choices=suites.SUITES, help="default: the device's own")
    source.add_argument("--fresh", type=_seed, metavar="SEED", help="draw new shapes from a seed")
    source.add_argument("--load", type=Path, metavar="JSON", help="report on a saved run instead")
    parser.add_argument("--device", choices=PEERS, default="cpu", help="where the operators run")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=sorted({peer for peers in PEERS.values() for peer in peers}),
        help="default: all that are installed; may be empty",
    )
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument(
        "--json", type=_output, metavar="FILE", help="save the results as they come"
    )
    parser.add_argument("--chart", type=_picture, metavar="FILE", help="draw them, as PNG or SVG")


def run(args: argparse.Namespace) -> int:
    """Print the report as Markdown. The status is 1 if opslab failed a check, 2 on bad usage."""
    installed = [peer for peer in PEERS[args.device] if _is_usable(peer, args.device)]
    if missing := ", ".join(sorted(set(args.peers or ()) - set(installed))):
        return _refuse(f"not installed for {args.device}: {missing}. {_ADVICE[args.device]}")
    peers = [peer for peer in installed if args.peers is None or peer in args.peers]

    saved = None
    if args.load:
        try:
            saved = Results.load(args.load)
        except (OSError, ValueError, KeyError, TypeError) as error:
            return _refuse(f"cannot read {args.load} as a run saved with --json: {error}")
        cases = [row.case for row in saved.rows]
    else:
        cases = [c for c in _chosen(args) if c.interface != "bridge" or "torch" in installed]
    cases = [case for case in cases if all(p.search(case.name) for p in args.patterns)]
    if not cases:
        return _refuse("no case matches. --list names them, and --suite full has more.")
    if args.list:
        print(*(case.name for case in cases), sep="\n")
        return 0

    if args.device == "cuda" and not saved and not opslab.cuda.is_available():
        return _refuse(f"the GPU is {opslab.cuda.describe()}")

    results = _kept(saved, cases) if saved else _measured(cases, peers, args.device, args.json)
    print(report.markdown(results), end="")
    if args.json:
        results.save(args.json)
    if args.chart:
        from opslab.bench.chart import chart  # every worker would otherwise import matplotlib

        chart(results).savefig(args.chart)
    return 0 if all(row.opslab.status == "ok" for row in results.rows) else 1


def _is_usable(peer: str, device: str) -> bool:
    if not find_spec(peer):
        return False
    return (peer, device) != ("torch", "cuda") or importlib.import_module(peer).cuda.is_available()


def _chosen(args: argparse.Namespace) -> list[Case]:
    suite = args.suite or ("default" if args.device == "cpu" else "gpu")
    cases = suites.SUITES[suite]() if args.fresh is None else suites.fresh(args.fresh)
    if args.device == "cuda":  # an upload is in C order, whatever the layout was on the host
        cases = [case for case in cases if case.layout in ("C", "channels-last")]
    return [replace(case, device=args.device) for case in cases]


def _kept(saved: Results, cases: list[Case]) -> Results:
    rows = [row for row in saved.rows if row.case in cases]
    return Results(saved.setting, saved.import_seconds, rows)


def _measured(cases: list[Case], peers: list[str], device: str, path: Path | None) -> Results:
    distributions = packages_distributions()  # such as paddlepaddle, or cupy-cuda13x
    packages = [name for peer in ("numpy", *peers) for name in distributions.get(peer, ())]
    versions = [f"opslab {opslab.__version__}", f"Python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in dict.fromkeys(packages)]
    setting: dict[str, Any] = {
        "command": shlex.join(["opslab", *sys.argv[1:]]),
        "processor": _processor(),
        "system": f"{platform.system()} {platform.machine()}",
        "threads": opslab.get_num_threads(),
        "instruction_set": cpu.instruction_set(),
        "versions": ", ".join(versions),
    }
    if device == "cuda":
        tools, first, *_ = opslab.cuda.describe().split("\n  ")
        setting |= {"GPU": first.removeprefix("GPU 0: "), "CUDA": tools.partition("with ")[2]}
    results = Results(setting, timing.import_seconds(), [])
    for row in run_cases(cases, peers):
        results.rows.append(row)
        if path:
            results.save(path)
    return results


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")  # on Linux, platform.processor() does not know the model
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    return model[1] if model else platform.processor()


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text.replace("fwd+bwd", r"fwd\+bwd"))
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _output(text: str) -> Path:
    """Refuse a bad path now, and not after minutes of timing."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file in an existing folder")
    return path


def _picture(text: str) -> Path:
    if not text.endswith((".png", ".svg")):
        raise argparse.ArgumentTypeError(f"{text!r} must end in .png or .svg")
    return _output(text)


def _refuse(message: str) -> int:
    print(f"opslab bench: {message}", file=sys.stderr)
    return 2
