"""Joins Estimator to `tf.distribute` strategies, on TensorFlow's distribute coordinator.

With a training strategy and a cluster in TF_CONFIG, the user's Estimator keeps the settings of a
lone machine. The coordinator starts this task's server and configures a copy of the strategy, and
a copy of the Estimator that knows its place in the cluster does the work. With a `remote_cluster`,
this process is a *standalone client*, which does every task's work on servers that are running.
"""

import copy
import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import (
    collective_all_reduce_strategy,
    distribute_coordinator,
    distribute_coordinator_context,
    multi_worker_util,
)

_logger = logging.getLogger(__name__)
_TASK = distribute_coordinator.CoordinatorMode.INDEPENDENT_WORKER
_CLIENT = distribute_coordinator.CoordinatorMode.STANDALONE_CLIENT

# Estimator's own training or evaluation, given an Estimator, a strategy and hooks.
_Work = Callable[[Any, Any, Any], Any]


def init_run_config(config: Any, tf_config: dict[str, Any]) -> None:
    """Gives a `RunConfig` that has a strategy its cluster settings."""
    if config._experimental_distribute:
        _adopt_experimental_distribute(config)
    cluster = tf.train.ClusterSpec(tf_config.get("cluster", {}))
    remote_cluster = getattr(config._experimental_distribute, "remote_cluster", None)
    if remote_cluster and config._train_distribute:
        if cluster:
            raise ValueError("Give the cluster in `remote_cluster` or in TF_CONFIG, not in both.")
        _leave_to_the_coordinator(config, _CLIENT, remote_cluster, task={})
        return

    # The coordinator needs a training strategy, and does not know the old `master` job.
    if not config._train_distribute or not cluster or "master" in cluster.jobs:
        config._distribute_coordinator_mode = None
        config._init_distributed_setting_from_environment_var(tf_config)
        config._maybe_overwrite_session_config_for_distributed_training()
        return

    if hasattr(config._train_distribute.extended, "_check_health_thread"):
        # Estimator is about to fail on copying it, with a message that no longer gives this cure.
        raise ValueError(
            "This task's MultiWorkerMirroredStrategy cannot be deep copied in eager mode. Call "
            "tf.compat.v1.disable_eager_execution() before creating it."
        )
    _leave_to_the_coordinator(config, _TASK, cluster, tf_config.get("task", {}))


def _leave_to_the_coordinator(config: Any, mode: str, cluster: Any, task: dict[str, Any]) -> None:
    config._distribute_coordinator_mode = mode
    config._init_distributed_setting_from_environment_var({})
    config._cluster_spec = multi_worker_util.normalize_cluster_spec(cluster)
    config._coordinator_task = task


def should_run_distribute_coordinator(config: Any) -> bool:
    """Returns whether `init_run_config` has found a training strategy and a cluster."""
    mode = getattr(config, "_distribute_coordinator_mode", None)
    # A test's stand-in for an Estimator has every attribute.
    return mode in (_TASK, _CLIENT)


def train_and_evaluate(estimator: Any, train_spec: Any, eval_spec: Any, executor_cls: Any) -> None:
    """Trains or evaluates, as this task's role says. On a parameter server it never returns."""

    def train(task: Any) -> None:
        task.train(
            input_fn=train_spec.input_fn,
            max_steps=train_spec.max_steps,
            hooks=list(train_spec.hooks) if _runs_hooks(estimator, task) else [],
            saving_listeners=_usable_listeners(task, train_spec.saving_listeners),
        )

    def evaluate(task: Any) -> None:
        executor_cls(task, train_spec, eval_spec).run_evaluator()

    _coordinate(estimator, train, evaluate)


def estimator_train(estimator: Any, train_distributed_fn: _Work, hooks: Any) -> None:
    """Runs `Estimator.train` in a cluster. On a parameter server it never returns."""

    def train(task: Any) -> None:
        own_hooks = hooks if _runs_hooks(estimator, task) else []
        train_distributed_fn(task, task._train_distribution, own_hooks)
        if _is_collective(task._train_distribution):
            _wait_for_all_workers(task)

    def refuse(task: Any) -> None:
        raise ValueError(
            "Estimator.train was called on the evaluator task of TF_CONFIG. Call "
            "tf.estimator.train_and_evaluate, which gives each task its part."
        )

    _coordinate(estimator, train, refuse)


def estimator_evaluate(estimator: Any, evaluate_distributed_fn: _Work, hooks: Any) -> Any:
    """Runs `Estimator.evaluate` for a task of a cluster, on this machine alone."""
    strategy = estimator._eval_distribution
    if getattr(strategy.extended, "_cluster_spec", None):
        raise NotImplementedError(
            f"Estimator.evaluate cannot run across a cluster, as eval_distribute="
            f"{type(strategy).__name__} asks. Use MirroredStrategy or no eval_distribute."
        )
    if getattr(estimator._train_distribution.extended, "_std_server_started", False):
        estimator = _on_own_server(estimator)
    return evaluate_distributed_fn(estimator, strategy, hooks)


def _runs_hooks(estimator: Any, task: Any) -> bool:
    """Returns whether a task gets the user's hooks. A client's threads cannot share them."""
    return task._config.is_chief or estimator._config._distribute_coordinator_mode != _CLIENT


def _adopt_experimental_distribute(config: Any) -> None:
    options = config._experimental_distribute
    for name in ("train_distribute", "eval_distribute"):
        if strategy := getattr(options, name):
            if getattr(config, name):
                raise ValueError(f"Set `{name}` or `experimental_distribute.{name}`, not both.")
            setattr(config, f"_{name}", strategy)


def _coordinate(
    estimator: Any, train: Callable[[Any], None], evaluate: Callable[[Any], None]
) -> None:
    """Calls `train` or `evaluate` with this task's Estimator, or only serves the other tasks."""
    # A deep copy, which matters because the coordinator edits the session config.
    config = estimator.config
    task = config._coordinator_task
    if config._distribute_coordinator_mode == _TASK and not task.get("type"):
        raise ValueError('If "cluster" is set in TF_CONFIG, task type must be set.')
    distribute_coordinator.run_distribute_coordinator(
        lambda strategy: train(_task_estimator(estimator, train_distribute=strategy)),
        config.train_distribute,
        lambda strategy: evaluate(_task_estimator(estimator, eval_distribute=strategy)),
        config.eval_distribute,
        mode=config._distribute_coordinator_mode,
        cluster_spec=config.cluster_spec,
        task_type=task.get("type"),
        task_id=int(task.get("index", 0)) if task else None,
        session_config=config.session_config,
        rpc_layer=config.protocol or "grpc",
    )


def _task_estimator(estimator: Any, **strategies: Any) -> Any:
    """Copies `estimator` for the task that the coordinator is running."""
    context = distribute_coordinator_context.get_current_worker_context()
    config = copy.copy(estimator._config)
    # Not `replace`, which would copy the strategy that the coordinator has just configured.
    config._replace(config, list(strategies), **strategies)
    # Or the copy would call the coordinator again.
    config._distribute_coordinator_mode = None
    config._session_config = context.session_config
    _place_in_cluster(config, context)

    task = copy.copy(estimator)
    task._config = config
    task._session_config = config.session_config
    task._train_distribution = config.train_distribute
    task._eval_distribution = config.eval_distribute
    return task


def _place_in_cluster(config: Any, context: Any) -> None:
    config._task_type, config._task_id = context.task_type, context.task_id
    config._is_chief = context.is_chief
    config._master = config._evaluation_master = context.master_target
    if context.task_type == "evaluator":
        config._cluster_spec = tf.train.ClusterSpec({})
        config._num_worker_replicas = 0
        config._global_id_in_cluster = None
        return
    cluster = context.cluster_spec
    config._num_worker_replicas = context.num_workers
    config._num_ps_replicas = multi_worker_util.task_count(cluster, "ps")
    # Without a task type, one graph on the chief spans the whole cluster.
    if context.task_type == "worker":
        chiefs = multi_worker_util.task_count(cluster, "chief")
        config._global_id_in_cluster = chiefs + context.task_id


def _on_own_server(estimator: Any) -> Any:
    """Returns a copy that evaluates on this task's own server.

    An eager MultiWorkerMirroredStrategy renames local devices to those of that server.
    """
    extended = estimator._train_distribution.extended
    job, index = extended._task_type, extended._task_id
    task = copy.copy(estimator)
    task._config = copy.copy(estimator._config)
    task._config._evaluation_master = f"grpc://{extended._cluster_spec.task_address(job, index)}"
    task._session_config = copy.deepcopy(estimator._session_config)
    task._session_config.isolate_session_state = True
    task._session_config.device_filters[:] = [f"/job:{job}/task:{index}"]
    return task


def _is_collective(strategy: Any) -> bool:
    return isinstance(strategy.extended, collective_all_reduce_strategy.CollectiveAllReduceExtended)


def _usable_listeners(task: Any, listeners: Any) -> list[Any]:
    if listeners and _is_collective(task._train_distribution):
        # Estimator would raise, and so stop programs that ran on TensorFlow 2.15.
        _logger.warning(
            "TrainSpec.saving_listeners are not called under MultiWorkerMirroredStrategy, "
            "just as on TensorFlow 2.15."
        )
        return []
    return list(listeners) if task._config.is_chief else []


def _wait_for_all_workers(task: Any) -> None:
    """Waits until every worker has finished training.

    A worker's next `train` or `evaluate` could otherwise start before the chief's last checkpoint.
    """
    strategy = task._train_distribution
    with tf.Graph().as_default(), strategy.scope():
        arrivals = strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)
        with tf.compat.v1.Session(task._config.master, config=task._session_config) as session:
            session.run(arrivals)
