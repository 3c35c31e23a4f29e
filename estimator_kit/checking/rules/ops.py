"""Lowers a step as `pjrt://` does, and reports each op that XLA refuses."""

from typing import NamedTuple

from estimator_kit.checking.building import Build
from estimator_kit.checking.report import Finding
from estimator_kit.compat.check import source_lines
from estimator_kit.compat.tpu import accelerators
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu.xla import lowering, parts, requirements
from estimator_kit.tpu.xla.computation import Computation


class Outcome(NamedTuple):
    """The lowered step, or None if it cannot be lowered, and the findings that say why."""

    computation: Computation | None
    findings: list[Finding]


def lower(build: Build, platform: str) -> Outcome:
    """Lowers a built graph's step for a "tpu" or a "gpu".

    The ops refused on one line make one finding.
    """
    try:
        lowered = lowering.lower(parts.split_graph(build.graph).step(), platform)
    except UsageError as error:
        return Outcome(None, [Finding("op", str(error), "", build.workload.model_fn_origin)])
    by_place: dict[object, list[lowering.Refusal]] = {}
    for refusal in lowered.refusals:
        origin = None if refusal.node is None else source_lines.origin_of_node(refusal.node)
        place = (origin, refusal.reason) if origin else str(refusal)
        by_place.setdefault(place, []).append(refusal)
    findings = list(map(_finding, by_place.values()))
    if lowered.computation is None and not findings and not build.has_faulty_input:
        findings.append(Finding("outfeed", lowering.ODD_OUTFEED, "Send numbers in static shapes."))
    if lowered.computation and (found := _refusal_by_jax(build, lowered.computation, platform)):
        return Outcome(None, [found])
    return Outcome(lowered.computation, findings)


def _refusal_by_jax(build: Build, computation: Computation, platform: str) -> Finding | None:
    """Takes a step as far as JAX can without the platform's compiler, and returns any refusal.

    It lowers the whole program for a TPU. A step with dynamic shapes is also compiled for the CPU,
    as only a compiler finds the ops that cannot take a size that depends on the data.
    """
    if requirements.missing():
        return None
    from estimator_kit.tpu.xla import loop  # It imports JAX.

    origin = build.workload.model_fn_origin
    devices = accelerators.new_cpu_devices(computation.replicas)
    try:
        if platform == "tpu":
            loop.DeviceLoop(computation, devices).lower("tpu")
    except loop.CompilerRefused as error:
        return Finding("op", str(error), "Replace what it names, or use virtual://N.", origin)
    if not computation.has_dynamic_shapes:
        return None
    for_a_cpu = lowering.lower(parts.split_graph(build.graph).step(), "cpu").computation
    try:
        if for_a_cpu:  # Otherwise it holds JAX code that was converted for an accelerator alone.
            loop.DeviceLoop(for_a_cpu, devices).compile()
    except loop.CompilerRefused as error:
        fix = "Where a size depends on the data, as that of tf.boolean_mask does, pad and mask."
        return Finding("op", str(error), fix, origin)
    return None


def _finding(refusals: list[lowering.Refusal]) -> Finding:
    """Makes one finding of refusals that share a line and a reason."""
    node, reason = refusals[0]
    ops = ", ".join(sorted({x.node.op for x in refusals if x.node is not None})) or "the step"
    origin = None if node is None else source_lines.origin_of_node(node)
    if origin is None and node is not None:
        ops += f" ({node.name})"
    if reason is None:
        fix = "Do this in the input_fn, a host_call, a metric_fn or tpu.outside_compilation."
    elif "constant" in reason:
        fix = "Take sizes and axes from static shapes. Where they depend on the data, pad and mask."
    else:
        fix = "Replace the op, or its arguments."
    return Finding("op", refusals[0].about(ops), fix, origin)
