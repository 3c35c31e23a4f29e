"""Compiles a graph's TPU program for the devices at hand."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu.pjrt import executables
from estimator_kit.tpu.pjrt.host_work import HostWork
from estimator_kit.tpu.pod.pod import Pod
from estimator_kit.tpu.xla import lowering, variables
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.loop import CompilerRefused, DeviceLoop
from estimator_kit.tpu.xla.step import Loop, Step

_ADVICE = "`python -m estimator_kit.check` gives the line, and virtual://N runs it uncompiled."


@dataclasses.dataclass(frozen=True)
class Compiled:
    """A compiled step, with what a launch must know to connect it to the host's graph.

    The fields without a description here have theirs in `Step`.
    """

    executable: executables.Executable
    computation: Computation
    lowered: lowering.Lowered
    loop: Loop
    sources: list[list[str]]
    """The host's tensors for each of the computation's `given`, one for each replica."""
    holders: dict[str, list[str]]
    """The host's variables behind each of the step's: one for each replica, or one for all."""
    infeeds: list[tuple[int, int]]
    embedding_outputs: int
    outfeed_is_optional: bool
    may_differ: set[str]
    """The variables that the host holds once, but in which the replicas may come to differ."""
    host: HostWork

    @property
    def program(self) -> DeviceLoop:
        """The loop over the step, which also places arrays on its devices."""
        return self.executable.program


def compile_step(step: Step, devices: Sequence[Any], address: str, pod: Pod | None) -> Compiled:
    """Lowers the step and compiles it for these devices. Raises UsageError if XLA refuses it."""
    may_differ = variables.may_diverge(step) if step.replicas > 1 else set()
    lowered = lowering.lower(step, devices[0].platform)
    if lowered.computation is None:
        reasons = " ".join(map(str, lowered.refusals[:3])) or lowering.ODD_OUTFEED
        raise UsageError(f"{address} cannot run this model. {reasons} {_ADVICE}")
    try:
        executable = executables.compile_or_reuse(lowered.computation, devices, pod)
    except CompilerRefused as error:
        raise UsageError(f"{address} cannot run this model. {error}") from error
    sources = [step.sources[name] for name in step.given]
    sources = [each * (step.replicas // len(each)) for each in sources]  # One may serve all.
    return Compiled(
        executable=executable,
        computation=lowered.computation,
        lowered=lowered,
        loop=step.loop,
        sources=sources,
        holders={name: step.holders[name] for name in step.variables if name in step.holders},
        infeeds=step.infeeds,
        embedding_outputs=step.embedding_outputs,
        outfeed_is_optional=step.outfeed_is_optional,
        may_differ={name for name in may_differ if len(step.holders[name]) == 1},
        host=HostWork(lowered.host_calls),
    )
