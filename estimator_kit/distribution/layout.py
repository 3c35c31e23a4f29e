"""Chooses the strategy, and with it this process's devices and its part in the cluster."""

import dataclasses
import functools
import logging
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import run_configs, strategy_graph
from estimator_kit.compat.speed import sessions
from estimator_kit.config.options import Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.devices.run_config import check_divides
from estimator_kit.topology import cluster as clusters
from estimator_kit.topology.cluster import Cluster, Task

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_ACROSS_MACHINES = ("multi_worker", "parameter_server")


@dataclasses.dataclass(frozen=True)
class Layout:
    """A strategy by its `name`, with the cluster or the devices that it runs on."""

    name: str = "none"
    cluster: Cluster | None = None
    devices: tuple[str, ...] = ()
    """Those of `mirrored`."""

    @classmethod
    def from_options(cls, options: Options) -> "Layout":
        """Chooses the layout from the options and the environment, or raises UsageError."""
        cluster = clusters.detect()
        if not options.trains or options.debug:
            return cls(cluster=cluster)
        name = options.strategy or _default_strategy(options, cluster)
        if options.use_tpu and name != "none":
            clash = "does not go with --use-tpu, whose cores are the replicas."
            if options.strategy:
                raise UsageError(f"--strategy={name} {clash}")
            raise UsageError(
                f"A cluster of several machines {clash} "
                "Only pjrt:// makes one TPU of several machines."
            )
        if name == "parameter_server" and not (cluster and cluster.tasks("ps")):
            raise UsageError("--strategy=parameter_server needs a cluster with ps in TF_CONFIG.")
        if name == "multi_worker" and not (cluster and len(cluster.trainers) > 1):
            _logger.warning("TF_CONFIG names no other worker, so this one trains alone.")
            name = _default_strategy(options, None)
        if name not in _ACROSS_MACHINES and cluster and not cluster.is_lone:
            _logger.warning("--strategy=%s leaves all but the cluster's chief idle.", name)
        if name in _ACROSS_MACHINES and options.num_shards:
            raise UsageError(f"--num-shards is not for {name}, where the cluster decides it.")
        layout = cls(name, cluster, _devices(options) if name == "mirrored" else ())
        replicas = layout.replicas
        check_divides(options, "train_batch_size", replicas, f"the {replicas} replicas of {name}")
        return layout

    @property
    def is_asynchronous(self) -> bool:
        """Whether each worker takes its steps without waiting for the others."""
        return self.name == "parameter_server"

    @property
    def spans_machines(self) -> bool:
        """Whether several tasks train together."""
        return self.name in _ACROSS_MACHINES

    @property
    def replicas(self) -> int:
        """How many replicas share each batch."""
        return self.strategy.num_replicas_in_sync if self.strategy else 1

    @property
    def rank(self) -> int:
        """This task's place among those that train, where the chief is 0."""
        return self.cluster.trainers.index(self.cluster.task) if self.cluster else 0

    @property
    def vital_tasks(self) -> list[Task]:
        """The other tasks without which the chief cannot take a step."""
        if not (self.cluster and self.spans_machines):
            return []
        return self.cluster.tasks("ps") if self.is_asynchronous else self.cluster.trainers[1:]

    @functools.cached_property
    def strategy(self) -> Any:
        """The `tf.distribute` strategy, or None.

        Parameter servers need none, as Estimator places the variables by itself.
        """
        if self.name == "mirrored":
            return strategy_graph.mirrored(self.devices)
        if (
            self.name == "multi_worker"
            and self.cluster
            and self.cluster.task in self.cluster.trainers
        ):
            trainers = {job: x for job, x in self._jobs().items() if job != "ps"}
            return strategy_graph.multi_worker(trainers, *self._job_and_index(self.cluster.task))
        return None

    @property
    def input_context(self) -> Any:
        """This worker's part of the input, for a layout without a strategy to tell it."""
        if not (self.cluster and self.is_asynchronous):
            return tf.distribute.InputContext()
        return tf.distribute.InputContext(len(self.cluster.trainers), self.rank, 1)

    @functools.cached_property
    def server(self) -> Any:
        """This task's TensorFlow server, which starts on first use."""
        assert self.cluster
        task = self.cluster.task
        try:
            job, index = self._job_and_index(task)
            return tf.distribute.Server(self._jobs(), job, index, config=self._session_config())
        except tf.errors.OpError as error:
            raise UsageError(
                f"{self.cluster.variable} gives {task} the address {self.cluster.address(task)}, "
                "whose port cannot be opened. End what uses it, or choose another. A process can "
                "join a cluster only once."
            ) from error

    def device_of(self, task: Task) -> str:
        """Returns a task's device name, such as `/job:worker/task:1`."""
        job, index = self._job_and_index(task)
        return f"/job:{job}/task:{index}"

    def training_config(self, config: Any) -> Any:
        """Turns a single machine's RunConfig into the one that this task trains with."""
        if not (self.cluster and self.spans_machines):
            return config.replace(session_config=self._session_config())
        return run_configs.for_cluster_task(
            config, self.server, self._job_and_index(self.cluster.task), self.rank
        )

    def describe(self) -> str:
        """Names the devices or the workers, for the line that announces training."""
        if not (self.cluster and self.spans_machines):
            return f"{', '.join(self.devices)} (mirrored)"
        workers = len(self.cluster.trainers)
        replicas = "" if self.is_asynchronous else f", {self.replicas} replicas"
        return f"{workers} {'worker' if workers == 1 else 'workers'} ({self.name}{replicas})"

    def _job_and_index(self, task: Task) -> tuple[str, int]:
        """Returns the name under which TensorFlow knows a task.

        Collectives do not accept the job name `master`. Parameter servers that others have started
        know the chief only by that name.
        """
        is_renamed = task.kind == "master" and not self.is_asynchronous
        job = "chief" if is_renamed else task.kind
        return job, task.number

    def _jobs(self) -> dict[str, list[str]]:
        assert self.cluster
        return {
            self._job_and_index(Task(kind))[0]: each for kind, each in self.cluster.jobs.items()
        }

    def _session_config(self) -> Any:
        config = _v1.ConfigProto(allow_soft_placement=True)
        rewrites = config.graph_options.rewrite_options
        rewrites.meta_optimizer_iterations = rewrites.ONE  # As Estimator has it.
        cpus = [device for device in self.devices if "CPU" in device]
        if cpus:
            config.device_count["CPU"] = len(cpus)
        if self.cluster and self.is_asynchronous:  # Or each worker would wait for all others.
            config.device_filters[:] = ["/job:ps", self.device_of(self.cluster.task)]
        return self.strategy.update_config_proto(config) if self.strategy else config


def _default_strategy(options: Options, cluster: Cluster | None) -> str:
    if cluster and not cluster.is_lone:
        return "parameter_server" if cluster.tasks("ps") else "multi_worker"
    has_chosen_devices = options.use_tpu or options.stage_devices or options.num_shards == 1
    return "mirrored" if sessions.device_count("GPU") > 1 and not has_chosen_devices else "none"


def _devices(options: Options) -> tuple[str, ...]:
    gpus = sessions.device_count("GPU")
    count = options.num_shards or gpus or 1
    if 0 < gpus < count:
        raise UsageError(f"--num-shards is {count}, but this machine has {gpus} GPUs. Lower it.")
    return tuple(f"/{'GPU' if gpus else 'CPU'}:{index}" for index in range(count))
