"""Builds one of a workload's graphs, applies the rules to it, and lowers it to XLA."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import tensorflow as tf

from estimator_kit.checking.building import Build
from estimator_kit.checking.report import Finding, Report
from estimator_kit.checking.request import GRAPHS
from estimator_kit.checking.rules import coverage, gradients, leaks, ops, paths, python_ops, state
from estimator_kit.checking.rules.dataflow import Dataflow
from estimator_kit.checking.workload import Cores, Workload
from estimator_kit.compat.check import source_lines
from estimator_kit.compat.compare import tpu_arguments
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu.xla.computation import Computation

_Modes = tf.estimator.ModeKeys


class Examined(NamedTuple):
    """A graph's step as lowered to XLA, and the global batch size that it was built for."""

    batch_size: int
    computation: Computation


def examine(
    workload: Workload, graph: str, cores: Cores, platform: str, report: Report
) -> Examined | None:
    """Adds one graph's findings to `report`. Returns its step, or None if it was not lowered."""
    mode = GRAPHS[graph]
    blueprint = workload.blueprint(cores)
    call = workload.calls.get(mode) or next(iter(workload.calls.values()))
    is_called = call.mode == mode
    argument = tpu_arguments.BATCH_SIZES[mode]
    if mode != _Modes.TRAIN and not blueprint.eval_on_tpu:
        report.skip(f"The {graph} graph, as eval_on_tpu=False keeps it off the TPU.")
    elif mode == _Modes.TRAIN and not is_called:
        report.skip("The train graph, as there is no training before the first other call.")
    elif not blueprint.batch_sizes[mode] and is_called:
        problem = f"The TPUEstimator has no {argument}, which a TPU needs."
        report.add([Finding("batch-size", problem, "Give it one.")], graph)
    elif not blueprint.batch_sizes[mode]:
        report.skip(f"The {graph} graph, as the TPUEstimator has no {argument}.")
    else:
        return _examine(Build(workload, call, mode, cores), graph, platform, report)
    return None


def _examine(build: Build, graph: str, platform: str, report: Report) -> Examined | None:
    report.add(build.findings, graph)
    if build.is_called and build.call.steps is None and build.mode != _Modes.PREDICT:
        problem = "The call has no `steps`, and a TPU cannot run until its input ends."
        report.add([Finding("steps", problem, "Give the number of steps.")], graph)
    if build.error:
        _report_failed_build(build, build.error, graph, report)
        return None
    for subject, rule in _rules(build).items():
        try:
            report.add(rule(), graph)
        except Exception as error:  # One rule's limits must not hide the others' findings.
            report.skip(f"The rule on {subject} cannot read the {graph} graph: {error!r}")
    outcome = ops.lower(build, platform)
    report.add(outcome.findings, graph)
    if outcome.computation is None or build.has_faulty_input:
        return None
    if graph not in report.lowered:
        report.lowered.append(graph)
    return Examined(build.batch_size, outcome.computation)


def _report_failed_build(build: Build, error: Exception, graph: str, report: Report) -> None:
    if build.has_faulty_input:
        report.skip(f"The rest of the {graph} graph, which does not build on that input.")
    elif not build.is_called:
        report.skip(f"The {graph} graph, which was not asked for and fails. {build.failure}")
    else:
        origin = source_lines.origin_of_error(error) or build.workload.model_fn_origin
        fix = "" if isinstance(error, UsageError) else "The TPU's graph must build."
        report.add([Finding("build", build.failure, fix, origin)], graph)


def _rules(build: Build) -> dict[str, Callable[[], Iterable[Finding]]]:
    """Returns the rules that apply to a graph, by their subject. None has run yet."""
    workload, graph = build.workload, build.graph
    tpu = workload.remote_tpu
    rules: dict[str, Callable[[], Iterable[Finding]]] = {"hooks": lambda: leaks.find(build)}
    if build.is_called and tpu:
        rules["Python ops"] = lambda: python_ops.find(graph, tpu)
        rules["paths"] = lambda: _local_paths(build, tpu)
    if build.mode == _Modes.EVAL and build.is_called:
        rules["the input's length"] = lambda: coverage.find(build)
    if build.mode == _Modes.TRAIN:
        flow = functools.cache(lambda: Dataflow(graph, build.blueprint.has_broadcast_input))
        if build.replicas > 1:
            rules["gradients"] = lambda: gradients.find(flow(), build.replicas, build.batch_size)
        rules["batch norm"] = lambda: state.batch_norm(flow())
        step = tf.compat.v1.train.get_global_step(graph).op.name
        rules["the global step"] = lambda: state.global_step(flow(), step, workload.model_fn_origin)
    return rules


def _local_paths(build: Build, tpu: str) -> Iterable[Finding]:
    input_fn = build.call.input_fn
    if isinstance(input_fn, BuiltInputFn):
        return paths.find_in_files(input_fn.files_read_by_workers(), tpu)
    return paths.find_in_graph(build.graph, tpu)
