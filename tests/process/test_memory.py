"""The memory that a process can still take, under each kind of limit."""

import math
import resource

import pytest
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files
from estimator_kit.process import memory
from tests import forking
from tests.support import python

GIB = 1 << 30
VERSION_2 = "0::/pod/job", "/", "cgroup2 cgroup2 rw"
VERSION_1 = "5:cpu:/other\n4:blkio,memory:/pod/job\n0::/", "/", "cgroup cgroup rw,memory"
OWN_PART_OF_VERSION_1 = "4:memory:/docker/abc/job", "/docker/abc", "cgroup cgroup rw,memory"


def machine(folder, groups, limits, swap):
    """Writes Linux's files for a machine of 64 GiB, and a process that holds 1 GiB of it."""
    membership, mounted, file_system = groups
    texts = {
        "proc/meminfo": f"MemTotal:  {64 << 20} kB\nMemFree:  4 kB\nSwapTotal:  {swap << 20} kB\n",
        "proc/self/status": f"Name:\tpython\nRssAnon:\t {1 << 20} kB\nRssFile:\t {9 << 20} kB\n",
        "proc/self/cgroup": f"{membership}\n",
        "proc/self/mountinfo": "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"30 22 0:26 {mounted} {folder}/groups rw shared:4 - {file_system}\n",
    }
    for name, limit in limits.items():
        texts[f"groups/{name}"] = "max\n" if limit is None else f"{limit * GIB}\n"
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "proc"


@pytest.mark.parametrize(
    ("groups", "limits", "swap", "left"),
    [
        (VERSION_2, {"pod/job/memory.max": None, "other/memory.max": 2}, 0, 63),
        (VERSION_2, {}, 8, 71),
        (VERSION_2, {"pod/job/memory.max": 4, "pod/memory.max": 6}, 0, 3),
        (VERSION_2, {"pod/job/memory.max": None, "pod/memory.max": 6}, 0, 5),
        (VERSION_2, {"pod/job/memory.max": 4}, 8, 11),
        (VERSION_2, {"pod/job/memory.max": 4, "pod/memory.swap.max": 1}, 8, 4),
        (("0::/", "/", "cgroup2 none rw"), {"memory.max": 4}, 0, 3),
        (VERSION_1, {"pod/job/memory.limit_in_bytes": 2**33, "pod/memory.limit_in_bytes": 6}, 0, 5),
        (VERSION_1, {"pod/memory.limit_in_bytes": 4, "pod/memory.memsw.limit_in_bytes": 5}, 8, 4),
        (OWN_PART_OF_VERSION_1, {"memory.limit_in_bytes": 6, "job/memory.limit_in_bytes": 4}, 0, 3),
    ],
)
def test_the_least_limit_of_the_machine_and_the_containers_holds(
    tmp_path, monkeypatch, groups, limits, swap, left
):
    monkeypatch.setattr(resource, "getrlimit", lambda _: [resource.RLIM_INFINITY] * 2)
    room = memory.available(machine(tmp_path, groups, limits, swap))
    assert room == (left * GIB, "this machine" if left > 60 else "the container's limit")


def test_a_system_without_those_files_has_room(tmp_path):
    assert GIB < memory.available(tmp_path).size < math.inf


@pytest.mark.parametrize(("kind", "option"), [("RLIMIT_AS", "-v"), ("RLIMIT_DATA", "-d")])
def test_under_ulimit_the_room_is_what_the_kernel_grants(kind, option):
    code = f"""
import mmap, resource
from estimator_kit.process import memory
from tests.memory_limit import held
resource.setrlimit(resource.{kind}, [held("{kind}") + (1 << 28)] * 2)
room = memory.available()
mmap.mmap(-1, room.size - (1 << 22), mmap.MAP_PRIVATE).close()
print(room.limit)
mmap.mmap(-1, room.size + (1 << 22), mmap.MAP_PRIVATE)
"""
    done = forking.python("-c", code)
    assert done.stdout == f"`ulimit {option}`\n", done.stderr
    assert "Cannot allocate memory" in done.stderr


@pytest.mark.exhaustive
def test_memory_that_tensorflow_keeps_from_earlier_work_counts_as_free():
    code = """
import tensorflow as tf
from estimator_kit.process import memory
from tests.memory_limit import leaving
tf.reduce_sum(tf.ones([100 << 20], tf.int32))
with leaving(mib=100):
    memory.require(400 << 20, "the same again", "")
    print(int(tf.reduce_sum(tf.ones([100 << 20], tf.int32))) >> 20)
    memory.require(4000 << 20, "ten times that", "")
"""
    done = python("-c", code, TF_ENABLE_ONEDNN_OPTS="1")
    assert done.stdout == "100\n", done.stderr
    assert "not enough memory for ten times that" in done.stderr


@pytest.mark.exhaustive
def test_a_failed_allocation_is_not_passed_off_as_a_full_disk(tmp_path):
    refusal = pytest.raises(UsageError, match=r"not enough memory for the export\..* Try this")
    with refusal, memory.shortage_explained("the export", "Try this."), files.writing(tmp_path):
        tf.fill([1 << 24, 1 << 24], 1.0)  # A petabyte.
