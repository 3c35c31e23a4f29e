"""Tells how much more memory this process can take, and refuses what would not fit.

It counts only limits that are certain. Swap counts as memory, and what other processes hold is not
taken off, as they may give it back.
"""

import contextlib
import ctypes
import errno
import math
import os
import pathlib
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError

RESIZE_ADVICE = "Give --image-size, such as 224x224"
MORE_MEMORY_ADVICE = "Run it with more memory."

_USUAL_PIXELS = 224 * 224
_USUAL_STACK_BYTES = 8 << 20
_PROC = pathlib.Path("/proc")
# How TensorFlow reports that it cannot allocate an op's result, a constant, or a tensor to read.
# The last is from oneDNN, whose status 1 is `dnnl_out_of_memory`.
_TENSORFLOW_SHORTAGE = re.compile(
    r"OOM when allocating .* allocator (mkl)?cpu|Cannot parse tensor from proto|; Bad address"
    r"|Operation received an exception: ?Status: 1,"
)


class Shortage(UsageError):
    """There is not enough memory for something."""


class Room(NamedTuple):
    """The bytes that this process can still take, and the name of the limit that decides it."""

    size: float
    limit: str

    def __str__(self) -> str:
        return f"{self.limit} leaves {in_units(self.size)}"


def available(proc: pathlib.Path = _PROC, new_threads: int = 0) -> Room:
    """Returns the least room under the machine's memory, a container's limit and `ulimit`.

    Args:
        proc: where Linux describes the machine and its processes.
        new_threads: how many threads are still to start. `ulimit` counts their whole stacks.
    """
    if os.name != "posix":
        return Room(math.inf, "this machine")
    own, machine = _sizes_in(proc / "self/status"), _sizes_in(proc / "meminfo")
    held = own.get("RssAnon", 0) + own.get("VmSwap", 0)  # Mapped files can be dropped.
    # Without that file, as on macOS, swap grows as it is needed. Twice the memory is its measure.
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    main, swap = machine.get("MemTotal", installed), machine.get("SwapTotal", installed)
    stack = _ulimit("RLIMIT_STACK")
    stacks = new_threads * (_USUAL_STACK_BYTES if stack == math.inf else stack)
    rooms = [
        Room(main + swap - held, "this machine"),
        Room(_container_limit(proc, swap) - held, "the container's limit"),
        Room(_ulimit("RLIMIT_AS") - own.get("VmSize", 0) - stacks, "`ulimit -v`"),
        Room(_ulimit("RLIMIT_DATA") - own.get("VmData", 0) - stacks, "`ulimit -d`"),
    ]
    least = min(rooms)
    return Room(max(least.size, 0), least.limit)


def require(size: int, purpose: str, advice: str, new_threads: int = 0) -> None:
    """Raises Shortage, which ends in `advice`, unless there is room for `size` more bytes.

    That is beside the stacks of `new_threads`, which cannot reuse what the process has freed.
    """
    room = available(new_threads=new_threads)
    if size <= room.size:
        return
    threads_cannot_start = new_threads > 0 and room.size == 0
    if threads_cannot_start or size > room.size + _kept_for_reuse():
        raise Shortage(
            f"There is not enough memory for {purpose}. That takes at least {in_units(size)}, "
            f"and {room}. {advice}"
        )


@contextlib.contextmanager
def shortage_explained(purpose: str, advice: str) -> Iterator[None]:
    """Turns an allocation that fails in the block into a Shortage that ends in `advice`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Shortage) or not is_shortage(error):
            raise
        raise Shortage(
            f"There is not enough memory for {purpose}. It needs more than {available().limit} "
            f"allows. {advice}"
        ) from error


def is_shortage(error: BaseException) -> bool:
    """Returns whether the error, or one that caused it, reports a failed allocation."""
    if error.__cause__ and is_shortage(error.__cause__):
        return True
    if isinstance(error, tf.errors.OpError | ValueError):
        return bool(_TENSORFLOW_SHORTAGE.search(str(error)))
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError)


def bytes_of(tensors: Iterable[Any]) -> int:
    """Adds up the sizes of tensors, variables or specs. One of unknown shape counts as empty."""
    return sum((each.shape.num_elements() or 0) * each.dtype.size for each in tensors)


def has_large_images(shapes: Iterable[Sequence[int | None]]) -> bool:
    """Returns whether any of the shapes of single examples is an image that resizing shrinks."""
    images = (shape for shape in shapes if len(shape) == 3)
    return any((height or 0) * (width or 0) > _USUAL_PIXELS for height, width, _ in images)


def in_units(size: float) -> str:
    """Returns a number of bytes in GiB or MiB."""
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


class _MallocTotals(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("_", ctypes.c_size_t * 8), ("free", ctypes.c_size_t), ("_top", ctypes.c_size_t))


def _kept_for_reuse() -> int:
    """Returns the bytes that earlier work has freed, and that the process still holds."""
    kept = 0
    if mallinfo2 := getattr(ctypes.CDLL(None), "mallinfo2", None):
        mallinfo2.restype = _MallocTotals
        kept += mallinfo2().free
    with contextlib.suppress(ValueError):  # Only with oneDNN does TensorFlow keep a pool.
        pool = tf.config.experimental.get_memory_info("CPU:0")
        kept += pool["peak"] - pool["current"]
    return kept


def _ulimit(kind: str) -> float:
    import resource  # Windows has none.

    limit = resource.getrlimit(getattr(resource, kind))[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _container_limit(proc: pathlib.Path, swap: int) -> float:
    """Returns the most memory and swap that the process's control groups allow together."""
    groups = list(_control_groups(proc))

    def least(name: str) -> float:
        texts = (_read(group / name).strip() for group in groups)
        return min((int(text) for text in texts if text.isdecimal()), default=math.inf)

    return min(
        least("memory.max") + min(swap, least("memory.swap.max")),  # Version 2.
        least("memory.limit_in_bytes") + swap,  # Version 1.
        least("memory.memsw.limit_in_bytes"),
    )


def _control_groups(proc: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yields the folder of the process's own group, and of each visible group around it."""
    own_groups = {}
    for line in _read(proc / "self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own_groups["cgroup2"] = pathlib.PurePath(path)
        elif "memory" in controllers.split(","):
            own_groups["cgroup"] = pathlib.PurePath(path)
    for line in _read(proc / "self/mountinfo").splitlines():
        place, _, file_system = line.partition(" - ")
        # A container may have only its own part of the tree mounted.
        mounted_group, folder = place.split()[3:5]
        group = own_groups.get(file_system.split()[0])
        if group and group.is_relative_to(mounted_group):
            inner = group.relative_to(mounted_group)
            yield from (pathlib.Path(folder, each) for each in (inner, *inner.parents))


def _sizes_in(path: pathlib.Path) -> dict[str, int]:
    """Reads the `Name: N kB` lines of a file in /proc, in bytes."""
    found = re.findall(r"(?m)^(\w+):\s+(\d+) kB$", _read(path))
    return {name: 1024 * int(size) for name, size in found}


def _read(path: pathlib.Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
