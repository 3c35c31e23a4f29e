"""Finds what the train command would run with the same flags."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.assembly import assemble
from estimator_kit.checking.report import Finding, Report
from estimator_kit.checking.workload import USUAL_CORES, Cores, Workload
from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.compat.driver import run_configs
from estimator_kit.config.options import Options
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import InputFn, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.devices import remote, run_config, tpu_address
from estimator_kit.job import input_checks, model_dir
from estimator_kit.job.estimator import driven_estimator
from estimator_kit.job.job import Job

_Modes = tf.estimator.ModeKeys


def workload(options: Options, report: Report) -> Workload:
    """Assembles the job for a TPU, and describes it. Its warnings go into `report`."""
    requested = tpu_address.requested_tpu(options)
    changes: Any = {"use_tpu": True, "tpu": options.tpu or "virtual://8", "debug": False}
    with _warnings_as_findings(report):
        model_dir.check_usable(options)
        job = assemble.assemble(dataclasses.replace(options, **changes))
    train_fn = job.train_input_fn
    eval_fn = job.eval_input_fn if job.evaluates else None
    input_checks.check_nothing_left_out((train_fn, eval_fn), options.model_dir)
    last_step = options.max_steps
    if train_fn:
        last_step = input_checks.last_step(train_fn, job.options)

    def estimator(cores: Cores) -> Any:
        with run_configs.without_tf_config():
            config = run_config.run_config(job.options, run_config.Connection(hosts=cores.hosts))
        return driven_estimator(job.model_fn, job.options, config, {"max_steps": last_step})

    def blueprint(cores: Cores) -> Blueprint:
        with estimator_capture.recording_arguments():
            return estimator_capture.blueprint_of(estimator(cores))

    source_lines.count_as_the_users(
        [options.model_fn, options.model, options.input_fn, options.eval_input_fn]
    )
    calls = {}
    if train_fn and (options.trains or not eval_fn):
        input_checks.check(train_fn, job.model_fn)
        calls[_Modes.TRAIN] = Call(_Modes.TRAIN, train_fn, job.hooks, last_step)
    if eval_fn:
        input_checks.check(eval_fn, job.model_fn)
        if isinstance(eval_fn, BuiltInputFn) and isinstance(train_fn, BuiltInputFn):
            eval_fn = eval_fn.like(train_fn)
        report.add(_dropped_examples(eval_fn))
        steps = _eval_steps(eval_fn, estimator(Cores(1)), job, report)
        calls[_Modes.EVAL] = Call(_Modes.EVAL, eval_fn, (), steps)
    remote_tpu = requested.address if requested and remote.is_remote(requested) else None
    return Workload(
        blueprint=blueprint,
        calls=calls,
        cores=_cores(requested, options),
        is_on_one_core=options.num_shards == 1,
        remote_tpu=remote_tpu,
        model_fn_origin=source_lines.origin_of_function(job.model_fn),
        is_from_flags=True,
        microbatches=job.options.microbatches or 1,
    )


def _cores(requested: tpu_address.RequestedTpu | None, options: Options) -> Cores:
    if options.num_shards:
        return Cores(options.num_shards)
    stated = Cores.at(requested.address) if requested else None
    return stated or Cores(USUAL_CORES)


def _dropped_examples(input_fn: InputFn) -> Iterator[Finding]:
    """Warns of the examples after the last whole batch, where the model_fn knows no padding.

    Other devices evaluate them as one smaller batch, which a TPU cannot.
    """
    if not isinstance(input_fn, BuiltInputFn) or input_fn.repeats:
        return
    kept, total = input_fn.num_examples, input_fn.source.num_examples
    if kept < total:
        problem = (
            f"Your model_fn would count padding, so only {kept:,} of the {total:,} examples in "
            f"{name_of(input_fn)} can be evaluated. "
            "Use an --eval-batch-size that divides their number."
        )
        yield Finding("setup", problem, "", severity="warning")


def _eval_steps(input_fn: InputFn, estimator: Any, job: Job, report: Report) -> int:
    """Returns the number of evaluation steps, or reports why it is unknown and returns 0."""
    try:
        return input_checks.eval_steps(input_fn, estimator, job.options.eval_steps) or 1
    except UsageError as error:
        report.add(
            [Finding("eval-steps", str(error), "", source_lines.origin_of_function(input_fn))],
            "eval",
        )
        return 0


@contextlib.contextmanager
def _warnings_as_findings(report: Report) -> Iterator[None]:
    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            report.add([Finding("setup", record.getMessage(), "", severity="warning")])

    logger = logging.getLogger("estimator_kit")
    handlers = logger.handlers
    logger.handlers = [Collector(logging.WARNING)]
    try:
        yield
    finally:
        logger.handlers = handlers
