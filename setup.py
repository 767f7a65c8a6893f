"""Build the Cython kernels. The package's metadata is in pyproject.toml.

OPSLAB_OPENMP=0 or 1 turns threads off or on; OPSLAB_CHECKED=1 adds bounds checks and
AddressSanitizer.
"""

import copy
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError, LinkError

PACKAGE = "opslab.backends.cpu"
CHECKED = os.environ.get("OPSLAB_CHECKED") == "1"
C_FOLDER = Path("build", "c-checked" if CHECKED else "c")

# Compiled once for each instruction set, from the same source. One is chosen at import.
VECTORISED = ["scatter", "max_pool", "avg_pool", "pool_gradients", "rrelu", "exp", "convert"]
PLAIN = ["regions", "machine"]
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
    "--param=ira-max-loops-num=1000",  # gcc allots registers well to only so many loops
    "-fwrapv",  # integer sums and products wrap
    "-fno-strict-aliasing",
    "-fno-trapping-math",  # or gcc will not vectorise a choice between two floats
    "-fno-math-errno",
    "-ffp-contract=off",  # the same bits with and without FMA
    # A `cdef inline` function is always inlined, so its constant arguments specialise its loops.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
    "-DCYTHON_CCOMPLEX=0",  # the textbook complex product, as NumPy's and CUDA's are
]
UNROLLING = {  # what gcc does not unroll by itself: Philox's ten rounds, and the shortest loops
    "rrelu": ["--param=max-completely-peeled-insns=1000"],
    "pool_gradients": ["-funroll-loops"],
}
SANITIZER = ["-fsanitize=address", "-fno-omit-frame-pointer", "-O1", "-g1"] if CHECKED else []


def kernel(name: str, source: Path) -> Extension:
    headers = [*Path("cython_src").glob("*.h"), *Path("cuda_src/include").glob("*.h")]
    return Extension(
        f"{PACKAGE}._{name}",
        [str(source)],
        include_dirs=["cython_src", "cuda_src/include"],
        depends=["setup.py", *map(str, headers)],
        extra_compile_args=FLAGS + SANITIZER,
        extra_link_args=SANITIZER,
        libraries=["m"],
    )


def variant(extension: Extension, instruction_set: str) -> Extension:
    """The same C file, with other flags, as ``cpu/<instruction set>/_<name>``."""
    source = Path(extension.sources[0])
    own_source = source.with_name(f"{source.stem}_{instruction_set}.c")  # for its own object file
    shutil.copy2(source, own_source)
    own = copy.deepcopy(extension)
    own.name = extension.name.replace(PACKAGE, f"{PACKAGE}.{instruction_set}")
    own.sources = [str(own_source)]
    own.extra_compile_args += INSTRUCTION_SETS[instruction_set] + UNROLLING.get(source.stem, [])
    if source.stem == "scatter" and instruction_set != "baseline":
        own.extra_compile_args += ["-mno-fma"]  # gcc 12 fuses complex products whatever it is told
    return own


def extensions() -> list[Extension]:
    shared = kernel("memoryviews", C_FOLDER / "_memoryviews.c")  # Cython's support code, once
    C_FOLDER.mkdir(parents=True, exist_ok=True)
    translated = cythonize(
        [kernel(name, Path("cython_src", f"{name}.pyx")) for name in VECTORISED + PLAIN] + [shared],
        build_dir=str(C_FOLDER),
        include_path=["cython_src"],
        shared_utility_qualified_name=shared.name,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    )
    built = []
    for extension in translated:
        family = extension.name.removeprefix(f"{PACKAGE}._")
        if family in VECTORISED:
            # Scatter is the slowest to compile and is bound by memory, so it stops at AVX2.
            names = list(INSTRUCTION_SETS)[: 2 if family == "scatter" else None]
            built += [variant(extension, name) for name in names]
        else:
            built.append(extension)
    return built


class BuildKernels(build_ext):
    """Compile in parallel, and with OpenMP if the compiler has it."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        # On macOS a second OpenMP runtime beside PyTorch's can crash the process.
        wanted = os.environ.get("OPSLAB_OPENMP", "0" if sys.platform == "darwin" else "1") == "1"
        if wanted and self.has_openmp():
            for extension in self.extensions:
                extension.extra_compile_args = [*extension.extra_compile_args, "-fopenmp"]
                extension.extra_link_args = [*extension.extra_link_args, "-fopenmp"]
        for extension in self.extensions:
            if extension.name.endswith("._exp"):  # it promises accuracy, so it may use FMA
                extension.extra_compile_args = [*extension.extra_compile_args, self.fusing_flag()]
        super().build_extensions()

    def fusing_flag(self) -> str:
        # With "fast", clang fuses a loop's tail unlike its body, so that a result depends on its
        # position. With "on", gcc before 14 fuses nothing.
        version = subprocess.check_output([*self.compiler.compiler, "--version"], text=True)
        return "-ffp-contract=on" if "clang" in version else "-ffp-contract=fast"

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }\n")
            try:
                objects = self.compiler.compile([str(probe)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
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


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels, "build_py": ShipSources})
