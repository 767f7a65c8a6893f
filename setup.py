"""Build the Cython kernels. The package's metadata is in pyproject.toml.

Every ``cython_src/<folder>/<name>.pyx`` is compiled once for each instruction set, and
``compiled.load("<folder>/<name>")`` imports the best. Comments in the file can change that::

    # build: baseline avx2       only for these instruction sets
    # flags: -funroll-loops      more flags for the compiler
    # flags avx2: -mno-fma       the same, for one instruction set

OPSLAB_OPENMP=0 or 1 turns threads off or on; OPSLAB_CHECKED=1 adds bounds checks and
AddressSanitizer.
"""

import copy
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError, LinkError

if sys.platform == "win32":
    sys.exit(
        "opslab needs gcc or clang, on Linux or macOS. On Windows, run `wsl --install` and follow "
        "the README inside Ubuntu, or use Colab."
    )
if sys.platform == "darwin":  # python.org's Python would build for both kinds of Mac
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")

PACKAGE = "opslab.backends.cpu"
CHECKED = os.environ.get("OPSLAB_CHECKED") == "1"
C_FOLDER = Path("build", "c-checked" if CHECKED else "c")
SOURCES = Path("cython_src")
COMMON = SOURCES / "common"

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi2"]
AVX512 = [*AVX2, *(f"-mavx512{part}" for part in ("f", "bw", "dq", "vl"))]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}

FLAGS = [
    "-O3",
    "-g0",
    "-w",  # the warnings are about Cython's own C, such as x != x where a fused type is an integer
    "-falign-loops=64",  # a short loop that straddles two cache lines runs a third slower
    "-fwrapv",  # integer sums and products wrap
    "-fno-strict-aliasing",
    "-fno-trapping-math",  # or gcc will not vectorise a choice between two floats
    "-fno-math-errno",
    "-ffp-contract=off",  # the same bits with and without FMA
    # A `cdef inline` function is always inlined, so its constant arguments specialise its loops.
    # With checks, that would take several times as long to compile.
    f"-DCYTHON_INLINE=inline {'' if CHECKED else '__attribute__((always_inline))'}",
    "-DCYTHON_CCOMPLEX=0",  # the textbook complex product, as NumPy's and CUDA's are
]
SANITIZER = ["-fsanitize=address", "-fno-omit-frame-pointer", "-O1", "-g1"] if CHECKED else []


def kernel(source: Path, name: str) -> Extension:
    folders = [source.parent, COMMON, Path("cuda_src/include")]
    return Extension(
        f"{PACKAGE}._{name.removeprefix('common_')}",
        [str(source)],
        include_dirs=list(map(str, folders)),
        depends=["setup.py", *(str(header) for folder in folders for header in folder.glob("*.h"))],
        extra_compile_args=FLAGS + SANITIZER,
        extra_link_args=SANITIZER,
        libraries=["m"],
    )


def stated(source: Path, what: str) -> list[str]:
    """The words of a file's ``# what: ...`` comments."""
    return " ".join(re.findall(rf"^# {what}:(.*)", source.read_text("utf-8"), re.MULTILINE)).split()


def variant(extension: Extension, source: Path, instruction_set: str) -> Extension:
    """The same C file, with other flags: the baseline in ``cpu/``, the others a folder down."""
    own = copy.deepcopy(extension)
    own.extra_compile_args += INSTRUCTION_SETS[instruction_set]
    own.extra_compile_args += stated(source, f"flags(?: {instruction_set})?")
    if instruction_set != "baseline":
        own.name = extension.name.replace(PACKAGE, f"{PACKAGE}.{instruction_set}")
        own.sources = [extension.sources[0].removesuffix(".c") + f"_{instruction_set}.c"]
        shutil.copy2(extension.sources[0], own.sources[0])  # for an object file of its own
    return own


def extensions() -> list[Extension]:
    C_FOLDER.mkdir(parents=True, exist_ok=True)
    sources = sorted(SOURCES.glob("*/*.pyx"))
    shared = kernel(C_FOLDER / "_memoryviews.c", "memoryviews")  # Cython's support code, once
    *translated, shared = cythonize(
        [*(kernel(source, f"{source.parent.name}_{source.stem}") for source in sources), shared],
        build_dir=str(C_FOLDER),
        include_path=[str(COMMON)],
        nthreads=os.cpu_count(),
        shared_utility_qualified_name=shared.name,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": False,  # Cython cannot compile it in a prange; a None has no bounds
            "wraparound": False,
            "cdivision": True,
            "show_performance_hints": not CHECKED,
        },
    )
    return [shared] + [
        variant(extension, source, name)
        for source, extension in zip(sources, translated, strict=True)
        for name in stated(source, "build") or INSTRUCTION_SETS
        if name in INSTRUCTION_SETS
    ]


class BuildKernels(build_ext):
    """Compile in parallel, and with OpenMP if the compiler has it."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def run(self) -> None:
        super().run()
        # A module that is no longer built would still be loaded, in place of the one that is.
        files = {Path(self.get_ext_filename(extension.name)) for extension in self.extensions}
        suffix = sysconfig.get_config_var("EXT_SUFFIX")
        root = Path() if self.inplace else Path(self.build_lib)
        for file in root.glob(f"opslab/backends/cpu/**/*{suffix}"):
            if file.relative_to(root) not in files:
                file.unlink()

    def build_extensions(self) -> None:
        threads = ["-fopenmp"] if self.uses_openmp() else []
        # Only dates decide what is compiled again, so a change of compiler must change a file.
        stamp, command = Path(self.build_temp, "compiler"), str(self.compiler.compiler_so + threads)
        if not stamp.exists() or stamp.read_text() != command:
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.write_text(command)
        for extension in self.extensions:
            # exp promises accuracy and not the same bits everywhere, so it may use FMA.
            fusing = [self.fusing_flag()] if "._exp_" in extension.name else []
            extension.extra_compile_args = extension.extra_compile_args + threads + fusing
            extension.extra_link_args = extension.extra_link_args + threads
            extension.depends = [*extension.depends, str(stamp)]
        super().build_extensions()

    def fusing_flag(self) -> str:
        # With "fast", clang fuses a loop's tail unlike its body, so that a result depends on its
        # position. With "on", gcc before 14 fuses nothing.
        version = subprocess.check_output([*self.compiler.compiler, "--version"], text=True)
        return "-ffp-contract=on" if "clang" in version else "-ffp-contract=fast"

    def uses_openmp(self) -> bool:
        asked = os.environ.get("OPSLAB_OPENMP")
        # On macOS a second OpenMP runtime beside PyTorch's can crash the process.
        if asked != "1" and (asked or sys.platform == "darwin"):
            return False
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                if asked:
                    sys.exit("OPSLAB_OPENMP=1, but the compiler has no OpenMP; set CC to another")
                self.warn("the compiler has no OpenMP, so the kernels will run on one thread")
                return False
        return True


class ShipSources(build_py):
    """Put the course, and the kernel sources that it displays and compiles, into the wheel."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            shipped = Path(self.build_lib, "opslab", "_shipped")
            shutil.rmtree(shipped, ignore_errors=True)
            litter = shutil.ignore_patterns(".*", "__pycache__")
            for folder in ("cython_src", "cuda_src", "notebooks"):
                shutil.copytree(folder, shipped / folder, ignore=litter)


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels, "build_py": ShipSources})
