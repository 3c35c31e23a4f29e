"""Compiles a graph's TPU program for the devices at hand."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax

from estimator_kit.contract import UsageError, gist
from estimator_kit.tpu.xla import loop, lowering, variables
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.step import Loop, Step

_ADVICE = "`python -m estimator_kit.check` gives the line, and virtual://N runs it uncompiled."


@dataclasses.dataclass(frozen=True)
class Compiled:
    run: Any
    program: loop.DeviceLoop
    computation: Computation
    lowered: lowering.Lowered
    loop: Loop
    sources: list[list[str]]
    """The host's tensors for each of the computation's `given`, one for each replica."""
    outfeed_is_optional: bool
    may_differ: set[str]


def compile_step(step: Step, devices: Sequence[Any], address: str) -> Compiled:
    if outside := step.outside_compilation:
        raise UsageError(
            f"{address} cannot run tpu.outside_compilation, found at {outside[0]}. "
            "Move that work to a host_call."
        )
    if step.has_v1_control_flow:
        raise UsageError(
            f"{address} cannot compile Switch and Merge ops. Use tf.cond and tf.while_loop, and "
            "leave control flow v2 on inside the model_fn."
        )
    may_differ = variables.that_may_differ(step) if step.replicas > 1 else set()
    lowered = lowering.lower(step)
    if lowered.computation is None:
        reasons = " ".join(map(str, lowered.refusals[:3])) or lowering.ODD_OUTFEED
        raise UsageError(f"{address} cannot run this model. {reasons} {_ADVICE}")
    program = loop.DeviceLoop(lowered.computation, devices)
    try:
        run = program.compile()
    except jax.errors.JaxRuntimeError as error:
        raise UsageError(f"The compiler of {address} refuses: {gist(str(error))}") from error
    sources = [step.sources[name] for name in step.given]
    return Compiled(
        run=run,
        program=program,
        computation=lowered.computation,
        lowered=lowered,
        loop=step.loop,
        sources=[each * (step.replicas // len(each)) for each in sources],
        outfeed_is_optional=step.outfeed_is_optional,
        may_differ=may_differ,
    )
