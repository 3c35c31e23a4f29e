"""Checks that a step moves batch norm's statistics, and the global step by one."""

from collections.abc import Iterator

from estimator_kit.checking.report import Finding
from estimator_kit.checking.rules.dataflow import Dataflow
from estimator_kit.compat.check import source_lines
from estimator_kit.compat.check.source_lines import Origin
from estimator_kit.contract.wording import listing
from estimator_kit.tpu import control_flow
from estimator_kit.tpu import nodes as nd


def batch_norm(flow: Dataflow) -> Iterator[Finding]:
    """Yields a finding if the step never updates the moving statistics of a layer that trains."""
    frozen = {_layer(x) for x in flow.trainable} - {_layer(x) for x in flow.trained}
    stuck = []
    for name, unrun in sorted(flow.unrun_writers.items()):
        is_statistic = name.rpartition("/")[2].startswith("moving_")
        if is_statistic and unrun and not flow.writers[name] and _layer(name) not in frozen:
            stuck.append(name)
    if stuck:
        yield Finding(
            "batch-norm",
            f"The train op never updates {listing(stuck, 2)}, so evaluation and prediction would "
            "normalize by their initial values.",
            "Make it depend on tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.UPDATE_OPS), or "
            "on a Keras model's `updates`.",
            source_lines.origin_of_node(flow.unrun_writers[stuck[0]][0]),
        )


def global_step(flow: Dataflow, name: str, model_fn: Origin | None) -> Iterator[Finding]:
    """Yields a finding unless each step adds exactly 1 to the variable `name`."""
    writers = sorted(flow.writers[name])
    if not writers:
        yield Finding(
            "global-step",
            "The train op never advances the global step, so training would never end.",
            "Give the optimizer global_step=tf.compat.v1.train.get_global_step(), or add 1 to it.",
            model_fn,
        )
        return
    conditions = control_flow.predicates(flow.nodes)
    (infeed,) = flow.of_kind("InfeedDequeueTuple")
    # A write runs in every step if it is under the same conditions as the infeed.
    certain = [each for each in writers if conditions[each] == conditions[infeed]]
    amounts = [_amount(flow, flow.nodes[each], name) for each in certain]
    total = sum(filter(None, amounts))
    is_total_known = certain == writers and None not in amounts
    if total > 1 or (total != 1 and is_total_known):
        places = dict.fromkeys(filter(None, (flow.origin([each]) for each in certain)))
        lines = " and ".join(str(place.line) for place in sorted(places))
        yield Finding(
            "global-step",
            f"Each step advances the global step by {total:g}"
            + (f", at lines {lines}." if len(places) > 1 else "."),
            "Advance it by 1, in one place. An optimizer that is given global_step does so itself.",
            max(places, default=model_fn),
        )
    elif not certain and len(writers) == 1:
        yield Finding(
            "global-step",
            "The global step advances only under a condition, or in a loop of its own. "
            "TPUEstimator plans each loop as if every step added 1.",
            "Advance it in every step, outside the tf.cond.",
            flow.origin(writers) or model_fn,
            "warning",
        )


def _amount(flow: Dataflow, writer: nd.Node, variable: str) -> float | None:
    """Returns the constant that a write adds to the variable, or None if it does otherwise."""
    if writer.op == "AssignAddVariableOp":
        return flow.number(writer.input[1])
    if writer.op != "AssignVariableOp":
        return None
    value = flow.source(writer.input[1])
    if value.op not in ("Add", "AddV2"):
        return None
    left, right = value.input[:2]
    for own, added in ((left, right), (right, left)):
        read = flow.source(own)
        if read.op == "ReadVariableOp" and flow.source(read.input[0]).name == variable:
            return flow.number(added)
    return None


def _layer(variable: str) -> str:
    return variable.rpartition("/")[0]
