"""Lets a small step take its batch on its own thread.

`IteratorGetNext` waits for its batch on a helper thread, which costs two changes of thread in every
step. `IteratorGetNextSync` waits where it is, and so holds up all else that needs that thread. It
therefore never replaces the op in the graph. It stands beside it, and only a run that has its
caller's thread to itself is connected to it.
"""

from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.speed import iterators, step_order
from estimator_kit.compat.speed.sure_values import SureValues


def add_to(graph: tf.Graph) -> None:
    """Puts a direct read beside each read of the graph that can do without its helper thread."""
    known = graph._direct_reads = getattr(graph, "_direct_reads", {})
    for op in graph.get_operations():
        if op.type == iterators.READ and op not in known and _needs_no_helper(op):
            with graph.as_default(), graph.device(op.device):
                known[op] = tf.raw_ops.IteratorGetNextSync(
                    iterator=op.inputs[0],
                    output_types=op.get_attr("output_types"),
                    output_shapes=[each.shape for each in op.outputs],
                )


def substitutes(
    ops: Sequence[tf.Operation], targets: Sequence[tf.Operation], fetched: Sequence[tf.Operation]
) -> dict[str, str]:
    """Maps the outputs of a run's read to those of its direct read, by name, if that is safe.

    `ops` are all that the run needs. It runs `targets` for their effect, and `fetched` for a value.
    """
    reads = [op for op in ops if op.type == iterators.READ]
    if len(reads) != 1:  # One pipeline may be waiting for another to be read.
        return {}
    (read,) = reads
    direct = getattr(read.graph, "_direct_reads", {}).get(read)
    # Such a read runs even if its outputs go unused, so the direct one would take a second batch.
    is_forced = read in targets or any(read in op.control_inputs for op in ops)
    # The pipeline may be waiting for a write that does not itself wait for the batch.
    if direct is None or is_forced or not step_order.precedes_every_write(read, ops):
        return {}
    # It also runs if Grappler drops one of its users, which leaves a wait for it.
    effects = [op for op in ops if op.op_def.is_stateful or step_order.writes(op)]
    sure = SureValues(ops, [*effects, *targets, *fetched])
    if not all(sure.needs(op, read) for op in ops):
        return {}
    return {old.name: new.name for old, new in zip(read.outputs, direct, strict=True)}


def _needs_no_helper(read: tf.Operation) -> bool:
    is_unconditional = not read.control_inputs and read._get_control_flow_context() is None
    if not (is_unconditional and iterators.is_independent(read)):
        return False
    return not any(map(_calls_python_when_read, iterators.last_stages(read)))


def _calls_python_when_read(stage: tf.Operation) -> bool:
    """Returns whether reading this stage runs Python on the reader's thread.

    On the main thread, Python would take a Ctrl-C, and TensorFlow report it as an op's error.
    """
    if stage.type == "PrefetchDataset" and tf.get_static_value(stage.inputs[1]):
        return False  # All earlier stages run on its thread.
    if any("PyFunc" in each for each in graphs.types_within([stage])):
        return True
    return any(_calls_python_when_read(x.op) for x in stage.inputs if x.dtype == tf.variant)
