"""The ``opslab`` command."""

from __future__ import annotations

import argparse
import importlib
import os
import platform
import sys
from collections.abc import Sequence

import numpy as np

import opslab
from opslab.backends import cpu
from opslab.backends.cpu import _machine

# Each is a module with add_arguments(parser) and run(args).
COMMANDS = {
    "lab": ("opslab.course.lab", "copy the course to a folder and open it in JupyterLab"),
    "bench": ("opslab.bench.command", "time opslab against NumPy, PyTorch, Paddle and JAX"),
    "check": ("opslab.conformance.command", "run the conformance cases on Paddle, PyTorch or JAX"),
}

THREADS_ON_LINUX = "for more, install again with gcc, or with clang and libomp, and OPSLAB_OPENMP=1"
# A second OpenMP runtime beside PyTorch's can crash a Mac's Python, so both must share one.
THREADS_ON_A_MAC = """for more, build in a conda-forge environment, whose clang has OpenMP:
                   conda install c-compiler llvm-openmp pytorch
                   OPSLAB_OPENMP=1 pip install .    # in the clone"""


def info() -> str:
    """Describe the build, the instruction set, the threads and the GPU."""
    openmp = "with" if _machine.has_openmp else "without"
    available = ", ".join(_machine.instruction_sets)
    threads = str(opslab.get_num_threads())
    if not _machine.has_openmp:
        threads += f"; {THREADS_ON_A_MAC if sys.platform == 'darwin' else THREADS_ON_LINUX}"
    facts = {
        "opslab": opslab.__version__,
        "Python": f"{platform.python_version()}, NumPy {np.__version__}",
        "build": f"{_machine.compiler}, {openmp} OpenMP",
        "instruction set": f"{cpu.instruction_set()} (this processor runs {available})",
        "threads": threads,
        "GPU": opslab.cuda.describe(),
    }
    return "\n".join(f"{name:<17}{fact}" for name, fact in facts.items())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and return its exit status."""
    parser = argparse.ArgumentParser(prog="opslab", description=opslab.__doc__)
    parser.add_argument("--version", action="version", version=opslab.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    commands.add_parser("info", help="report the build, instruction set, threads and GPU")
    chosen, rest = parser.parse_known_args(argv)
    if chosen.command == "info":
        parser.parse_args(argv)  # refuses further arguments
        print(info())
        return 0

    # Only the chosen command's module is imported, since some are slow to load.
    path, summary = COMMANDS[chosen.command]
    module = importlib.import_module(path)
    command = argparse.ArgumentParser(prog=f"opslab {chosen.command}", description=summary)
    module.add_arguments(command)
    try:
        status: int = module.run(command.parse_args(rest))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 1
    return status
