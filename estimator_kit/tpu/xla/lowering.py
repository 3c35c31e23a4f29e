"""Lowers a step to HLO, and goes on past each op that XLA refuses so as to find the next."""

import re
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import races
from estimator_kit.tpu.xla import functions, variables
from estimator_kit.tpu.xla.computation import Computation
from estimator_kit.tpu.xla.rewrites import (
    collectives,
    jax_branches,
    loops,
    outside_compilation,
    randomness,
    resizing,
    stand_ins,
    structure,
)
from estimator_kit.tpu.xla.step import Specs, Step, arrays, is_plain

_MOST_ATTEMPTS = 40
_NO_KERNEL = "Detected unsupported operations"

ODD_OUTFEED = "A tensor in the outfeed is not numeric, or has an unknown shape."


class Refusal(NamedTuple):
    """One reason for which XLA cannot compile a step, with the node to blame if that is known."""

    node: nd.Node | None
    reason: str | None
    """None if XLA has no kernel for the op with its types."""

    def __str__(self) -> str:
        return self.about("the step" if self.node is None else f"{self.node.op} ({self.node.name})")

    def about(self, ops: str) -> str:
        """Returns the refusal as a sentence, in which `ops` names what was refused."""
        reason = self.reason or "It has no kernel for that, with these types."
        return f"XLA cannot compile {ops}: {reason}"


class Lowered(NamedTuple):
    """The result of `lower`: a computation and how to call it, or the refusals."""

    computation: Computation | None
    """None if anything was refused or left out."""
    refusals: list[Refusal]
    changing: list[str]
    """The variables that the step writes, in the computation's order. It only reads `fixed`."""
    fixed: list[str]
    seeds: list[randomness.Seed]
    host_calls: dict[int, outside_compilation.HostCall]

    def own_variables(self) -> dict[str, Any]:
        """Returns the first values of the variables that the host knows nothing of."""
        own: dict[str, Any] = {}
        if self.seeds:
            own[randomness.STATE] = randomness.initial_state(self.seeds)
        if self.host_calls:
            own[outside_compilation.ORDER] = np.int32(0)
        return own


def lower(step: Step, platform: str) -> Lowered:
    """Lowers the step for a "cpu", a "gpu" or a "tpu". Changes the step."""
    has_plain_feeds = all(map(is_plain, (*step.batch.values(), *step.outfeed.values())))
    stand_ins.replace_what_is_not_plain(step)
    unsized = [name for name, spec in step.variables.items() if not spec.shape.is_fully_defined()]
    if unsized:
        return _refused(
            [Refusal(None, f"The variable {x!r} has no static shape.") for x in unsized]
        )
    try:
        host_calls = _rewrite_for_xla(step)
    except structure.Unstructured as error:
        return _refused([Refusal(error.node, error.reason)])
    except outside_compilation.Inseparable as error:
        return _refused([Refusal(error.node, f"The host cannot take it. {error.reason}")])
    collectives.rewrite(step, hlo.has_all_reduce())
    resizing.rewrite(step)
    seeds = randomness.rewrite(step, platform)
    races.read_first(step.nodes, variables.writers(step))

    faults = _Faults()
    for _ in range(_MOST_ATTEMPTS):
        written = variables.writers(step)
        changing = {name: spec for name, spec in step.variables.items() if written[name]}
        fixed = {name: spec for name, spec in step.variables.items() if not written[name]}
        arguments = step.carried | step.given | step.batch
        outputs = _add_outputs(step, changing, written)
        source = functions.Functions(step, arguments, changing | fixed, outputs)
        definitions = [jax_branches.for_platform(each, platform) for each in source.definitions]
        variable_specs = [*changing.values(), *fixed.values()]
        try:
            module = hlo.lower(definitions, list(arguments.values()), variable_specs)
        except (ValueError, tf.errors.OpError) as error:
            reason, blamed = _reason(str(error)), source.named_in(str(error))
            if blamed is None:
                return faults.result(Refusal(None, reason))
            faults.note_and_remove(step, blamed, reason)
            continue
        if faults.are_any() or not has_plain_feeds:
            return faults.result()
        computation = _computation(step, module, changing, fixed)
        return Lowered(computation, [], list(changing), list(fixed), seeds, host_calls)
    return faults.result(
        Refusal(None, f"It has more faults than the {_MOST_ATTEMPTS} that were sought.")
    )


class _Faults:
    """The refusals that the attempts at lowering one step have met so far."""

    def __init__(self) -> None:
        self._in_the_step: list[Refusal] = []
        self._in_functions: dict[str, Refusal] = {}  # By the op's type.

    def are_any(self) -> bool:
        return bool(self._in_the_step or self._in_functions)

    def note_and_remove(self, step: Step, blamed: functions.NodeOrigin, reason: str | None) -> None:
        """Notes a refusal, and changes the step so that the next attempt gets further."""
        node = blamed.node
        if blamed.function:
            # It comes up again outside the function, unless being inside was the cause.
            self._in_functions[node.op] = Refusal(node, reason)
            stand_ins.open_callers(step, blamed.function)
            return
        self._in_the_step += [
            Refusal(each, reason) for each in stand_ins.nodes_to_report(step, node)
        ]
        stand_ins.replace(step, [node.name])
        if reason is None and nd.data_inputs(node) and not hlo.has_kernel(node.op):
            # XLA would refuse every other op of this type too, at one attempt each.
            alike = [each for each in step.nodes.values() if each.op == node.op]
            self._in_the_step += [Refusal(each, None) for each in alike]
            stand_ins.replace(step, [each.name for each in alike])

    def result(self, *last: Refusal) -> Lowered:
        """Lists the step's refusals and `last`, and then those met only inside a function."""
        refusals = [*self._in_the_step, *last]
        known = {each.node.op for each in refusals if each.node is not None}
        only_inside = [each for op, each in self._in_functions.items() if op not in known]
        if refusals:
            only_inside = [each for each in only_inside if each.reason]
        return _refused(refusals + only_inside)


def _refused(refusals: list[Refusal]) -> Lowered:
    return Lowered(None, refusals, changing=[], fixed=[], seeds=[], host_calls={})


def _computation(step: Step, module: bytes, changing: Specs, fixed: Specs) -> Computation:
    return Computation(
        hlo=module,
        replicas=step.replicas,
        carried=arrays(step.carried.values()),
        given=arrays(step.given.values()),
        batch=arrays(step.batch.values()),
        changing=arrays(changing.values()),
        fixed=arrays(fixed.values()),
        outfeed=arrays(step.outfeed.values()),
        in_lockstep=step.loop.length is None or step.embedding_outputs > 0,
        markers=step.markers,
    )


def _rewrite_for_xla(step: Step) -> dict[int, outside_compilation.HostCall]:
    """Takes out the host's work and control flow v1."""
    collectives.mark(step)
    host_calls = outside_compilation.rewrite(step)
    arguments = {name: x.dtype for name, x in (step.carried | step.given | step.batch).items()}
    arguments |= dict.fromkeys(step.variables, tf.resource)
    loops.functionalize(step.nodes, step.library, arguments, [*step.next_carried, *step.outfeed])
    step.prune()
    stray = next((x for x in step.all_nodes() if x.op in ("Switch", "Merge", "Enter")), None)
    if stray is not None:
        raise structure.Unstructured(stray)
    if host_calls:
        outside_compilation.keep_in_order(step, list(host_calls))
    return host_calls


def _add_outputs(step: Step, changing: Specs, writers: dict[str, list[str]]) -> Specs:
    """Adds the nodes that give the step's results: what it carries, its outfeed, its variables."""
    step.prune()
    outputs = {}
    for name, spec in (step.next_carried | step.outfeed).items():
        # TensorFlow would leave a result that is constant out of the HLO.
        kept = nd.add(step.nodes, "XlaOptimizationBarrier", f"{name}/_out", [name], T=[spec.dtype])
        outputs[kept] = spec
    for name, spec in changing.items():
        inputs = [name, *map(nd.after, writers[name])]
        read = nd.add(step.nodes, "ReadVariableOp", f"out/{name}", inputs, dtype=spec.dtype)
        outputs[read] = spec
    return outputs


def _reason(message: str) -> str | None:
    """Returns the gist of an error of XLA's, or None if it only says that a kernel is missing."""
    if _NO_KERNEL in message:
        return None
    if "shapes of loop body do not match" in message:
        return f"A tensor changes its shape from one pass to the next. {structure.SPARSE_GRADIENT}"
    first = message.removeprefix("Failed getting HLO text: '").partition("\n")[0]
    first = re.sub(r"\{\{node (\S+?)\}\}", r"\1", first.partition(" XLA compilation requires")[0])
    return functions.without_numbers(first).strip(" '.") + "."
