"""How many threads the CPU kernels use."""

from __future__ import annotations

import os
from pathlib import Path

from opslab._checks import integer
from opslab.backends.cpu._machine import has_openmp, openmp_threads, usable_cores

MAX_THREADS = 1024
WORK_PER_THREAD = 16384  # elements; for fewer, waking a thread costs more than it saves


def _was_forked() -> bool:
    """Ask Linux whether this process is a fork, made before opslab was imported."""
    stat = Path("/proc/self/stat")
    forked_without_exec = 0x40
    return stat.exists() and bool(
        int(stat.read_bytes().rpartition(b")")[2].split()[6]) & forked_without_exec
    )


_chosen: int | None = None
_follow_affinity = "OMP_NUM_THREADS" not in os.environ
# OpenMP's threads do not survive a fork, and a child that calls on them waits for ever. The parent
# may have started them through another library, so every forked child keeps to one thread.
_single = not has_openmp or _was_forked()


def _after_fork() -> None:
    global _single
    _single = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def set_num_threads(n: int | None) -> None:
    """Set the number of threads that the CPU kernels use on large inputs.

    Results do not depend on it. Other libraries' thread counts are not changed.

    Parameters
    ----------
    n : int or None
        From 1 to 1024. None restores the default: see `get_num_threads`.

    Examples
    --------
    >>> import opslab
    >>> opslab.set_num_threads(1)
    >>> opslab.get_num_threads()
    1
    >>> opslab.set_num_threads(None)
    """
    global _chosen
    _chosen = None if n is None else integer(n, "the number of threads", 1, MAX_THREADS)


def get_num_threads() -> int:
    """Return the number of threads that the CPU kernels use on large inputs.

    Unless `set_num_threads` has chosen it, that is OpenMP's limit, which follows
    ``OMP_NUM_THREADS``, the CPU affinity and threadpoolctl. It is always 1 in a forked child and
    in a build without OpenMP.

    Returns
    -------
    int

    Examples
    --------
    >>> import opslab
    >>> opslab.get_num_threads() >= 1
    True
    """
    if _single:
        return 1
    if _chosen:
        return _chosen
    return min(openmp_threads(), usable_cores() if _follow_affinity else MAX_THREADS)


def threads_for(elements: int) -> int:
    """Return the number of threads that so much work deserves."""
    if elements < 2 * WORK_PER_THREAD:
        return 1
    return min(get_num_threads(), elements // WORK_PER_THREAD)
