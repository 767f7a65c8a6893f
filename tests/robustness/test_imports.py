"""What importing opslab loads, what it does beside the peers, and which way its imports point."""

import ast
from importlib.util import find_spec, resolve_name
from pathlib import Path

import pytest

import opslab
from tests.robustness import child

PACKAGE = Path(opslab.__file__).parent
# From the bottom up. A part may import those in the layers below it, and the private helpers.
LAYERS = [
    {"backends", "reference"},
    {"autodiff", "cuda"},
    {"ops"},
    {"nn"},
    {"opslab"},
    {"torch", "conformance"},
    {"course"},
    {"viz"},
    {"bench"},
    {"cli"},
]
MAY_IMPORT = {
    part: set().union(*LAYERS[:height])
    for height, layer in enumerate(LAYERS)
    for part in sorted(layer - {"opslab"})
}


def imported_parts(path):
    """The parts of opslab that a file imports. The package's own namespace counts as "opslab"."""
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for root, *rest in (name.split(".") for name in names):
            if root == "opslab":
                yield rest[0] if rest and find_spec(f"opslab.{rest[0]}") else "opslab"


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    files = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    wrong = {
        f"{path.relative_to(PACKAGE)} imports {other}"
        for path in files
        for other in imported_parts(path)
        if other not in {part, *MAY_IMPORT[part]} and not other.startswith("_")
    }
    assert files
    assert not wrong


def test_every_part_has_its_place():
    parts = {path.stem for path in PACKAGE.iterdir() if path.is_dir() or path.suffix == ".py"}
    assert {part for part in parts if not part.startswith("_")} == set(MAY_IMPORT)


def test_importing_and_using_opslab_loads_no_heavy_library():
    script = """
        from tests.robustness.workload import fingerprint

        fingerprint(planes=1)
        report(list(sys.modules))
    """
    heavy = {"matplotlib", "PIL", "tqdm", "IPython", "scipy", "pycuda", "torch", "paddle", "jax"}
    lazy = {f"opslab.{part}" for part in ("viz", "torch", "conformance", "reference", "bench")}
    assert not set(child.run(script)) & (heavy | lazy)


def test_bfloat16_and_tracing_are_loaded_only_on_use():
    script = """
        import opslab

        opslab.vjp(opslab.rrelu, [1.0])[1](1.0)
        report(list(sys.modules))
    """
    assert not set(child.run(script)) & {"ml_dtypes", "autograd"}


PEER_WORK = {
    "torch": "import torch; theirs = torch.full([1 << 20], 1e-40).mul(3).sum().item()",
    "paddle": "import paddle; theirs = (paddle.full([1 << 20], 1e-40) * 3).sum().item()",
    "jax": "import jax; theirs = jax.numpy.ones(1 << 20).sum().item()",
}


@pytest.mark.slow
@pytest.mark.parametrize("peer", PEER_WORK)
def test_a_peer_imported_before_or_after_changes_no_result(peer, fingerprint):
    if not find_spec(peer):
        pytest.skip(f"{peer} is not installed")
    ours = "from tests.robustness.workload import fingerprint; first = fingerprint()"
    both = "report([first, fingerprint(), theirs])"
    peer_first = child.run(PEER_WORK[peer], ours, both)
    assert peer_first[:2] == [fingerprint, fingerprint]
    assert child.run(ours, PEER_WORK[peer], both) == peer_first
