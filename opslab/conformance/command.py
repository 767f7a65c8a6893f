"""`opslab check`: apply the conformance cases to an installed framework."""

import argparse
import sys
from importlib.util import find_spec

from .cases import OPERATORS
from .frameworks import FRAMEWORKS, check_framework


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("framework", choices=FRAMEWORKS, help="the framework to check")
    parser.add_argument(
        "--operator",
        action="append",
        choices=OPERATORS,
        metavar="NAME",
        help=f"check only this one (may be repeated): {', '.join(OPERATORS)}",
    )
    parser.add_argument("--all", action="store_true", help="show every case that went wrong")
    parser.epilog = "Exit status: 0 if no fault is found, 1 if one is, 2 if the check cannot run."


def run(args: argparse.Namespace) -> int:
    if find_spec(args.framework) is None:
        package = "paddlepaddle" if args.framework == "paddle" else args.framework
        print(f"{args.framework} is not installed: pip install {package}", file=sys.stderr)
        return 2
    try:
        report = check_framework(args.framework, args.operator or OPERATORS)
    except ImportError as error:
        print(f"{args.framework} is installed but does not load: {error}", file=sys.stderr)
        return 2
    print(report.text(every_case=args.all))
    return 1 if report.failures else 0
