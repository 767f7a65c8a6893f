"""Check opslab on a GPU: a smoke test, the benchmark, the tests and compute-sanitizer.

    python tests/gpu/check.py [RESULTS.json] [--steps NAME ...]

Under on_host.sh it is a rehearsal, with no sanitizer, and only the benchmark's smallest cases.
It imports only the standard library, because its first steps install and build the rest.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "gpu"
OFFLINE = BUILD / sys.implementation.cache_tag
ON_HOST = "OPSLAB_REAL_NVCC" in os.environ
PYTHON = sys.executable

# In order of what a short run should bring home, with the seconds that each may take.
STEPS = {
    "smoke": 40,
    "benchmark": 220,
    "compile": 40,
    "operators": 70,
    "runtime": 70,
    "notebooks": 20,
    "memcheck": 40,
    "initcheck": 40,
}
LIMITS = {"download": 600, "install": 40, "build": 900, **STEPS}


class Run:
    """The steps so far. Each writes its output beside the results as it goes, so a run that is cut
    off loses nothing."""

    def __init__(self, path):
        self.path = path.resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.results = {"on a real GPU": False, "passed": False, "steps": {}}

    def beside(self, name):
        return self.path.with_name(f"{self.path.stem}-{name}")

    def step(self, name, *command):
        print(f"\n== {name}", flush=True)
        began, log = time.monotonic(), self.beside(f"{name}.log")
        self.record(name, "cut off")
        with log.open("w") as output:
            options = {"stdout": output, "stderr": output, "cwd": ROOT, "start_new_session": True}
            process = subprocess.Popen(command, **options)
        try:
            status = "failed" if process.wait(LIMITS[name] * (10 if ON_HOST else 1)) else "passed"
        except subprocess.TimeoutExpired:
            status = "out of time"
        finally:
            stop(process)
        print(log.read_text(errors="replace")[-50_000:], end="")
        self.record(name, status, seconds=round(time.monotonic() - began))
        return status == "passed"

    def record(self, name, status, **details):
        self.results["steps"][name] = {"status": status, **details}
        self.save()

    def save(self):
        self.path.write_text(json.dumps(self.results, indent=1) + "\n")


def stop(process):
    """End a step. Ctrl-C comes first, at which pytest reports the failures that it has seen."""
    for how in signal.SIGINT, signal.SIGKILL:
        if process.poll() is None:
            os.killpg(process.pid, how)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)


def runs(code):
    return not subprocess.run([PYTHON, "-c", code], cwd=ROOT, capture_output=True).returncode


def set_up(run):
    """Unless this Python is ready, install our own tools ahead of its own, and build opslab."""
    site = OFFLINE / "extra"
    paths = site, ROOT, os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
    os.environ |= {"PYTHONUNBUFFERED": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    if runs("import opslab, pycuda, pytest, hypothesis"):
        return True
    carried = any(OFFLINE.glob("wheels/[Cc]ython-*.whl"))
    if not carried and not run.step("download", ROOT / "tests/gpu/offline_wheels.sh", PYTHON):
        return False
    install = "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--upgrade", "--target"
    return run.step("install", PYTHON, *install, site, *OFFLINE.glob("wheels/*.whl")) and run.step(
        "build", PYTHON, "setup.py", "--quiet", "build_ext", "--inplace"
    )


def commands(run):
    """Return each step's command, or why it cannot be run."""
    pytest = [PYTHON, "-m", "pytest", "-q", "--tb=short"]
    # Processes take turns on a GPU, so more than a few only wait longer for theirs.
    if (workers := min(os.cpu_count(), 4)) > 1 and runs("import xdist"):
        pytest += ["-p", "xdist.plugin", "-n", str(workers), "--dist=worksteal"]
    workload = [PYTHON, "-m", "tests.gpu.workload"]
    benchmark = [PYTHON, "-m", "opslab", "bench", "--device", "cuda"]
    benchmark += ["--json", run.beside("benchmark.json")]
    steps = {
        "smoke": [*workload, "--smoke"],
        "benchmark": benchmark + [" (1000|1x10x10x10|10x100) "] * ON_HOST,
        "compile": [PYTHON, "-m", "tests.gpu.precompile"],
        "operators": [*pytest, "tests/ops", "--backend", "cuda"],
        "runtime": [*pytest, "tests/gpu"],
        "notebooks": [*pytest, "tests/course/test_gpu_cells.py", "-m", "slow"],
    }
    if ON_HOST:  # the stand-in driver has guard pages
        return steps | {"memcheck": workload}
    sanitizer = [shutil.which("compute-sanitizer"), "--error-exitcode=1", "--tool"]
    for tool in "memcheck", "initcheck":
        options = tool, "--target-processes=application-only"
        steps[tool] = [*sanitizer, *options, *workload] if sanitizer[0] else "no compute-sanitizer"
    return steps


def check(run, chosen):
    if not set_up(run):
        return
    if not runs("import opslab; opslab.cuda.to_gpu(0)"):
        subprocess.run([PYTHON, "-m", "opslab", "info"], cwd=ROOT)
        run.record("smoke", "no usable GPU")
        return
    run.results["on a real GPU"] = not ON_HOST
    for name, command in commands(run).items():
        if name in chosen:
            run.record(name, command) if isinstance(command, str) else run.step(name, *command)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = BUILD / ("rehearsal.json" if ON_HOST else "check.json")
    parser.add_argument("results", nargs="?", type=Path, default=default)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the step is ended too
    check(run := Run(args.results), args.steps)
    steps = run.results["steps"]
    run.results["passed"] = all(step["status"] == "passed" for step in steps.values())
    run.save()
    print("\n== A rehearsal on the host, not a GPU run" if ON_HOST else "\n== Summary")
    for name, step in steps.items():
        print(f"{name}: {step['status']} ({step.get('seconds', 0)} s)")
    print(f"Results are in {run.path}, and each step's output beside it")
    return not run.results["passed"]


if __name__ == "__main__":
    sys.exit(main())
