"""Takes ops out of a step and makes arguments of their outputs, so that the rest can be lowered."""

from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.tpu import inline, sharing
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import function_attrs
from estimator_kit.tpu.xla.step import Step, is_plain


def replace_what_is_not_plain(step: Step) -> None:
    """Takes strings and unknown shapes out of the feeds.

    They are reported as faults of their own.
    """
    step.outfeed = {name: spec for name, spec in step.outfeed.items() if is_plain(spec)}
    odd = {name for name, spec in step.batch.items() if not is_plain(spec)}
    step.batch = {name: spec for name, spec in step.batch.items() if name not in odd}
    replace(step, [name for name, node in step.nodes.items() if odd.intersection(node.input)])


def replace(step: Step, names: Iterable[str]) -> None:
    """Takes these nodes out, and gives the step an argument for each of their outputs.

    Strings and the like can be no arguments, and so take their readers with them.
    """
    pending, lost = list(dict.fromkeys(names)), set()
    while pending:
        node = step.nodes[pending.pop()]
        kept = {}
        for port, spec in enumerate(nd.output_specs(node, step.library.output_dtypes(node))):
            tensor = nd.output(node.name, port)
            if is_plain(spec):
                kept[tensor] = f"{node.name}/_stand_in_{port}"
                step.given[kept[tensor]] = spec
            else:
                lost.add(tensor)
        # Its inputs stay, as they may hold further faults.
        nd.add(step.nodes, "NoOp", node.name, map(nd.after, sorted(_sources(step, node))))
        step.effects.append(node.name)
        for outputs in (step.next_carried, step.outfeed):
            outputs.pop(node.name, None)
        for reader in step.nodes.values():
            if not kept.keys().isdisjoint(reader.input):
                reader.input[:] = [kept.get(reference, reference) for reference in reader.input]
            if reader.name not in pending and not lost.isdisjoint(reader.input):
                pending.append(reader.name)
    step.prune()


def nodes_to_report(step: Step, node: nd.Node) -> list[nd.Node]:
    """Returns the nodes to report for one that XLA has refused.

    A table or a constant string is refused first, but the ops that read it are the fault.
    """
    is_a_source = node.op == "Identity" or not nd.data_inputs(node)
    if not is_a_source or not {tf.string, tf.resource} >= set(step.library.output_dtypes(node)):
        return [node]
    readers = sharing.find_users(step.nodes, [node.name])[node.name]
    return [step.nodes[name] for name in readers] or [node]


def open_callers(step: Step, function: str) -> None:
    """Inlines one pass of each loop, branch or call that leads to the function."""
    library, opened = step.library, []
    for node in list(step.nodes.values()):
        if not any(each.signature.name == function for each in library.used_by([node])):
            continue
        opened.append(node.name)
        if node.op.endswith("While"):
            callees, inputs = [node.attr[x].func.name for x in ("body", "cond")], node.input[:]
        elif node.op.endswith(("If", "Case")):
            callees, inputs = [each.name for each in function_attrs(node)], node.input[1:]
        else:
            continue
        others = [f"{node.name}/_other_{index}" for index in range(len(callees) - 1)]
        for name, callee in zip([node.name, *others], callees, strict=True):
            nd.add(step.nodes, callee, name, inputs)
        opened += others
        step.effects += others
    step.nodes = inline.flatten_calls(step.nodes, library, opened)


def _sources(step: Step, node: nd.Node) -> set[str]:
    """Returns the nodes behind a node's inputs.

    It goes back past those that make strings and tables, which are part of the same fault.
    """
    found: set[str] = set()
    for reference in node.input:
        if (source := step.nodes.get(nd.producer(reference))) is None:
            continue
        dtypes = [] if nd.is_control(reference) else step.library.output_dtypes(source)
        if dtypes and dtypes[nd.port(reference)] in (tf.string, tf.resource):
            found |= _sources(step, source)
        else:
            found.add(source.name)
    return found
