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
    node: nd.Node | None
    reason: str | None
    """None if XLA has no kernel for the op with its types."""

    def __str__(self) -> str:
        return self.about("the step" if self.node is None else f"{self.node.op} ({self.node.name})")

    def about(self, ops: str) -> str:
        reason = self.reason or "It has no kernel for that, with these types."
        return f"XLA cannot compile {ops}: {reason}"


class Lowered(NamedTuple):
    computation: Computation | None
    """None if anything was refused or left out."""
    refusals: list[Refusal]
    changing: list[str]
    fixed: list[str]
    seeds: list[randomness.Seed]
    host_calls: dict[int, outside_compilation.HostCall]

    def own_variables(self) -> dict[str, Any]:
        """Returns the first values of the variables that the host knows nothing of."""
        own = {randomness.STATE: randomness.initial_state(self.seeds)} if self.seeds else {}
        return own | ({outside_compilation.ORDER: np.int32(0)} if self.host_calls else {})


def lower(step: Step, platform: str) -> Lowered:
    """Lowers the step for a "cpu", a "gpu" or a "tpu". Changes the step."""
    is_whole = all(map(is_plain, (*step.batch.values(), *step.outfeed.values())))
    stand_ins.replace_what_is_not_plain(step)
    if odd := [name for name, x in step.variables.items() if not x.shape.is_fully_defined()]:
        refusals = [Refusal(None, f"The variable {x!r} has no static shape.") for x in odd]
        return Lowered(None, refusals, [], [], [], {})
    try:
        host_calls = _rewrite_for_xla(step)
    except structure.Unstructured as error:
        return Lowered(None, [Refusal(error.node, error.reason)], [], [], [], {})
    except outside_compilation.Inseparable as error:
        return Lowered(
            None, [Refusal(error.node, f"The host cannot take it. {error.reason}")], [], [], [], {}
        )
    collectives.rewrite(step, hlo.has_all_reduce())
    resizing.rewrite(step)
    seeds = randomness.rewrite(step)
    races.read_first(step.nodes, variables.writers(step))
    refusals = []
    within: dict[str, Refusal] = {}
    for _ in range(_MOST_ATTEMPTS):
        written = variables.writers(step)
        changing = {name: spec for name, spec in step.variables.items() if written[name]}
        fixed = {name: spec for name, spec in step.variables.items() if not written[name]}
        arguments = step.carried | step.given | step.batch
        outputs = _add_outputs(step, changing, written)
        source = functions.Functions(step, arguments, changing | fixed, outputs)
        definitions = [jax_branches.for_platform(each, platform) for each in source.definitions]
        try:
            specs = list(arguments.values()), [*changing.values(), *fixed.values()]
            module = hlo.lower(definitions, *specs)
        except (ValueError, tf.errors.OpError) as error:
            reason, blamed = _reason(str(error)), source.named_in(str(error))
            if blamed is None:
                refusals.append(Refusal(None, reason))
                break
            if blamed.function:
                # It comes up again outside the function, unless being inside was the cause.
                within[blamed.node.op] = Refusal(blamed.node, reason)
                stand_ins.open_callers(step, blamed.function)
            else:
                refusals += [Refusal(x, reason) for x in stand_ins.to_blame(step, blamed.node)]
                stand_ins.replace(step, [blamed.node.name])
                if (
                    reason is None
                    and nd.data_inputs(blamed.node)
                    and not hlo.has_kernel(op := blamed.node.op)
                ):
                    alike = [node for node in step.nodes.values() if node.op == op]
                    refusals += [Refusal(node, None) for node in alike]
                    stand_ins.replace(step, [node.name for node in alike])
        else:
            if refusals or within or not is_whole:
                break
            groups = (step.carried, step.given, step.batch, changing, fixed, step.outfeed)
            carried, given, batch, moving, still, outfeed = (arrays(x.values()) for x in groups)
            computation = Computation(
                module, step.replicas, carried, given, batch, moving, still, outfeed,
                in_lockstep=step.loop.length is None or step.embedding_outputs > 0,
                markers=step.markers,
            )  # fmt: skip
            return Lowered(computation, [], list(changing), list(fixed), seeds, host_calls)
    else:
        refusals.append(
            Refusal(None, f"It has more faults than the {_MOST_ATTEMPTS} that were sought.")
        )
    known = {x.node.op for x in refusals if x.node is not None}
    alone = [x for op, x in within.items() if op not in known and (x.reason or not refusals)]
    return Lowered(None, refusals + alone, [], [], [], {})


def _rewrite_for_xla(step: Step) -> dict[int, outside_compilation.HostCall]:
    """Takes out the host's work and control flow v1."""
    collectives.mark(step)
    host_calls = outside_compilation.rewrite(step)
    arguments = {name: x.dtype for name, x in (step.carried | step.given | step.batch).items()}
    arguments |= dict.fromkeys(step.variables, tf.resource)
    loops.functionalize(step.nodes, step.library, arguments, [*step.next_carried, *step.outfeed])
    step.prune()
    if stray := next((x for x in step.all_nodes() if x.op in ("Switch", "Merge", "Enter")), None):
        raise structure.Unstructured(stray)
    if host_calls:
        outside_compilation.keep_in_order(step, list(host_calls))
    return host_calls


def _add_outputs(step: Step, changing: Specs, writers: dict[str, list[str]]) -> Specs:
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
    if _NO_KERNEL in message:
        return None
    if "shapes of loop body do not match" in message:
        return f"A tensor changes its shape from one pass to the next. {structure.SPARSE_GRADIENT}"
    first = message.removeprefix("Failed getting HLO text: '").partition("\n")[0]
    first = re.sub(r"\{\{node (\S+?)\}\}", r"\1", first.partition(" XLA compilation requires")[0])
    return functions.without_numbers(first).strip(" '.") + "."
