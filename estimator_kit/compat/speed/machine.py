"""Settings of the whole process that make a CPU's large steps quicker. Imports no TensorFlow."""

import ctypes
import functools
import os
import platform
import sys
from collections.abc import Callable

from estimator_kit.compat.patches import Patch, Scope

_ONEDNN = Patch(
    "$TF_ENABLE_ONEDNN_OPTS",
    Scope.COMMAND,
    "On x86-64 Linux. TensorFlow leaves oneDNN off without AVX-512, where it is also twice as fast",
)
_MALLOC = Patch(
    "libc:mallopt",
    Scope.FAST,
    "Keeps freed memory for the next step, unless the user has tuned glibc's allocator",
)
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_LARGEST_MMAP_THRESHOLD = 32 << 20
_MOST_KEPT = 1 << 30
_HEAP_OF_A_THREAD = 64 << 20
"""glibc gives up such a heap as soon as it is empty, unless it is to keep that much spare."""


def is_fast_path_on() -> bool:
    """Returns False if ESTIMATOR_KIT_FAST turns the fast path and the graph optimizer off."""
    value = os.environ.get("ESTIMATOR_KIT_FAST", "")
    return value.strip().lower() not in ("0", "false", "no", "off")


def prefer_onednn() -> None:
    """Turns oneDNN on for x86-64 Linux, unless TensorFlow has loaded and read the choice."""
    is_x86_linux = sys.platform == "linux" and platform.machine() == "x86_64"
    if is_x86_linux and "tensorflow" not in sys.modules:
        _ONEDNN.set("1")


def keep_freed_memory() -> None:
    """Stops glibc from returning a step's tensors to the kernel, which must clear them again."""
    mallopt = _mallopt()
    if mallopt and mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD):
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
        mallopt(_M_TOP_PAD, _HEAP_OF_A_THREAD)


@functools.cache
def _mallopt() -> Callable[[int, int], int] | None:
    """Returns glibc's `mallopt`, or None if there is none or the user has tuned the allocator."""
    has_chosen = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] != "glibc" or has_chosen:
        return None
    with _MALLOC.applying():
        return ctypes.CDLL(None).mallopt
