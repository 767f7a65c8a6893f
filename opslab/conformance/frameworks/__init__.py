"""Apply the cases to an installed framework, in child processes, since some cases crash it."""

import dataclasses
import importlib
import multiprocessing
import os
import resource
import signal
from collections.abc import Iterator, Sequence
from importlib import metadata
from multiprocessing.connection import Connection

from tqdm import tqdm

from ..case import Case, show
from ..cases import OPERATORS, cases_of
from ..judge import ERROR_TYPES, RAISED, describe, judge
from ..report import Finding, Report

FRAMEWORKS = ("paddle", "torch", "jax")
PATIENCE = 10  # seconds for one case, after which it has hung

# The server imports the framework once, and each child is a cheap, clean fork of it.
_processes = multiprocessing.get_context("forkserver")


def check_framework(framework: str, operators: Sequence[str] = OPERATORS) -> Report:
    """Run the cases of `operators` on one of `FRAMEWORKS`, which must be installed."""
    adapter = f"{__name__}.{framework}"
    _processes.set_forkserver_preload([adapter])
    findings = [
        finding
        for name in tqdm(operators, desc=framework, unit="operator", leave=False, disable=None)
        for finding in run_apart(adapter, name)
    ]
    return Report(f"{framework} {_version(framework)}", tuple(findings))


def run_apart(adapter: str, name: str) -> Iterator[Finding]:
    """Judge each case of `name` on the `ADAPTER` of the module `adapter`, and outlive crashes."""
    cases, done = cases_of(name), 0
    while done < len(cases):
        receiver, sender = _processes.Pipe(duplex=False)
        child = _processes.Process(target=_work, args=(adapter, name, done, sender), daemon=True)
        child.start()
        sender.close()
        try:
            if error := _started(receiver):
                raise ImportError(error)
            for case in cases[done:]:
                done += 1
                try:
                    if not receiver.poll(PATIENCE):
                        yield _lost(name, case, f"no answer in {PATIENCE} s")
                        break
                    finding, failed = receiver.recv()
                except EOFError:
                    child.join()
                    yield _lost(name, case, f"the process died of {_cause(child.exitcode or 0)}")
                    break
                yield finding
                if failed:
                    break  # it may have written over its own memory: spare the next case
        finally:
            child.kill()
            child.join()
            receiver.close()


def _work(adapter: str, name: str, first: int, sender: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for stream in (1, 2):  # a crashing framework prints pages of native stack
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        framework = importlib.import_module(adapter).ADAPTER
    except Exception as error:
        sender.send(f"{type(error).__name__}: {error}")
        return
    sender.send("")
    forward, vjp = framework.on_arrays(name)
    for case in cases_of(name)[first:]:
        finding = judge(name, case, forward, vjp, copies=True)
        sender.send(
            (_classified(finding, case, framework.conventions), finding.verdict == "failure")
        )


def _started(receiver: Connection) -> str:
    """Why the child could not load the framework, or "" if it could."""
    try:
        return str(receiver.recv())
    except EOFError:
        return "the process died while importing it"


def _classified(finding: Finding, case: Case, conventions: tuple[str, ...]) -> Finding:
    """A framework has its own error types, and need not share our conventions."""
    if finding.rule == ERROR_TYPES:
        return dataclasses.replace(finding, verdict="held")
    refused = case.optional and finding.actual.startswith(RAISED)
    excused = case.convention or refused or case.rule.startswith(conventions)
    if finding.verdict == "failure" and excused:
        return dataclasses.replace(finding, verdict="difference")
    return finding


def _lost(name: str, case: Case, how: str) -> Finding:
    return Finding("failure", name, case.rule, describe(name, case), show(case.expected), how)


def _cause(exit_code: int) -> str:
    return signal.Signals(-exit_code).name if exit_code < 0 else f"exit code {exit_code}"


def _version(framework: str) -> str:
    # Paddle's distribution has several names: paddlepaddle, paddlepaddle-gpu and so on.
    return metadata.version(metadata.packages_distributions()[framework][0])
