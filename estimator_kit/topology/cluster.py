"""The tasks of a distributed job and this process's place among them, from the environment."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import environment

_KINDS = ("chief", "master", "worker", "ps", "evaluator")
_POOLS = {
    "workerpool0": "chief",
    "workerpool1": "worker",
    "workerpool2": "ps",
    "workerpool3": "evaluator",
}
_ADDRESS = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")
_SAGEMAKER_PORT = 8890  # The one that its own multi-worker mode uses.


class Task(NamedTuple):
    """One process of a cluster, such as worker 2."""

    kind: str
    number: int = 0

    def __str__(self) -> str:
        is_numbered = self.kind in ("worker", "ps") or self.number
        return f"{self.kind} {self.number}" if is_numbered else f"the {self.kind}"


EVALUATOR = Task("evaluator")


@dataclasses.dataclass(frozen=True)
class Cluster:
    """A job's tasks and this process's own, as the environment `variable` gives them."""

    variable: str
    jobs: Mapping[str, list[str]]
    """The addresses by kind of task. An evaluator needs none."""
    task: Task
    lists_evaluator: bool = False

    def tasks(self, *kinds: str) -> list[Task]:
        """Returns all the tasks of these kinds, in order."""
        return [Task(kind, i) for kind in kinds for i in range(len(self.jobs.get(kind, ())))]

    def address(self, task: Task) -> str:
        """Returns a task's HOST:PORT."""
        return self.jobs[task.kind][task.number]

    @property
    def trainers(self) -> list[Task]:
        """The tasks that take steps, with the chief first."""
        return self.tasks("chief", "master", "worker")

    @property
    def chief(self) -> Task:
        """The task that saves. If none is called chief or master, it is worker 0."""
        return self.trainers[0]

    @property
    def is_lone(self) -> bool:
        """Whether there is only one task, apart from any evaluator."""
        return len(self.tasks(*self.jobs)) == 1

    def describe(self) -> str:
        """Returns the line that tells the user what was detected."""
        counts = [f"{len(addresses)} {kind}" for kind, addresses in self.jobs.items()]
        if self.lists_evaluator:
            counts.append("1 evaluator")
        tasks = ", ".join(counts)
        return f"Detected {self.variable}: this is {self.task}, in a cluster of {tasks}"


def detect() -> Cluster | None:
    """Returns the cluster that TF_CONFIG, CLUSTER_SPEC or SageMaker describes, or None.

    TF_CONFIG wins. An evaluator, which it leaves out, may still show in CLUSTER_SPEC.
    """
    first, second = _read("TF_CONFIG"), _read("CLUSTER_SPEC")
    if first and second and second.lists_evaluator:
        return dataclasses.replace(first, lists_evaluator=True)
    return first or second or _from_sagemaker()


def _read(variable: str) -> Cluster | None:
    content = environment.json_value(variable, dict)
    listed = environment.field(variable, content, "cluster", dict)
    task_fields = environment.field(variable, content, "task", dict)
    task = _task(variable, task_fields, required=bool(listed))
    jobs = _jobs(variable, listed)
    lists_evaluator = bool(jobs.pop("evaluator", None))
    if not listed:
        if task not in (Task("chief"), Task("master"), Task("worker")):
            raise environment.malformed(variable, "cluster", f"is missing, and {task} needs it")
        return None
    cluster = Cluster(variable, jobs, task, lists_evaluator)
    if not cluster.trainers:
        raise environment.malformed(variable, "cluster", "has no chief and no worker")
    if len(cluster.tasks("chief", "master")) > 1:
        raise environment.malformed(variable, "cluster", "must have only one chief or master")
    if task.kind == "evaluator":
        return cluster
    if task.kind not in jobs:
        raise environment.malformed(variable, "task.type", f"must be one of {', '.join(jobs)}")
    count = len(jobs[task.kind])
    if task.number >= count:
        raise environment.malformed(variable, "task.index", f"must be below {count}")
    return cluster


def _task(variable: str, fields: dict[str, Any], required: bool) -> Task:
    given = environment.field(variable, fields, "task.type", str)
    if not given and not required:
        given = "worker"
    kind = _POOLS.get(given, given)
    if kind not in _KINDS:
        raise environment.malformed(variable, "task.type", f"must be one of {_choices(variable)}")
    number = str(fields.get("index", 0))
    if not re.fullmatch(r"[0-9]{1,9}", number):
        raise environment.malformed(variable, "task.index", "must be a whole number from 0 up")
    return Task(kind, int(number))


def _jobs(variable: str, listed: dict[str, Any]) -> dict[str, list[str]]:
    jobs: dict[str, list[str]] = {}
    seen: set[str] = set()
    for name in listed:
        path, kind = f"cluster.{name}", _POOLS.get(name, name)
        if kind.startswith("tpu"):  # --tpu names those.
            continue
        if kind not in _KINDS:
            raise environment.malformed(variable, path, f"is none of {_choices(variable)}")
        for index, address in enumerate(environment.field(variable, listed, path, list)):
            match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
            if not match or not 0 < int(match[2]) < 65536:
                raise environment.malformed(variable, f"{path}[{index}]", "must be HOST:PORT")
            if address in seen:
                raise environment.malformed(variable, f"{path}[{index}]", "repeats an address")
            seen.add(address)
            jobs.setdefault(kind, []).append(address)
    return jobs


def _choices(variable: str) -> str:
    return ", ".join(_POOLS if variable == "CLUSTER_SPEC" else _KINDS)


def _from_sagemaker() -> Cluster | None:
    """Makes a cluster of SageMaker's hosts.

    SageMaker sets TF_CONFIG only on request, and each host would otherwise train alone.
    """
    hosts, current = environment.json_value("SM_HOSTS", list), environment.text("SM_CURRENT_HOST")
    if len(hosts) < 2:
        return None
    if current not in hosts:
        raise UsageError("SM_CURRENT_HOST must be one of SM_HOSTS. Correct it, or unset both.")
    addresses = [f"{host}:{_SAGEMAKER_PORT}" for host in hosts]
    return Cluster("SM_HOSTS", {"worker": addresses}, Task("worker", hosts.index(current)))
