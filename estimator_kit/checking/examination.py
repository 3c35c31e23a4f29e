"""Builds a workload's graphs for one number of cores, and collects every finding in them."""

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
from estimator_kit.compat.check import estimator_capture, source_lines
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.errors import UsageError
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
        origin = source_lines.origin_of_error(build.error) or build.workload.model_fn_origin
        fix = "" if isinstance(build.error, UsageError) else "The TPU's graph must build."
        report.add([Finding("build", build.failure, fix, origin)], graph)
    if build.error:
        return None
    for subject, rule in _rules(build).items():
        try:
            report.add(rule(), graph)
        except Exception as error:  # One rule's limits must not hide the others' findings.
            report.skip(f"The rule on {subject} cannot read the {graph} graph: {error!r}")
    outcome = ops.lower(build)
    report.add(outcome.findings, graph)
    if outcome.computation is None or build.has_faulty_input:
        return None
    report.lowered += [graph] * (graph not in report.lowered)
    return Examined(build.batch_size, outcome.computation)


def _rules(build: Build) -> dict[str, Callable[[], Iterable[Finding]]]:
    workload, input_fn, graph = build.workload, build.call.input_fn, build.graph
    is_called = build.call.mode == build.mode
    rules: dict[str, Callable[[], Iterable[Finding]]] = {"hooks": lambda: leaks.find(build)}
    if is_called and (tpu := workload.remote_tpu):
        rules["Python ops"] = lambda: python_ops.find(graph, tpu)
        rules["paths"] = lambda: (
            paths.find_in_files(input_fn.files_read_by_workers(), tpu)
            if isinstance(input_fn, BuiltInputFn)
            else paths.find_in_graph(graph, tpu)
        )
    if build.mode == _Modes.EVAL and is_called:
        rules["the input's length"] = lambda: coverage.find(build)
    if build.mode == _Modes.TRAIN:
        flow = functools.cache(lambda: Dataflow(graph, build.blueprint.reads_one_core))
        if build.replicas > 1:
            rules["gradients"] = lambda: gradients.find(flow(), build.replicas, build.batch_size)
        rules["batch norm"] = lambda: state.batch_norm(flow())
        step = tf.compat.v1.train.get_global_step(graph).op.name
        rules["the global step"] = lambda: state.global_step(flow(), step, workload.model_fn_origin)
    return rules
