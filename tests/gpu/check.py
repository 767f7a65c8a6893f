"""Check opslab on a GPU, with no network: the tests, compute-sanitizer and the benchmark.

    python tests/gpu/check.py [RESULTS.json]

Under on_host.sh it is a rehearsal, with no sanitizer and a tiny benchmark whose times mean nothing.
It imports only the standard library, because its first steps install and build the rest.
"""

import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "gpu"
OFFLINE = BUILD / sys.implementation.cache_tag
ON_HOST = "OPSLAB_REAL_NVCC" in os.environ
LIMIT = 1500 if ON_HOST else 465  # seconds for everything
PYTHON = sys.executable


class Run:
    """The steps so far. The file is rewritten after each, so a run that is cut off leaves one."""

    def __init__(self, path):
        self.path, self.start = path, time.monotonic()
        self.results = {"on a real GPU": False, "passed": False, "steps": {}}

    def step(self, name, *command, limit=LIMIT):
        print(f"\n== {name}", flush=True)
        began = time.monotonic()
        allowed = max(0, min(LIMIT if ON_HOST else limit, self.start + LIMIT - began))
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            options = {"stdout": log, "stderr": log, "cwd": ROOT, "start_new_session": True}
            process = subprocess.Popen(command, **options)
            try:
                status = "failed" if process.wait(allowed) else "passed"
            except subprocess.TimeoutExpired:
                status = "out of time"
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            log.seek(0)
            output = log.read()[-50_000:]
        print(output, end="")
        self.record(name, status, seconds=round(time.monotonic() - began), output=output)
        return status == "passed"

    def record(self, name, status, **details):
        self.results["steps"][name] = {"status": status, **details}
        self.save()

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self.results, indent=1) + "\n")


def set_up(run):
    """Install the carried wheels that this Python lacks, and build the CPU kernels."""
    from importlib.metadata import distributions

    def key(name):
        return re.sub(r"[-_.]+", "_", name).lower()

    site = OFFLINE / "extra"
    sys.path.append(str(site))
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [os.environ.get("PYTHONPATH"), str(site)])
    )
    have = {key(distribution.name) for distribution in distributions()}
    wheels = [w for w in OFFLINE.glob("wheels/*.whl") if key(w.name.split("-")[0]) not in have]
    install = "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site
    if wheels and not run.step("install", PYTHON, *install, *wheels):
        return False
    importlib.invalidate_caches()
    if subprocess.run([PYTHON, "-c", "import opslab"], cwd=ROOT, capture_output=True).returncode:
        return run.step("build", PYTHON, "setup.py", "--quiet", "build_ext", "--inplace")
    return True


def check(run):
    if not (set_up(run) and run.step("compile", PYTHON, "-m", "tests.gpu.precompile")):
        return
    run.results["on a real GPU"] = not ON_HOST

    pytest = [PYTHON, "-m", "pytest", "-q", "--tb=short"]
    if importlib.util.find_spec("xdist") and (workers := min(os.cpu_count() // 2, 8)) > 1:
        pytest += ["-n", str(workers)]
    run.step("operator suite", *pytest, "tests/ops", "--backend", "cuda", limit=120)
    # On a GPU, the compile step has already put every file through the real nvcc.
    extra = ["-m", "not huge"] if ON_HOST else ["tests/bridge/test_cuda.py"]
    run.step("GPU tests", *pytest, "tests/gpu", *extra, limit=120)
    run.step(
        "notebooks' GPU cells", *pytest, "tests/course/test_gpu_cells.py", "-m", "slow", limit=40
    )

    workload = PYTHON, "-m", "tests.gpu.workload"
    if ON_HOST:
        run.step("sanitizer's workload, without the sanitizer", *workload)
    elif sanitizer := shutil.which("compute-sanitizer"):
        for tool in ("memcheck", "racecheck"):
            options = "--tool", tool, "--error-exitcode=1", "--target-processes=application-only"
            run.step(tool, sanitizer, *options, *workload, limit=50)
    else:
        run.record("compute-sanitizer", "not on PATH")

    with tempfile.TemporaryDirectory() as folder:
        figures = Path(folder, "benchmark.json")
        small = ["--batch", "1"] if ON_HOST else []
        run.step("benchmark", PYTHON, "-m", "opslab.bench.gpu", "--json", figures, *small)
        if figures.exists():
            run.results["benchmark"] = json.loads(figures.read_text())


def main():
    default = BUILD / ("rehearsal.json" if ON_HOST else "check.json")
    run = Run(Path(sys.argv[1]) if sys.argv[1:] else default)
    check(run)
    steps = run.results["steps"]
    run.results["passed"] = all(step["status"] == "passed" for step in steps.values())
    run.save()
    print("\n== A rehearsal on the host, not a GPU run" if ON_HOST else "\n== Summary")
    for name, step in steps.items():
        print(f"{name}: {step['status']} ({step.get('seconds', 0)} s)")
    print(f"Results are in {run.path}")
    return not run.results["passed"]


if __name__ == "__main__":
    sys.exit(main())
