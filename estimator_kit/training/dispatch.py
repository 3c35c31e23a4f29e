"""Starts a run: finds this process's task in the cluster or pod, if any, and performs it."""

import contextlib
from collections.abc import Iterable
from typing import Any

from estimator_kit.assembly import callbacks
from estimator_kit.compat import noise
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.calling import InputFn, ModelFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.devices import run_config, tpu_address
from estimator_kit.distribution.chief import Chief
from estimator_kit.distribution.layout import Layout
from estimator_kit.installation import install
from estimator_kit.job import model_dir, stored_run, wrappers
from estimator_kit.job.job import AfterEvaluation, Assemble, Job
from estimator_kit.topology.cluster import EVALUATOR, Cluster
from estimator_kit.training import cluster_tasks, modes, pod_tasks
from estimator_kit.training.result import Result


def train_and_evaluate(
    model_fn: ModelFn,
    train_input_fn: InputFn | None,
    eval_input_fn: InputFn | None,
    options: Options,
    *,
    hooks: Iterable[Any] = (),
    after_evaluation: AfterEvaluation | None = None,
) -> Result:
    """Trains up to `max_steps` or `num_epochs`, resuming if it can, then evaluates and exports.

    `options.mode` picks among those. It prints its progress and leaves `result.json` in the model
    directory. SIGTERM and Ctrl-C take their usual effect once the work so far is saved. In a
    cluster, every task calls it, and all but the chief get an empty Result. The hosts of a
    `pjrt://` pod all get the first one's.

    Args:
        train_input_fn: may be None in the mode "eval".
        hooks: SessionRunHooks for training. On a TPU, one run is a loop of several steps.
            Those that `options` names come after them.
        after_evaluation: called with the global step and the metrics, as is one that
            `options` names.

    Raises:
        UsageError: the options, the functions and the model directory do not fit together.
        FloatingPointError: the loss or a weight became NaN.
        ConnectionError: the TPU or a peer stayed unavailable.
        TimeoutError: there was no progress within `options.stall_timeout`.
        OSError: the disk is full.
    """

    def assemble(options: Options) -> Job:
        train_fn = wrappers.unwrapped(train_input_fn, "train", options)
        eval_fn = wrappers.unwrapped(eval_input_fn, "eval", options)
        all_hooks, functions = callbacks.collect(options, hooks, after_evaluation)
        return Job(model_fn, train_fn, eval_fn, options, all_hooks, functions)

    # Options cannot tell a default from the same number, so the safer reading holds.
    is_told_what_to_keep = options.keep_checkpoints != Options.keep_checkpoints
    return run(options, assemble, is_told_what_to_keep)


def run(options: Options, make_job: Assemble, is_told_what_to_keep: bool) -> Result:
    """Assembles the job, and does this process's part in it.

    It joins the cluster before it reads any data, so that the others hear of a failure.

    Args:
        is_told_what_to_keep: whether the user has set `keep_checkpoints`. If not, a resumed run
            keeps at least as many as before.
    """

    def assemble(options: Options) -> Job:
        model_dir.check_usable(options)
        if not is_told_what_to_keep:
            options = stored_run.with_stored_keep_checkpoints(options)
        return make_job(options)

    with contextlib.nullcontext() if options.verbose else noise.quiet():
        install(written_for=options.release, numpy2=options.numpy2, python2=options.python2)
        run_config.reserve_the_devices(options)
        if pod := pod_tasks.joined(options):
            return pod_tasks.run(pod, options, assemble)
        layout = Layout.from_options(options)
        _say_what_was_detected(options, layout.cluster)
        if layout.cluster:
            return _run_in_cluster(options, layout, layout.cluster, assemble)
        return modes.run(assemble(options), layout, None)


def _run_in_cluster(
    options: Options, layout: Layout, cluster: Cluster, assemble: Assemble
) -> Result:
    task = cluster.task
    uses_all_tasks = layout.spans_machines or cluster.is_lone
    trains_together = options.trains and not options.debug and uses_all_tasks
    if task == cluster.chief:
        chief = _chief(options, layout, cluster) if trains_together else None
        with chief.joined() if chief else contextlib.nullcontext():
            return modes.run(assemble(options), layout, chief)
    if task == EVALUATOR and options.mode == "continuous_eval":
        return modes.run(assemble(options), layout, None)
    is_spare_evaluator = task.kind == EVALUATOR.kind and task.number > 0
    if trains_together and not is_spare_evaluator:
        cluster_tasks.run(options, layout, assemble)
    else:
        say(f"There is nothing to do for {task}")
    return Result(global_step=0, metrics={})


def _chief(options: Options, layout: Layout, cluster: Cluster) -> Chief | None:
    """Starts the chief's server. A chief without workers does so only if an evaluator may come."""
    if not cluster.is_lone or cluster.lists_evaluator:
        return Chief(layout, options.peer_timeout)
    if cluster.variable == "TF_CONFIG" and cluster.task.kind == "chief":
        with contextlib.suppress(UsageError):
            return Chief(layout, options.peer_timeout)
    return None


def _say_what_was_detected(options: Options, cluster: Cluster | None) -> None:
    if cluster:
        say(cluster.describe())
    if options.use_tpu and not options.tpu:
        requested = tpu_address.requested_tpu(options)
        if requested:
            say(f"Detected {requested.origin}: the TPU is {requested.address}")
