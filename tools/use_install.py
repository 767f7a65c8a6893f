"""What a new user does first. release_check.py runs this with each install's own Python."""

import argparse
import http.client
import importlib.util
import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import nbclient
import nbformat
import numpy as np
from opslab.backends.cpu._machine import has_openmp

import opslab
from opslab import conformance
from opslab._files import shipped

COMMAND = Path(sys.executable).with_name("opslab")


def use_operators() -> None:
    for name in conformance.OPERATORS:
        report = conformance.check(name, getattr(opslab, name, None) or getattr(opslab.nn, name))
        assert report.passed, report
    assert opslab.gradcheck(opslab.rrelu, np.linspace(-1, 1, 10))
    # These cases are large enough for the threads, and are checked against NumPy.
    subprocess.check_output([COMMAND, "bench", "float32|complex64", "fwd+bwd", "--peers"])


def slopes(seed: int | None) -> bytes:
    return opslab.rrelu(-np.ones(2**17), rng=seed).tobytes()  # enough for threads


def use_workers() -> None:
    seeded = slopes(0)  # the parent's threads have started before the workers do
    with multiprocessing.Pool(2, maxtasksperchild=1) as pool:
        same, *fresh = pool.map_async(slopes, [0, None, None], chunksize=1).get(timeout=300)
    assert same == seeded
    assert len(set(fresh)) == 2, "two workers drew the same noise"
    print(f"  workers started by {multiprocessing.get_start_method()}")


def use_pytorch() -> None:
    import torch

    import opslab.torch as ops

    model = torch.nn.Sequential(ops.RReLU(), ops.FractionalMaxPool2D(output_ratio=0.7))

    def seeded(x: torch.Tensor) -> torch.Tensor:
        torch.manual_seed(0)
        return model(x)

    x = torch.randn(1, 2, 6, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(seeded, x)
    compiled = torch.compile(ops.expm1, fullgraph=True)
    torch.testing.assert_close(compiled(x), x.expm1())
    images = [-torch.ones(2, 200, 200)] * 2
    first, second = torch.utils.data.DataLoader(images, None, num_workers=2, collate_fn=model)
    assert not torch.equal(first, second), "two workers drew the same noise"
    print(f"  PyTorch {torch.__version__}: gradients, torch.compile and DataLoader workers")


def served_notebooks(server: subprocess.Popen[bytes], runtime: Path) -> list[str]:
    """Wait for the JupyterLab that `server` starts, and ask it for its notebooks."""
    for _ in range(600):
        assert server.poll() is None, Path("lab.log").read_text()
        time.sleep(0.2)
        try:
            about = json.loads((runtime / f"jpserver-{server.pid}.json").read_text())
            connection = http.client.HTTPConnection("127.0.0.1", about["port"])
            connection.request("GET", f"/api/contents?token={about['token']}")
        except (FileNotFoundError, json.JSONDecodeError, ConnectionRefusedError):
            continue
        listing: list[dict[str, Any]] = json.load(connection.getresponse())["content"]
        return sorted(entry["name"] for entry in listing if entry["type"] == "notebook")
    raise TimeoutError(f"JupyterLab did not start:\n{Path('lab.log').read_text()}")


def take_course(pattern: str) -> None:
    course, settings = Path("course").resolve(), Path("settings").resolve()
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        os.environ[name] = str(settings)
    command = [str(COMMAND), "lab", str(course), "--no-browser"]
    with open("lab.log", "w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            served = served_notebooks(server, settings)
        finally:
            server.terminate()
    assert served == sorted(path.name for path in shipped("notebooks").glob("*.ipynb")), served

    chosen = sorted(course.glob(f"{pattern}.ipynb"))
    assert chosen, f"no notebook matches {pattern}"
    for path in chosen:
        nbclient.execute(nbformat.read(path, as_version=4), cwd=str(course), timeout=600)
    print(f"  opslab lab served {len(served)} notebooks, and {len(chosen)} ran")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", help="a pattern for the notebooks to run")
    parser.add_argument("--no-openmp", action="store_true", help="the build was made without")
    args = parser.parse_args()

    assert Path(opslab.__file__).is_relative_to(sys.prefix), opslab.__file__
    assert not (args.no_openmp and has_openmp)
    assert (shipped("cuda_src") / "rrelu.cu").is_file()
    for line in subprocess.check_output([COMMAND, "info"], text=True).splitlines():
        print(f"  {line}")
    use_operators()
    use_workers()
    if importlib.util.find_spec("torch"):
        use_pytorch()
    take_course(args.notebooks)


if __name__ == "__main__":
    main()
