"""Lowers a step to HLO, and goes on past each op that XLA refuses so as to find the next."""

import functools
import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import races
from estimator_kit.tpu.xla import collectives, functions, randomness, resizing, stand_ins, variables
from estimator_kit.tpu.xla.computation import Array, Computation
from estimator_kit.tpu.xla.step import Specs, Step, is_plain

_MOST_ATTEMPTS = 40
_NO_KERNEL = "Detected unsupported operations"

has_all_reduce = functools.cache(hlo.has_all_reduce)

ODD_OUTFEED = "A tensor in the outfeed is not numeric, or has an unknown shape."


class Refusal(NamedTuple):
    node: nd.Node | None
    reason: str | None
    """None if XLA has no kernel for the op with its types."""

    def __str__(self) -> str:
        op = "the step" if self.node is None else f"{self.node.op} ({self.node.name})"
        return f"XLA cannot compile {op}" + (f": {self.reason}" if self.reason else ".")


class Lowered(NamedTuple):
    computation: Computation | None
    """None if anything was refused or left out."""
    refusals: list[Refusal]
    changing: list[str]
    fixed: list[str]
    seeds: list[randomness.Seed]


def lower(step: Step) -> Lowered:
    """Changes the step."""
    is_whole = all(map(is_plain, (*step.batch.values(), *step.outfeed.values())))
    stand_ins.replace_what_is_not_plain(step)
    stand_ins.replace(step, step.outside_compilation)
    collectives.rewrite(step, has_all_reduce())
    resizing.rewrite(step)
    seeds = randomness.rewrite(step)
    races.read_first(step.nodes, variables.writers(step))
    refusals: list[Refusal] = []
    within: dict[str, Refusal] = {}
    for _ in range(_MOST_ATTEMPTS):
        written = variables.writers(step)
        changing = {name: spec for name, spec in step.variables.items() if written[name]}
        fixed = {name: spec for name, spec in step.variables.items() if not written[name]}
        arguments = step.carried | step.given | step.batch
        outputs = _add_outputs(step, changing, written)
        source = functions.Functions(step, arguments, changing | fixed, outputs)
        try:
            specs = list(arguments.values()), [*changing.values(), *fixed.values()]
            module = hlo.lower(source.definitions, *specs)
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
        else:
            if refusals or within or not is_whole:
                break
            groups = (step.carried, step.given, step.batch, changing, fixed, step.outfeed)
            carried, given, batch, moving, still, outfeed = map(_arrays, groups)
            computation = Computation(
                module, step.replicas, carried, given, batch, moving, still, outfeed,
                ends_by_signal=step.loop.length is None,
            )  # fmt: skip
            return Lowered(computation, [], list(changing), list(fixed), seeds)
    known = {x.node.op for x in refusals if x.node is not None}
    alone = [x for op, x in within.items() if op not in known and (x.reason or not refusals)]
    return Lowered(None, refusals + alone, [], [], [])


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


def _arrays(specs: Specs) -> list[Array]:
    return [
        Array(tuple(x.shape.as_list()), np.dtype(x.dtype.as_numpy_dtype)) for x in specs.values()
    ]


def _reason(message: str) -> str | None:
    if _NO_KERNEL in message:
        return None
    first = message.removeprefix("Failed getting HLO text: '").partition("\n")[0]
    first = re.sub(r"\{\{node (\S+?)\}\}", r"\1", first.partition(" XLA compilation requires")[0])
    return functions.without_numbers(first).strip(" '.") + "."
