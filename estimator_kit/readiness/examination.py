"""Builds a workload's graphs for one number of cores, and collects every finding in them."""

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from estimator_kit.common.built import BuiltInputFn
from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.contract import UsageError
from estimator_kit.readiness.building import Build
from estimator_kit.readiness.report import Finding, Report
from estimator_kit.readiness.request import GRAPHS
from estimator_kit.readiness.rules import coverage, gradients, leaks, ops, paths, state
from estimator_kit.readiness.rules.dataflow import Dataflow
from estimator_kit.readiness.workload import Cores, Workload
from estimator_kit.tpu.xla.computation import Computation

_Modes = tf.estimator.ModeKeys


class Examined(NamedTuple):
    batch_size: int
    computation: Computation


def examine(workload: Workload, graph: str, cores: Cores, report: Report) -> Examined | None:
    """Returns the step, if it could be lowered."""
    mode, blueprint = GRAPHS[graph], workload.blueprint(cores)
    call = workload.calls.get(mode) or next(iter(workload.calls.values()))
    is_called, size = call.mode == mode, estimator_capture.BATCH_ARGUMENTS[mode]
    if blueprint.has_embeddings or (blueprint.config.tpu_config.num_cores_per_replica or 1) > 1:
        raise UsageError("TPU embeddings and model parallelism cannot be checked.")
    if mode != _Modes.TRAIN and not blueprint.eval_on_tpu:
        report.skip(f"The {graph} graph, as eval_on_tpu=False keeps it off the TPU.")
    elif mode == _Modes.TRAIN and not is_called:
        report.skip("The train graph, as there is no training before the first other call.")
    elif not blueprint.batch_sizes[mode] and is_called:
        problem = f"The TPUEstimator has no {size}, which a TPU needs."
        report.add([Finding("batch-size", problem, "Give it one.")], graph)
    elif not blueprint.batch_sizes[mode]:
        report.skip(f"The {graph} graph, as the TPUEstimator has no {size}.")
    else:
        return _examine(Build(workload, call, mode, cores), graph, report)
    return None


def _examine(build: Build, graph: str, report: Report) -> Examined | None:
    is_called = build.call.mode == build.mode
    report.add(build.findings, graph)
    if is_called and build.call.steps is None and build.mode != _Modes.PREDICT:
        problem = "The call has no `steps`, and a TPU cannot run until its input ends."
        report.add([Finding("steps", problem, "Give the number of steps.")], graph)
    if build.error and build.has_faulty_input:
        report.skip(f"The rest of the {graph} graph, which does not build on that input.")
    elif build.error and not is_called:
        report.skip(f"The {graph} graph, which was not asked for and fails. {build.failure}")
    elif build.error:
        origin = source_lines.of_error(build.error) or build.workload.model_fn_origin
        fix = "" if isinstance(build.error, UsageError) else "The TPU's graph must build."
        report.add([Finding("build", build.failure, fix, origin)], graph)
    if build.error:
        return None
    report.add(_findings(build), graph)
    outcome = ops.lower(build)
    report.add(outcome.findings, graph)
    if outcome.skipped:
        report.skip(f"Lowering the {graph} graph to XLA. {outcome.skipped}")
    if outcome.has_host_ops:
        report.skip("The host's ops in tpu.outside_compilation. pjrt:// refuses them.")
    if outcome.computation is None or build.has_faulty_input:
        return None
    report.lowered += [graph] * (graph not in report.lowered)
    return Examined(build.batch_size, outcome.computation)


def _findings(build: Build) -> Iterator[Finding]:
    workload, is_called = build.workload, build.call.mode == build.mode
    yield from leaks.find(build)
    if (
        workload.remote_tpu
        and is_called
        and isinstance(input_fn := build.call.input_fn, BuiltInputFn)
    ):
        yield from paths.of_files(input_fn.files_read_by_workers(), workload.remote_tpu)
    elif workload.remote_tpu and is_called:
        yield from paths.of_graph(build.graph, workload.remote_tpu)
    if build.mode == _Modes.EVAL and is_called:
        yield from coverage.find(build)
    if build.mode == _Modes.TRAIN:
        flow = Dataflow(build.graph, build.blueprint.reads_one_core)
        if build.cores.count > 1:
            yield from gradients.find(flow, build.cores.count, build.batch_size)
        yield from state.batch_norm(flow)
        step = tf.compat.v1.train.get_global_step(build.graph).op.name
        yield from state.global_step(flow, step, workload.model_fn_origin)
