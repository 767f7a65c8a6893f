"""Install opslab as a stranger would, outside the checkout, and use each install.

    python tools/release_check.py            # every install, with the whole course
    python tools/release_check.py --first    # the first install, with the first notebook
    python tools/release_check.py NAME ...   # the named installs

It needs git, clang, and python3.15 and python3.12 on PATH (or in PYTHON315 and PYTHON312). What it
installs is the working tree without the files that git ignores, committed or not. An install with
PyTorch downloads about 3 GB.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CURRENT = (ROOT / ".python-version").read_text().strip()
LARGEST_WHEEL = 20_000_000
SHIPPED = ("cython_src", "cuda_src", "notebooks")


@dataclass
class Install:
    python: str
    source: str  # "sdist" or "git"
    environment: dict[str, str] = field(default_factory=dict)
    present: tuple[str, ...] = ()  # PyTorch among them; installing opslab must replace none


def lower_bounds() -> tuple[str, ...]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = [*project["dependencies"], *extras["lab"], *extras["torch"]]
    return tuple(requirement.replace(">=", "==") for requirement in needed)


INSTALLS = {
    "sdist": Install(CURRENT, "sdist"),
    "sdist-clang": Install(CURRENT, "sdist", {"CC": "clang"}),
    "git-no-openmp": Install(CURRENT, "git", {"OPSLAB_OPENMP": "0"}),
    "git-torch": Install(CURRENT, "git", present=("torch",)),
    "oldest": Install("3.12", "sdist", present=lower_bounds()),
    "colab": Install("3.12", "git", present=("numpy==2.1.*", "torch==2.11.*")),
}


def run(*command: str | Path, cwd: Path, **environment: str) -> str:
    """Run a command, and show what it printed only if it fails."""
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nFailed: {' '.join(map(str, command))}")
    return done.stdout


def interpreter(version: str) -> str:
    variable = f"PYTHON{version.replace('.', '')}"
    name = os.environ.get(variable, f"python{version}")
    if not shutil.which(name):
        sys.exit(f"There is no {name}. Put it on PATH, or name it in {variable}.")
    # pyenv's launchers start only the version that is selected.
    ask = "import sys; print(sys.executable)"
    return run(name, "-c", ask, cwd=ROOT, PYENV_VERSION=version).strip()


def snapshot(repository: Path) -> list[str]:
    """Commit the working tree to a new repository, and return its files."""
    run("git", "init", "--quiet", repository, cwd=ROOT)
    git = ["git", f"--git-dir={repository / '.git'}"]
    author = ["-c", "user.name=release-check", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run(*git, *author, "commit", "--quiet", "--message=Snapshot", cwd=repository)
    run(*git, "checkout", "--", ".", cwd=repository)
    return run(*git, "ls-files", cwd=repository).splitlines()


def check_wheel(wheel: Path, files: list[str]) -> None:
    wanted = {name for name in files if name.startswith("opslab/")} | {"opslab/py.typed"}
    wanted |= {f"opslab/_shipped/{name}" for name in files if name.startswith(SHIPPED)}
    with zipfile.ZipFile(wheel) as archive:
        if missing := wanted - set(archive.namelist()):
            sys.exit(f"{wheel.name} lacks {', '.join(sorted(missing))}")
    size = wheel.stat().st_size
    print(f"  {wheel.name}: {size / 1e6:.1f} MB", flush=True)
    if size >= LARGEST_WHEEL:
        sys.exit(f"The wheel must stay under {LARGEST_WHEEL / 1e6:.0f} MB.")


def check_install(install: Install, python: str, work: Path, notebooks: str) -> None:
    repository, home = work / "repository", work / "home"
    files = snapshot(repository)
    home.mkdir()
    run(python, "-m", "venv", work / "venv", cwd=home)
    python = str(work / "venv/bin/python")
    pip = [python, "-m", "pip"]
    if install.present:
        run(*pip, "install", "--no-compile", *install.present, cwd=home)
    before = set(run(*pip, "freeze", cwd=home).split())
    extras = "[lab,torch]" if install.present else "[lab]"

    if install.source == "sdist":
        run(sys.executable, "-m", "build", "--sdist", "--outdir", work, repository, cwd=home)
        (sdist,) = work.glob("opslab-*.tar.gz")
        run(*pip, "wheel", "--no-deps", "--no-cache-dir", sdist, cwd=work, **install.environment)
        (wheel,) = work.glob("opslab-*.whl")
        check_wheel(wheel, files)
        requirement = f"{wheel}{extras}"
    else:
        # An older pip refuses a URL without a host.
        requirement = f"opslab{extras} @ git+file://localhost{repository}"
    run(*pip, "install", "--no-compile", requirement, cwd=home, **install.environment)
    if replaced := before - set(run(*pip, "freeze", cwd=home).split()):
        sys.exit(f"Installing opslab replaced {', '.join(sorted(replaced))}")
    shutil.rmtree(repository)  # so that nothing can lean on the sources

    script = shutil.copy(Path(__file__).with_name("use_install.py"), home)
    openmp = ["--no-openmp"] if install.environment.get("OPSLAB_OPENMP") == "0" else []
    print(run(python, "-I", script, notebooks, *openmp, cwd=home), end="", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(INSTALLS))
    parser.add_argument("--first", action="store_true", help="one install and one notebook")
    args = parser.parse_args()
    if unknown := set(args.names) - set(INSTALLS):
        parser.error(f"no install is called {', '.join(unknown)}: choose from {list(INSTALLS)}")
    names = (args.names or list(INSTALLS))[: 1 if args.first else None]
    pythons = {name: interpreter(INSTALLS[name].python) for name in names}
    for name, python in pythons.items():
        print(name, flush=True)
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="opslab-release-") as work:
            check_install(INSTALLS[name], python, Path(work), "00_*" if args.first else "*")
        print(f"  passed in {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
