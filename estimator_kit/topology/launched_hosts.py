"""Finds the hosts that Slurm or a TPU slice has started together.

JAX can do that too. But it takes Kaggle's `local` for a host, asks the metadata server again and
again, and gives each of Slurm's tasks one GPU however many there are.
"""

import functools
import re
import time
import urllib.request
from typing import NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import environment

_TPU_PORT = 8482
_SLURM_PORTS = range(61440, 65536)
_METADATA_SECONDS = 10
_METADATA_TRIES = 5
_METADATA_PAUSE_SECONDS = 0.5


class LaunchedHosts(NamedTuple):
    """The processes of one job, and this one's place among them."""

    first: str
    """The first one's HOST:PORT."""
    total: int
    rank: int
    own_gpus: list[int] | None = None
    """None for all that this process can see."""


def find(platform: str) -> LaunchedHosts | None:
    """Returns the hosts of a Slurm step, or with the platform "tpu" of a slice, if several."""
    # Only `srun` starts several tasks. A batch script has SLURM_NTASKS too, and is alone.
    if _number("SLURM_STEP_NUM_TASKS", 1) > 1:
        return _of_slurm(platform)
    return _of_a_slice() if platform == "tpu" else None


def _of_slurm(platform: str) -> LaunchedHosts:
    # The first of such as `gpu[07-09,12],login1` is gpu07.
    first = re.sub(r"\[(\d+)[^]]*\]", r"\1", _text("SLURM_STEP_NODELIST")).partition(",")[0]
    job = _number("SLURM_JOB_ID") + _number("SLURM_STEP_ID", 0)
    return LaunchedHosts(
        first=_with_port(first, _SLURM_PORTS[job % len(_SLURM_PORTS)]),
        total=_number("SLURM_STEP_NUM_TASKS"),
        rank=_number("SLURM_PROCID"),
        own_gpus=_gpus_of_a_task() if platform == "gpu" else None,
    )


def _gpus_of_a_task() -> list[int] | None:
    """Shares out the GPUs that a node's tasks see, unless each task sees only its own."""
    if environment.text("JAX_LOCAL_DEVICE_IDS"):  # JAX reads it, if it is given no others.
        return None
    tasks, place = _tasks_on_this_node(), _number("SLURM_LOCALID")
    visible = environment.text("CUDA_VISIBLE_DEVICES")
    if tasks == 1:
        return None
    if visible is None:
        return [place]
    count = len(visible.split(","))
    # Such as `2` or `a100:2`. With `--gpu-bind=none`, a task sees more than that.
    asked = re.findall(r"(?:^|[:,])(\d+)(?=,|$)", environment.text("SLURM_GPUS_PER_TASK") or "")
    is_bound = count <= sum(map(int, asked))
    if is_bound or count < max(tasks, _number("SLURM_GPUS_ON_NODE", 0)):
        return None
    each = count // tasks
    return list(range(place * each, (place + 1) * each))


def _tasks_on_this_node() -> int:
    """Reads this node's entry in a list such as `4(x2),3`, which stands for 4, 4, 3."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", _text("SLURM_STEP_TASKS_PER_NODE"))
    by_node = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
    return by_node[_number("SLURM_NODEID")]


def _of_a_slice() -> LaunchedHosts | None:
    """Returns the hosts that the environment lists, as on GKE, or else the metadata server."""
    listed = environment.text("TPU_PROCESS_ADDRESSES") or environment.text("TPU_WORKER_HOSTNAMES")
    if listed:
        names = [address.partition(":")[0] for address in listed.split(",")]
        settings = {}
    else:
        # An entry is a host's name, or NAME:ID:IP.
        entries = _metadata("worker-network-endpoints").split(",")
        names = [entry.rpartition(":")[2] for entry in entries]
        settings = dict(re.findall(r"(?m)^(\w+): *'?(.*?)'?\s*$", _metadata("tpu-env")))

    def of_multislice(name: str, default: str) -> str:
        variable = f"MEGASCALE_{name}"
        return environment.text(variable) or settings.get(variable) or default

    total = len(names) * int(of_multislice("NUM_SLICES", "1"))
    if total == 1:
        return None
    told = "" if listed else _metadata("agent-worker-number")
    place = int(told) if told.isdecimal() else _number("TPU_WORKER_ID")
    first = of_multislice("COORDINATOR_ADDRESS", names[0]).partition(":")[0]
    rank = int(of_multislice("SLICE_ID", "0")) * len(names) + place
    return LaunchedHosts(_with_port(first, _TPU_PORT), total, rank)


@functools.cache
def _metadata(key: str) -> str:
    """Returns an attribute of this Cloud TPU VM, or "" if it has none or is no such machine."""
    if environment.text("TPU_SKIP_MDS_QUERY"):
        return ""
    server = environment.text("GCE_METADATA_IP") or "metadata.google.internal"
    request = urllib.request.Request(
        f"http://{server}/computeMetadata/v1/instance/attributes/{key}",
        headers={"Metadata-Flavor": "Google"},
    )
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(_METADATA_TRIES):
        try:
            with without_proxy.open(request, timeout=_METADATA_SECONDS) as answer:
                return answer.read().decode().strip()
        except OSError as error:
            is_busy = isinstance(error, TimeoutError) or getattr(error, "code", 0) >= 500
            if not is_busy:
                break
            time.sleep(_METADATA_PAUSE_SECONDS)
    return ""  # If this is a slice after all, its hosts find more devices than they have.


def _with_port(host: str, usual: int) -> str:
    return f"{host}:{_number('JAX_COORDINATOR_PORT', usual)}"


def _text(name: str) -> str:
    if (value := environment.text(name)) is None:
        raise UsageError(f"This process is one of several hosts, but {name} is not set. Set it.")
    return value


def _number(name: str, default: int | None = None) -> int:
    if default is not None and environment.text(name) is None:
        return default
    value = _text(name)
    if not value.isdecimal():
        raise UsageError(f"{name} must be a whole number, not {value!r}.")
    return int(value)
