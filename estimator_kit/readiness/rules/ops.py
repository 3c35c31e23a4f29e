"""Finds the ops that XLA cannot compile, by lowering the step."""

from typing import NamedTuple

from estimator_kit.compat.check import source_lines
from estimator_kit.readiness.building import Build
from estimator_kit.readiness.report import Finding
from estimator_kit.tpu.xla import lowering, step
from estimator_kit.tpu.xla.computation import Computation


class Outcome(NamedTuple):
    computation: Computation | None
    findings: list[Finding]
    skipped: str | None = None
    has_host_ops: bool = False


def lower(build: Build) -> Outcome:
    cut = step.of_graph(build.graph)
    if cut.has_v1_control_flow:
        again = Build(build.workload, build.call, build.mode, build.cores, build.batch_size, True)
        if again.error:
            reason = f"That needs control flow v2, under which it does not build: {again.failure}"
            return Outcome(None, [], reason)
        cut = step.of_graph(again.graph)
        if cut.has_v1_control_flow:
            return Outcome(None, [], "It has Switch or Merge ops that no tf.cond made.")
    has_host_ops = bool(cut.outside_compilation)
    lowered = lowering.lower(cut)
    by_place: dict[object, list[lowering.Refusal]] = {}
    for refusal in lowered.refusals:
        origin = None if refusal.node is None else source_lines.of_node(refusal.node)
        by_place.setdefault((origin, bool(refusal.reason)) if origin else str(refusal), []).append(
            refusal
        )
    findings = list(map(_finding, by_place.values()))
    if lowered.computation is None and not findings and not build.has_faulty_input:
        findings.append(Finding("outfeed", lowering.ODD_OUTFEED, "Send numbers in static shapes."))
    return Outcome(lowered.computation, findings, has_host_ops=has_host_ops)


def _finding(refusals: list[lowering.Refusal]) -> Finding:
    """Takes those of one line."""
    node, reason = refusals[0]
    ops = ", ".join(sorted({x.node.op for x in refusals if x.node is not None})) or "the step"
    origin = None if node is None else source_lines.of_node(node)
    if origin is None and node is not None:
        ops += f" ({node.name})"
    if reason is None:
        problem = f"XLA has no kernel for {ops} with these types, so a TPU cannot run it."
        fix = "Do this in the input_fn, a host_call or a metric_fn, or with numeric ops."
    elif "constant" in reason:
        problem = f"XLA cannot compile {ops}: {reason}"
        fix = "Take sizes and axes from static shapes. Where they depend on the data, pad and mask."
    else:
        problem, fix = f"XLA cannot compile {ops}: {reason}", "Replace the op, or its arguments."
    return Finding("op", problem, fix, origin)
